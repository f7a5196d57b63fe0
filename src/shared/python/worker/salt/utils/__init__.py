"""Stand-ins for Salt's utilities."""
