"""A boolean mask with 64 pixels to a word, for work on whole frames that OpenCV does a byte at a time."""

from dataclasses import dataclass

import numpy as np

from edgeweed.core.compiled import compiled

_ZERO, _ONE, _LAST = np.uint64(0), np.uint64(1), np.uint64(63)
# Each shift of a de Bruijn sequence has other top bits, so a product and a table tell which one bit is set.
_DE_BRUIJN, _TOP_SIX = np.uint64(0x03F79D71B4CB0A89), np.uint64(58)
_BIT_NUMBERS = np.argsort(_DE_BRUIJN << np.arange(64, dtype=np.uint64) >> _TOP_SIX)


@dataclass(frozen=True, eq=False)
class Bits:
    words: np.ndarray  # [row, word], with the leftmost pixel lowest. Each row ends in spare bits, which are clear
    width: int

    @classmethod
    def of(cls, mask: np.ndarray) -> "Bits":
        return cls(_packed(mask), mask.shape[1])

    @property
    def pitch(self) -> int:
        """The bits in a row."""
        return 64 * self.words.shape[1]

    def open_and_close(self) -> None:
        """By a 3x3 square. As in OpenCV, the border wears nothing away."""
        inside = _packed(np.ones((1, self.width), bool))[0]
        nothing = np.zeros_like(inside)
        for flipped in (inside, nothing, nothing, inside):  # to erode is to dilate the background
            _dilate(self.words, flipped, inside)

    def runs(self) -> np.ndarray:
        """The first pixel of each run along a row, and the one after its last, as row * pitch + column."""
        return _edges(self.words.reshape(-1)).reshape(-1, 2)


def _packed(mask: np.ndarray) -> np.ndarray:
    height, width = mask.shape
    packed = np.zeros((height, 8 * (width // 64 + 1)), np.uint8)
    packed[:, : -(-width // 8)] = np.packbits(mask, axis=1, bitorder="little")
    return packed.view("<u8")


@compiled
def _dilate(words: np.ndarray, flipped: np.ndarray, inside: np.ndarray) -> None:
    """In place. The bits of each row that are set in `flipped` are inverted before, and again after."""
    height, width = words.shape
    above, tall = np.zeros(width, np.uint64), np.zeros(width + 2, np.uint64)
    for y in range(height):
        row, below = words[y], words[min(y + 1, height - 1)]
        for x in range(width):
            here = row[x] ^ flipped[x]
            tall[x + 1] = above[x] | here | below[x] ^ flipped[x]
            above[x] = here
        for x in range(width):
            here, carried = tall[x + 1], tall[x] >> _LAST | tall[x + 2] << _LAST
            row[x] = (here | here << _ONE | here >> _ONE | carried) & inside[x] ^ flipped[x]


@compiled
def _edges(words: np.ndarray) -> np.ndarray:
    """Each bit that differs from the one before it. The first pass only counts them."""
    edges = np.empty(0, np.intp)
    for counting in (True, False):
        count, before = 0, _ZERO
        for index in range(len(words)):
            changes = words[index] ^ (words[index] << _ONE | before)
            before = words[index] >> _LAST
            while changes:
                rest = changes & (changes - _ONE)
                if not counting:
                    edges[count] = 64 * index + _BIT_NUMBERS[(changes ^ rest) * _DE_BRUIJN >> _TOP_SIX]
                count, changes = count + 1, rest
        if counting:
            edges = np.empty(count, np.intp)
    return edges
