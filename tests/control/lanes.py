"""A scheduler over a strip of ground that it knows exactly, with pulses switched just as they were ordered."""

import numpy as np

from edgeweed.control.planning.schedulers import make_scheduler
from edgeweed.control.planning.timetable import EdgeTimetable
from edgeweed.core.motion import Motion, Pose
from edgeweed.core.orders import TICK_S
from edgeweed.ground.lookahead import LaneLookahead
from edgeweed.sim.robot import robot_config

STEP_MM = 2


class LaneRun:
    """Stretches are (lane, start_mm, end_mm). `m_s` is a speed, or a function of the time."""

    def __init__(self, m_s, length_mm=2000, weeds=(), buffers=(), board="edgeweed", pace=None, middles=None, **tool):
        config = robot_config(tool=tool, board={"kind": board})
        self.tool, self.link = config.tool, config.link()
        self.scheduler = make_scheduler(self.tool, self.link, EdgeTimetable.of(self.link), 0.4)
        layers = np.zeros((4, (length_mm + 1500) // STEP_MM, self.tool.lanes), bool)
        pace = np.ones(self.tool.lanes) if pace is None else pace
        self.ground = LaneLookahead(0, STEP_MM, *layers, pace=pace, weed_middles_mm=middles or {})
        self.mark(self.ground.weed, weeds)
        self.mark(self.ground.near_crop, buffers)
        self._times_s = np.arange(0, 20, 0.001)
        self._speeds_mm_s = 1000 * (m_s(self._times_s) if callable(m_s) else np.full_like(self._times_s, m_s))
        self._places_mm = np.cumsum(self._speeds_mm_s) * 0.001 - self._speeds_mm_s[0] * 0.001
        self.pulses = [[] for _ in range(self.tool.lanes)]  # [on_s, off_s], with pieces joined
        self.now_s, self.cancels, self._length_mm = 0.0, 0, length_mm

    @staticmethod
    def mark(layer, stretches):
        for lane, start_mm, end_mm in stretches:
            layer[start_mm // STEP_MM : end_mm // STEP_MM, lane] = True

    def at_mm(self, at_s):
        return float(np.interp(at_s, self._times_s, self._places_mm))

    @property
    def motion(self):
        """It knows the speed, and nothing of how that will change."""
        at_mm = self.at_mm(self.now_s)
        return Motion(self.now_s, Pose(at_mm), at_mm, float(np.interp(self.now_s, self._times_s, self._speeds_mm_s)))

    def drive(self, until_mm=None, until_s=15):
        while (motion := self.motion).travelled_mm < (until_mm or self._length_mm) and self.now_s < until_s:
            too_slow = motion.speed_mm_s < self.tool.min_speed_m_s * 1000
            if too_slow or self.scheduler.must_cancel(motion, self.ground):
                self.cancel()
            for pulse in [] if too_slow else self.scheduler.plan(motion, self.ground):
                assert pulse.start_host_s >= self.now_s
                if (held := self.pulses[pulse.lane]) and pulse.start_host_s <= held[-1][1]:
                    held[-1][1] = pulse.end_host_s
                else:
                    held.append([pulse.start_host_s, pulse.end_host_s])
            self.now_s += TICK_S
        return self

    def cancel(self):
        self.scheduler.cancel(self.now_s, self.motion)
        self.cancels += 1
        self.pulses = [[[on, min(off, self.now_s)] for on, off in held if on < self.now_s] for held in self.pulses]

    def stretches_mm(self, lane, after_on_ms, after_off_ms):
        return [
            (self.at_mm(on + after_on_ms / 1000), self.at_mm(off + after_off_ms / 1000))
            for on, off in self.pulses[lane]
        ]
