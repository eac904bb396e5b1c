"""Make the bundled `starter` model again: peanut/train and drawn fields, through train, export and build.

python -m benchmarks.make_starter FOLDER. Run it again to go on after a stop.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import onnx

from edgeweed.networks.checkpoint import load_checkpoint
from edgeweed.perception.starter import FLOAT_FILE, INT8_FILE
from edgeweed.rigs.photos import PEANUT_TRAIN, edgeweed_json, require_shared
from edgeweed.sim.field import CROP_BGR, SOIL_BGR, WEED_BGR, Field, row_crop
from edgeweed.training.folder import LAST

EPOCHS = 320
DRAWN_PHOTOS = 24
CREDIT = {
    "description": "edgeweed starter: soil, peanut and weed. It knows no other crop.",
    "author": "edgeweed, from the Peanut dataset of Thi Hoang Yen Tran and Tran Dang Khoa Phan (IEEE Access 11, 2023)",
    "license": "CC BY-SA 4.0",
}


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


def main(folder: Path) -> None:
    run, drawn = folder / "run", folder / "drawn"
    if not run.exists():
        draw_fields(drawn / "train")
        edgeweed_json("train", "furrow", PEANUT_TRAIN.parent, drawn, "--epochs", EPOCHS, "--out", run)
    elif not load_checkpoint(run / LAST).training["progress"]["finished"]:
        edgeweed_json("train", "--resume", run)
    # The last weights and not the best, so that the validation photos choose nothing.
    edgeweed_json("export", run / LAST, "--out", FLOAT_FILE)
    model = onnx.load(FLOAT_FILE)
    onnx.helper.set_model_props(model, {entry.key: entry.value for entry in model.metadata_props} | CREDIT)
    onnx.save(model, FLOAT_FILE)
    options = ["--precision", "int8", "--target", "cpu", "--calibration", PEANUT_TRAIN / "images", "--cache", folder]
    edgeweed_json("build", FLOAT_FILE, *options, "--out", INT8_FILE)


if __name__ == "__main__":
    require_shared()
    main(Path(sys.argv[1]))
