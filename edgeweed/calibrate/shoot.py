"""Take the board's photos with the config's own camera, one prompt to a photo."""

from pathlib import Path

import cv2
import numpy as np

from edgeweed.calibrate.corners import PARTS, Corners, PoorPhoto
from edgeweed.calibrate.dialogue import prompt, say
from edgeweed.calibrate.survey import new_corners
from edgeweed.cameras.camera import Camera, CameraLost, check_opens
from edgeweed.cameras.sources import make_camera
from edgeweed.config.camera import CameraSettings
from edgeweed.core.clock import now_s
from edgeweed.core.errors import InputError
from edgeweed.core.folders import write_whole
from edgeweed.core.outputs import create_file

GROUND_NAME = "ground"
_SETTLE_S = 1.0  # for the exposure, and for frames that were waiting to pass
_AROUND = ("top left", "top", "top right", "right", "bottom right", "bottom", "bottom left", "left")
_TILTS = (
    ("top left", "far"),
    ("top right", "right"),
    ("bottom right", "near"),
    ("bottom left", "left"),
    ("centre", "left"),
    ("centre", "far"),
)
_POSES = [f"Lay the board flat on the ground, right out at the picture's {part}." for part in _AROUND] + [
    f"Towards the picture's {part}, prop the board's {edge} edge up by some 30 degrees." for part, edge in _TILTS
]


class Shoot:
    """Keeps each good photo in `folder`, so that a later run can take them with --photos."""

    def __init__(self, camera: Camera, folder: Path) -> None:
        check_opens(camera)
        self._camera, self._folder = camera, folder
        self.photos: list[Corners] = []
        self.ground = folder / f"{GROUND_NAME}.png"

    def take_ground(self) -> None:
        say(f"\nThe photos go to {self._folder}. To see what the camera sees, open .latest.png there.")
        self.take("Leave the board where you measured it, with its arrows forward.", skippable=False)

    def take_rest(self) -> None:
        say("\nThe picture's top is the far side, and its left is the robot's. Part of the board may be out of view.")
        for count, pose in enumerate(_POSES, 1):
            self.take(f"{count} of {len(_POSES)}. {pose}")

    def take(self, pose: str, skippable: bool = True) -> bool:
        path = self._folder / f"{len(self.photos)}.png" if self.photos else self.ground
        keys = "Press Enter for a photo" + (", or type skip." if skippable else ".")
        while not (prompt(f"{pose} {keys}").lower() in ("s", "skip") and skippable):
            try:
                image = fresh_picture(self._camera)
                data = cv2.imencode(".png", image)[1].tobytes()
                write_whole(self._folder / ".latest.png", data)
                corners = new_corners(path.name, image, self.photos)
            except CameraLost as lost:
                say(f"  No photo from {self._camera.name}: {lost}.")
            except PoorPhoto as cause:
                say(f"  Not kept: {cause}.")
            else:
                create_file(path, data)
                self.photos.append(corners)
                parts = ", ".join(sorted(corners.parts(), key=PARTS.index))
                say(f"  Kept: {len(corners.ids)} corners, in the picture's {parts}.")
                return True
        return False


def live_camera(settings: CameraSettings) -> Camera:
    """For a step that no recording can serve."""
    if (camera := make_camera(settings)).recorded:
        raise InputError(f"the camera's source {camera.name} is a recording; this step needs the camera itself")
    check_opens(camera)
    return camera


def fresh_picture(camera: Camera) -> np.ndarray:
    """Of the scene as it is now. Raises CameraLost."""
    try:
        camera.open()
        settled_host_s = now_s() + _SETTLE_S
        while (picture := camera.read()) and now_s() < settled_host_s:
            pass
    finally:
        camera.close()
    if picture is None:
        raise InputError(f"{camera.name} has ended; give a live camera")
    return picture.image
