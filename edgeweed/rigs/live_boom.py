"""Sections of a boom as real `edgeweed run` processes on loopback, each with its own clock and a poor link.

Run as a module, this is the `edgeweed` command with a link that loses some of the messages that it is given.
"""

import contextlib
import queue
import random
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from unittest import mock

from edgeweed.boom.description import KEY_NAME, section_tables
from edgeweed.boom.keys import make_keys
from edgeweed.boom.zenoh_link import ZenohLink
from edgeweed.cli.main import main
from edgeweed.config.robot import Config
from edgeweed.core.clock import now_s, sleep_until
from edgeweed.core.outputs import create_file
from edgeweed.rigs.clock_settings import offset_clock
from edgeweed.rigs.outside import Outside, wired_robot
from edgeweed.sim.world import World

HOST = "127.0.0.1"
DROPPED = 0.05
CLOCKS_APART_S = 12_345.678


def free_port() -> int:
    with socket.create_server((HOST, 0)) as server:
        return int(server.getsockname()[1])


class Cable:
    """It takes TCP connections at `port` to the leader's, and delays the bytes. While `is_cut`, none pass."""

    def __init__(self, leader_port: int, delay_s: tuple[float, float] = (0.0, 0.0)) -> None:
        self._leader_port, self._delay_s = leader_port, delay_s
        self._server = socket.create_server((HOST, 0))
        self._sockets = [self._server]
        self.port, self.is_cut = self._server.getsockname()[1], False
        self.carried = bytearray()  # all that someone on the wire would see
        self.connections = 0
        _start(self._accept)

    def close(self) -> None:
        for each in self._sockets:
            with contextlib.suppress(OSError), each:
                each.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while near := self._server.accept()[0]:
                try:
                    far = socket.create_connection((HOST, self._leader_port))
                except OSError:
                    near.close()
                    continue
                self._sockets += [near, far]
                self.connections += 1
                for source, sink in ((near, far), (far, near)):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    _start(self._read, source, on_the_way := queue.SimpleQueue[tuple[float, bytes]]())
                    _start(self._write, sink, on_the_way)

    def _read(self, source: socket.socket, on_the_way: "queue.SimpleQueue[tuple[float, bytes]]") -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                self.carried += data
                on_the_way.put((now_s() + random.uniform(*self._delay_s), data))
        on_the_way.put((0.0, b""))

    def _write(self, sink: socket.socket, on_the_way: "queue.SimpleQueue[tuple[float, bytes]]") -> None:
        with contextlib.suppress(OSError):
            while (piece := on_the_way.get())[1]:
                sleep_until(piece[0])
                while self.is_cut and sink.fileno() >= 0:  # as TCP does, it delivers all of them in the end
                    sleep_until(now_s() + 0.005)
                sink.sendall(piece[1])
            sink.shutdown(socket.SHUT_RDWR)


def _start(loop: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=loop, args=arguments, daemon=True).start()


@contextlib.contextmanager
def live_boom(
    description: Mapping[str, Any], make_world: Callable[[Config], World], delay_s: tuple[float, float]
) -> Iterator[tuple[dict[int, Outside], dict[int, Cable]]]:
    """Yields the running sections and the followers' cables, by number. Each section has one camera."""
    sections, port, robots, cables = section_tables(description), free_port(), {}, {}
    leader = sections[0]["boom"]["leader"]
    with contextlib.ExitStack() as stack:
        for number, (tables, key) in enumerate(zip(sections, make_keys(len(sections), leader, HOST), strict=True), 1):
            if number != leader:
                cables[number] = stack.enter_context(contextlib.closing(Cable(port, delay_s)))
            tables["boom"]["address"] = f"{HOST}:{cables[number].port if number in cables else port}"
            wired = {"camera": {key: tables["camera"][0][key] for key in ("view_width_mm", "ahead_mm")}}
            for name in ("odometry", "board"):
                wired[name] = {key: value for key, value in tables[name].items() if key != "port"}
            robots[number] = robot = stack.enter_context(wired_robot(make_world, None, **tables | wired))
            create_file(robot.path.with_name(KEY_NAME), key, 0o600)
            robot.environment = offset_clock(number * CLOCKS_APART_S)
            robot.start(module=__name__)
        yield robots, cables


if __name__ == "__main__":
    send = ZenohLink.send
    with mock.patch.object(ZenohLink, "send", lambda *message: random.random() < DROPPED or send(*message)):
        main()
