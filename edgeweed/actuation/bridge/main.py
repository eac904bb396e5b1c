"""The bridge: a small process that owns the board's port, and outlives the pipeline to close the valves.

The end of its input, or a signal, closes every lane and ends it.
"""

import contextlib
import json
import signal
import socket
import sys
from pathlib import Path

from edgeweed.actuation.bridge.board_port import make_driver
from edgeweed.actuation.bridge.channel import Channel
from edgeweed.actuation.bridge.pin_port import PinPort
from edgeweed.actuation.bridge.real_port import RealBoardPort
from edgeweed.actuation.bridge.serial_port import SerialBoardPort
from edgeweed.actuation.bridge.server import BridgeServer
from edgeweed.core.errors import DeviceAbsent, InputError
from edgeweed.core.latch import write_latch
from edgeweed.core.priority import BRIDGE_PRIORITY, raise_priority
from edgeweed.link.boards import BoardLink

# A service manager signals both processes. If the bridge ended first, the pipeline would take that for a fault.
_WAIT_FOR_PIPELINE_S = 0.5


def serve(server: BridgeServer, port: RealBoardPort, channel: Channel) -> None:
    signals = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, lambda number, _: signals.append(number))
    try:
        while True:
            for message in channel.receive():
                server.obey(message)
            if signals or channel.closed:
                server.stop(0.0 if channel.closed else _WAIT_FOR_PIPELINE_S)
            if report := server.service():
                channel.send(report)
            if server.has_ended:
                return port.close()
            port.wait(server.next_host_s, *(() if channel.closed else (channel.read_fd,)))
    except BaseException:
        port.shut()
        raise


def main() -> int:
    options = json.loads(sys.argv[1])
    channel = Channel(sys.stdin.fileno(), sys.stdout.fileno())
    raise_priority(BRIDGE_PRIORITY)
    link = BoardLink(**options["link"] | {"pins": tuple(options["link"]["pins"]), "parts": ()})
    driver = make_driver(link, options["min_on_s"])
    port = PinPort(driver, socket.socket(fileno=options["lender_fd"])) if link.pins else SerialBoardPort(driver)
    try:
        port.open()
    except InputError as error:
        if not (options["wait_for_port"] and isinstance(error, DeviceAbsent)):
            channel.send({"refused": str(error)})
            return error.exit_status
    serve(server := BridgeServer(port), port, channel)
    if channel.closed and (last_words := server.last_words()):
        with contextlib.suppress(OSError):
            if options["latch"] and server.unheard_fault:
                write_latch(Path(options["latch"]), server.unheard_fault)
        with contextlib.suppress(OSError):  # the terminal may have gone with the pipeline
            print(f"error: {last_words}", file=sys.stderr, flush=True)
    return 0 if port.all_off else 1


if __name__ == "__main__":
    sys.exit(main())
