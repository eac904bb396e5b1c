"""Remember which ground the cameras doubted, so that unseen ground can be counted under its cause."""

import functools
from collections import deque
from dataclasses import dataclass

import numpy as np

from edgeweed.config.coverage import beside_mm, lanes_seen
from edgeweed.config.robot import Config
from edgeweed.core.vision.doubt import Doubt
from edgeweed.core.vision.plants import Plants
from edgeweed.ground.view import View

_SPANS_KEPT = 128  # of each camera; far more than lie between its view and the tool
_CAUSES = (None, *Doubt)
_NOT_COVERED = -1


@dataclass
class _Span:
    """Ground that one camera had in view, as the distances travelled at which it passes the tool."""

    near_mm: float
    far_mm: float
    cause: Doubt | None


class UnseenCauses:
    """Ground that would be unseen even in a good picture has no cause: it was out of view, or no frame covered it."""

    def __init__(self, config: Config) -> None:
        self._covered = [deque[_Span](maxlen=_SPANS_KEPT) for _ in config.camera]
        self._doubted = [deque[_Span](maxlen=_SPANS_KEPT) for _ in config.camera]
        self.tune(config)

    def tune(self, config: Config) -> None:
        self._config, tool = config, config.tool
        self._buffer_mm = max(tool.crop_buffer_mm, tool.cell_mm) + tool.nozzle_length_mm / 2 + tool.cell_mm
        self._by_lane = functools.lru_cache(256)(self._find_by_lane)

    def forget(self) -> None:
        for spans in (*self._covered, *self._doubted):
            spans.clear()

    def add(self, camera: int, plants: Plants, travelled_mm: float, view: View) -> None:
        far_mm, near_mm = (travelled_mm + view.ahead_mm_at(share) for share in plants.rows)
        _join(self._covered[camera], _Span(near_mm, far_mm, None))
        if plants.cause:
            _join(self._doubted[camera], _Span(near_mm, far_mm, plants.cause))

    def marks(self, rows_mm: np.ndarray) -> dict[Doubt, np.ndarray]:
        """For each cause, the [row, lane] that it would account for if they were unseen. `rows_mm` is ascending."""
        low_mm, high_mm = rows_mm[0] - self._buffer_mm, rows_mm[-1] + self._buffer_mm
        doubted = [
            [each for each in spans if each.near_mm < high_mm and each.far_mm > low_mm] for spans in self._doubted
        ]
        if not any(doubted):
            return {}
        # Ground within a crop buffer of unseen ground is unseen too, and for the same reason.
        before_mm, after_mm = rows_mm - self._buffer_mm, rows_mm + self._buffer_mm
        by_camera = np.full((len(rows_mm), len(doubted)), _NOT_COVERED)
        for codes, covered, doubts in zip(by_camera.T, self._covered, doubted, strict=True):
            for span in covered:
                if span.near_mm < high_mm and span.far_mm > low_mm:
                    codes[(span.near_mm <= before_mm) & (after_mm <= span.far_mm)] = 0
            for span in doubts:
                codes[(codes >= 0) & (span.near_mm < after_mm) & (before_mm < span.far_mm)] = _CAUSES.index(span.cause)
        by_lane = np.array([self._by_lane(tuple(row)) for row in by_camera.tolist()])
        return {cause: mark for code, cause in enumerate(_CAUSES) if cause and (mark := by_lane == code).any()}

    def _find_by_lane(self, by_camera: tuple[int, ...]) -> np.ndarray:
        """A lane that needs a doubted camera takes the cause of the nearest. Causes are places in `_CAUSES`."""
        tool, cameras = self._config.tool, list(zip(self._config.camera, by_camera, strict=True))
        beside = beside_mm(tool, self._config.perception.mode)
        covered = lanes_seen([camera for camera, code in cameras if code != _NOT_COVERED], tool, beside)
        trusted = lanes_seen([camera for camera, code in cameras if code == 0], tool, beside)
        codes = np.zeros(tool.lanes, int)
        for lane in covered - trusted:
            left_mm = tool.lane_left_mm(lane)
            codes[lane] = min((abs(camera.left_mm - left_mm), code) for camera, code in cameras if code > 0)[1]
        return codes


def _join(spans: deque[_Span], new: _Span) -> None:
    if spans and (last := spans[-1]).cause is new.cause and new.near_mm <= last.far_mm and last.near_mm <= new.far_mm:
        last.near_mm, last.far_mm = min(last.near_mm, new.near_mm), max(last.far_mm, new.far_mm)
    else:
        spans.append(new)
