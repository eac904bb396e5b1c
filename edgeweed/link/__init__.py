"""Wire formats and serial ports."""
