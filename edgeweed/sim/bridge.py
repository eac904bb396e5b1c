"""The in-memory form of a `Bridge`: the bridge's own server and drivers, on a simulated board in virtual time."""

import math
from collections.abc import Collection

from edgeweed.actuation.bridge.board_port import BoardPort, make_driver
from edgeweed.actuation.bridge.channel import Message
from edgeweed.actuation.bridge.server import BridgeServer
from edgeweed.actuation.drivers.driver import Driver
from edgeweed.core.clock import Clock
from edgeweed.link.boards import BoardLink
from edgeweed.sim.boards import Board


class SimulatedBoardPort(BoardPort):
    def __init__(self, driver: Driver, board: Board, clock: Clock) -> None:
        super().__init__(driver, clock)
        self._board = board

    def close(self) -> None:
        """There is nothing to release."""

    def _open(self) -> None:
        """A simulated cable that is pulled loses its bytes, and the port stays."""

    def _read(self) -> bytes:
        return self._board.read(self.clock())

    def _write(self, data: bytes) -> None:
        self._board.write(data, self.clock())


class InMemoryBridge:
    """Call `service` at `next_s`. Setting `frozen` or `killed` does what the signal would do to the process."""

    def __init__(self, link: BoardLink, min_on_s: float, board: Board, clock: Clock) -> None:
        self._link, self._min_on_s, self._board, self._clock = link, min_on_s, board, clock
        self.server = BridgeServer(self._open_port(()))
        self._taken_over: BoardPort | None = None  # the pipeline's own
        self._messages: list[Message] = []
        self._reports: list[Message] = []
        self.frozen = self.killed = False

    @property
    def has_ended(self) -> bool:
        return self.killed or self.server.has_ended

    @property
    def next_s(self) -> float:
        if self._taken_over and not self._taken_over.is_shut:
            return min(self._board.next_s(), self._taken_over.next_host_s)
        return min(self._board.next_s(), math.inf if self.frozen or self.has_ended else self.server.next_host_s)

    def service(self) -> None:
        if self._taken_over and not self._taken_over.is_shut:
            self._taken_over.service()
        elif self.frozen or self.has_ended:
            self._board.read(self._clock())  # the board runs on, and nobody hears it
        else:
            messages, self._messages = self._messages, []
            for message in messages:
                self.server.obey(message)
            if report := self.server.service():
                self._reports.append(report)

    def first_report(self) -> Message:
        self.service()
        return self._reports.pop()

    def send(self, message: Message) -> None:
        self._messages.append(message)
        self.service()

    def receive(self) -> list[Message]:
        reports, self._reports = self._reports, []
        return reports

    def write_to_port(self, data: bytes) -> None:
        self._board.write(data, self._clock())

    def take_over(self, open_lanes: Collection[int]) -> bool:
        """Virtual time cannot be waited for, so the offs go out in the calls of `service` that follow."""
        self.killed, self._taken_over = True, self._open_port(open_lanes)
        self._taken_over.begin_shutdown()
        return True

    def stop(self) -> bool:
        if not (self.frozen or self.killed):
            self.server.stop()
        return not (self.frozen or self.killed)

    def _open_port(self, open_lanes: Collection[int]) -> BoardPort:
        port = SimulatedBoardPort(make_driver(self._link, self._min_on_s, open_lanes), self._board, self._clock)
        port.open()
        return port
