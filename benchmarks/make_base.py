"""Make the base that `--start starter` and `teach` begin from: one Furrow on peanut, soy and cauliflower.

python -m benchmarks.make_base FOLDER [--start CHECKPOINT] [--without CROP] [--epochs N]. It writes
FOLDER/base.safetensors, or FOLDER/base-without-CROP.safetensors, on which teaching that crop can be tested.
"""

import argparse
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from edgeweed.datasets.open import ClassChoice, open_dataset
from edgeweed.networks.checkpoint import load_checkpoint, save_checkpoint
from edgeweed.rigs.photos import PEANUT_TRAIN, SHARED, SOY, edgeweed_json, require_shared
from edgeweed.training.folder import LAST

EPOCHS = 20
CLASSES = "version = 1\n[soil]\nsoil = 0\n[crop]\ncrop = 1\n[weed]\nweed = 2\n"
WEED_EXG = 0.1

Labelled = Iterator[tuple[Path, np.ndarray]]


def by_role(folder: Path, **roles: tuple[str, ...]) -> Labelled:
    for sample in open_dataset(folder, ClassChoice(**roles, merge=True)).samples:
        yield sample.photo, sample.labels().class_map


def cauliflower() -> Labelled:
    """Its masks mark only the crop, so the rest is taken for weed where it is green."""
    folder = SHARED / "data/cauliflower/train"
    for photo in sorted(folder.glob("images/*/*.jpg")):
        mask = cv2.imread(str(folder / "crop_masks" / photo.parent.name / f"{photo.stem}.png"), cv2.IMREAD_GRAYSCALE)
        blue, green, red = cv2.split(cv2.blur(cv2.imread(str(photo)), (3, 3)).astype(np.float32))
        is_green = (2 * green - red - blue > WEED_EXG * (red + green + blue + 30)) & (green > red)
        yield photo, np.select([mask > 127, is_green], [1, 2]).astype(np.uint8)


def gather(folder: Path, without: str | None) -> None:
    """The training photos of every crop, as one data set."""
    crops = {
        "peanut": by_role(PEANUT_TRAIN),
        "soy": by_role(SOY / "train", crop=("soy_plant",), weed=("caruru_weed", "grassy_weed")),
        "cauliflower": cauliflower(),
    }
    for part in ("images", "masks"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    (folder / "classes.toml").write_text(CLASSES)
    for crop in crops.keys() - {without}:
        for number, (photo, class_map) in enumerate(crops[crop]):
            shutil.copyfile(photo, folder / "images" / f"{crop}-{number}{photo.suffix}")
            cv2.imwrite(str(folder / "masks" / f"{crop}-{number}.png"), class_map)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--start", help="the checkpoint that make_starter leaves; it has learnt peanut")
    parser.add_argument("--without", choices=("peanut", "soy", "cauliflower"))
    parser.add_argument("--epochs", type=int, default=EPOCHS)
    asked = parser.parse_args()
    if asked.start and asked.without == "peanut":
        parser.error("a base without peanut must start from random weights")
    name = f"base-without-{asked.without}" if asked.without else "base"
    photos, run = asked.folder / name / "photos", asked.folder / name / "run"
    gather(photos, asked.without)
    options = ["--epochs", asked.epochs, *(["--start", asked.start] if asked.start else [])]
    print(edgeweed_json("train", "furrow", photos, "--size", "384x512", "--out", run, *options))
    weights = replace(load_checkpoint(run / LAST), training=None, training_tensors={}, crop_share=None)
    save_checkpoint(asked.folder / f"{name}.safetensors", weights)


if __name__ == "__main__":
    require_shared()
    main()
