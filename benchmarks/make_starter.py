"""Make the bundled `starter` model again: peanut/train and drawn fields, through train, export and build.

python -m benchmarks.make_starter FOLDER. Run it again to go on after a stop.
"""

import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np

from benchmarks.photos import PEANUT_TRAIN, require_shared
from edgeweed.sim.field import CROP_BGR, SOIL_BGR, WEED_BGR, Field, row_crop

EPOCHS = 160
DRAWN_PHOTOS = 24
STARTER = Path(__file__).resolve().parents[1] / "edgeweed/starter/starter.onnx"


def draw_fields(folder: Path) -> None:
    """With seeds that no demo or benchmark uses. The drawing has three hues, so each pixel's hue is its label."""
    hues = np.array([SOIL_BGR, CROP_BGR, WEED_BGR], float)
    hues /= np.linalg.norm(hues, axis=1, keepdims=True)
    for part in ("images", "masks"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for index, view_mm in enumerate(np.linspace(320, 800, DRAWN_PHOTOS)):
        field = Field(row_crop(0, 2000, view_mm, seed=1_000_000 + index))
        image = field.photograph(700 + 25 * index, 0, view_mm, 640, 480)
        cv2.imwrite(str(folder / "masks" / f"{index}.png"), (image @ hues.T).argmax(axis=2).astype(np.uint8))
        cv2.imwrite(str(folder / "images" / f"{index}.png"), cv2.blur(image, (1, 1 + 2 * (index % 3))))


def edgeweed(*arguments) -> None:
    subprocess.run([sys.executable, "-m", "edgeweed", *map(str, arguments)], check=True)


def main(folder: Path) -> None:
    run, drawn = folder / "run", folder / "drawn"
    if not run.exists():
        draw_fields(drawn / "train")
        edgeweed("train", "furrow", PEANUT_TRAIN.parent, drawn, "--epochs", EPOCHS, "--out", run)


if __name__ == "__main__":
    require_shared()
    main(Path(sys.argv[1]))
