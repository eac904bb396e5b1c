"""Kill a recording daemon at 20 random moments, and cut a recording at every byte. Exits with 1 if one is lost."""

import logging
import random
import sys
import tempfile
import time
from pathlib import Path

from mcap.reader import make_reader

from benchmarks.report import report
from edgeweed.recording.reader import Recording
from edgeweed.recording.replay import Replay
from edgeweed.recording.schemas import STEP
from edgeweed.rigs.course import SWING, scattered_weeds
from edgeweed.rigs.outside import running_robot
from edgeweed.rigs.recorded import recorded_drive
from edgeweed.sim.field import Field
from edgeweed.sim.world import Drive, World

KILLS = 20


def killed(folder: Path, after_s: float) -> tuple[bool, float, int]:
    """Whether it replays exactly, how many seconds before the kill it ends, and its pulses."""

    def world(config):
        return World(config, Field(scattered_weeds(15_000, config.tool, 0)), Drive(SWING, 20))

    with running_robot(world, record={"folder": str(folder)}, board={"kind": "edgeweed"}) as robot:
        time.sleep(after_s)
        robot.process.kill()
        killed_s = time.monotonic()
    run = Recording(folder)
    with run.parts[-1].open("rb") as file:
        opens = any(make_reader(file, validate_crcs=True).iter_messages())
    result, last_s = Replay(run).run(), max(item.values["host_s"] for item in run.items([STEP]))
    return opens and result["exact"] and not result["gaps"], killed_s - last_s, result["recorded"]["pulses"]


def every_byte(folder: Path) -> bool:
    drive = recorded_drive(folder, tables={"record": {"frames_per_s": 0}}, metres=1, fps=10)
    for at_s in (0.1, 0.2, 0.3):
        drive.until(at_s)
    drive.recorder.catch_up(last=True)
    data, steps = drive.recorder.store.path.read_bytes(), []
    logging.disable(logging.WARNING)
    for size in range(len(data) + 1):
        (folder / "cut.mcap").write_bytes(data[:size])
        steps.append(len(list(Recording(folder / "cut.mcap").items([STEP]))))
    grows = steps == sorted(steps) and len(set(steps)) == 4
    return report("cut at every byte: reads as far as it goes", f"{len(steps)} cuts", "all", grows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        moments = random.Random(0)
        exact, lost_s, pulses = zip(*(killed(Path(scratch), moments.uniform(1, 4)) for _ in range(KILLS)), strict=True)
        met = report(
            "killed: opens, and replays exactly", f"{sum(exact)}, {sum(pulses)} pulses", f"{KILLS}", all(exact)
        )
        met &= report("killed: the most that was lost", f"{max(lost_s):.2f} s", "1.2 s", max(lost_s) <= 1.2)
        sys.exit(0 if met & every_byte(Path(scratch, "cut")) else 1)
