"""The real photos and models, and scores on them."""

import json
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from edgeweed.cameras.files import list_photos, read_photo
from edgeweed.datasets.dataset import SOIL, Dataset
from edgeweed.datasets.open import open_dataset
from edgeweed.evaluation.cells import CellScore
from edgeweed.evaluation.score import score
from edgeweed.perception.perceiver import Perceiver

SHARED = Path(__file__).resolve().parents[3] / "shared"
PEANUT, BEET, MODELS = SHARED / "data/peanut/val", SHARED / "data/beet", SHARED / "models"
PEANUT_TRAIN, SOY = SHARED / "data/peanut/train", SHARED / "data/soy"
MODEL_NAMES = ("yolo11n-peanut", "yolo11n-seg-peanut", "yolo26n-sem-peanut")
PUBLISHED = ("cpd-weednet", "hdms-yolo", "br-yolov9", "rcw-yolov10", "dsc-deeplabv3plus")
CONF = 0.25


def require_shared() -> None:
    if not SHARED.is_dir():
        raise SystemExit(f"{SHARED} is missing; docs/benchmarks.md says what goes there")


@cache
def labelled(folder: Path) -> Dataset:
    return open_dataset(folder)


def photos(folder: Path) -> Iterator[tuple[Path, np.ndarray]]:
    for path in list_photos(folder / "images"):
        yield path, read_photo(path)


def vegetation_score(see: Perceiver, folder: Path) -> CellScore:
    cells = CellScore()
    for sample in labelled(folder).samples:
        cells.add(see(sample.image()).weed_mask, np.asarray(sample.labels().class_map != SOIL))
    return cells


def weed_f1(see: Perceiver) -> float:
    f1 = score(see, labelled(PEANUT), see.settings.conf).cells.weed_f1
    assert f1 is not None, "the peanut photos have weeds"
    return f1


def edgeweed_json(*arguments: object) -> dict:
    """Run a command as a user would."""
    command = [sys.executable, "-m", "edgeweed", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def build(name: str, precision: str, folder: Path, target: str = "cpu") -> Path:
    """With the training photos for calibration."""
    out = folder / f"{name}-{precision}-{target}.onnx"
    options = ["--precision", precision, "--target", target, "--calibration", PEANUT_TRAIN / "images"]
    edgeweed_json("build", MODELS / f"{name}.onnx", *options, "--cache", folder, "--out", out)
    return out


def agreement(see: Perceiver, name: str) -> dict[str, float]:
    """How far our results on the peanut photos are from those recorded from Ultralytics."""
    expected = MODELS / "expected" / name
    recorded = json.loads((expected / "boxes.json").read_text()) if (expected / "boxes.json").exists() else {}
    box_px, worst, compared = 0.0, 0.0, 0
    overlaps = {"weed": np.zeros(2), "crop": np.zeros(2)}
    for path, image in photos(PEANUT):
        plants = see(image)
        ours: list[dict[str, Any]] = [{"class": d.name, "score": d.score, "box": d.box} for d in plants.detections]
        theirs = recorded.get(path.name, [])
        for boxes, others in ((ours, theirs), (theirs, ours)):
            for box in (box for box in boxes if box["score"] > CONF + 0.01):  # one at the threshold may come or go
                gaps = [
                    (np.abs(np.subtract(box["box"], other["box"])).max(), abs(box["score"] - other["score"]))
                    for other in others
                    if other["class"] == box["class"]
                ]
                nearest = min(gaps, default=(np.inf, np.inf))
                box_px, worst, compared = max(box_px, nearest[0]), max(worst, nearest[1]), compared + 1
        if (png := expected / f"{path.stem}.png").exists():
            _, green, red = cv2.split(read_photo(png))
            for role, mask, truth in (("weed", plants.weed_mask, red > 0), ("crop", plants.crop_mask, green > 0)):
                overlaps[role] += (mask & truth).sum(), (mask | truth).sum()
    result = {"worst box px": box_px, "worst score": worst} if compared else {}
    return result | {f"{role} IoU": both / either for role, (both, either) in overlaps.items() if either}
