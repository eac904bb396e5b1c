"""Sow rows of crop, and weeds of several species and shapes, along a course."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from edgeweed.evaluation.truth import Course, TruePlant
from edgeweed.sim.field import leaf, rosette
from edgeweed.sim.species import Species

_ROW_GAP_MM = 320.0
_CLEAR_MM = 55.0  # no weed's stem is nearer to a crop plant's
_NARROWEST_MM = 3.0


@dataclass(frozen=True)
class Sowing:
    weeds_m2: float = 22.0
    weed_mm: float | None = None  # a diameter; None gives a range of them
    crop_mm: float | None = None
    spacing_mm: float = 280.0  # along a row
    lopsided_share: float = 0.0  # of the weeds
    species: Species = field(default_factory=Species)


def tuft(random: np.random.Generator, x_mm: float, y_mm: float, radius_mm: float) -> TruePlant:
    """A grass: narrow blades that are not quite evenly spread."""
    blades = int(random.integers(3, 7))
    angles = random.uniform(0, 7) + (np.arange(blades) + random.uniform(-0.2, 0.2, blades)) * math.tau / blades
    lengths_mm = radius_mm * random.uniform(0.85, 1.15, blades)
    return _weed(x_mm, y_mm, angles, lengths_mm, 6.0)


def lopsided(random: np.random.Generator, x_mm: float, y_mm: float, radius_mm: float, narrow: bool) -> TruePlant:
    """Two to five leaves, of which the longest is two to three times the shortest. The long ones lie to one side."""
    count = int(random.integers(2, 6))
    turns = (np.arange(count) + random.uniform(-0.15, 0.15, count)) * math.tau / count
    near_side = (np.cos(turns) - np.cos(turns).min()) / np.ptp(np.cos(turns))
    lengths_mm = 1.4 * radius_mm * random.uniform(2, 3) ** (near_side - 1)
    return _weed(x_mm, y_mm, random.uniform(0, 7) + turns, lengths_mm, 6.0 if narrow else 2.2)


def sow(course: Course, extent_mm: tuple[float, float, float], sowing: Sowing, seed: Sequence[int]) -> list[TruePlant]:
    """Over the course's start, end and width. Neither the species nor the shapes change where the plants stand.

    The rows wander across a whole lane and more, so that no field has them kindly placed.
    """
    random, (start_mm, end_mm, width_mm) = np.random.default_rng(seed), extent_mm
    rows = math.ceil(width_mm / 2 / _ROW_GAP_MM) + 1
    along, rows_mm = np.arange(start_mm + 100, end_mm, sowing.spacing_mm)[:, None], np.arange(-rows, rows) * _ROW_GAP_MM
    across = rows_mm + random.uniform(0, _ROW_GAP_MM) + 50 * np.sin((along - start_mm) / 3000 + random.uniform(0, 7))
    along, across = along + random.normal(0, 15, across.shape), across + random.normal(0, 6, across.shape)
    crops = course.place(along, 0, across)[np.abs(across) < width_mm / 2]
    count = round(sowing.weeds_m2 * 1e-6 * (end_mm - start_mm) * width_mm)
    weeds = course.place(random.uniform(start_mm, end_mm, count), 0, random.uniform(-0.5, 0.5, count) * width_mm)
    plants, kinds = [], np.random.default_rng([*seed, 1])
    for at in crops.tolist():
        radius_mm, turn_rad = random.uniform(30, 45), random.uniform(0, 7)
        plant = rosette(True, at.real, at.imag, sowing.crop_mm / 2 if sowing.crop_mm else radius_mm, 5, turn_rad)
        plants.append(replace(plant, species=_one_of(sowing.species.crops, kinds)))
    for at in weeds.tolist():
        radius_mm, leaves, turn_rad = random.uniform(8, 18), int(random.integers(3, 7)), random.uniform(0, 7)
        if np.abs(crops - at).min(initial=math.inf) <= _CLEAR_MM:
            continue
        name, radius_mm = _one_of(sowing.species.weeds, kinds), sowing.weed_mm / 2 if sowing.weed_mm else radius_mm
        is_grass = "grass" in name.casefold()
        if kinds.random() < sowing.lopsided_share:
            plant = lopsided(kinds, at.real, at.imag, radius_mm, is_grass)
        elif is_grass:
            plant = tuft(kinds, at.real, at.imag, radius_mm)
        else:
            plant = rosette(False, at.real, at.imag, radius_mm, leaves, turn_rad)
        plants.append(replace(plant, species=name))
    return plants


def _one_of(names: Sequence[str], random: np.random.Generator) -> str:
    return names[int(random.random() * len(names))]


def _weed(x_mm: float, y_mm: float, angles: np.ndarray, lengths_mm: np.ndarray, slimness: float) -> TruePlant:
    leaves = (
        leaf(x_mm, y_mm, length_mm, angle, min(slimness, max(2.2, 1.1 * length_mm / _NARROWEST_MM)))
        for angle, length_mm in zip(angles.tolist(), lengths_mm.tolist(), strict=True)
    )
    return TruePlant(False, x_mm, y_mm, tuple(leaves))
