"""Keep a latched fault on disk, so that a restart does not clear it."""

import logging
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from edgeweed.control.reasons import Cause, Reason
from edgeweed.control.status import Status
from edgeweed.core.errors import first_line
from edgeweed.core.latch import read_latch, write_latch

log = logging.getLogger(__name__)


class LatchKeeper:
    """A watcher. It writes on a thread of its own, since a slow disk must not delay a signal."""

    def __init__(self, path: Path) -> None:
        self.path, words = path, read_latch(path)
        self.earlier_fault = self._kept = None if words is None else Cause(Reason.EARLIER_FAULT, words)
        self._writer = ThreadPoolExecutor(1, "latch")

    @property
    def can_write(self) -> bool:
        return os.access(self.path.parent, os.W_OK)

    def __call__(self, status: Status) -> None:
        if status.fault != self._kept:
            self._kept = status.fault
            self._writer.submit(self._write, str(status.fault) if status.fault else None)

    def close(self) -> None:
        self._writer.shutdown()

    def _write(self, fault: str | None) -> None:
        try:
            write_latch(self.path, fault)
        except OSError as error:
            log.warning(
                "the next start will not know of this change, since %s cannot be written: %s",
                self.path,
                first_line(error),
            )
