"""Fit a lens to the corners in many photos."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from edgeweed.calibrate.board import corners_mm
from edgeweed.calibrate.corners import Corners
from edgeweed.core.errors import InputError
from edgeweed.core.optics import Lens

# Ratios of polynomials stay true out to the picture's corners on wide lenses, where plain polynomials fold back.
_RATIONAL = cv2.CALIB_RATIONAL_MODEL | cv2.CALIB_FIX_K3 | cv2.CALIB_FIX_K6 | cv2.CALIB_USE_LU
_PLAIN = _RATIONAL | cv2.CALIB_FIX_K2 | cv2.CALIB_FIX_K5
_FISHEYE = (7 / 9, 64 / 945, 0.0, 0.0, 0.0, 10 / 9, 5 / 21, 0.0)  # the Pade approximant of atan(r) / r
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 60, 1e-7)


@dataclass(frozen=True, eq=False)
class BoardPose:
    """The board in one photo, in the lens's axes."""

    corners: Corners
    board_mm: np.ndarray  # each corner's (ahead, left) on the board
    points_mm: np.ndarray
    up: np.ndarray
    errors_px: np.ndarray


@dataclass(frozen=True, eq=False)
class LensFit:
    lens: Lens
    poses: list[BoardPose]
    residual_px: float
    model: int


def fit_lens(photos: Sequence[Corners], square_mm: float) -> LensFit:
    """With the simplest distortion that explains the photos."""
    width, height = photos[0].size_px
    guess = Lens(focal_px=(0.8 * width, 0.8 * width), centre_px=(width / 2, height / 2))
    plain = refit_lens(photos, square_mm, guess, _PLAIN)
    fits = [plain, refit_lens(photos, square_mm, plain.lens, _RATIONAL | cv2.CALIB_FIX_K5)]
    # With all four terms the solver stalls, unless it starts near the kind of lens that needs them.
    with contextlib.suppress(InputError):
        fits.append(refit_lens(photos, square_mm, plain.lens.model_copy(update={"distortion": _FISHEYE}), _RATIONAL))
    count = sum(photo.pixels.size for photo in photos)
    costs = [  # the Bayesian information criterion, among the lenses that map the most of the picture
        (_unmapped(fit), count * math.log(fit.residual_px**2) + terms * math.log(count))
        for terms, fit in enumerate(fits)
    ]
    return fits[costs.index(min(costs))]


def refit_lens(photos: Sequence[Corners], square_mm: float, lens: Lens, model: int) -> LensFit:
    """Starting from `lens`, and changing the terms that OpenCV's flags in `model` leave free."""
    boards = [np.pad(corners_mm(photo.ids, square_mm), ((0, 0), (0, 1))).astype(np.float32) for photo in photos]
    pixels, (width, height) = [photo.pixels.astype(np.float32) for photo in photos], photos[0].size_px
    matrix = np.array([[lens.focal_px[0], 0, lens.centre_px[0]], [0, lens.focal_px[1], lens.centre_px[1]], [0, 0, 1]])
    flags = model | cv2.CALIB_USE_INTRINSIC_GUESS
    try:
        residual_px, matrix, distortion, turns, shifts = cv2.calibrateCamera(  # type: ignore[assignment]
            boards, pixels, (width, height), matrix, np.array(lens.distortion), flags=flags, criteria=_STOP
        )
        lens = Lens(
            focal_px=matrix.diagonal()[:2].tolist(),
            centre_px=matrix[:2, 2].tolist(),
            distortion=distortion.ravel()[:8].tolist(),
        )
    except (cv2.error, ValueError):
        raise InputError("no lens fits these photos; take them again with one camera, and a flat board") from None
    poses = []
    for photo, board, turn, shift in zip(photos, boards, turns, shifts, strict=True):
        rotation = cv2.Rodrigues(turn)[0]
        fitted_px = cv2.projectPoints(board, turn, shift, matrix, distortion)[0].reshape(-1, 2)
        errors_px = np.linalg.norm(fitted_px - photo.pixels, axis=1)
        poses.append(BoardPose(photo, board[:, :2], board @ rotation.T + shift.ravel(), rotation[:, 2], errors_px))
    return LensFit(lens, poses, residual_px, model)


def picture_grid(size_px: tuple[int, int]) -> np.ndarray:
    """Pixels spread over the whole picture, out to its corners."""
    return np.stack(np.meshgrid(*(np.linspace(0, side - 1, 33) for side in size_px)), axis=-1).reshape(-1, 2)


def angle_deg(first: np.ndarray, second: np.ndarray) -> float:
    return math.degrees(math.atan2(np.linalg.norm(np.cross(first, second)), first @ second))


def _unmapped(fit: LensFit) -> int:
    return int(np.isnan(fit.lens.rays_from_pixels(picture_grid(fit.poses[0].corners.size_px))[:, 0]).sum())
