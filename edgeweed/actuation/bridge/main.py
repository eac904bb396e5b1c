"""The bridge: a small process that owns the board's port, and outlives the pipeline to close the valves.

The end of its input, or a signal, closes every lane and ends it.
"""

import contextlib
import json
import os
import signal
import sys

from edgeweed.actuation.bridge.board_port import BoardPort, make_driver
from edgeweed.actuation.bridge.channel import Channel
from edgeweed.actuation.bridge.protocol import REPORT_S, BridgeEnd
from edgeweed.core.clock import now_s
from edgeweed.core.errors import InputError
from edgeweed.link.boards import BoardLink


def serve(board: BoardPort, channel: Channel) -> bool:
    """Returns whether every valve is known to be closed."""
    end, signals, report_host_s = BridgeEnd(board.driver), [], 0.0
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, lambda number, _: signals.append(number))
    try:
        while not (signals or channel.closed):
            board.service()
            if now_s() >= report_host_s or board.driver.counts:  # a count is worth less with each millisecond
                report_host_s = now_s() + REPORT_S
                channel.send(end.report(board.lost))
            board.wait(report_host_s, channel.read_fd)
            for message in channel.receive():
                end.obey(message, now_s())
    finally:
        closed = board.shut()
    if channel.closed and (last_words := end.last_words(closed)):
        with contextlib.suppress(OSError):  # the terminal may have gone with the pipeline
            print(f"error: {last_words}", file=sys.stderr, flush=True)
    return closed


def main() -> int:
    options = json.loads(sys.argv[1])
    channel = Channel(sys.stdin.fileno(), sys.stdout.fileno())
    with contextlib.suppress(OSError):  # it takes a privilege; without it, edges only jitter more under load
        os.nice(-15)
    try:
        board = BoardPort(make_driver(BoardLink(**options["link"]), options["min_on_s"]))
    except InputError as error:
        channel.send({"refused": str(error)})
        return error.exit_status
    return 0 if serve(board, channel) else 1


if __name__ == "__main__":
    sys.exit(main())
