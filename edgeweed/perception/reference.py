"""Pictures that need no camera, to check a graph or an engine with."""

import cv2
import numpy as np

_SOIL_BGR = 62, 84, 112
# How many there are in a square picture, their colour and leaves, and a leaf's length and its length over its width.
_KINDS_OF_PLANT = (
    (14, (44, 178, 128), 4, 12, 2.2),
    (8, (70, 160, 110), 3, 44, 9.0),
    (7, (92, 138, 38), 5, 36, 1.9),
    (4, (90, 170, 100), 4, 44, 1.6),
)


def pattern(seed: int) -> np.ndarray:
    """Green blots on brown, for where there is no photo."""
    random = np.random.RandomState(seed)  # the one generator whose stream numpy has frozen
    image = cv2.resize(
        random.randint(0, 70, (60, 80, 1)).astype(np.uint8) + np.array([50, 70, 95], np.uint8), (640, 480)
    )
    for x, y, length, angle, shade in random.randint(0, [640, 480, 50, 180, 90], (30, 5)).tolist():
        cv2.ellipse(
            image, (x, y), (length + 8, length // 2 + 3), angle, 0, 360, (50 + shade, 140 + shade, 60), cv2.FILLED
        )
    return image


def drawn_plants(seed: int, height: int, width: int) -> np.ndarray:
    """Broad-leaved plants, seedlings and grass on rough soil, with nothing symmetric about them."""
    random = np.random.RandomState(seed)
    scale = max(height, width) / 512
    shade = sum(cv2.resize(random.normal(0, 0.07, (cells, cells)), (width, height)) for cells in (12, 60, 200))
    image = np.full((height, width, 3), _SOIL_BGR, np.uint8)
    for count, colour, leaves, length_px, slimness in _KINDS_OF_PLANT:
        for x, y, size in random.uniform((0, 0, 0.6), (width, height, 1.3), (round(count * height / width), 3)):
            half_px = size * scale * length_px / 2
            for angle in random.uniform(0, 360) + random.normal(np.arange(leaves) * 360 / leaves, 12):
                centre = x + half_px * np.cos(np.radians(angle)), y + half_px * np.sin(np.radians(angle))
                axes, tint = (2 * half_px, 2 * half_px / slimness), np.multiply(colour, random.uniform(0.8, 1.1))
                cv2.ellipse(image, (centre, axes, angle), tint.tolist(), cv2.FILLED, cv2.LINE_AA)
    return (image * (1 + np.atleast_3d(shade))).clip(0, 255).astype(np.uint8)
