"""The edgeweed protocol on a bad link and a drifting clock, in virtual time. Exits with 1 if a target is missed.

`python -m benchmarks.link [noise] [loss] [drift] [uno]` runs the bridge's own logic against the real firmware.
"""

import bisect
import itertools
import random
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.report import report
from edgeweed.actuation.bridge.board_port import make_driver
from edgeweed.control.weeder import TICK_S
from edgeweed.core.orders import Pulse
from edgeweed.link import messages
from edgeweed.link.boards import DEFAULT_BAUD, BoardLink
from edgeweed.link.frames import FrameReader
from edgeweed.rigs.firmware import CoreFirmware, SimulatedUno, build
from edgeweed.sim.boards import Board, TimedBoard
from edgeweed.sim.firmware import Firmware
from edgeweed.sim.virtual import exchange

NOTICE_S = 0.04  # the least that the scheduler gives
ON_TIME_S = 0.001


class LinkRun:
    """A driver and a board, with a control thread that only beats and hands pulses over."""

    def __init__(
        self, board: Board, lanes: int = 8, kind: str = "edgeweed", now_s: float = 0.0, min_on_s: float = 0.02
    ) -> None:
        self.board, self.now_s = board, now_s
        self.driver = make_driver(BoardLink(kind, "the port", DEFAULT_BAUD[kind], lanes), min_on_s)
        self.beating = self.serving = True
        self.faults: list[str] = []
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
            exchange(self.driver if self.serving else None, self.board, self.now_s)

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


class Noise:
    """Spoils frames in both directions, and counts them."""

    def __init__(self, board: Board, seed: int, lost: float, corrupted: float = 0, duplicated: float = 0) -> None:
        self._chance, self.frames, self.on = random.Random(seed), 0, True
        self._shares = list(itertools.accumulate((lost, corrupted, duplicated)))
        board.to_board.spoil, board.to_host.spoil = self._spoiler(), self._spoiler()

    def _spoiler(self) -> Callable[[bytes], bytes]:
        recent: list[bytes] = []

        def spoil(frame: bytes) -> bytes:
            self.frames += 1
            recent[:] = [*recent[-50:], frame]
            fate = bisect.bisect(self._shares, self._chance.random()) if self.on else 3
            if fate == 2:  # itself, or one from a while ago
                return frame + self._chance.choice([frame, self._chance.choice(recent)])
            return b"" if fate == 0 else self._corrupt(frame) if fate == 1 else frame

        return spoil

    def _corrupt(self, frame: bytes) -> bytes:
        chance, at = self._chance, self._chance.randrange(len(frame))
        flipped, burst = bytes([frame[at] ^ 1 << chance.randrange(8)]), chance.randbytes(chance.randint(1, 8))
        new, old_length = chance.choice([(flipped, 1), (burst, len(burst)), (burst, 0), (b"", 1), (b"", len(frame))])
        return frame[:at] + new + frame[at + old_length :]


def fired(board: Board) -> list[Pulse]:
    opened, pulses = {}, []
    for at_s, lane, on in board.switches:
        if on:
            opened[lane] = at_s
        else:
            pulses.append(Pulse(lane, opened.pop(lane), at_s))
    return pulses + [Pulse(lane, at_s, np.inf) for lane, at_s in opened.items()]


def offsets_s(pulses: list[Pulse], references: list[Pulse]) -> np.ndarray:
    """For each pulse, how much later its start and its end are than those of the nearest reference in its lane."""
    rows = []
    for lane in {pulse.lane for pulse in pulses}:
        own, other = (
            np.array(sorted((p.start_host_s, p.end_host_s) for p in group if p.lane == lane) or [(-1e9, -1e9)])
            for group in (pulses, references)
        )
        middles = other.mean(axis=1)
        rows.append(own - other[np.searchsorted((middles[1:] + middles[:-1]) / 2, own.mean(axis=1))])
    return np.concatenate(rows)


def on_time(planned: list[Pulse], board: Board) -> float:
    return float((np.abs(offsets_s(planned, fired(board))).max(axis=1) <= ON_TIME_S).mean())


def noisy(firmware: Firmware, frames: int) -> tuple[int, int, float, list[str]]:
    """Pulses that fired, those that lay outside every pulse sent, the share on time once the noise ends, and faults."""
    board = TimedBoard(115200, lambda: firmware, drift_ppm=2000, start_us=2**32 - 5_000_000)
    noise = Noise(board, seed=1, lost=0.03, corrupted=0.05, duplicated=0.03)
    run = LinkRun(board).arm()
    planned = run.spray(lambda: noise.frames >= frames, seed=1, per_second=15)
    offsets = offsets_s(fired(board), planned)
    unsent = int(((offsets[:, 0] < -ON_TIME_S) | (offsets[:, 1] > ON_TIME_S)).sum())
    noise.on, end_s = False, run.now_s + 3
    return len(offsets), unsent, on_time(run.spray(lambda: run.now_s > end_s, 2, 15), board), run.faults


def jittery_board(firmware: Firmware, drift_ppm: float, seed: int) -> TimedBoard:
    board, chance = TimedBoard(115200, lambda: firmware, drift_ppm), random.Random(seed)
    board.to_board.delay_s = board.to_host.delay_s = lambda: chance.uniform(0, 0.005)
    return board


def lossy(firmware: Firmware, seconds: float) -> tuple[int, float]:
    """With 1% of frames lost, on top of drift and jitter: the pulses, and the share with both edges on time."""
    board = jittery_board(firmware, 5000, seed=2)
    Noise(board, seed=2, lost=0.01)
    run = LinkRun(board).arm()
    planned = run.spray(lambda: run.now_s > seconds, seed=2, per_second=15)
    return len(planned), on_time(planned, board)


def drifting(firmware: Firmware, drift_ppm: float, seconds: float, seed: int) -> np.ndarray:
    """Each edge's distance from plan, from the moment of arming."""
    run = LinkRun(jittery_board(firmware, drift_ppm, seed)).arm()
    planned = run.spray(lambda: run.now_s > seconds, seed, per_second=15)
    return np.abs(offsets_s(planned, fired(run.board))).ravel()


def under_load(uno: SimulatedUno, seconds: float, together: bool) -> tuple[int, int, np.ndarray]:
    """8 lanes at 25 pulses a second: pulses planned and fired, and each pin's edge less the commanded board time."""
    run = LinkRun(uno).arm()
    end_s = run.now_s + seconds
    planned = run.spray(lambda: run.now_s > end_s, seed=3, per_second=25, together=together)
    sent = map(messages.decode, FrameReader().feed(bytes(uno.received)))
    zero_s = uno.clock_starts_s[0]
    commanded = {
        Pulse(message.lane, zero_s + message.start_board_us / 1e6, zero_s + message.end_board_us / 1e6)
        for message in sent
        if isinstance(message, messages.TimedPulse)
    }
    return len(planned), len(fired(uno)), offsets_s(fired(uno), list(commanded)).ravel()


def measure_noise(folder: Path) -> list[bool]:
    with closing(CoreFirmware(build(folder, "host_core"))) as core:
        pulses, unsent, recovered, faults = noisy(core, 1_000_000)
    return [
        report("1,000,000 frames, 11% spoilt: fired but not sent", f"{unsent} of {pulses}", "0", unsent == 0),
        report(f"on time once the noise ends ({len(faults)} faults)", f"{recovered:.2%}", "100%", recovered == 1),
    ]


def measure_loss(folder: Path) -> list[bool]:
    with closing(CoreFirmware(build(folder, "host_core"))) as core:
        pulses, share = lossy(core, 420)
    return [report(f"1% of frames lost: on time, of {pulses}", f"{share:.3%}", "99.9%", share >= 0.999)]


def measure_drift(folder: Path) -> list[bool]:
    results = []
    for drift_ppm in (5000, -5000):
        errors_ms = []
        for seed in range(10):  # many short runs, since the fit is at its worst when it has just settled
            with closing(CoreFirmware(build(folder, "host_core"))) as core:
                errors_ms.extend(drifting(core, drift_ppm, 12, seed) * 1000)
        p99_ms, name = np.percentile(errors_ms, 99), f"{drift_ppm:+} ppm, 0 to 5 ms jitter: edge error, p99 (max)"
        results.append(report(name, f"{p99_ms:.2f} ({max(errors_ms):.2f}) ms", "1 ms", p99_ms <= 1))
    return results


def measure_uno(folder: Path) -> list[bool]:
    results = []
    for together, name in ((False, "Uno, lanes apart"), (True, "Uno, lanes together")):
        simulator, image = (build(folder, target, "ACTIVE_LOW=0") for target in ("simulated_uno", "edgeweed_board.elf"))
        with closing(SimulatedUno(simulator, image)) as uno:
            planned, pulses, errors_s = under_load(uno, 20, together)
        worst_ms, p99_ms = np.abs(errors_s).max() * 1000, np.percentile(np.abs(errors_s), 99) * 1000
        figure = f"{worst_ms:.3f} ({p99_ms:.3f}) ms"
        results.append(report(f"{name}: pulses fired", f"{pulses} of {planned}", "all", pulses == planned))
        results.append(report(f"{name}: edge error, max (p99)", figure, "0.25 ms", worst_ms <= 0.25))
    return results


if __name__ == "__main__":
    parts = {"noise": measure_noise, "loss": measure_loss, "drift": measure_drift, "uno": measure_uno}
    with tempfile.TemporaryDirectory() as scratch:
        all_met = [met for name in sys.argv[1:] or parts for met in parts[name](Path(scratch))]
    sys.exit(0 if all(all_met) else 1)
