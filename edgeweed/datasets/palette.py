"""Whether a set's palette PNGs mean their colours or their indices. One answer holds for the whole set."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from edgeweed.cameras.files import open_picture
from edgeweed.core.errors import InputError
from edgeweed.datasets.legend_files import LEGEND_FILE, Colour, Legend
from edgeweed.datasets.reading import Faults

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Palette:
    path: Path
    colours: list[Colour]
    used: list[int]


def palette_colours(picture: Image.Image) -> np.ndarray:
    """The red, green and blue of each of 256 indices. Those that the file leaves out are black."""
    values = picture.getpalette() or []
    return np.array(values + [0] * (768 - len(values)), np.uint8).reshape(256, 3)


def reads_by_colour(paths: list[Path], legend: Legend) -> bool:
    """An optimiser orders a palette as it likes, so colours that all have a class outrank their indices."""
    palettes = list(filter(None, Faults().each(_palette, paths)))  # a damaged file is reported when it is checked
    shown = {(index, palette.colours[index]): palette.path for palette in palettes for index in palette.used}
    odd_colours = {colour for _, colour in shown if colour not in legend.numbers}
    odd_indices = {index for index, _ in shown if (index, index, index) not in legend.numbers}
    if odd_indices:  # where neither reading fits, the nearer one names the pixels that are wrong
        return len(odd_colours) <= len(odd_indices)
    first_seen: dict[int, Path] = {}
    for (index, _), path in shown.items():
        if (other := first_seen.setdefault(index, path)) != path:
            if not odd_colours:
                return True
            raise InputError(
                f"{other} and {path} give index {index} different colours, and #{bytes(min(odd_colours)).hex()} is no "
                f"class; list the colours in {LEGEND_FILE}, or save the masks as greyscale indices"
            )
    # A class that these masks happen to lack still has its entry, so a part of a set is read as the whole would be.
    indices = [colour[0] for colour in legend.numbers if len(set(colour)) == 1 and colour[0] < len(legend.names)]
    spare = {palette.colours[index] for palette in palettes for index in indices}
    if odd_colours or not spare <= {*legend.numbers, (0, 0, 0)}:
        return False
    for (index, colour), path in shown.items():
        by_index, by_colour = (legend.names[legend.numbers[value]] for value in ((index, index, index), colour))
        if by_index != by_colour:
            message = "palettes are read by colour: index %d in %s is %s, not %s; if that is wrong, add %s"
            log.warning(message, index, path, by_colour, by_index, LEGEND_FILE)
            break
    return True


def _palette(path: Path) -> _Palette | None:
    with open_picture(path) as picture:
        if picture.mode != "P":
            return None
        colours = [(red, green, blue) for red, green, blue in palette_colours(picture).tolist()]
        return _Palette(path, colours, np.flatnonzero(picture.histogram()).tolist())
