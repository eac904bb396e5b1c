"""Threads, processes, signals and ports around a `Weeder`. Nothing here decides about a valve."""
