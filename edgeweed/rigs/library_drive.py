"""Drive `edgeweed.Weeder` through a simulated world, as a user's own program would."""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace

from edgeweed.core.orders import TICK_S
from edgeweed.runtime.library import EmbeddedWeeder, Step, ToolPulse
from edgeweed.sim.world import World

_CLOCK_OFFSET_S = 5000.0  # the caller's clock is its own


def drive_weeder(
    weeder: EmbeddedWeeder,
    world: World,
    until_s: float,
    fps: float = 30,
    latency_s: float = 0.02,
    each_step: Callable[[float, Step], None] = lambda at_s, step: None,
) -> Step:
    """The pulses are switched on the world's board just as they are given. Returns the last step."""
    pulses: list[ToolPulse] = []
    frames = 0
    for tick in itertools.count():
        at_s, drive = tick * TICK_S, world.drive
        turn_rad_s = float(drive.course.curvature(drive.x_mm(at_s))) * 1000 * drive.speed_m_s(at_s)
        weeder.add_motion(at_s + _CLOCK_OFFSET_S, drive.speed_m_s(at_s), turn_rad_s)
        while (exposed_s := frames / fps) + latency_s <= at_s:
            frames += 1
            for camera in range(len(world.cameras)):
                weeder.add_frame(world.photograph(exposed_s, camera), exposed_s + _CLOCK_OFFSET_S, camera)
        step = weeder.step(now_s := at_s + _CLOCK_OFFSET_S)
        if step.cancel:
            pulses = [replace(p, end_host_s=min(p.end_host_s, now_s)) for p in pulses if p.start_host_s < now_s]
        pulses += step.pulses
        each_step(at_s, step)
        if at_s >= until_s:
            break
    for output in range(world.config.outputs):
        off_s = -math.inf
        for pulse in (pulse for pulse in pulses if pulse.output == output):
            if pulse.start_host_s <= off_s:
                world.board.switches.pop()
            else:
                world.board.switches.append((pulse.start_host_s - _CLOCK_OFFSET_S, output, True))
            world.board.switches.append(((off_s := pulse.end_host_s) - _CLOCK_OFFSET_S, output, False))
    return step
