"""Stand-ins for the helpers that plug-ins import, so that a tree needs no Salt.

Each has only what it can do as Salt does. Any other name is looked up in the controller's Salt.
"""
