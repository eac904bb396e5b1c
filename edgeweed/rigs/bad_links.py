"""Runs of the edgeweed protocol under noise, loss, drift and load, and how far their pulses land from the plan."""

import bisect
import itertools
import random
from collections.abc import Callable

import numpy as np

from edgeweed.core.orders import Pulse
from edgeweed.link import messages
from edgeweed.link.frames import FrameReader
from edgeweed.rigs.firmware import SimulatedUno
from edgeweed.rigs.link_run import LinkRun, fired
from edgeweed.sim.boards import Board, TimedBoard
from edgeweed.sim.firmware import Firmware

ON_TIME_S = 0.001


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


def noisy(firmware: Firmware, frames: int) -> tuple[int, int, float, list[str | None]]:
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
