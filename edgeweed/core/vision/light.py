"""What light, a lens and a sensor do to a picture, and the named conditions that models are scored under.

Everything is worked out in linear light, in the order in which it happens: on the ground, in the lens, on the sensor.
"""

import functools
import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from edgeweed.core.errors import InputError, suggest

Bgr = tuple[float, float, float]

_LEVELS = 8191  # of linear light, which is enough for each 8-bit value to come back as it was
_GAMMA = 2.2
_READ_NOISE_ELECTRONS = 2.0
_DUST_TINT, _MUD, _COVER, _LEAF = (0.8, 1.0, 1.15), (0.02, 0.035, 0.05), (0.004, 0.004, 0.004), (0.03, 0.2, 0.06)
_MAP_PX = 64  # what lies on the lens is far out of focus, so it is drawn this small and then enlarged
# Without its filter every channel takes in near infrared, the red one most. Leaves reflect far more of it than soil.
_INFRARED_RESPONSE = (0.7, 0.5, 1.0)
_INFRARED_OF_BGR = (-0.6, 2.2, -0.6)


@dataclass(frozen=True)
class Light:
    """A change from the light in which a photo was taken. The default changes nothing."""

    stops: float = 0.0
    red: float = 1.0  # a wrong white balance, as gains on the picture's values; those on light are larger
    blue: float = 1.0
    shadow_share: float = 0.0  # of the picture, behind a straight, hard edge
    shade: Bgr = (0.3, 0.17, 0.11)  # the light that is left in a shadow, which is the blue sky's
    infrared: float = 0.0  # 1 with no IR filter at all
    blur_mm: float = 0.0  # travel during the exposure
    blur_degrees: float = 0.0  # from the picture's columns
    defocus_mm: float = 0.0  # the diameter of the circle of confusion, on the ground
    dust: float = 0.0  # the share of the light that a film on the lens scatters
    mud_share: float = 0.0  # of the lens
    cover_share: float = 0.0  # of the picture's width, from one side
    leaf_share: float = 0.0  # the length of a leaf on the lens, as a share of the picture
    white_electrons: float = math.inf  # what a white pixel collects; the fewer, the more noise


ORDINARY = {
    "under-2": Light(stops=-2),
    "under-1": Light(stops=-1),
    "over-1": Light(stops=1),
    "red-up": Light(red=1.25),
    "red-down": Light(red=0.75),
    "blue-up": Light(blue=1.25),
    "blue-down": Light(blue=0.75),
    "warm": Light(red=1.25, blue=0.75),
    "cool": Light(red=0.75, blue=1.25),
    "magenta": Light(red=1.25, blue=1.25),
    "greenish": Light(red=0.75, blue=0.75),
    "shadow": Light(shadow_share=0.5),
    "blur-4": Light(blur_mm=4),
    "dust": Light(dust=0.25),
    "noise": Light(white_electrons=300),  # about 8 grey levels
}
HARSH = {
    "over-2": Light(stops=2),
    "over-3": Light(stops=3),
    "dusk": Light(stops=-5, red=0.85, blue=1.15, white_electrons=1500),
    "blur-10": Light(blur_mm=10),
    "blur-20": Light(blur_mm=20),
    "defocus": Light(defocus_mm=8),
    "no-ir-filter": Light(infrared=1),
    "mud": Light(mud_share=0.3),
    "half-covered": Light(cover_share=0.5),
    "leaf": Light(leaf_share=0.5),
}
CONDITIONS = {"clean": Light(), **ORDINARY, **HARSH}
GROUPS = {"ordinary": tuple(ORDINARY), "harsh": tuple(HARSH), "all": tuple(CONDITIONS)}


def condition_names(text: str) -> list[str]:
    """From conditions and groups with commas between them, in that order."""
    names: list[str] = []
    for word in map(str.strip, text.split(",")):
        if word not in CONDITIONS and word not in GROUPS:
            raise InputError(f"{word!r} is not a condition of light; {suggest(word, [*GROUPS, *CONDITIONS])}")
        names += GROUPS.get(word, (word,))
    return names


class Relighter:
    """Shows BGR pictures under a light. The seed places the shadow and what is on the lens; noise is new each call."""

    def __init__(self, light: Light, mm_per_px: float, seed: int = 0) -> None:
        self._light, self._seed = light, seed
        self._random = np.random.default_rng([seed, 0])
        self._gains = (np.array([light.blue, 1, light.red]) ** _GAMMA * 2**light.stops).astype(np.float32)
        self._kernels = [_streak(light.blur_mm / mm_per_px, light.blur_degrees)] if light.blur_mm else []
        self._kernels += [_disc(light.defocus_mm / mm_per_px)] if light.defocus_mm else []

    def __call__(self, image: np.ndarray) -> np.ndarray:
        light, size = self._light, (image.shape[1], image.shape[0])
        if replace(light, stops=0, red=1, blue=1) == Light():
            return cv2.LUT(image, _encode(_LINEAR[None, :, None] * self._gains))
        linear = cv2.LUT(image, _LINEAR)
        if light.infrared:
            leak = light.infrared * np.outer(_INFRARED_RESPONSE, _INFRARED_OF_BGR)
            linear = cv2.transform(linear, (np.eye(3) + leak) / (1 + leak.sum() / 3))  # exposed for the added light
        if light.shadow_share:
            linear *= _shadow(light.shadow_share, light.shade, size, self._seed)
        for kernel in self._kernels:
            linear = cv2.filter2D(linear, -1, kernel)
        if light.dust or light.mud_share or light.cover_share or light.leaf_share:
            passed, added = _on_the_lens(light, size, self._seed)
            linear = linear * passed + added * np.float32(np.mean(cv2.mean(linear)[:3]))
        linear = cv2.transform(linear, np.diag(self._gains))
        if light.white_electrons < math.inf:
            electrons = np.abs(linear) * light.white_electrons + _READ_NOISE_ELECTRONS**2
            linear += np.sqrt(electrons) / light.white_electrons * _noise(linear.shape, self._random)
        return _encode(linear)


def _srgb_to_linear(values: np.ndarray) -> np.ndarray:
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4).astype(np.float32)


_LINEAR = _srgb_to_linear(np.arange(256) / 255)
_SRGB = np.interp(np.arange(1 << 16) / _LEVELS, _LINEAR, np.arange(256)).round().astype(np.uint8)


def _encode(linear: np.ndarray) -> np.ndarray:
    """What is brighter than white is burnt out."""
    levels: np.ndarray = cv2.addWeighted(linear, _LEVELS, linear, 0, 0, dtype=cv2.CV_16U)
    return _SRGB.take(levels)


def _noise(shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
    """A random stretch of a fixed stock, since drawing a million numbers takes longer than all the rest."""
    count = math.prod(shape)
    start = random.integers(count)
    return _noise_stock(count)[start : start + count].reshape(shape)


@functools.lru_cache(2)
def _noise_stock(count: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(2 * count, np.float32)


def _streak(length_px: float, degrees: float) -> np.ndarray:
    along = ((np.arange(256) + 0.5) / 256 - 0.5) * length_px
    rows, columns = along * math.cos(math.radians(degrees)), along * math.sin(math.radians(degrees))
    rows, columns = (np.rint(part).astype(int) + round(np.abs(part).max()) for part in (rows, columns))
    kernel = np.zeros((rows.max() + 1, columns.max() + 1), np.float32)
    np.add.at(kernel, (rows, columns), 1 / len(along))
    return kernel


def _disc(diameter_px: float) -> np.ndarray:
    offsets = np.arange(-round(diameter_px / 2), round(diameter_px / 2) + 1)
    kernel = (diameter_px / 2 + 0.5 - np.hypot(offsets, offsets[:, None])).clip(0, 1).astype(np.float32)
    return kernel / kernel.sum()


@functools.lru_cache(4)
def _shadow(share: float, shade: Bgr, size: tuple[int, int], seed: int) -> np.ndarray:
    angle = np.random.default_rng([seed, 1]).uniform(0, 2 * math.pi)
    columns, rows = (np.arange(side, dtype=np.float32) for side in size)
    across_px = columns * math.cos(angle) + rows[:, None] * math.sin(angle)
    sample = np.sort(across_px[::8, ::8], axis=None)
    shaded = (sample[round(share * (len(sample) - 1))] - across_px).clip(0, 1)
    return cv2.merge([1 + shaded * (left - 1) for left in shade])


@functools.lru_cache(4)
def _on_the_lens(light: Light, size: tuple[int, int], seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The share of the ground's light that passes, and what is added for each unit of the ground's mean light."""
    random = np.random.default_rng([seed, 2])
    blotches = cv2.resize(random.random((6, 6), np.float32), (_MAP_PX, _MAP_PX), interpolation=cv2.INTER_CUBIC)
    layers: list[tuple[np.ndarray, np.ndarray]] = [(light.dust * (0.75 + 0.5 * blotches), np.array(_DUST_TINT))]
    for mask, colour in _solids(light, blotches, random):
        layers.append((cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 0.7), np.array(colour) / 0.18))
    passed, added = np.ones((2, _MAP_PX, _MAP_PX, 3), np.float32)
    added[:] = 0
    for opacity, glow in layers:
        passed *= 1 - opacity[..., None]
        added += opacity[..., None] * (glow.astype(np.float32) - added)
    return cv2.resize(passed, size), cv2.resize(added, size)


def _solids(light: Light, blotches: np.ndarray, random: np.random.Generator) -> list[tuple[np.ndarray, Bgr]]:
    """Where each lies, and its colour over ground of a middle grey."""
    solids = []
    if light.mud_share:
        solids.append((blotches > np.quantile(blotches, 1 - light.mud_share), _MUD))
    if light.cover_share:
        covered = np.arange(_MAP_PX)[:: random.choice([1, -1])] < light.cover_share * _MAP_PX
        solids.append((np.tile(covered, (_MAP_PX, 1)), _COVER))
    if light.leaf_share:
        centre, length = random.uniform(0.3, 0.7, 2) * _MAP_PX, light.leaf_share * _MAP_PX
        outline = (centre.tolist(), (length, length / 2), random.uniform(0, 180))
        solids.append((cv2.ellipse(np.zeros((_MAP_PX, _MAP_PX), np.uint8), outline, (1,), cv2.FILLED), _LEAF))
    return solids
