"""Labelled photos in the formats that users have. `open.py` is the way in."""
