"""What the gate measures, its limits, and whether a miss is more than chance."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from edgeweed.core.vision.manifest import Precision
from edgeweed.evaluation.cells import CellScore

# The least agreement with FP32 or, for a harm, the most of it.
LIMITS: dict[Precision, dict[str, float]] = {
    "fp32": {"weed cell F1": 0.99, "crop cell F1": 0.99, "found": 0.98, "crop called weed": 0.001, "F1 lost": 0.002},
    "fp16": {"weed cell F1": 0.98, "crop cell F1": 0.99, "found": 0.98, "crop called weed": 0.001, "F1 lost": 0.005},
    "int8": {"weed cell F1": 0.97, "crop cell F1": 0.98, "found": 0.96, "crop called weed": 0.003, "F1 lost": 0.01},
}
# A plant's size, by the least share of the frame that it covers. Specks under the first are not plants.
_SIZES = (("small", 0.0003), ("medium", 0.003), ("large", 0.03))
_ROLES = ("weed", "crop")
_FOUND_SHARE = 0.25
# A stem is kept if the build has it within the first distance, and has moved if only within the second. Beyond that
# the plant itself is lost, which the other scores count.
_STEM_KEPT_PX, _STEM_MOVED_PX = 2.0, 16.0
_RESAMPLES = 1000
_CONFIDENCE = 0.95

Count = tuple[str, int, int]  # a name, a part and its whole, which add up over pictures


@dataclass(frozen=True, eq=False)
class Masks:
    """Boolean rasters of one size."""

    weed: np.ndarray
    crop: np.ndarray
    ignored: np.ndarray | None = None  # where labels say nothing
    stems_px: tuple[tuple[float, float], ...] = ()  # a pose model's


@dataclass(frozen=True)
class Score:
    name: str
    value: float
    limit: float
    shortfall: float  # how far it is on the wrong side of the limit
    fails: bool  # the shortfall is more than the luck of these pictures can explain

    def __str__(self) -> str:
        return f"{self.name} is {self.value:.4f}, {'over' if self.value > self.limit else 'under'} {self.limit}"


def compare(pictures: Iterable[tuple[Masks, Masks, Masks | None]], precision: Precision) -> list[Score]:
    """Each picture has the build's masks, FP32's, and any labels. What no picture shows gets no score."""
    tables = _tables([list(_counts(*picture)) for picture in pictures])
    shares, limits = {name: _resampled(table) for name, table in tables.items()}, LIMITS[precision]
    scores: list[Score] = []
    for role in _ROLES:
        scores += _judge(name := f"{role} cell F1", shares[name], limits[name])
        for size, _ in _SIZES:
            for score in _judge(name := f"{size} {role} found", shares[name], limits["found"]):
                # Resampling is too sure of itself where only a few plants were lost.
                kept, plants = tables[name].sum(axis=0)
                is_rare = _chance_of_so_few(kept, plants, score.limit) < 1 - _CONFIDENCE
                scores.append(replace(score, fails=score.fails and is_rare))
    scores += _judge(name := "crop called weed", shares[name], limits[name], is_harm=True)
    if (name := "stems kept") in shares:
        scores += _judge(name, shares[name], limits["found"])
    if "our crop called weed" in shares:
        for role in _ROLES:
            lost = shares[f"FP32's {role} cell F1"] - shares[f"our {role} cell F1"]
            scores += _judge(f"{role} cell F1 lost on labels", lost, limits["F1 lost"], is_harm=True)
        added = shares["our crop called weed"] - shares["FP32's crop called weed"]
        scores += _judge("more crop called weed on labels", added, limits["crop called weed"], is_harm=True)
    return scores


def _judge(name: str, values: np.ndarray, limit: float, is_harm: bool = False) -> Iterator[Score]:
    if not np.isnan(values[0]):
        # Rounded, so that 48 of 50 meets a limit of 0.96.
        shortfalls = ((values[~np.isnan(values)] - limit) * (1 if is_harm else -1)).round(9).clip(min=0)
        fails = shortfalls[0] > 0 and np.mean(shortfalls[1:] > 0) >= _CONFIDENCE
        yield Score(name, round(float(values[0]), 4), limit, float(shortfalls[0]), bool(fails))


def _chance_of_so_few(kept: int, plants: int, share: float) -> float:
    """That a build which keeps this share of all plants keeps no more than `kept` of these: the binomial's tail."""

    def log_chance(count: int) -> float:
        log_ways = math.lgamma(plants + 1) - math.lgamma(count + 1) - math.lgamma(plants - count + 1)
        return log_ways + count * math.log(share) + (plants - count) * math.log(1 - share)

    return sum(math.exp(log_chance(count)) for count in range(kept + 1))


def _tables(pictures: list[list[Count]]) -> dict[str, np.ndarray]:
    """For each name, a row of part and whole for each picture."""
    tables: dict[str, np.ndarray] = {}
    for index, picture in enumerate(pictures):
        for name, part, whole in picture:
            tables.setdefault(name, np.zeros((len(pictures), 2), int))[index] = part, whole
    return tables


def _resampled(table: np.ndarray) -> np.ndarray:
    """The share over all the pictures, and then over each resample of them. It is NaN where its whole is 0.

    Whole pictures are resampled, since one box that crosses the threshold takes dozens of cells with it. Every table
    gets the same resamples, so that the difference of two shares is paired.
    """
    picks = np.random.default_rng(0).integers(len(table), size=(_RESAMPLES, len(table)))
    parts, wholes = np.vstack([table.sum(axis=0), table[picks].sum(axis=1)]).T
    return parts / np.where(wholes > 0, wholes, np.nan)


def _counts(ours: Masks, fp32: Masks, labels: Masks | None) -> Iterator[Count]:
    yield from _cells(ours, fp32)
    for role in _ROLES:
        yield from _plants_found(role, getattr(ours, role), getattr(fp32, role))
    yield _crop_called_weed(ours, fp32)
    if ours.stems_px and fp32.stems_px:
        gaps_px = np.linalg.norm(np.array(fp32.stems_px)[:, None] - np.array(ours.stems_px), axis=2).min(axis=1)
        yield "stems kept", int(np.sum(gaps_px <= _STEM_KEPT_PX)), int(np.sum(gaps_px <= _STEM_MOVED_PX))
    if labels is None:
        return
    for whose, masks in (("our", ours), ("FP32's", fp32)):
        if labels.ignored is not None:
            masks = Masks(masks.weed & ~labels.ignored, masks.crop & ~labels.ignored)
        for name, part, whole in (*_cells(masks, labels), _crop_called_weed(masks, labels)):
            yield f"{whose} {name}", part, whole


def _crop_called_weed(found: Masks, expected: Masks) -> Count:
    """Boxes overlap, and what is marked as both is spared."""
    called_px = np.count_nonzero(expected.crop & found.weed & ~found.crop)
    return "crop called weed", int(called_px), int(np.count_nonzero(expected.crop))


def _cells(found: Masks, expected: Masks) -> Iterator[Count]:
    for role in _ROLES:
        cells = CellScore()
        cells.add(getattr(found, role), getattr(expected, role))
        yield f"{role} cell F1", 2 * cells.both, cells.predicted + cells.true


def _plants_found(role: str, found: np.ndarray, expected: np.ndarray) -> Iterator[Count]:
    count, regions, stats, _ = cv2.connectedComponentsWithStats(np.ascontiguousarray(expected).view(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    kept = np.bincount(regions[found], minlength=count)[1:] >= _FOUND_SHARE * areas
    sizes = np.digitize(areas / found.size, [share for _, share in _SIZES])
    for number, (size, _) in enumerate(_SIZES, 1):
        of_size = kept[sizes == number]
        yield f"{size} {role} found", int(of_size.sum()), len(of_size)
