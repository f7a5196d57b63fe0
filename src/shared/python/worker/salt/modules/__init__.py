"""Stand-ins for the execution modules that plug-ins import."""
