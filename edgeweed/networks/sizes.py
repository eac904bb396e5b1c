"""The input sizes that a network can take."""

import math
import re

from edgeweed.core.errors import InputError
from edgeweed.networks.registry import NetworkSpec

MAX_PIXELS = 2048 * 2048  # attention's memory grows with the square of this


def parse_size(text: str, spec: NetworkSpec, height_to_width: float) -> tuple[int, int]:
    """Height x width, or only the long side. Then the other keeps the shape, as padding costs what plants cost."""
    if not (match := re.fullmatch(r"\s*(\d{1,6})\s*(?:[x\u00d7]\s*(\d{1,6})\s*)?", text.lower())):
        raise InputError(f"--size {text} is not a size; give height x width, such as 480x640, or only the long side")
    first = int(match[1])
    if match[2]:
        size = first, int(match[2])
    else:
        short = math.ceil(first * min(height_to_width, 1 / height_to_width) / spec.stride_px - 1e-6) * spec.stride_px
        size = (short, first) if height_to_width <= 1 else (first, short)
    check_size(spec, *size)
    return size


def check_size(spec: NetworkSpec, height: int, width: int) -> None:
    if min(height, width) <= 0 or height % spec.stride_px or width % spec.stride_px:
        near = "x".join(str(max(1, round(side / spec.stride_px)) * spec.stride_px) for side in (height, width))
        raise InputError(
            f"{spec.name} cannot take {height}x{width}; give multiples of {spec.stride_px}, such as {near}"
        )
    if height * width > MAX_PIXELS:
        raise InputError(f"{height}x{width} is over the limit of {MAX_PIXELS} pixels (2048x2048); give a smaller size")
