"""One driver for each kind of board. A driver is handed the time and the bytes, and touches no port."""
