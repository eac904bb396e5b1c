"""Make sure that the model finds the crop. One that does not takes it for weed."""

import bisect
import math
from dataclasses import dataclass, replace

import numpy as np

from edgeweed.config.robot import Config
from edgeweed.control.crop_share import Cover, CropShare
from edgeweed.control.inputs import Equipment
from edgeweed.control.reasons import Cause, Reason
from edgeweed.core.motion import Motion
from edgeweed.core.vision.plants import Plants
from edgeweed.ground.view import View

# For a model that does not say what it was trained on. It is low, so that a weedy field is still worked.
UNSTATED_CROP_SHARE = 0.3
_BLIND_LIMIT_MM = 3000.0
_LEAST_CROP_MM2, _LEAST_CROP_PX = 30.0, 8  # less than either in a frame is noise
_FAR_SHARE = 0.25  # of the view that is judged, at the least. New ground is there, so a change shows soonest
_OVER_A_ROW = 0.25  # a camera with less than this of the others' crop only glimpses it, from between the rows
_STANDSTILL_MM = 5.0  # what a frame counts for at least while closed, so that a mend shows before the robot moves


@dataclass
class _Camera:
    share: CropShare  # against its own past only, since it may run between the rows
    travelled_mm: float | None = None  # at its last frame
    crop_seen: bool = False
    blind_mm: float = 0.0  # of new ground, since the last crop
    farthest_mm: float = math.inf
    trusted_mm: float = math.inf  # of the view, back from its far end: what came in since it was last not trusted

    def note_crop(self, has_crop: bool, travelled_mm: float, view_length_mm: float) -> None:
        self.crop_seen |= has_crop
        if has_crop or math.isinf(self.farthest_mm):
            self.blind_mm, self.farthest_mm = 0.0, travelled_mm
        elif travelled_mm > self.farthest_mm:
            self.blind_mm += min(travelled_mm - self.farthest_mm, view_length_mm)
            self.farthest_mm = travelled_mm


class CropWatch:
    """The cameras share a model and a field, so they are judged together, and then each against its own past."""

    def __init__(self, config: Config, equipment: Equipment, is_needed: bool) -> None:
        """It is needed where any tool spares the crop."""
        mode = config.perception.mode
        self._is_indirect = mode == "indirect"
        finds_crop = self._is_indirect or (mode == "model" and equipment.protected)
        self._count = len(config.camera) if is_needed and finds_crop else 0
        # `indirect` takes all other green for weed, moss too, so the share in the model's labels does not hold there.
        shares = config.perception.crop_share, None if self._is_indirect else equipment.crop_share, UNSTATED_CROP_SHARE
        self._expected_share = next(share for share in shares if share is not None)
        self._has_hoe = any(tool.kind == "hoe" and tool.spare for tool in config.tools)
        self.restart()

    def restart(self) -> None:
        self._cameras = [_Camera(CropShare(0.0)) for _ in range(self._count)]
        self._together = CropShare(self._expected_share)

    @property
    def closed_cameras(self) -> dict[int, Cause]:
        """Those whose sightings are kept off the map, and why."""
        return {index: cause for index in range(self._count) if (cause := self._why_closed(index))}

    def add(self, index: int, plants: Plants, motion: Motion, view: View) -> Cause | None:
        """Take one sighting. In `indirect` mode, returns the fault once that camera has gone too far without crop."""
        if not self._count:
            return None
        camera, at_mm = self._cameras[index], motion.travelled_mm
        length_mm = view.length_mm * (plants.rows[1] - plants.rows[0])
        least_px = max(_LEAST_CROP_PX, _LEAST_CROP_MM2 * plants.crop.size / (view.width_mm * length_mm))
        camera.note_crop(int(np.count_nonzero(plants.crop)) >= least_px, at_mm, view.length_mm)

        advance_mm = length_mm if camera.travelled_mm is None else at_mm - camera.travelled_mm
        camera.travelled_mm = at_mm
        new_mm = min(max(abs(advance_mm), _STANDSTILL_MM if self._why_closed(index) else 0.0), length_mm)
        cover, seen_share = _far_cover(plants, max(new_mm, _FAR_SHARE * view.length_mm) / length_mm)
        if new_mm := new_mm * seen_share:
            is_over_a_row = camera.share.usual_cover > _OVER_A_ROW * self._together.usual_cover
            camera.share.add(cover, new_mm, self._has_hoe and is_over_a_row)
            self._together.add(cover, new_mm / self._count, self._has_hoe)
        camera.trusted_mm = 0.0 if self._why_closed(index) else max(0.0, camera.trusted_mm + advance_mm)
        if camera.trusted_mm > view.length_mm:
            camera.trusted_mm = math.inf

        if not self._is_indirect or camera.blind_mm < _BLIND_LIMIT_MM:
            return None
        where = f" by camera {index + 1}" if self._count > 1 else ""
        return Cause(Reason.CROP_LOST, f"{_BLIND_LIMIT_MM / 1000:g} m{where}")

    def trusted_part(self, index: int, plants: Plants, view: View) -> Plants | None:
        """What of a sighting may go on the map. Ground that came into view while its camera was closed stays unseen."""
        if self._count and self._why_closed(index):
            return None
        if not self._count or math.isinf(trusted_mm := self._cameras[index].trusted_mm):
            return plants
        shares = np.linspace(*plants.rows, len(plants.weed) + 1)[1:].tolist()
        rows = bisect.bisect(shares, trusted_mm, key=lambda share: view.far_mm - view.ahead_mm_at(share))
        seen = np.ones_like(plants.weed) if plants.seen is None else plants.seen.copy()
        seen[rows:] = False
        return replace(plants, weed=plants.weed & seen, seen=seen)

    def _why_closed(self, index: int) -> Cause | None:
        # `indirect` treats whatever the model misses, so there each camera must find crop for itself.
        witnesses = [self._cameras[index]] if self._is_indirect else self._cameras
        if not any(camera.crop_seen for camera in witnesses):
            return Cause(Reason.WAITING_FOR_CROP)
        for share in (self._together, self._cameras[index].share):
            if share.is_scarce:
                return Cause(Reason.CROP_SCARCE, f"{share.expected:.0%}")
            if share.is_missing:
                return Cause(Reason.CROP_MISSING)
        return None


def _far_cover(plants: Plants, share: float) -> tuple[Cover, float]:
    """Of the trusted ground in that share of the rasters' rows, from the top. With it comes how much is trusted."""
    rows = slice(math.ceil(share * len(plants.crop)))
    crop, weed = plants.crop[rows], plants.weed[rows]
    seen_px = crop.size
    if plants.seen is not None:  # a doubted part keeps its crop and loses its weed, which would flatter the share
        crop, seen_px = crop & plants.seen[rows], int(np.count_nonzero(plants.seen[rows]))
    return Cover(*(np.count_nonzero(each) / max(1, seen_px) for each in (crop, weed))), seen_px / crop.size
