"""The usual open-source spot sprayer: a weed in a zone of the picture fires its lane after a fixed delay.

It has no odometry and no map. It is given every advantage: exact tuning for the drive's mean speed, a zone as near the
tool as time allows and just long enough to leave no gap between frames, and switching with no jitter.
"""

import numpy as np

from edgeweed.core.vision.plants import Plants
from edgeweed.evaluation.truth import Stretch
from edgeweed.sim.trial import Trial


class FixedDelay:
    def __init__(self, trial: Trial, spares_crop: bool) -> None:
        """With `spares_crop`, it holds fire when the same frame shows crop within the buffer of the shot."""
        self._trial, self._tool, self._spares_crop = trial, trial.run.config.tool, spares_crop
        scenario, (self._camera,) = trial.scenario, trial.run.config.camera
        self._mm_s = 1000 * scenario.speed_m_s * (1 - scenario.swing_percent / 200)
        self._zone_mm = 1000 * scenario.speed_m_s / trial.fps[0]
        self._soonest_mm = self._mm_s * (trial.camera_delay_s() + (scenario.inference_ms + self._tool.open_ms) / 1000)
        self._wet_s: list[list[list[float]]] = [[] for _ in range(self._tool.lanes)]

    def see(self, plants: Plants, exposed_s: float) -> None:
        """Each whole frame's result, in order."""
        tool, camera = self._tool, self._camera
        length_mm, (rows, columns) = camera.view_width_mm * plants.height / plants.width, plants.weed.shape
        ahead_mm = camera.ahead_mm + length_mm * (0.5 - (np.arange(rows) + 0.5) / rows)
        left_mm = camera.left_mm + camera.view_width_mm * (0.5 - (np.arange(columns) + 0.5) / columns)
        clear_mm = tool.margin_mm + tool.crop_buffer_mm
        near_mm = max(ahead_mm[-1] + clear_mm, self._soonest_mm + tool.margin_mm)
        past_mm = np.abs(ahead_mm - near_mm - self._zone_mm / 2) - self._zone_mm / 2
        weed, crop = plants.weed[past_mm <= 0].any(axis=0), plants.crop[past_mm <= clear_mm].any(axis=0)
        start_s = exposed_s + (near_mm - tool.margin_mm) / self._mm_s
        end_s = start_s + (self._zone_mm + 2 * tool.margin_mm) / self._mm_s
        for lane, wet_s in enumerate(self._wet_s):
            aside_mm = np.abs(left_mm - tool.lane_left_mm(lane)) - tool.lane_width_mm / 2
            if weed[aside_mm <= 0].any() and not (self._spares_crop and crop[aside_mm <= tool.crop_buffer_mm].any()):
                wet_s.append([wet_s.pop()[0] if wet_s and start_s <= wet_s[-1][1] else start_s, end_s])

    def stretches(self) -> list[Stretch]:
        x_mm, stretches = self._trial.world.drive.x_mm, []
        for lane, wet_s in enumerate(self._wet_s):
            for start_s, end_s in wet_s:
                passed_mm = [x_mm(at_s) for at_s in np.linspace(start_s, end_s, 5)]
                stretches.append(Stretch(lane, min(passed_mm), max(passed_mm)))
        return stretches
