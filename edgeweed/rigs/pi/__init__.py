"""Stand-ins for a Raspberry Pi's camera and pins."""
