"""A robot over an endless strip of weed, in virtual time, which costs little enough to break in many ways."""

import numpy as np

from edgeweed.core.errors import ModelOutputError
from edgeweed.core.vision.plants import Plants
from edgeweed.rigs.virtual_dashboard import SteeredDrive
from edgeweed.sim.detectors import TrueMasks
from edgeweed.sim.field import Field
from edgeweed.sim.robot import robot_config
from edgeweed.sim.virtual import VirtualRun
from edgeweed.sim.world import World

LANE = 3
_WEED = np.zeros((48, 64), bool)
_WEED[:, 8 * LANE + 2 : 8 * LANE + 6] = True


class StripDetector(TrueMasks):
    nan_frames = 0  # the next so many

    def prepare(self, frame):
        return ()

    def detect(self, frame, band):
        if self.nan_frames > 0:
            self.nan_frames -= 1
            raise ModelOutputError("the model gave NaN")
        return Plants(64, 48, _WEED, np.zeros_like(_WEED))


def spraying(kind="edgeweed", m_s=1.0, arm=True, **tables):
    """At 3 s it is armed, at speed, and has `LANE` open."""
    drive = SteeredDrive(30)
    drive.steer(1.2, m_s)
    world = World(robot_config(board={"kind": kind}, **tables), Field([]), drive)
    run = VirtualRun(world, detector := StripDetector(world), fps=10, arm=arm)
    run.detector, run.board = detector, world.board
    return run


def refusal(run, command):
    """Obey it at the next step."""
    answer = run.cycle.submit(command)
    run.run_until(run.now_s + 0.011)
    return answer.result(0) and answer.result(0).reason


def openings(run, after_s=0.0):
    return [at_s for at_s, _, on in run.board.switches if on and at_s > after_s]


def press(run, for_s):
    run.board.set_estop(True, run.now_s)
    run.run_until(run.now_s + for_s)
    run.board.set_estop(False, run.now_s)
