"""A random light, lens and camera for a training picture. The ranges are wider than the ordinary conditions'."""

import math

import cv2
import numpy as np

from edgeweed.core.vision.light import Light, Relighter

_GREY_OF_BGR = (0.114, 0.587, 0.299)


def relight(
    image: np.ndarray, plants: np.ndarray | None, random: np.random.Generator, mild_share: float = 0
) -> np.ndarray:
    """`plants` is above 0 where the labels have a plant, if they have masks.

    A mild picture changes only in exposure and white balance.
    """
    light = _random_light(random)
    if random.random() < mild_share:
        return Relighter(Light(stops=light.stops, red=light.red, blue=light.blue), mm_per_px=1)(image)
    if random.random() < 0.15:
        image = _dapple(image, random)
    if random.random() < 0.2:
        image = _sunlit(image, plants, random)
    # A model has no scale of its own, so lengths are drawn in its input's pixels.
    image = Relighter(light, mm_per_px=1, seed=int(random.integers(2**32)))(image)
    if random.random() < 0.4:
        image = _render(image, random)
    if random.random() < 0.1:
        coded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(30, 90))])[1]
        image = np.asarray(cv2.imdecode(coded, cv2.IMREAD_COLOR))
    return image


def _random_light(random: np.random.Generator) -> Light:
    def sometimes(share: float, low: float, high: float) -> float:
        return random.uniform(low, high) if random.random() < share else 0.0

    red, blue = np.exp(random.uniform(-0.36, 0.32, 2) * (random.random() < 0.6))
    left, sky = 2 ** random.uniform(-3.3, -1), random.uniform(1, 2)
    return Light(
        stops=sometimes(0.75, -2.5, 1.5) + sometimes(0.15, -1, 1),
        red=red,
        blue=blue,
        shadow_share=sometimes(0.2, 0.1, 0.9),
        shade=(left * sky, left, left / sky**0.75),
        infrared=sometimes(0.03, 0, 0.5),
        blur_mm=sometimes(0.2, 2, 10),
        blur_degrees=random.uniform(0, 180),
        defocus_mm=sometimes(0.07, 1.5, 6),
        dust=sometimes(0.15, 0.05, 0.45),
        white_electrons=2 ** random.uniform(7, 11) if random.random() < 0.2 else math.inf,
    )


def _dapple(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Uneven light, as through a tree, from a lamp, or in the corners of a wide lens."""
    patches = random.uniform(0.55, 1.15, random.integers(2, 7, 2)).astype(np.float32)
    gains = cv2.resize(cv2.merge([patches] * 3), image.shape[1::-1])
    return cv2.multiply(image, gains, dtype=cv2.CV_8U)


def _sunlit(image: np.ndarray, plants: np.ndarray | None, random: np.random.Generator) -> np.ndarray:
    """Direct sun: leaves cast small, hard shadows on each other and on the ground, and face it or turn away."""
    height, width = image.shape[:2]
    leaf_px = random.uniform(5, 20)
    blots = random.random((math.ceil(height / leaf_px), math.ceil(width / leaf_px)), np.float32)
    shaded = cv2.resize(blots, (width, height), interpolation=cv2.INTER_CUBIC) > random.uniform(0.65, 1)
    gains = np.full((height, width), 255, np.uint8)
    if plants is not None:
        is_plant = plants > 0
        shaded |= np.roll(is_plant, random.integers(-12, 13, 2), (0, 1)) & ~is_plant
        gains[is_plant] = random.uniform(170, 255)
    gains[shaded] = random.uniform(70, 170)
    return cv2.multiply(image, cv2.merge([cv2.blur(gains, (3, 3))] * 3), scale=1 / 255)


def _render(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Another camera's saturation, colour filters and tone curve."""
    saturation, gamma = np.exp(random.uniform((-0.5, -0.3), (0.45, 0.55)))
    crosstalk = random.normal(0, 0.06, (3, 3))
    crosstalk -= crosstalk.mean(axis=1, keepdims=True)  # grey stays grey
    image = cv2.transform(image, saturation * np.eye(3) + (1 - saturation) * np.array(_GREY_OF_BGR) + crosstalk)
    return cv2.LUT(image, np.rint(255 * np.linspace(0, 1, 256) ** gamma).astype(np.uint8))
