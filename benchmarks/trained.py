"""Train each published network briefly on real photos, export it, score it, and run it in the daemon.

Usage: python -m benchmarks.trained FOLDER [NETWORK...]. A network that is already trained in FOLDER is only measured.
Exits with 1 unless each beats the cell F1 of marking every cell by 0.2, for the kinds of plant that it detects.
"""

import sys
from pathlib import Path

from benchmarks.report import report
from edgeweed.networks.checkpoint import load_checkpoint
from edgeweed.rigs.photos import PEANUT, SOY, edgeweed_json, require_shared
from edgeweed.training.folder import LAST

# A few minutes on a CPU is a few epochs, which is too little for augmentation to pay.
QUICK = "--optimiser muon --rate 0.003 --no-augment"
RUNS = {
    "cpd-weednet": (SOY, f"--size 160 --batch 8 --minutes 15 --crop soy_plant --weed caruru_weed,grassy_weed {QUICK}"),
    "hdms-yolo": (PEANUT.parent, f"--size 192 --batch 4 --minutes 10 {QUICK}"),
    "br-yolov9": (PEANUT.parent, f"--size 192 --batch 8 --minutes 20 {QUICK}"),
    "rcw-yolov10": (PEANUT.parent, f"--size 160 --batch 4 --minutes 10 {QUICK}"),
    "dsc-deeplabv3plus": (PEANUT.parent, "--size 256 --batch 4 --minutes 10 --pretrained"),
}
MARGIN = 0.2
ROBOT = """
[[camera]]
source = "{photos}"
view_width_mm = 360
ahead_mm = 700
[perception]
mode = "{mode}"
model = "last.onnx"
[odometry]
source = "fixed"
speed_m_s = 0.5
[tool]
lanes = 4
lane_width_mm = 80
open_ms = 20
close_ms = 10
[board]
kind = "none"
"""


def measure(network: str, folder: Path) -> bool:
    data, options = RUNS[network]
    if not (folder / LAST).exists():
        edgeweed_json("train", network, data, *options.split(), "--out", folder)
    checkpoint, model = load_checkpoint(folder / LAST), edgeweed_json("export", folder / LAST)["out"]
    last = checkpoint.training["progress"]["scores"][-1]
    print(f"{network} at {checkpoint.height_px}x{checkpoint.width_px}:", {k: round(v, 3) for k, v in last.items()})

    mode, met = "model" if "weed" in checkpoint.roles.values() else "indirect", []
    cells = edgeweed_json("eval", data, "--model", model, "--out", folder / "eval")["cells"]
    for role in sorted({"weed", "crop"}.intersection(checkpoint.roles.values())):
        f1, least = cells[f"{role}_f1"], cells[f"{role}_f1_all_marked"] + MARGIN
        met.append(report(f"  {role} cell F1", f"{f1:.3f}", f"{least:.3f}", f1 >= least))
    if mode == "indirect":
        cells = edgeweed_json("eval", data, "--model", model, "--mode", mode, "--view-width-mm", 320)["cells"]
        print(f"  in mode indirect: weed cell F1 {cells['weed_f1']:.3f}, crop hit {cells['crop_hit']:.1%}")

    photos = SOY / "valid" if data == SOY else PEANUT / "images"
    (folder / "robot.toml").write_text(ROBOT.format(photos=photos, mode=mode))
    run = edgeweed_json("run", folder / "robot.toml", "--arm", "--seconds", 4)
    latency = f"{run['latency_ms']['infer']['p50']:.1f} ms on {run['backend']}"
    print(f"  edgeweed run: {run['frames']} frames and {run['pulses']} pulses; inference takes {latency}")
    return all(met) and run["frames"] > 0 and not run["fault"]


if __name__ == "__main__":
    require_shared()
    results = [measure(network, Path(sys.argv[1], network)) for network in sys.argv[2:] or RUNS]
    sys.exit(0 if all(results) else 1)
