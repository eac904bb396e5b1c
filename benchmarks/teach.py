"""`edgeweed teach` with simulated taps: 150 at most, on 10 of 110 training photos, scored on the validation photos.

python -m benchmarks.teach FOLDER BASES [--crops peanut,soy] [--seeds 0,1,2] [--epochs N] [--page]

BASES holds base-without-CROP.safetensors for each crop. With --epochs the result does not depend on the machine's load;
without it, each run has the default minutes and its time is judged too. Run it again to go on after a stop.
"""

import argparse
import contextlib
import json
import re
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import httpx
import numpy as np

import edgeweed
from benchmarks.report import report
from edgeweed.cameras.files import read_photo
from edgeweed.core.clock import now_s
from edgeweed.datasets.open import ClassChoice, open_dataset
from edgeweed.evaluation.cells import CellScore
from edgeweed.rigs.photos import SHARED, edgeweed_json, require_shared
from edgeweed.rigs.tapping import simulate_taps

TAPPED, UNTAPPED = 10, 100
TARGETS = {"peanut": ("weed cell F1", 0.78), "soy": ("crop cell F1", 0.93), "cauliflower": ("crop IoU", 0.88)}
_SOY = ClassChoice(crop=("soy_plant",), weed=("caruru_weed", "grassy_weed"), merge=True)

Truth = dict[Path, Callable[[], np.ndarray]]  # each photo's mask: 0 soil, 1 crop, 2 weed


def truth(crop: str, split: str) -> Truth:
    if crop == "cauliflower":
        photos = sorted((SHARED / "data" / crop / split / "images").glob("*/*"))
        return {photo: lambda photo=photo: _cauliflower_mask(photo) for photo in photos}
    samples = open_dataset(SHARED / "data" / crop, _SOY if crop == "soy" else ClassChoice(), split).samples
    return {sample.photo: lambda sample=sample: sample.labels().class_map for sample in samples}


def _cauliflower_mask(photo: Path) -> np.ndarray:
    """Its labels do not tell weed from soil, so what is green and not crop is tapped as weed."""
    crop = cv2.imread(str(photo.parents[2] / "crop_masks" / photo.parent.name / f"{photo.stem}.png"), 0) > 127
    blue, green, red = cv2.split(cv2.blur(read_photo(photo), (3, 3)).astype(np.float32))
    return np.where(crop, 1, 2 * (2 * green - red - blue > 0.1 * (red + green + blue + 1))).astype(np.uint8)


def prepare(folder: Path, crop: str, seed: int) -> None:
    """Half of the tapped photos are chosen for having a weed, as a user would look for some. The rest are any."""
    masks = truth(crop, "train")
    photos = [list(masks)[at] for at in np.random.default_rng(seed).permutation(len(masks))[: TAPPED + UNTAPPED]]
    weedy = [photo for photo in photos if (masks[photo]() == 2).any()][: TAPPED // 2]
    tapped = weedy + [photo for photo in photos if photo not in weedy][: TAPPED - len(weedy)]
    names = {photo: f"{photo.parent.name}-{photo.name}" for photo in photos}
    (folder / "photos").mkdir(parents=True, exist_ok=True)
    for photo, name in names.items():
        shutil.copyfile(photo, folder / "photos" / name)
    taps = simulate_taps({names[photo]: masks[photo]() for photo in sorted(tapped, key=photos.index)}, seed)
    (folder / "taps.json").write_text(json.dumps(taps))


def score(model: str, crop: str) -> dict[str, float]:
    see, weed_cells, crop_cells = edgeweed.load(model), CellScore(), CellScore()
    crop_px = sprayed_px = both_px = either_px = 0
    for photo, read_mask in truth(crop, "val").items():
        plants, mask = see(read_photo(photo)), read_mask()
        weed_cells.add(plants.weed_mask, mask == 2)
        crop_cells.add(plants.crop_mask, is_crop := mask == 1)
        crop_px, sprayed_px = crop_px + is_crop.sum(), sprayed_px + (is_crop & plants.weed_mask).sum()
        both_px, either_px = (
            both_px + (is_crop & plants.crop_mask).sum(),
            either_px + (is_crop | plants.crop_mask).sum(),
        )
    scores = {"weed cell F1": weed_cells.f1, "crop cell F1": crop_cells.f1, "crop IoU": both_px / either_px}
    return scores | {"crop called weed": sprayed_px / crop_px}


def measure(folder: Path, crop: str, seed: int, options: list) -> dict:
    if not (path := folder / "measured.json").exists():
        prepare(folder, crop, seed)
        began_s, used_s = now_s(), _children_cpu_s()
        options = ["--taps", folder / "taps.json", "--out", folder / "lesson", "--seed", seed, *options]
        taught = edgeweed_json("teach", folder / "photos", *options)
        times = {"minutes": (now_s() - began_s) / 60, "cpu minutes": (_children_cpu_s() - used_s) / 60}
        path.write_text(json.dumps({"taught": taught} | times | score(taught["model"], crop), indent=1))
    return json.loads(path.read_text())


def _children_cpu_s() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def judge(name: str, crop: str, found: dict, is_timed: bool) -> bool:
    (figure, least), taught, true_risk = TARGETS[crop], found["taught"], found["crop called weed"]
    risk = taught["check"]["crop_at_risk"]
    print(f"{name}: {taught['precision']}, fit: {taught['fit']}, {found['cpu minutes']:.1f} CPU-minutes")
    met = report(f"  {figure}", f"{found[figure]:.3f}", f"{least}", found[figure] >= least)
    if crop == "soy":
        report("  weed cell F1", f"{found['weed cell F1']:.3f}", "none", True)
    has_limit = crop == "peanut"
    met &= report(
        "  crop called weed", f"{true_risk:.2%}", "2%" if has_limit else "none", true_risk <= 0.02 or not has_limit
    )
    met &= report("  its own estimate of that", f"{risk:.2%}", f"over {true_risk / 2:.2%}", risk >= true_risk / 2)
    return met & (not is_timed or report("  minutes in all", f"{found['minutes']:.1f}", "8", found["minutes"] <= 8))


def time_page(folder: Path) -> bool:
    """At the server, in a new lesson, so that the taps come while other photos are still being described."""
    prepare(folder, "peanut", seed=0)
    shutil.rmtree(folder / "lesson", ignore_errors=True)
    command = [sys.executable, "-m", "edgeweed", "teach", folder / "photos", "--out", folder / "lesson", "--port", "0"]
    began_s, waits_s = now_s(), []
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run, contextlib.ExitStack() as stack:
        stack.callback(run.terminate)
        address = next(filter(None, (re.search(r"http://\S+/", line) for line in run.stderr)))[0]
        web = stack.enter_context(httpx.Client(base_url=f"{address}api/", timeout=600, trust_env=False))

        def wait_for(path: str, *statuses: int) -> float:
            while web.get(path).status_code not in statuses:
                time.sleep(0.1)
            return now_s()

        first_s = wait_for("photos/0.jpg", 200) - began_s
        colours_s = wait_for("photos/0/overlay.png", 200, 204) - began_s
        while len(photos := web.get("lesson").json()["photos"]) < TAPPED + UNTAPPED and now_s() < began_s + 120:
            time.sleep(0.5)
        numbers = {photo["name"]: photo["number"] for photo in photos}
        for tap in json.loads((folder / "taps.json").read_text())["taps"]:
            wait_for(overlay := f"photos/{numbers[tap['photo']]}/overlay.png", 200, 204)
            tapped_s = now_s()
            web.post("taps", json={"add": [tap]}).raise_for_status()
            waits_s.append(wait_for(overlay, 200, 204) - tapped_s)
    wait_ms = 1000 * np.percentile(waits_s, 95)
    met = report("the first photo can be tapped after", f"{first_s:.1f} s", "15 s", first_s <= 15)
    met &= report("its colours are ready after", f"{colours_s:.1f} s", "15 s", colours_s <= 15)
    return met & report("the colours follow a tap, p95", f"{wait_ms:.0f} ms", "300 ms", wait_ms <= 300)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("bases", type=Path)
    parser.add_argument("--crops", default=",".join(TARGETS))
    parser.add_argument("--seeds", default="0,1,2")
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--page", action="store_true", help="time the page, and train nothing")
    asked, met = parser.parse_args(), True
    if asked.page:
        return time_page(asked.folder / "page")
    for seed in map(int, asked.seeds.split(",")):
        for crop in asked.crops.split(","):
            options = ["--start", asked.bases / f"base-without-{crop}.safetensors"]
            options += ["--epochs", asked.epochs] if asked.epochs else []
            found = measure(asked.folder / f"{crop}-{seed}-{asked.epochs or 'timed'}", crop, seed, options)
            met &= judge(f"{crop}, seed {seed}", crop, found, is_timed=not asked.epochs)
    return met


if __name__ == "__main__":
    require_shared()
    sys.exit(0 if main() else 1)
