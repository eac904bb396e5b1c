"""The config file, its keys and their checks. Nothing here knows a running thing."""
