"""The ChArUco board, and its PDF. Every paper has the same pattern, so only the size of a square needs stating."""

import io

import cv2
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from edgeweed.core.errors import InputError, suggest

COLUMNS, ROWS = 9, 6
PAPERS = {"a4": (297.0, 210.0, 28), "letter": (279.4, 215.9, 28), "a3": (420.0, 297.0, 40)}  # and a square, in mm
DOTS = 60  # across a square; at this count each of a marker's cells is whole dots
_MM_PER_INCH = 25.4


def pattern() -> cv2.aruco.CharucoBoard:
    """In units of a square."""
    markers = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
    return cv2.aruco.CharucoBoard((COLUMNS, ROWS), 1.0, 0.7, markers)


def print_image() -> np.ndarray:
    return pattern().generateImage((COLUMNS * DOTS, ROWS * DOTS))


def corners_mm(ids: np.ndarray, square_mm: float) -> np.ndarray:
    """Inner corners as (ahead_mm, left_mm) from the mark at the middle of the rear edge, with the arrows ahead."""
    row, column = np.divmod(ids, COLUMNS - 1)
    return np.stack([ROWS - 1 - row, COLUMNS / 2 - 1 - column], axis=-1) * square_mm


def paper_name(text: str) -> str:
    if text.lower() not in PAPERS:
        raise InputError(f"there is no paper called {text!r}; {suggest(text, PAPERS)}")
    return text.lower()


def board_pdf(paper: str) -> bytes:
    page_width_mm, page_height_mm, square_mm = PAPERS[paper]
    half_mm, length_mm = COLUMNS * square_mm / 2, ROWS * square_mm
    below_mm = (page_height_mm - length_mm) / 2 + 2
    figure = Figure((page_width_mm / _MM_PER_INCH, page_height_mm / _MM_PER_INCH))
    page = figure.add_axes((0, 0, 1, 1))  # in millimetres, from the mark
    page.set(xlim=(-page_width_mm / 2, page_width_mm / 2), ylim=(-below_mm, page_height_mm - below_mm))
    page.axis("off")
    page.add_patch(PathPatch(_ink(square_mm), facecolor="black", linewidth=0))

    def write(x_mm: float, y_mm: float, text: str, align: str = "left", size: float = 8) -> None:
        page.text(x_mm, y_mm, text, ha=align, va="center", size=size, color="black")

    for side in (-1, 1):
        write(side * 45, length_mm + 8.5, "▲ FORWARD ▲", "center", 20)
    write(-half_mm, length_mm + 8.5, "LEFT", "left", 12)
    write(half_mm, length_mm + 8.5, "RIGHT", "right", 12)
    page.vlines([0, 0], [length_mm + 4, -17], [length_mm + 13, -4], "black", linewidth=0.8)
    page.fill([0, -2, 2], [-3, -8, -8], color="black", linewidth=0)
    write(4, -7, "THE MARK: measure from the tool to the squares' edge above this point.")
    write(4, -11.5, "Print at 100%, and glue it to something flat and stiff.")
    write(4, -15.5, f"edgeweed board: {square_mm} mm squares, {2 * half_mm:g} mm across all {COLUMNS}.")
    ticks = np.arange(101)
    page.vlines(ticks - half_mm, -6, -7.5 - (ticks % 5 == 0) - (ticks % 10 == 0), "black", linewidth=0.3)
    for tick in ticks[::10]:
        write(tick - half_mm, -11.5, str(tick), "center", 6)
    write(-half_mm, -15.5, "Millimetres: lay a ruler here to check the print's scale.")
    file = io.BytesIO()
    figure.savefig(file, format="pdf", bbox_inches=figure.bbox_inches, metadata={"CreationDate": None})
    return file.getvalue()


def _ink(square_mm: float) -> Path:
    """One outline of all that is black, since separate shapes would print with hairlines between them."""
    black = print_image()[::-1] < 128
    tops = np.flatnonzero(np.append((black[1:] != black[:-1]).any(axis=1), True)) + 1
    boxes = [
        [(left, bottom), (right, bottom), (right, top), (left, top), (left, bottom)]
        for bottom, top in zip([0, *tops], tops, strict=False)
        for left, right in np.flatnonzero(np.diff(black[bottom], prepend=False, append=False)).reshape(-1, 2)
    ]
    boxes_mm = (np.array(boxes) / DOTS - (COLUMNS / 2, 0)) * square_mm
    return Path.make_compound_path(*(Path(box, closed=True) for box in boxes_mm))
