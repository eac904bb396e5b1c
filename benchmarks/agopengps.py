"""A real `edgeweed run` gated by AgOpenGPS's stand-in over UDP on loopback, with each kind of board named.

Every lane is full of weed, so each valve shows when its lane may work. It exits with 1 if a target is missed.
The robot has its usual settings, and measures a speed that swings. `slow` or `slow=TIMES` slows all clocks.
"""

import contextlib
import json
import random
import sys
import tempfile
import threading
import urllib.request
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.report import report
from edgeweed.core.clock import now_s, sleep_until
from edgeweed.evaluation.shots import lane_of
from edgeweed.recording.reader import Recording
from edgeweed.recording.replay import Replay
from edgeweed.recording.schemas import STEP
from edgeweed.rigs.agopengps import (
    OURS,
    STRANGER,
    AgOpenGps,
    free_address,
    loopback_socket,
    machine_frame,
    noise,
    weed_in_every_lane,
)
from edgeweed.rigs.clock_settings import paced
from edgeweed.rigs.outside import Outside, dashboard_address, running_robot, wait_for
from edgeweed.sim.field import Field
from edgeweed.sim.world import Drive, World, swinging

DRIVE = Drive(swinging(0.7, 1.1, period_s=8, rest_s=0.5), 150)
BUTTONS, THEIR_LANES, SILENCES = 0b1011, {0, 1, 2, 3, 6, 7}, 6
WATCH_S = 4
FLOOD_FRAMES = 200  # at each fix
Address = tuple[str, int]


class Cab:
    """It sends at 10 Hz. While `noisy`, damaged frames and a stranger's say that every section is on."""

    def __init__(self, robot: Outside, address: Address) -> None:
        self.guidance, self.noisy, self.flooding = AgOpenGps(4, buttons=BUTTONS), False, False
        self.last_sent_host_s, self.replies = 0.0, list[bytes]()
        self._robot, self._address = robot, address

    def run(self, stop: threading.Event) -> None:
        chance = random.Random(0)
        with loopback_socket(OURS) as agio, loopback_socket(STRANGER) as stranger:
            agio.setblocking(False)
            while not stop.is_set():
                sleep_until(now_s() + 0.1)
                at_s = self._robot.rig.drive_s()
                if frames := self.guidance.at_fix(at_s, DRIVE.x_mm(at_s), DRIVE.speed_m_s(at_s)):
                    self.last_sent_host_s = now_s()
                for frame in frames + (noise(chance, 15) if self.noisy else []):
                    agio.sendto(frame, self._address)
                for _ in range(FLOOD_FRAMES if self.flooding else self.noisy):
                    stranger.sendto(machine_frame(15), self._address)
                with contextlib.suppress(BlockingIOError):
                    self.replies.append(agio.recv(100))


@contextlib.contextmanager
def guided_robot(kind: str, folder: Path) -> Iterator[tuple[Outside, Cab]]:
    address, stop = free_address(), threading.Event()
    sections = {"source": "agopengps", "count": 4, "listen": f"127.0.0.1:{address[1]}"}
    with running_robot(
        lambda config: World(config, Field(weed_in_every_lane(config.tool, DRIVE.x_mm(140))), DRIVE),
        board={"kind": kind},
        sections=sections,
        web={"port": 0},
        record={"folder": str(folder)},
    ) as robot:
        robot.wait_until_said("warning: sections: nothing is heard")
        cab = Cab(robot, address)
        (thread := threading.Thread(target=cab.run, args=(stop,))).start()
        try:
            yield robot, cab
        finally:
            stop.set()
            thread.join()
            print(*robot.log, sep="\n", file=sys.stderr)


def status(robot: Outside) -> dict:
    with urllib.request.urlopen(f"{dashboard_address(robot).rstrip('/')}/api/status") as answer:
        return json.load(answer)


def silence_ms(robot: Outside, cab: Cab) -> float:
    """From the last frame until the last valve is told to close. A try in which the lanes closed early is repeated."""
    board = robot.rig.world.board
    for _ in range(5):
        cab.guidance.agio_runs = True
        wait_for(lambda: set(board.open_lanes) >= THEIR_LANES, 20)
        cab.guidance.agio_runs = False
        sleep_until(now_s() + 1)
        if board.open_lanes:
            break
        if (took_ms := (board.switches[-1][0] - cab.last_sent_host_s) * 1000) > 300:
            return took_ms
    return float("inf")


def wrong_reasons(robot: Outside) -> int:
    """Of many looks at the status, those at which other lanes than section 3's were closed for a section's sake."""
    sleep_until(now_s() + 0.2)  # a valve is switched a little before its lane reaches the open ground
    wrong, until_host_s = 0, now_s() + WATCH_S
    while now_s() < until_host_s:
        reasons = [lane["closed_by"] for lane in status(robot)["lanes"]]
        wrong += {lane for lane, why in enumerate(reasons) if "section" in (why or "")} != {4, 5}
        sleep_until(now_s() + 0.1)
    return wrong


def weeds_hit(world: World, from_host_s: float, until_host_s: float) -> tuple[int, int]:
    """In the sections that are on: how many were hit between those moments, and how many there were."""
    score = world.score(until_host_s - world.zero_s, DRIVE.x_mm(from_host_s - world.zero_s))
    theirs = score.of_weeds(lambda weed: lane_of(weed.y_mm, world.config.tool) in THEIR_LANES)
    return len(theirs.hit), len(theirs.hit) + len(theirs.missed)


def steps_per_s(recording: Recording, *starts_host_s: float) -> list[float]:
    steps_host_s = np.array([item.values["host_s"] for item in recording.items([STEP]) if item.topic == STEP])
    return [np.sum((at_s <= steps_host_s) & (steps_host_s < at_s + WATCH_S)) / WATCH_S for at_s in starts_host_s]


def measure(kind: str, folder: Path) -> list[bool]:
    with guided_robot(kind, folder) as (robot, cab):
        board = robot.rig.world.board
        wait_for(lambda: set(board.open_lanes) >= THEIR_LANES, 20)
        cab.noisy = True
        calm_host_s, wrong = now_s(), wrong_reasons(robot)
        took_ms = [silence_ms(robot, cab) for _ in range(SILENCES // 2)]
        cab.guidance.agio_runs = cab.flooding = True
        wait_for(lambda: set(board.open_lanes) >= THEIR_LANES, 20)
        flood_host_s, wrong_flooded = now_s(), wrong_reasons(robot)
        took_ms += [silence_ms(robot, cab) for _ in range(SILENCES // 2)]
        robot.process.terminate()
        robot.process.wait()
    fired = {lane for _, lane, on in board.switches if on}
    answers = [reply for reply in cab.replies if reply[3] == 123 and len(reply) == 11]
    calm, flooding = steps_per_s(Recording(folder), calm_host_s, flood_host_s)
    replay = Replay(Recording(folder)).run()
    watched = (weeds_hit(robot.rig.world, at_s, at_s + WATCH_S) for at_s in (calm_host_s, flood_host_s))
    hit, weeds = map(sum, zip(*watched, strict=True))
    lines = [
        ("weeds hit in open sections", f"{hit} of {weeds}", "98%", hit >= 0.98 * weeds > 0),
        ("lanes that fired", sorted(fired), "sections 1, 2, 4", fired == THEIR_LANES),
        ("wrong reasons in noise, and a flood", f"{wrong}, {wrong_flooded}", "0", wrong + wrong_flooded == 0),
        ("closed after silence", f"{min(took_ms):.0f} to {max(took_ms):.0f} ms", "500 ms", max(took_ms) <= 500),
        ("steps a second, calm and flooded", f"{calm:.0f}, {flooding:.0f}", "80% of calm", flooding >= 0.8 * calm),
        ("hellos answered", len(answers), "some", bool(answers)),
        ("pulses replayed", replay["replayed"]["pulses"], "exactly", replay["exact"]),
    ]
    return [report(f"{kind}: {name}", str(figure), target, met) for name, figure, target, met in lines]


if __name__ == "__main__":
    with paced(sys.argv[1:]) as kinds, tempfile.TemporaryDirectory() as parent:
        results = [met for kind in kinds or ["edgeweed", "lcus"] for met in measure(kind, Path(parent, kind))]
    sys.exit(0 if all(results) else 1)
