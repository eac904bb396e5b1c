"""Index and colour masks. Each connected region of a class is a plant."""

from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

import cv2
import numpy as np
import zstandard

from edgeweed.cameras.files import open_picture
from edgeweed.core.errors import InputError
from edgeweed.core.masks.patch import Patch
from edgeweed.datasets.dataset import IGNORED, SOIL, Plant
from edgeweed.datasets.layout import MASKS
from edgeweed.datasets.legend import find_legend
from edgeweed.datasets.legend_files import Colour, Legend
from edgeweed.datasets.pairing import Pairing
from edgeweed.datasets.palette import palette_colours, reads_by_colour
from edgeweed.datasets.photos import photo_size
from edgeweed.datasets.reading import Entry, Faults, Listing, Richness, place
from edgeweed.datasets.shapes import MAX_PLANTS
from edgeweed.datasets.tree import Tree

MIN_REGION_PX = 16  # a smaller speck stays in the class map, but gets no box
_UNKNOWN = 255
_KEPT_BYTES = 128 << 20  # of a whole set's masks, compressed, so that each file is decoded only once


@dataclass(eq=False)
class MaskFile:
    path: Path
    legend: Legend
    by_colour: bool  # how the set's palette PNGs are read
    room_bytes: int = 0  # its share of the memory in which decoded masks are kept
    _kept: tuple[bytes, tuple[int, ...]] | None = field(default=None, init=False, repr=False)
    has_masks = True

    def numbers(self) -> np.ndarray:
        """Each pixel's index into the legend's names."""
        if self._kept:
            return np.frombuffer(zstandard.decompress(self._kept[0]), np.uint8).reshape(self._kept[1])
        numbers = self._decode()
        if self.room_bytes and len(packed := zstandard.compress(numbers.data, 1)) <= self.room_bytes:
            self._kept = bytes(memoryview(packed)), numbers.shape  # a copy, without the room that the library set aside
        return numbers

    def class_map(self, codes: np.ndarray) -> np.ndarray:
        return to_codes(self.numbers(), codes)

    def read(self, size: tuple[int, int], codes: np.ndarray) -> tuple[list[Plant], np.ndarray]:
        numbers = self.numbers()
        present = np.flatnonzero(cv2.calcHist([numbers], [0], None, [256], [0, 256]))
        # Regions are found before classes merge, so two species that touch stay two plants.
        plants = [
            plant for number in present if codes[number] != SOIL for plant in _regions(numbers == number, codes[number])
        ]
        if len(plants) > MAX_PLANTS:  # the smallest are specks
            plants = sorted(plants, key=lambda plant: -plant.mask.area_px if plant.mask else 0)[:MAX_PLANTS]
        return plants, to_codes(numbers, codes)

    def _decode(self) -> np.ndarray:
        pixels = self._pixels()
        if pixels.dtype == np.uint8:
            table = np.array([self.legend.numbers.get((n, n, n), _UNKNOWN) for n in range(256)], np.uint8)
            numbers = cv2.LUT(pixels, table)
        else:
            numbers = self._look_up(pixels.ravel()).reshape(pixels.shape)
        if numbers.max() == _UNKNOWN:
            y, x = np.unravel_index(numbers.argmax(), numbers.shape)
            value = pixels[y, x] if pixels.dtype == np.uint8 else f"#{pixels[y, x].tobytes()[:3].hex()}"
            raise InputError(
                f"{self.path}: the pixel at x {x}, y {y} is {value}, which is no class ({self.legend.origin}); "
                + self.legend.mend
            )
        return numbers

    def _look_up(self, colours: np.ndarray) -> np.ndarray:
        """A mask is made of long runs of one colour, so only the first pixel of each is looked up."""
        starts = np.concatenate([[0], np.flatnonzero(colours[1:] != colours[:-1]) + 1])
        firsts, numbers = colours[starts] & _packed((255, 255, 255)), np.full(len(starts), _UNKNOWN, np.uint8)
        for colour, number in self.legend.numbers.items():
            numbers[firsts == _packed(colour)] = number
        return np.repeat(numbers, np.diff(starts, append=len(colours)))

    def _pixels(self) -> np.ndarray:
        """An index is one byte. A colour is one number of four bytes: red, green, blue and a spare one."""
        with open_picture(self.path) as picture:
            if picture.mode == "P":
                indices = np.asarray(picture)
                colours = np.pad(palette_colours(picture), ((0, 0), (0, 1))).view(np.uint32).ravel()
                return colours[indices] if self.by_colour else indices
            if picture.mode.startswith("I"):
                wide = np.asarray(picture)
                if wide.min() < 0 or wide.max() > 255:
                    raise InputError(f"{self.path} holds values outside 0 to 255; number its classes from 0")
                return wide.astype(np.uint8)
            if picture.mode in ("1", "L", "LA"):
                return np.asarray(picture.convert("L"))
            padded = (picture if picture.mode == "RGB" else picture.convert("RGB")).tobytes("raw", "RGBX")
            return np.frombuffer(padded, np.uint32).reshape(picture.height, picture.width)


def _packed(colour: Colour) -> np.ndarray:
    return np.array([*colour, 0], np.uint8).view(np.uint32)


def offers(tree: Tree) -> Richness:
    return Richness.CLASS_MAPS if any(map(Pairing(tree, MASKS).candidates, tree.photos)) else Richness.NONE


def read(tree: Tree, faults: Faults) -> Listing:
    pairing = Pairing(tree, MASKS)
    photos = pairing.labelled_photos()
    pairing.check(photos, faults)
    legend = find_legend(tree, pairing.folders(photos))
    files: dict[Path, MaskFile] = {}
    for layer in zip_longest(*map(pairing.candidates, photos)):  # each photo's first mask, then any second ones
        paths = list(filter(None, layer))
        by_colour = reads_by_colour(paths, legend)
        files |= {path: MaskFile(path, legend, by_colour, _KEPT_BYTES // len(photos)) for path in paths}

    def entry(photo: Path) -> Entry:
        found = [files[path] for path in pairing.candidates(photo)]
        if not found:
            raise InputError(f"{photo} has no mask; add one named {photo.stem}.png, all soil if it shows no plants")
        mask = found[0] if len(found) == 1 else _class_mask(found)
        return Entry(photo, size_with_mask(photo, mask), mask, tree.split(photo), tree.subset(photo))

    return Listing(f"masks, with {legend.origin}", legend.names, faults.each(entry, photos), legend.roles)


def _class_mask(found: list[MaskFile]) -> MaskFile:
    """One of a photo's several masks. Those with other values than the classes', as of all vegetation, do not count."""
    readable, errors = [], []
    for mask in found:
        try:
            readable.append((mask, mask.numbers()))
        except InputError as error:
            errors.append(str(error))
    if not readable:
        raise InputError(". Also, ".join(errors))
    first, numbers = readable[0]
    for other, its_numbers in readable[1:]:
        if not np.array_equal(numbers, its_numbers):
            raise InputError(f"{first.path} and {other.path} are masks of one photo, and differ; remove one")
    return first


def to_codes(numbers: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return cv2.LUT(numbers, np.pad(codes, (0, 256 - len(codes)), constant_values=IGNORED))


def size_with_mask(photo: Path, mask: MaskFile) -> tuple[int, int]:
    """The photo's size, once every pixel of its mask has been checked."""
    height, width = mask.numbers().shape
    with place(mask.path):
        return photo_size(photo, (width, height))


def _regions(mask: np.ndarray, code: int) -> list[Plant]:
    _, regions, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=8)
    plants = []
    for region in np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= MIN_REGION_PX) + 1:
        x, y, width, height, _ = stats[region].tolist()
        patch = Patch(x, y, regions[y : y + height, x : x + width] == region)
        plants.append(Plant(int(code), (x, y, x + width, y + height), patch))
    return plants
