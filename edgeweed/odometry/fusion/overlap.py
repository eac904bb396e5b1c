"""Whether two cameras that stand side by side see the same ground along the edges that the config says they share."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence

import cv2
import numpy as np

from edgeweed.config.camera import CameraSettings
from edgeweed.odometry.fusion.report import CameraFlaw
from edgeweed.odometry.sensors.step_tracker import FrameFlow

_EDGE_PX, _NARROWEST_PX, _WIDEST_PX, _SEARCH_PX = 2, 4, 8, 16
_SAME, _DIFFERENT = 0.65, 0.5  # correlations
_PROOF, _MOST_VOTES = 3, 10
_FIRST_LOOKS, _FIRST_EVERY_S, _LATER_EVERY_S = 10, 0.05, 1.0
_SAME_MOMENT_S = 0.15

Verdict = tuple[tuple[int, CameraFlaw], ...]  # the cameras that are wrong, and how


class OverlapCheck:
    def __init__(self, left: int, right: int, overlap_mm: float) -> None:
        self._left, self._right, self._overlap_mm = left, right, overlap_mm
        self._votes = Counter[Verdict]()
        self._looks, self._looked_host_s = 0, -math.inf
        self.verdict: Verdict = ()

    def look(self, flows: Sequence[FrameFlow | None]) -> None:
        """`flows` has each camera's newest."""
        left, right = flows[self._left], flows[self._right]
        if not (left and right) or abs(left.exposed_host_s - right.exposed_host_s) > _SAME_MOMENT_S:
            return
        if left.step is None or right.step is None:  # cameras swap when they are plugged in again
            self._looks = 0
            return
        every_s = _FIRST_EVERY_S if self._looks < _FIRST_LOOKS else _LATER_EVERY_S
        if min(left.exposed_host_s, right.exposed_host_s) < self._looked_host_s + every_s:
            return
        self._looks, self._looked_host_s = self._looks + 1, min(left.exposed_host_s, right.exposed_host_s)
        if (verdict := self._judge(left, right)) == ():
            self._votes.clear()
        else:
            self._votes -= Counter(dict.fromkeys(self._votes.keys() - {verdict}, 1))
            if verdict:
                self._votes[verdict] = min(self._votes[verdict] + 1, _MOST_VOTES)
        proven = next((each for each, votes in self._votes.items() if votes >= _PROOF), ())
        self.verdict = proven or (self.verdict if self._votes[self.verdict] else ())

    def _judge(self, left: FrameFlow, right: FrameFlow) -> Verdict | None:
        """None where the pictures show nothing either way."""
        overlap_px, ratio = round(self._overlap_mm / left.mm_per_px), right.mm_per_px / left.mm_per_px
        ours, theirs = left.texture.values, cv2.resize(right.texture.values, None, fx=ratio, fy=ratio)
        if (as_stated := _likeness(ours, theirs, overlap_px)) > _DIFFERENT:
            return () if as_stated > _SAME else None
        others: dict[Verdict, tuple[np.ndarray, np.ndarray]] = {
            ((self._left, CameraFlaw.SWAPPED), (self._right, CameraFlaw.SWAPPED)): (theirs, ours),
            ((self._left, CameraFlaw.MIRRORED),): (ours[:, ::-1], theirs),
            ((self._right, CameraFlaw.MIRRORED),): (ours, theirs[:, ::-1]),
        }
        return next((verdict for verdict, pair in others.items() if _likeness(*pair, overlap_px) > _SAME), None)


def overlap_checks(cameras: Sequence[CameraSettings]) -> list[OverlapCheck]:
    """For each two neighbours whose views overlap."""
    checks = []
    for (left, one), (right, other) in itertools.pairwise(
        sorted(enumerate(cameras), key=lambda each: -each[1].left_mm)
    ):
        apart_mm, half_widths_mm = one.left_mm - other.left_mm, (one.view_width_mm + other.view_width_mm) / 2
        if half_widths_mm / 2 < apart_mm < half_widths_mm:
            checks.append(OverlapCheck(left, right, half_widths_mm - apart_mm))
    return checks


def _likeness(left: np.ndarray, right: np.ndarray, overlap_px: int) -> float:
    """Of the right picture's left edge, to its best match near the left picture's right edge."""
    rows, width_px = min(len(left), len(right)) // 2, min(max(overlap_px - 2 * _EDGE_PX, _NARROWEST_PX), _WIDEST_PX)
    strip = right[(len(right) - rows) // 2 :][:rows, _EDGE_PX : _EDGE_PX + width_px]
    if not strip.any():
        return 0.0
    return float(cv2.matchTemplate(left[:, -overlap_px - _SEARCH_PX :].copy(), strip.copy(), cv2.TM_CCORR_NORMED).max())
