"""The host's clock. It is monotonic, and the same in every process on the machine."""

from time import monotonic as now_s

__all__ = ["now_s"]
