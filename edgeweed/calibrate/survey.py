"""From photos of the board to a camera's calibration, refusing a set that cannot give a good one."""

import dataclasses
import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from edgeweed.calibrate.corners import PARTS, Corners, PoorPhoto, find_corners
from edgeweed.calibrate.lens import LensFit, angle_deg, fit_lens, picture_grid, refit_lens
from edgeweed.calibrate.plane import Placing, Plane, fit_plane
from edgeweed.cameras.files import read_photo
from edgeweed.core.errors import InputError

log = logging.getLogger(__name__)

MIN_PHOTOS, MAX_PHOTOS = 10, 300
_MOST_FITTED = 40  # more only slow the fit
_MIN_COVER = 0.6
_TILT_DEG, _MIN_TILTED = 12, 3
_RESIDUAL_SHARE, _LEAST_RESIDUAL_LIMIT_PX = 1 / 1500, 0.7  # a share of the picture's width
_DOUBT_SHARE, _LEAST_DOUBT_LIMIT_MM = 0.005, 3.0  # a share of the view's width
_FOLDS = 5


class ThinSet(InputError):
    """More photos would mend it."""


@dataclasses.dataclass(frozen=True)
class BoardSurvey:
    plane: Plane
    photos: int
    residual_px: float
    doubt_mm: float  # the standard error at the worst spot in the view
    unseen_share: float  # of the picture


def read_corners(ground: Path, others: Sequence[Path]) -> list[Corners]:
    """The usable photos, with the ground photo first."""
    if len(others) > MAX_PHOTOS:
        raise InputError(f"{len(others)} photos are over the limit of {MAX_PHOTOS}; keep some 20 that differ")
    try:
        photos = [find_corners(ground.name, read_photo(ground))]
    except PoorPhoto as cause:
        raise InputError(f"the ground photo {ground} will not do: {cause}") from None
    causes: Counter[str] = Counter()
    for path in (path for path in others if path.resolve() != ground.resolve()):
        try:
            photos.append(new_corners(path.name, _read(path), photos))
        except PoorPhoto as cause:
            log.warning("%s is left out: %s", path.name, str(cause).partition(";")[0])
            causes[str(cause)] += 1
    if causes and len(photos) < MIN_PHOTOS:
        commonest, count = causes.most_common(1)[0]
        raise InputError(f"only {len(photos)} photos are usable, and {MIN_PHOTOS} are needed; in {count}, {commonest}")
    return photos


def new_corners(name: str, image: np.ndarray, earlier: Sequence[Corners]) -> Corners:
    if earlier and (size_px := image.shape[1::-1]) != earlier[0].size_px:
        sizes = ["{}x{}".format(*size) for size in (size_px, earlier[0].size_px)]
        raise InputError(
            f"{name} is {sizes[0]} and {earlier[0].name} is {sizes[1]}; take every photo at the size the robot uses"
        )
    corners = find_corners(name, image)
    if any(map(corners.repeats, earlier)):
        raise PoorPhoto("the board lies as in an earlier photo; move it for each one")
    return corners


def survey(photos: Sequence[Corners], square_mm: float, placing: Placing) -> BoardSurvey:
    """The first photo is the ground photo."""
    kept = np.linspace(0, len(photos) - 1, min(len(photos), _MOST_FITTED)).round().astype(int)
    photos = [photos[index] for index in kept]
    _check_spread(photos)
    photos = _without_outliers(fit_lens(photos, square_mm))
    _check_spread(photos)
    fit = fit_lens(photos, square_mm)
    _check_fit(fit)
    plane = fit_plane(fit, placing)

    # A jackknife: the more the view moves when some of the photos are left out, the less it can be trusted.
    grid, folds = picture_grid(photos[0].size_px), []
    for fold in range(_FOLDS):
        rest = [photo for index, photo in enumerate(photos) if index == 0 or index % _FOLDS != fold]
        folds.append(fit_plane(refit_lens(rest, square_mm, fit.lens, fit.model), placing).robot_from_pixels(grid))
    doubts_mm = np.nan_to_num(np.sqrt((_FOLDS - 1) * np.var(folds, axis=0).sum(axis=1)))
    if doubts_mm.max() > max(_LEAST_DOUBT_LIMIT_MM, _DOUBT_SHARE * plane.calibration.view_width_mm):
        (part,) = dataclasses.replace(photos[0], pixels=grid[[doubts_mm.argmax()]]).parts()
        raise ThinSet(
            f"the ground at the picture's {part} is known only to {doubts_mm.max():.0f} mm; "
            "add photos with the board right out at that edge, both flat on the ground and tilted"
        )
    unseen_share = float(np.isnan(plane.robot_from_pixels(grid)[:, 0]).mean())
    return BoardSurvey(plane, len(photos), fit.residual_px, float(doubts_mm.max()), unseen_share)


def _read(path: Path) -> np.ndarray:
    try:
        return read_photo(path)
    except InputError:
        raise PoorPhoto("the file is not a readable image; copy it again, or save it as JPEG or PNG") from None


def _check_spread(photos: Sequence[Corners]) -> None:
    if len(photos) < MIN_PHOTOS:
        raise ThinSet(f"only {len(photos)} photos are usable, and {MIN_PHOTOS} are needed; take more")
    if bare := [part for part in PARTS if not any(part in photo.parts() for photo in photos)]:
        raise ThinSet(f"the board never covers the picture's {', '.join(bare)}; add photos with it there")
    pixels = np.concatenate([photo.pixels for photo in photos]).astype(np.float32)
    if (cover := cv2.contourArea(cv2.convexHull(pixels)) / np.prod(photos[0].size_px)) < _MIN_COVER:
        raise ThinSet(
            f"the board covers only {cover:.0%} of the picture, and {_MIN_COVER:.0%} is needed; "
            "add photos with it out in each corner, even partly out of view"
        )


def _without_outliers(fit: LensFit) -> list[Corners]:
    """A corner under glare or dirt is dropped. So is a photo with many such, in which the board bent or moved."""
    limit_px = max(0.6, 4 * float(np.median(np.concatenate([pose.errors_px for pose in fit.poses]))))
    photos = []
    for pose in fit.poses:
        good, photo = pose.errors_px < limit_px, pose.corners
        if good.mean() > 0.7:
            photos.append(dataclasses.replace(photo, ids=photo.ids[good], pixels=photo.pixels[good]))
        elif pose is fit.poses[0]:
            raise InputError(f"the ground photo {photo.name} does not fit the rest; take it again with the board flat")
        else:
            log.warning("%s is left out: the board was bent or moving", photo.name)
    return photos


def _check_fit(fit: LensFit) -> None:
    usual = np.median([pose.up for pose in fit.poses], axis=0)
    if sum(angle_deg(pose.up, usual) > _TILT_DEG for pose in fit.poses) < _MIN_TILTED:
        raise ThinSet(
            f"the photos show the board from one angle; add {_MIN_TILTED} or more in which it is tilted by some "
            "30 degrees, each a different way"
        )
    if fit.residual_px > max(_LEAST_RESIDUAL_LIMIT_PX, _RESIDUAL_SHARE * fit.poses[0].corners.size_px[0]):
        raise InputError(
            f"the photos disagree by {fit.residual_px:.1f} pixels; glue the board to something flat, "
            "lock the camera's focus and zoom, and take them again"
        )
