"""The camera's step: ask where the board lies, get the photos, and save what they give."""

import contextlib
import dataclasses
import itertools
import re
from pathlib import Path
from typing import Any

from edgeweed.calibrate.board import COLUMNS
from edgeweed.calibrate.check_picture import check_picture, side_text
from edgeweed.calibrate.dialogue import answer, number, on_terminal, say
from edgeweed.calibrate.plane import Placing, Plane
from edgeweed.calibrate.shoot import GROUND_NAME, Shoot
from edgeweed.calibrate.survey import BoardSurvey, ThinSet, read_corners, survey
from edgeweed.cameras.files import list_photos, read_photo
from edgeweed.cameras.sources import make_camera
from edgeweed.config.camera import CameraSettings
from edgeweed.config.editing import Change, ConfigFile
from edgeweed.config.tool import ToolSettings
from edgeweed.core.errors import InputError
from edgeweed.core.optics import check_resolution, read_calibration
from edgeweed.core.outputs import OutFolder

_SQUARE_MM = (10, 150)
_LAY = """
Park on flat, level ground, with the camera at its working height. Lay the board in the middle of the camera's view, \
with its arrows pointing the way the robot drives. Line it up with a string or a straight edge: one degree off moves \
a shot 17 mm sideways in a metre. The photo of it lying there is the ground photo."""


@dataclasses.dataclass(frozen=True)
class CameraOptions:
    """As typed. None is asked for."""

    photos: Path | None = None
    ground: Path | None = None
    square_mm: str | None = None
    board_mm: str | None = None
    ahead_mm: str | None = None
    side: str | None = None
    thickness_mm: str | None = None


def calibrate_camera(config: ConfigFile, index: int, options: CameraOptions) -> dict[str, Any]:
    keys, tool = config.keys("camera", index), config.settings(ToolSettings, "tool")
    settings = uncalibrated(config, keys)
    if index == 0 and config.keys("odometry").get("source") == "visual":
        raise InputError("visual odometry cannot use a calibrated camera; choose another [odometry] source first")
    paths = list_photos(options.photos) if options.photos else []
    shoot = None if paths else _shoot(config, settings, index)
    ground = shoot.ground if shoot else _ground_photo(options.ground, paths)
    square_mm, placing = _measure(options)
    result = (
        _survey_live(shoot, square_mm, placing) if shoot else survey(read_corners(ground, paths), square_mm, placing)
    )
    plane, calibration = result.plane, result.plane.calibration
    check_resolution(
        calibration, keys.get("width_px", calibration.width_px), keys.get("height_px", calibration.height_px)
    )
    _check_side(plane, keys)

    text = calibration.model_dump_json(indent=2)
    path = config.saved_path(f"camera{index + 1}", text)
    drawn = check_picture(read_photo(ground), plane, placing, square_mm, tool)
    path, picture = OutFolder(path.parent).write_all({path.name: text.encode(), f"{path.stem}.png": drawn}).values()
    ahead_mm, left_mm = (round(mm, 1) for mm in plane.centre_mm)
    changes = [
        Change("camera", "calibration", config.spell(path), index, instead_of="view_width_mm"),
        Change("camera", "ahead_mm", ahead_mm, index),
        Change("camera", "left_mm", left_mm, index),
    ]
    figures = {name: getattr(result, name) for name in ("photos", "residual_px", "doubt_mm", "unseen_share")}
    figures |= {
        name: getattr(calibration, name)
        for name in ("residual_mm", "height_mm", "tilt_deg", "turn_deg", "view_width_mm")
    }
    figures |= {"flat_photos": plane.flat_photos, "ahead_mm": ahead_mm, "left_mm": left_mm}
    return figures | {"file": str(path), "check_picture": str(picture), "changes": config.apply(changes)}


def uncalibrated(config: ConfigFile, keys: dict[str, Any]) -> CameraSettings:
    """Enough to open the camera, in the mode that it runs in, whether or not the last calibration is still there."""
    mode = {}
    with contextlib.suppress(InputError):
        mode = read_calibration(Path(str(keys.get("calibration")))).model_dump(include={"width_px", "height_px"})
    unknown = {"calibration": None, "view_width_mm": 100, "ahead_mm": 100}
    return config.settings(CameraSettings, "camera", mode | keys | unknown)


def _shoot(config: ConfigFile, settings: CameraSettings, index: int) -> Shoot:
    if not on_terminal():
        raise InputError(
            "--photos is missing; give the folder of the board's photos, or run this on a terminal to take them"
        )
    if (camera := make_camera(settings)).recorded:
        raise InputError(f"the camera's source {camera.name} is a recording; give the board's photos with --photos")
    folders = (config.folder / f"{config.path.stem}-camera{index + 1}-photos{count}" for count in itertools.count(1))
    return Shoot(camera, next(folder for folder in folders if not folder.exists()))


def _ground_photo(given: Path | None, paths: list[Path]) -> Path:
    def read(text: str) -> Path:
        if not (found := [path for path in (paths[0].parent / text, Path(text)) if path.is_file()]):
            raise InputError(f"there is no photo {text!r} in {paths[0].parent}; give its file name")
        return found[0]

    named = [path for path in paths if path.stem.lower() == GROUND_NAME]
    if given is None and len(named) == 1:
        return named[0]
    question = "Which photo shows the board flat on the ground, arrows forward, at the place that you measured?"
    return answer(str(given) if given else None, "--ground", question, read)


def _measure(options: CameraOptions) -> tuple[float, Placing]:
    if options.square_mm and options.board_mm:
        raise InputError("--square-mm and --board-mm say the same thing; give one")
    if options.square_mm:
        square_mm = answer(options.square_mm, "--square-mm", "", number(*_SQUARE_MM, "mm"))
    else:
        question = (
            f"How wide is your print across all {COLUMNS} squares, in mm? Measure it, since printers shrink pages."
        )
        read = number(COLUMNS * _SQUARE_MM[0], COLUMNS * _SQUARE_MM[1], "mm")
        square_mm = answer(options.board_mm, "--board-mm", question, read) / COLUMNS
    question = "How thick is the board, from the ground up to the print, in mm? Bare paper is 0."
    thickness_mm = answer(options.thickness_mm, "--thickness-mm", question, number(0, 100, "mm"))
    if on_terminal() and not options.photos:
        say(_LAY)
    question = "In the ground photo, how far is THE MARK ahead of the line where the tool meets the ground, in mm?"
    ahead_mm = answer(options.ahead_mm, "--ahead-mm", question, number(20, 6000, "mm"))
    question = (
        "Facing forward, how far is THE MARK from the tool's middle line, in mm? Such as 0, 120 left or 35 right."
    )
    return square_mm, Placing(ahead_mm, answer(options.side, "--side", question, _read_side), thickness_mm)


def _read_side(text: str) -> float:
    """In words, since a sign is easily got wrong."""
    sides = re.findall("left|right", text.lower())
    distance_mm = number(-6000, 6000, "mm")(re.sub("left|right", "", text.lower()).strip())
    if distance_mm < 0 or (distance_mm and len(sides) != 1):
        raise InputError(f"say which side in words: {abs(distance_mm):g} left, or {abs(distance_mm):g} right")
    return -distance_mm if sides == ["right"] else distance_mm


def _survey_live(shoot: Shoot, square_mm: float, placing: Placing) -> BoardSurvey:
    shoot.take_ground()
    shoot.take_rest()
    while True:
        try:
            return survey(shoot.photos, square_mm, placing)
        except ThinSet as cause:
            if not shoot.take(f"Not enough yet: {cause}."):
                raise


def _check_side(plane: Plane, keys: dict[str, Any]) -> None:
    """The config's own rough place catches a swap of left and right, and another camera's photos."""
    found_mm, stated_mm = plane.centre_mm[1], keys.get("left_mm")
    if stated_mm is None:
        return
    swapped = found_mm * stated_mm < 0 and min(abs(found_mm), abs(stated_mm)) > 40
    if swapped or abs(found_mm - stated_mm) > plane.calibration.view_width_mm / 2:
        raise InputError(
            f"the picture's centre comes out at {side_text(found_mm)}, and the config has it at {side_text(stated_mm)} "
            "(mm); check the mark's side and the camera's number, or remove left_mm if the camera has moved"
        )
