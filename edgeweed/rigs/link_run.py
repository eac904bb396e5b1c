"""A board's driver against a simulated board, in virtual time."""

import random
from collections.abc import Callable

import numpy as np

from edgeweed.actuation.bridge.board_port import make_driver
from edgeweed.core.orders import TICK_S, Pulse
from edgeweed.link.boards import DEFAULT_BAUD, BoardLink
from edgeweed.sim.boards import Board
from edgeweed.sim.bridge import SimulatedBoardPort

NOTICE_S = 0.04  # the least that the scheduler gives


class LinkRun:
    """A driver and a board, with a control thread that only beats and hands pulses over."""

    def __init__(
        self, board: Board, lanes: int = 8, kind: str = "edgeweed", now_s: float = 0.0, min_on_s: float = 0.02
    ) -> None:
        self.board, self.now_s = board, now_s
        self.driver = make_driver(BoardLink(kind, "the port", DEFAULT_BAUD[kind], lanes), min_on_s)
        self._port = SimulatedBoardPort(self.driver, board, lambda: self.now_s)
        self._port.open()
        self.beating = self.serving = True
        self.faults: list[str | None] = []
        self._tick_s = now_s

    def run(self, seconds: float) -> None:
        until_s = self.now_s + seconds
        while self.now_s < until_s:
            work_s = self.driver.next_step_host_s() if self.serving else until_s
            self.now_s = max(self.now_s, min(until_s, self._tick_s, work_s, self.board.next_s()))
            if self.now_s >= self._tick_s:
                self._tick_s += TICK_S
                if self.beating and self.serving:
                    self.driver.beat(self.now_s)
            if self.serving:
                self._port.service()
            else:
                self.board.read(self.now_s)

    def arm(self) -> "LinkRun":
        give_up_s = self.now_s + 30
        while not self.driver.ready:
            if self.now_s > give_up_s:
                raise TimeoutError(self.driver.trouble)
            self.run(TICK_S)
        self.driver.arm(self.now_s)
        return self

    def pulse(self, lane: int, in_s: float, length_s: float) -> Pulse:
        self.driver.add(pulse := Pulse(lane, self.now_s + in_s, self.now_s + in_s + length_s))
        return pulse

    def spray(self, done: Callable[[], bool], seed: int, per_second: float, together: bool = False) -> list[Pulse]:
        """Pulses on every lane, at random phases or all `together`. After a fault, it arms again when it can."""
        chance, lanes, period_s = random.Random(seed), self.driver.link.lanes, 1 / per_second
        starts_s = [self.now_s + 0.1 + (0 if together else chance.uniform(0, period_s)) for _ in range(lanes)]
        planned = []
        while not done():
            if not self.driver.armed and self.driver.ready:
                self.faults.append(self.driver.fault)
                self.driver.arm(self.now_s)
            for lane, start_s in enumerate(starts_s):
                if start_s < self.now_s + NOTICE_S + TICK_S:
                    length_s = 0.02 if together else chance.uniform(0.02, 0.03)
                    planned.append(self.pulse(lane, start_s - self.now_s, length_s))
                    starts_s[lane] += period_s * (1 if together else chance.uniform(0.9, 1.1))
            self.run(TICK_S)
        self.run(0.15)
        return planned


def fired(board: Board) -> list[Pulse]:
    opened, pulses = {}, []
    for at_s, lane, on in board.switches:
        if on:
            opened[lane] = at_s
        else:
            pulses.append(Pulse(lane, opened.pop(lane), at_s))
    return pulses + [Pulse(lane, at_s, np.inf) for lane, at_s in opened.items()]
