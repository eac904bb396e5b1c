"""End a live run in good order on a signal."""

import signal
from collections.abc import Callable


def until_signalled() -> Callable[[], bool]:
    """A function that is true until Ctrl-C, SIGTERM or a hang-up."""
    caught: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup asks for it to be ignored
            signal.signal(number, lambda number, _: caught.append(number))
    return lambda: not caught
