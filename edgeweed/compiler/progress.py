"""Progress on standard error."""

import logging
from collections.abc import Iterable, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import track

log = logging.getLogger(__name__)

T = TypeVar("T")


def progress(items: Sequence[T], what: str) -> Iterable[T]:
    """A bar in a terminal, and one line in a log."""
    console = Console(stderr=True)
    if console.is_terminal:
        return track(items, what, console=console)
    log.info("%s: %d steps", what, len(items))
    return items
