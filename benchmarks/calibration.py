"""How far from the truth a camera's calibration puts the ground, from traced photos of the board.

Run it as `python -m benchmarks.calibration [SEEDS]`.
"""

import logging
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.report import report
from edgeweed.calibrate.camera_step import CameraOptions, calibrate_camera
from edgeweed.config.editing import ConfigFile
from edgeweed.config.file import load_config
from edgeweed.core.errors import InputError
from edgeweed.ground.view import make_view
from edgeweed.rigs.board_photos import CONFIG, LENSES, Studio, save_photos

TARGET_MM = 2.0
STUDIOS = {f"{lens}, 1280x720": Studio(lens) for lens in LENSES} | {
    "strong barrel, 640x480": Studio(size_px=(640, 480)),
    "wide fisheye, 1920x1080, A3": Studio("fisheye", (1920, 1080), 0.62, square_mm=40),
    "long lens, 1280x720": Studio("mild barrel", focal_share=2, lens_mm=(200, -60, 1400)),
}


def errors_mm(studio: Studio, seed: int) -> np.ndarray:
    """From JPEG files, through the saved calibration and config, to the view that the runtime uses."""
    with tempfile.TemporaryDirectory() as name:
        folder, (ahead_mm, left_mm) = Path(name), studio.mark_mm()
        (config := folder / "robot.toml").write_text(CONFIG)
        options = CameraOptions(
            save_photos(folder / "photos", studio.photos(seed)),
            square_mm=str(studio.square_mm),
            ahead_mm=str(ahead_mm),
            side=f"{abs(left_mm)} {'left' if left_mm > 0 else 'right'}",
            thickness_mm=str(studio.thickness_mm),
        )
        calibrate_camera(ConfigFile(config, folder), 0, options)
        return studio.errors_mm(make_view(load_config(config).camera[0], *studio.size_px).robot_from_pixels)


def main() -> int:
    logging.disable(logging.WARNING)
    seeds, met = int(sys.argv[1]) if sys.argv[1:] else 3, True
    for name, studio in STUDIOS.items():
        errors = []
        for seed in range(seeds):
            try:
                errors.append(errors_mm(studio, seed))
            except InputError as error:
                print(f"{name}, seed {seed}, was refused: {error}")
        worst_mm, median_mm = (np.max(errors), np.median(errors)) if errors else (np.inf, np.inf)
        width_px, height_px = studio.size_px
        width_mm = np.ptp(studio.ground_mm([(0, height_px / 2), (width_px, height_px / 2)])[:, 1])
        figure = f"{worst_mm:.2f} mm (median {median_mm:.2f})"
        met &= report(
            f"{name}, {width_mm:.0f} mm across", figure, "2 mm", worst_mm <= TARGET_MM and len(errors) == seeds
        )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
