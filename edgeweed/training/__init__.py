"""Training and export. The robot never needs this package."""
