"""Turn the blobs of many frames into one track for each plant.

A plant is judged once, when it has left the view or is about to be due, from all that saw it. So its cost does not grow
with the frame rate, and a plant that no one frame holds is put together from several.
"""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from edgeweed.control.points.clumps import LONGEST_STALK_MM, Part, clump_at
from edgeweed.control.points.composite import Composite, compose
from edgeweed.control.points.sightings import FIRST_CLASS, LARGEST_MM, RecentSightings
from edgeweed.core.motion import Motion
from edgeweed.core.targets import StemSource
from edgeweed.core.vision.plants import grow_mask

TOO_MANY, TOO_LARGE = "too many at once", "in a mat"
_WORK_A_STEP = 4.0  # in composites. It is counted and not timed, so that a replay decides the same
_BOX_WORK, _BLOB_WORK = 0.25, 1e-4
_MARGIN_MM = 16.0
_SAME_MM = 4.0
_STEMMED_SHARE = 0.25
_BOX_PX, _KEYPOINT_SHARE = 2.0, 0.25  # what a pose model is taken to be out by; the share is of the plant's radius
_DRIFT_SHARE, _MOST_DRIFT_MM = 0.02, 40.0  # of the distance reversed
_KEPT_TRACKS, _KEPT_MM = 8192, 30_000.0
_KNOWN = np.dtype(
    [("stem", complex), ("radius_mm", float), ("sightings", int), ("driven_mm", float), ("reversed_mm", float)]
)


@dataclass(frozen=True)
class Track:
    id: int
    name: str
    stem: complex  # x_mm + i y_mm
    stem_from: StemSource
    stem_error_mm: float  # within the plant
    place_error_mm: float  # of the plant, from its sightings' poses
    area_mm2: float
    radius_mm: float
    reversed_mm: float  # the tracker's, when it was made


class Tracker:
    def __init__(self, sightings: RecentSightings, counts: Counter[str]) -> None:
        self._sightings, self._counts = sightings, counts
        self._known = np.zeros(_KEPT_TRACKS, _KNOWN)  # by id, around a ring
        self._known["driven_mm"] = -math.inf
        self._ids = 0
        self._travelled_mm: float | None = None
        self._driven_mm = self._reversed_mm = self._lost = 0.0
        self._work = _WORK_A_STEP  # that was left at the last step

    def drift_mm(self, track: Track) -> float:
        """What reversing since it was seen may have added to the error of its place."""
        return _DRIFT_SHARE * (self._reversed_mm - track.reversed_mm)

    def release(self, track: Track) -> None:
        """It was not offered, so it may be tracked anew if it is seen again."""
        if self._ids - track.id < _KEPT_TRACKS:
            self._known["driven_mm"][track.id % _KEPT_TRACKS] = -math.inf

    def forget(self) -> None:
        self._sightings.forget()
        self._travelled_mm = None

    def follow(self, motion: Motion, due_mm: float, last_mm: float, vote_share: float) -> list[Track]:
        """The new tracks.

        Ground that is less than `due_mm` ahead cannot wait for more sightings. With more plants than there is time for,
        those within `last_mm` are given up, or every one would be judged just too late.
        """
        moved_mm = 0.0 if self._travelled_mm is None else motion.travelled_mm - self._travelled_mm
        self._travelled_mm = motion.travelled_mm
        self._driven_mm, self._reversed_mm = self._driven_mm + abs(moved_mm), self._reversed_mm - min(moved_mm, 0.0)
        sightings, tracks = self._sightings, list[Track]()
        was_busy, self._work = self._work <= 0, min(self._work, 0.0) + _WORK_A_STEP
        while self._work > 0 and len(blobs := sightings.blobs):
            ahead_mm, radius_mm = ahead_of(motion, blobs["centre"]), blobs["radius_mm"]
            if (is_lost := ahead_mm < (last_mm if was_busy else -radius_mm)).any():
                self._give_up(is_lost)
                continue
            is_ready = (ahead_mm + radius_mm < sightings.near_mm) | (ahead_mm - radius_mm < due_mm)
            if not is_ready.any():
                break
            self._work -= len(blobs) * _BLOB_WORK
            first = int(np.where(is_ready, ahead_mm - radius_mm, np.inf).argmin())
            # The nearest may be a piece that a frame's edge cut off.
            holds_it = np.abs(blobs["centre"] - blobs["anchor"][first]) <= radius_mm
            holds_it[first] = True
            tracks += self._judge(int(np.where(holds_it, radius_mm, -1).argmax()), vote_share)
        return tracks

    def _give_up(self, lost: np.ndarray) -> None:
        """Each plant has a blob in many sightings, so this counts about how many plants they were."""
        blobs = self._sightings.blobs
        seen_by = [sum(each.saw(at) for each in self._sightings) for at in blobs["anchor"][lost][:1].tolist()]
        self._lost += int(lost.sum()) / max(1, *seen_by)
        self._sightings.blobs = blobs[~lost]
        if self._lost >= 1:
            self._counts[TOO_MANY] = int(self._lost)

    def _judge(self, index: int, vote_share: float) -> list[Track]:
        sightings = self._sightings
        blobs = sightings.blobs
        seed, used = blobs[index], np.arange(len(blobs)) == index
        tracks = []
        if self._is_seen_again(seed):
            self._work -= _BOX_WORK / 4
        elif seed["is_box"]:
            tracks = self._from_boxes(seed, used, vote_share)
        else:
            tracks = self._from_shape(seed, used, vote_share)
        sightings.blobs = blobs[~used]
        return tracks

    def _from_boxes(self, seed: np.void, used: np.ndarray, vote_share: float) -> list[Track]:
        """The boxes that are the same plant are marked in `used`."""
        self._work -= _BOX_WORK
        blobs, centre = self._sightings.blobs, complex(seed["centre"])
        saw = {each.number: each for each in self._sightings if each.saw(centre)}
        gaps_mm = np.abs(blobs["centre"] - centre) + np.abs(blobs["radius_mm"] - seed["radius_mm"]) / 2
        near = np.flatnonzero(gaps_mm <= max(0.6 * seed["radius_mm"], 2 * _SAME_MM))
        near = near[np.argsort(gaps_mm[near], kind="stable")]
        near = near[np.unique(blobs["sighting"][near], return_index=True)[1]]  # the nearest in each sighting
        used[near] = True
        used |= gaps_mm <= 0.4 * seed["radius_mm"]  # a detector often gives one plant two boxes
        boxes = blobs[near]
        if not (witnesses := [saw[n] for n in boxes["sighting"].tolist() if n in saw]):
            return []
        if len(witnesses) < vote_share * len(saw) - 1e-9:
            return []
        radius_mm = float(np.median(boxes["radius_mm"]))
        stem, source, error_mm = _stem_of_boxes(boxes, radius_mm, witnesses[0].pixel_mm)
        radius_mm += abs(stem - centre)
        if self._is_known(stem, is_one_leaf=False):
            return []
        name = self._sightings.names[np.bincount(boxes["label"]).argmax() - FIRST_CLASS]
        errors_mm = error_mm, float(np.median([each.error_mm for each in witnesses]))
        area_mm2 = float(np.median(boxes["area_mm2"]))
        return [self._track(name, stem, source, errors_mm, area_mm2, radius_mm)]

    def _from_shape(self, seed: np.void, used: np.ndarray, vote_share: float) -> list[Track]:
        """The blobs that are the same clump are marked in `used`. The picture grows until it holds all of that."""
        centre, anchor = complex(seed["centre"]), complex(seed["anchor"])
        half_mm = float(seed["radius_mm"]) + _MARGIN_MM
        while True:
            if is_last := half_mm >= LARGEST_MM / 2:
                centre, half_mm = centre if abs(centre - anchor) < LARGEST_MM / 2 else anchor, LARGEST_MM / 2
            if not (picture := compose(self._sightings, centre, half_mm, vote_share)):
                return []
            self._work -= 0.5 + picture.leaf.size / 10_000
            at, within_px = (anchor - picture.origin) / picture.pixel_mm, 2 + 2 * picture.scatter_mm / picture.pixel_mm
            if not (clump := clump_at(picture.leaf, at.real, at.imag, within_px + 2, picture.pixel_mm)):
                return []
            (x1, y1, x2, y2), side = clump.box, len(picture.leaf)
            room_mm = min(x1, y1, side - x2, side - y2) * picture.pixel_mm
            # The rest of a plant whose leaves are not joined may lie two stalks and a leaf away.
            size_mm = clump.size_px * picture.pixel_mm
            wanted_mm = _SAME_MM
            if room_mm >= _SAME_MM and clump.may_be_a_piece:
                wanted_mm = min(2 * size_mm, 2 * LONGEST_STALK_MM + size_mm / 2)
            if is_last or room_mm >= wanted_mm:
                break
            centre = picture.on_ground((x1 + x2 - 1) / 2, (y1 + y2 - 1) / 2)
            half_mm = max(1.4 * half_mm, size_mm / 2 + wanted_mm + _SAME_MM)
        used |= picture.covers(grow_mask(clump.mask, math.ceil(within_px)), self._sightings.blobs["anchor"])
        if not room_mm:
            self._counts[TOO_LARGE] += 1
            return []
        return self._plants_of(clump, picture)

    def _plants_of(self, clump: Part, picture: Composite) -> list[Track]:
        rows, columns = np.nonzero(clump.mask)
        self._work -= 0.25 * len(clump.stems) ** 2
        gaps_px = np.array([np.hypot(columns - stem.x_px, rows - stem.y_px) for stem in clump.stems])
        owners, found = gaps_px.argmin(axis=0), []
        is_cut = (grow_mask(picture.unseen, 1)[rows, columns]) if picture.unseen.any() else np.zeros(len(rows), bool)
        for index, stem in enumerate(clump.stems):
            own, point = owners == index, picture.on_ground(stem.x_px, stem.y_px)
            if not own.any() or self._is_known(point, clump.is_one_leaf):
                continue
            votes = np.bincount(picture.labels[:, rows[own], columns[own]].ravel(), minlength=FIRST_CLASS + 1)
            radius_mm = float(gaps_px[index, own].max()) * picture.pixel_mm
            error_mm = math.hypot(stem.error_px * picture.pixel_mm, picture.scatter_mm) * (1 + is_cut[own].any())
            area_mm2 = float(picture.leaf[rows[own], columns[own]].sum()) / 255 * picture.pixel_mm**2
            name = self._sightings.names[votes[FIRST_CLASS:].argmax()]
            found.append(self._track(name, point, "shape", (float(error_mm), picture.error_mm), area_mm2, radius_mm))
        return found

    def _track(
        self,
        name: str,
        stem: complex,
        source: StemSource,
        errors_mm: tuple[float, float],
        area_mm2: float,
        radius_mm: float,
    ) -> Track:
        self._ids += 1
        self._known[self._ids % _KEPT_TRACKS] = (
            stem,
            radius_mm,
            self._sightings.count,
            self._driven_mm,
            self._reversed_mm,
        )
        return Track(self._ids, name, stem, source, *errors_mm, area_mm2, radius_mm, self._reversed_mm)

    def _near(self, point: complex) -> tuple[np.ndarray, np.ndarray]:
        """The known plants around a point, and how far each is from it, less what its place may have drifted by."""
        known = self._known[: self._ids + 1]
        known = known[np.abs(known["stem"].real - point.real) < LARGEST_MM]
        known = known[self._driven_mm - known["driven_mm"] < _KEPT_MM]
        drift_mm = np.minimum(_DRIFT_SHARE * (self._reversed_mm - known["reversed_mm"]), _MOST_DRIFT_MM)
        return known, np.abs(known["stem"] - point) - drift_mm

    def _is_seen_again(self, blob: np.void) -> bool:
        """A later frame's blob that lies within a known plant needs no second look."""
        known, gaps_mm = self._near(complex(blob["centre"]))
        return bool(((blob["sighting"] > known["sightings"]) & (gaps_mm <= known["radius_mm"])).any())

    def _is_known(self, stem: complex, is_one_leaf: bool) -> bool:
        known, gaps_mm = self._near(stem)
        return bool((gaps_mm <= np.maximum(_SAME_MM, known["radius_mm"] * (1.1 if is_one_leaf else 0.35))).any())


def _stem_of_boxes(boxes: np.ndarray, radius_mm: float, pixel_mm: float) -> tuple[complex, StemSource, float]:
    """With its error bound. A plant that seldom had a stem is aimed at by the middle of its box."""
    source: StemSource
    stemmed = boxes[boxes["has_stem"]]
    if len(stemmed) < _STEMMED_SHARE * len(boxes):
        source, points, error_mm = "box", boxes["centre"], _BOX_PX * pixel_mm + radius_mm
    elif error_mm := float(np.median(stemmed["stem_error_mm"])):
        source, points = "shape", stemmed["anchor"]
    else:
        source, points, error_mm = "keypoint", stemmed["anchor"], _BOX_PX * pixel_mm + _KEYPOINT_SHARE * radius_mm
    stem = complex(np.median(points.real), np.median(points.imag))
    return stem, source, math.hypot(error_mm, 2 * np.median(np.abs(points - stem)))


def ahead_of(motion: Motion, points: np.ndarray) -> np.ndarray:
    """How far points on the ground lie ahead of the tool's line."""
    pose = motion.pose
    return (points.real - pose.x_mm) * math.cos(pose.heading_rad) + (points.imag - pose.y_mm) * math.sin(
        pose.heading_rad
    )
