"""Silhouettes of seedlings with known stems, drawn from botany and not as the simulator draws its own.

Points are complex, in millimetres from the stem.
"""

import math

import cv2
import numpy as np

FORMS = ("rosette", "lopsided", "cotyledons", "dense", "grass", "stalked", "detached")
_GOLDEN_RAD = math.pi * (3 - math.sqrt(5))
_FINER = 4


def seedling(form: str, radius_mm: float, random: np.random.Generator) -> list[np.ndarray]:
    """The outline of each leaf."""
    count = int(random.integers(3, 7))
    angles = _GOLDEN_RAD * np.arange(count) + random.normal(0, 0.15, count)
    lengths = np.linspace(1, random.uniform(0.5, 1), count)
    slimness, stalk, bend, widest = random.uniform(2, 3.5), 0.0, 0.15, random.uniform(0.4, 0.65)
    if form == "lopsided":  # shaded or grazed on one side
        count = int(random.integers(2, 6))
        angles = np.linspace(0, random.uniform(1.4, 3.4), count) + random.normal(0, 0.1, count)
        lengths = np.append(1, random.uniform(0.45, 1, count - 1))[random.permutation(count)]
    elif form == "cotyledons":
        angles, lengths = np.array([0, random.normal(math.pi, 0.35)]), np.array([1, random.uniform(0.5, 1)])
        slimness = math.exp(random.uniform(-0.2, 1.3))
    elif form == "dense":  # broad leaves that overlap
        slimness = random.uniform(1.0, 1.8)
    elif form == "grass":
        angles, slimness, bend, widest = random.uniform(0, math.tau, count), random.uniform(6, 9), 0.4, 0.4
    elif form in ("stalked", "detached"):  # a model often misses the thin stalks
        stalk, slimness = random.uniform(0.15, 0.35), random.uniform(1.4, 2.5)
        angles, lengths = angles[:4], lengths[:4]
    outlines, turn = [], np.exp(1j * random.uniform(0, math.tau))
    for angle, length_mm in zip(angles, lengths * radius_mm, strict=True):
        along = np.linspace(0, 1, 41)
        midrib = turn * np.cumsum(np.exp(1j * (angle + random.normal(0, bend) * along))) * length_mm / len(along)
        blade = ((along - stalk) / (1 - stalk)).clip(0) ** (math.log(0.5) / math.log(widest))
        half_mm = np.sin(math.pi * blade).clip(0) ** 0.7 * length_mm * (1 - stalk) / slimness / 2
        if form == "detached":
            midrib, half_mm = midrib[along >= stalk], half_mm[along >= stalk]
        else:
            midrib, half_mm = np.append(0, midrib), np.append(0.6, np.maximum(half_mm, 0.6 * (along < 0.5)))
        if slimness < 1.4 and form == "cotyledons":  # round ones meet in a broad waist
            midrib = midrib - 0.08 * midrib[-1]
        side = 1j * np.exp(1j * np.angle(np.gradient(midrib))) * half_mm
        outlines.append(np.concatenate([midrib + side, (midrib - side)[::-1]]))
    return outlines


def silhouette(outlines_px: list[np.ndarray], height: int, width: int) -> np.ndarray:
    """The pixels that are mostly leaf. Points are column + i row, with whole numbers at the pixels' centres."""
    mask = np.zeros((height, width), bool)
    for outline in outlines_px:
        points = np.column_stack([outline.real, outline.imag])
        low, high = np.floor(points.min(axis=0)).astype(int).clip(0), np.ceil(points.max(axis=0)).astype(int) + 1
        window = mask[low[1] : max(0, high[1]), low[0] : max(0, high[0])]
        if window.size:
            fine = np.zeros((_FINER * window.shape[0], _FINER * window.shape[1]), np.uint8)
            cv2.fillPoly(fine, [np.round(((points - low + 0.5) * _FINER - 0.5) * 16).astype(np.int32)], (255,), shift=4)
            window |= cv2.resize(fine, window.shape[::-1], interpolation=cv2.INTER_AREA) > 127
    return mask
