"""Everything that decides about a valve. It is handed the time, and does no I/O and starts no thread."""
