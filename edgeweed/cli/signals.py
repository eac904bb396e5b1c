"""End a live run in good order on a signal."""

import signal
from collections.abc import Callable

from edgeweed.backends.build_progress import FOLLOWERS

_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def until_signalled() -> Callable[[], bool]:
    """A function that is true until Ctrl-C, SIGTERM or a hang-up."""
    caught: list[int] = []
    _handle(lambda number, _: caught.append(number))

    def end_a_build(_: str) -> None:
        """TensorRT may take minutes to notice that it should stop. No engine is built once a port is open."""
        if caught:
            end_on_signal()
            signal.raise_signal(caught[0])

    FOLLOWERS.append(end_a_build)
    return lambda: not caught


def end_on_signal() -> None:
    """Once the valves are closed, a signal may end the process where it is, such as in a write that is blocked."""
    _handle(signal.SIG_DFL)


def _handle(handler: Callable[[int, object], None] | signal.Handlers) -> None:
    for number in _ENDING:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup asks for it to be ignored
            signal.signal(number, handler)
