"""Speed readings to poses."""
