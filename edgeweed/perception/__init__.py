"""A frame to Plants."""
