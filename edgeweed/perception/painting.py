"""From what a model found to the rasters of `Plants`: one for each class, and those of weed and crop."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace

import cv2
import numpy as np

from edgeweed.config.perception import PerceptionSettings
from edgeweed.core.vision.plants import Plants, Role, grow_mask, resize_mask
from edgeweed.perception.findings import ClassMap, Findings


def paint_findings(findings: Findings, classes: Sequence[str], width: int, height: int) -> Plants:
    """The rasters are painted at once, because the findings lie in buffers that the next frame overwrites."""
    rasters = [_paint_class(findings, index) for index in range(len(classes))]

    def having(wanted: Role) -> np.ndarray:
        chosen = [raster for raster, role in zip(rasters, findings.roles, strict=True) if role == wanted]
        return functools.reduce(np.logical_or, chosen) if chosen else np.zeros_like(rasters[0])

    by_class = dict(zip(classes, rasters, strict=True))
    return Plants(width, height, having("weed"), having("crop"), findings.detections(), by_class=by_class)


def paint_spared(findings: Findings, classes: Sequence[str], crop: np.ndarray) -> dict[str, np.ndarray]:
    """For `indirect`: each class that is not weed, covered as `crop` is and at its size."""
    (height, width), rasters = crop.shape, {}
    for index, (name, role) in enumerate(zip(classes, findings.roles, strict=True)):
        if role == "crop" and findings.roles.count(role) == 1:
            rasters[name] = crop
        elif role != "weed" and isinstance(findings, ClassMap):
            rasters[name] = resize_mask(findings.indices == index, width, height)
        elif role != "weed" and not isinstance(findings, ClassMap):
            rasters[name] = findings.pick(findings.boxes.classes == index).cover((role,), width, height)
    return rasters


def without_unlikely_weed(
    plants: Plants, frame: np.ndarray, settings: PerceptionSettings, roles: Mapping[str, Role]
) -> Plants:
    """The keys of the colour modes, where a user has stated them for a model. Each can only take weed away."""
    weed, (height, width) = plants.weed, plants.weed.shape
    if settings.exg_threshold:
        from edgeweed.perception.colour import vegetation_outside  # Numba is slow to load

        top, bottom = (round(share * len(frame)) for share in plants.rows)
        picture = cv2.resize(frame[top : max(bottom, top + 1)], (width, height))
        weed = weed & vegetation_outside(picture, np.zeros_like(weed), settings.exg_threshold, 0)
    raster_per_frame = width / plants.width
    if settings.crop_margin_mm:
        weed = weed & ~grow_mask(plants.crop, round(settings.crop_margin_px(plants.width) * raster_per_frame))
    if settings.min_weed_mm2:
        weed = _large_regions(weed, settings.min_weed_px(plants.width) * raster_per_frame**2, plants.is_whole)
    if weed is plants.weed:
        return plants
    by_class = {name: raster & weed if roles[name] == "weed" else raster for name, raster in plants.by_class.items()}
    return replace(plants, weed=weed, by_class=by_class)


def _paint_class(findings: Findings, index: int) -> np.ndarray:
    if isinstance(findings, ClassMap):
        return findings.indices == index
    if not np.count_nonzero(chosen := findings.boxes.classes == index):
        return np.zeros(findings.letterbox.raster_shape(), bool)
    return findings.pick(chosen).paint((findings.roles[index],))


def _large_regions(mask: np.ndarray, least_px: float, is_whole: bool) -> np.ndarray:
    """A band cuts plants in two, so there a region at the top or bottom edge is kept: its size is not known."""
    _, found, stats, _ = cv2.connectedComponentsWithStats(np.ascontiguousarray(mask).view(np.uint8), connectivity=8)
    labels = np.asarray(found, np.int32)
    kept = stats[:, cv2.CC_STAT_AREA] >= least_px
    if not is_whole:
        kept[labels[[0, -1]]] = True
    return kept[labels] & mask
