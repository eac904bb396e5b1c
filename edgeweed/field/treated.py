"""The treated ground around the robot, as cells on the field's plane. It is pure: a `JobStore` has the whole job."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from edgeweed.core.compiled import compiled

CELL_MM = 50.0
TILE_CELLS = 128
TILE_MM = CELL_MM * TILE_CELLS
_SLOTS = 8  # tiles each way. A power of two, so that cells wrap round by a mask
_KEPT_TILES = 3  # each way from the robot's own, which is over twice as far as the widest tool reaches
_WINDOW_CELLS = _SLOTS * TILE_CELLS


class TileKey(NamedTuple):
    tool: str
    east: int
    north: int


class Treatment(NamedTuple):
    tool: str
    patches: (
        np.ndarray
    )  # for each rectangle: its middle, its direction, and half its length plus i times half its width


class TreatedWindow:
    """One tool's. It asks for tiles and tells of patches through `to_store`, and tiles come by `from_store`."""

    def __init__(self, tool: str, to_store: deque[TileKey | Treatment]) -> None:
        self._tool, self._to_store = tool, to_store
        self.from_store: deque[tuple[TileKey, np.ndarray]] = deque()
        self.cells = np.zeros((_WINDOW_CELLS, _WINDOW_CELLS), np.bool_)  # [east, north], wrapped round
        self._held: set[TileKey] = set()
        self._awaited: set[TileKey] = set()
        self._middle: tuple[int, int] | None = None
        self._fresh: deque[tuple[float, np.ndarray]] = deque()  # each with the distance travelled when it passed
        paint(self.cells, np.zeros((0, 3), complex), (0, 0), (0, 0))  # the loops compile now, and not in a control step
        _is_treated(self.cells, np.zeros((0, 0), complex), 0j, 0j, 0.0)

    def follow(self, place: complex) -> None:
        """Hold the tiles around this place."""
        middle = math.floor(place.real / TILE_MM), math.floor(place.imag / TILE_MM)
        if middle != self._middle:
            self._middle, around = middle, range(-_KEPT_TILES, _KEPT_TILES + 1)
            wanted = {TileKey(self._tool, middle[0] + east, middle[1] + north) for east in around for north in around}
            for key in (new := wanted - self._held):
                self._slot(key)[:] = False
            self._held, self._awaited = wanted, self._awaited & wanted | new
            self._to_store.extend(sorted(new))
        while self.from_store:
            key, cells = self.from_store.popleft()
            if key in self._held:
                self._slot(key)[:] |= cells
                self._awaited.discard(key)

    def add(self, travelled_mm: float, patches: np.ndarray) -> None:
        self._to_store.append(Treatment(self._tool, patches))
        self._fresh.append((travelled_mm, patches))

    def settle(self, travelled_mm: float, clear_mm: float) -> None:
        """Patches count only once the tool is `clear_mm` past them, or the fix's noise would close their own lane."""
        patches = []
        while self._fresh and not 0 <= travelled_mm - self._fresh[0][0] < clear_mm:
            patches.append(self._fresh.popleft()[1])
        if patches and self._middle:
            east, north = ((tile - _KEPT_TILES) * TILE_CELLS for tile in self._middle)
            size = (2 * _KEPT_TILES + 1) * TILE_CELLS
            paint(self.cells, np.concatenate(patches), (east, east + size), (north, north + size))

    def treated(self, origin: complex, forward: complex, spots: np.ndarray, half_mm: float) -> np.ndarray | None:
        """For spots that are ahead, plus i times left, of `origin`. None while a tile under them has not come.

        Each is looked at for `half_mm` to its left and right.
        """
        if self._awaited:
            places = (origin + forward * spots) / TILE_MM
            easts, norths = (
                range(math.floor(part.min() - half_mm / TILE_MM), math.floor(part.max() + half_mm / TILE_MM) + 1)
                for part in (places.real, places.imag)
            )
            if any(key.east in easts and key.north in norths for key in self._awaited):
                return None
        return _is_treated(self.cells, spots, origin, forward, half_mm)

    def around(self, east: int, north: int, size: int) -> np.ndarray:
        """A copy of a square of cells near the robot, from this one of the plane. Any thread may ask."""
        return self.cells[np.ix_(*((first + np.arange(size)) % _WINDOW_CELLS for first in (east, north)))]

    def _slot(self, key: TileKey) -> np.ndarray:
        east, north = key.east % _SLOTS * TILE_CELLS, key.north % _SLOTS * TILE_CELLS
        return self.cells[east : east + TILE_CELLS, north : north + TILE_CELLS]


@compiled
def paint(cells: np.ndarray, patches: np.ndarray, easts: tuple[int, int], norths: tuple[int, int]) -> None:
    """Mark the cells whose middles the patches cover, between these cells of the plane. `cells` wraps round."""
    wrap = len(cells) - 1
    for index in range(len(patches)):
        middle, forward, half = patches[index, 0] / CELL_MM, patches[index, 1], patches[index, 2] / CELL_MM
        reach = abs(half)
        for east in range(
            max(easts[0], math.floor(middle.real - reach)), min(easts[1], math.ceil(middle.real + reach))
        ):
            for north in range(
                max(norths[0], math.floor(middle.imag - reach)), min(norths[1], math.ceil(middle.imag + reach))
            ):
                off = (complex(east + 0.5, north + 0.5) - middle) * forward.conjugate()
                if abs(off.real) <= half.real and abs(off.imag) <= half.imag:
                    cells[east & wrap, north & wrap] = True


@compiled
def _is_treated(cells: np.ndarray, spots: np.ndarray, origin: complex, forward: complex, half_mm: float) -> np.ndarray:
    found, wrap, gaps = np.zeros(spots.shape, np.bool_), len(cells) - 1, max(1, math.ceil(2 * half_mm / CELL_MM))
    step = 2j * forward * half_mm / gaps / CELL_MM
    for lane in range(spots.shape[0]):
        for row in range(spots.shape[1]):
            first = (origin + forward * (spots[lane, row] - 1j * half_mm)) * (1 / CELL_MM)
            for gap in range(gaps + 1):
                place = first + gap * step
                found[lane, row] |= cells[math.floor(place.real) & wrap, math.floor(place.imag) & wrap]
    return found
