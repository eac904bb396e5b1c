"""A real change of light: Furrow learns the cool cauliflower photos, and is scored on the warm ones.

python -m benchmarks.change_of_light FOLDER [OPTIONS OF train]. Exits with 1 on a miss.
"""

import shutil
import sys
from pathlib import Path

from benchmarks.report import report
from edgeweed.rigs.photos import SHARED, edgeweed_json, require_shared
from edgeweed.training.folder import LAST

CAULIFLOWER = SHARED / "data/cauliflower"
EPOCHS = 75
CLASSES = "version = 1\n[soil]\nsoil = 0\n[crop]\ncauliflower = 255\n"


def copy_photos(folder: Path, light: str, splits: tuple[str, ...]) -> Path:
    for split in splits:
        for theirs, ours in (("images", "images"), ("crop_masks", "masks")):
            shutil.copytree(CAULIFLOWER / split / theirs / light, folder / light / split / ours, dirs_exist_ok=True)
    (folder / light / "classes.toml").write_text(CLASSES)
    return folder / light


def main(folder: Path, options: list[str]) -> bool:
    """Training meets no warm photo, not even to validate on."""
    cool, warm = copy_photos(folder, "cool", ("train", "val")), copy_photos(folder, "warm", ("val",))
    edgeweed_json("train", "furrow", cool, "--out", folder / "run", *(options or ["--epochs", EPOCHS]))
    model = edgeweed_json("export", folder / "run" / LAST)["out"]
    on_cool, on_warm = (edgeweed_json("eval", photos, "--model", model)["pixels"] for photos in (cool, warm))
    print(f"crop IoU on the cool validation photos: {on_cool['iou']['cauliflower']:.3f}")
    iou, recall = on_warm["iou"]["cauliflower"], on_warm["accuracy"]["cauliflower"]
    return report("crop IoU on the warm photos", f"{iou:.3f}", "0.80", iou >= 0.8) & report(
        "crop recall on the warm photos", f"{recall:.3f}", "0.93", recall >= 0.93
    )


if __name__ == "__main__":
    require_shared()
    sys.exit(0 if main(Path(sys.argv[1]), sys.argv[2:]) else 1)
