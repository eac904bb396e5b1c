"""The ground, from the photos in which the board lies on it."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from edgeweed.calibrate.lens import BoardPose, LensFit, angle_deg
from edgeweed.core.errors import InputError
from edgeweed.core.optics import CameraCalibration
from edgeweed.core.settings import validate

_FLAT_DEG = 3.0
_A_FLOOR = 5  # this many boards in one plane are not there by chance
_FLAT_MM, _FLAT_SLOPE = 3.0, 0.02  # a board lies on the ground within this height, and more the farther off it is


@dataclass(frozen=True)
class Placing:
    """Where the board's mark lay in the ground photo, from the tool's middle. Its arrows pointed forward."""

    ahead_mm: float
    left_mm: float
    thickness_mm: float  # from the ground up to the print


@dataclass(frozen=True)
class Plane:
    calibration: CameraCalibration
    centre_mm: tuple[float, float]  # the picture's centre, ahead of the tool's middle and left of it
    flat_photos: int

    def robot_from_pixels(self, pixels: np.ndarray) -> np.ndarray:
        return self.calibration.ground_from_pixels(pixels) + self.centre_mm


def fit_plane(fit: LensFit, placing: Placing) -> Plane:
    """The fit's first photo is the ground photo. Others that lie level with it steady the plane."""
    flat = [pose for pose in fit.poses if _lies_with(pose, fit.poses[0])]
    if len(flat) == 1 and any(sum(_lies_with(pose, other) for pose in fit.poses) >= _A_FLOOR for other in fit.poses):
        raise InputError(
            f"the board in the ground photo {flat[0].corners.name} does not lie level with the other flat photos; "
            "check that it is the right photo, and that the camera did not move"
        )
    points_mm = np.concatenate([pose.points_mm for pose in flat])
    middle_mm = points_mm.mean(axis=0)
    up = np.linalg.svd(points_mm - middle_mm, full_matrices=False)[2][2]
    up *= -np.sign(up @ middle_mm)
    height_mm = float(-up @ middle_mm)
    left = np.cross(up, (0, -1, 0))  # for now, ahead is up the picture
    left /= np.linalg.norm(left)
    axes = np.stack([np.cross(left, up), left, up])

    def below(pixels: np.ndarray, drop_mm: float) -> np.ndarray:
        """Points as ahead + left * 1j from the lens's foot."""
        along = np.pad(fit.lens.rays_from_pixels(pixels), ((0, 0), (0, 1)), constant_values=1) @ axes.T
        return _complex(along) * drop_mm / -along[:, 2]

    matches = [_match(below(pose.corners.pixels, height_mm), _complex(pose.board_mm)) for pose in flat]
    turn, shift_mm, _ = matches[0]
    errors_mm = np.concatenate([errors_mm for _, _, errors_mm in matches])
    if not np.isfinite(errors_mm).all():
        raise InputError("no lens fits the edges of these photos; use a lens that sees under 150 degrees")
    _check_forward(math.degrees(np.angle(turn)))
    width_px, height_px = fit.poses[0].corners.size_px
    height_mm += placing.thickness_mm
    centre_mm = below(np.array([[width_px - 1, height_px - 1]]) / 2, height_mm)[0] * turn + shift_mm
    rotation = axes.T @ cv2.Rodrigues(np.array([0, 0, -np.angle(turn)]))[0]
    values = {
        "width_px": width_px,
        "height_px": height_px,
        "lens": fit.lens,
        "rotation_rad": cv2.Rodrigues(rotation)[0].ravel().tolist(),
        "height_mm": height_mm,
        "residual_mm": round(math.sqrt(np.mean(errors_mm**2)), 3),
    }
    place_mm = float(centre_mm.real + placing.ahead_mm), float(centre_mm.imag + placing.left_mm)
    return Plane(validate(CameraCalibration, values), place_mm, len(flat))


def _lies_with(pose: BoardPose, ground: BoardPose) -> bool:
    offset_mm = pose.points_mm.mean(axis=0) - ground.points_mm.mean(axis=0)
    level = abs(offset_mm @ ground.up) < _FLAT_MM + _FLAT_SLOPE * np.linalg.norm(offset_mm)
    return bool(level) and angle_deg(pose.up, ground.up) < _FLAT_DEG


def _complex(points: np.ndarray) -> np.ndarray:
    return points[:, 0] + 1j * points[:, 1]


def _match(seen_mm: np.ndarray, board_mm: np.ndarray) -> tuple[complex, complex, np.ndarray]:
    """The turn and then the shift that best lay the seen corners on the board's, and the gaps that are left."""
    turn = np.exp(1j * np.angle(np.vdot(seen_mm - seen_mm.mean(), board_mm - board_mm.mean())))
    shift_mm = (board_mm - turn * seen_mm).mean()
    return turn, shift_mm, np.abs(turn * seen_mm + shift_mm - board_mm)


def _check_forward(turn_deg: float) -> None:
    if abs(turn_deg) > 40:
        where = "down" if abs(turn_deg) > 135 else "to the right of" if turn_deg > 0 else "to the left of"
        raise InputError(
            f"in the ground photo the board's arrows point {where} the picture, and both they and the picture's top "
            "must point the way the robot drives; turn the board, or the camera, and take that photo again"
        )
