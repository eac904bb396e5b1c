"""Train each published network and its base alike, and take each through the gate, an engine build and the daemon.

Usage: python -m benchmarks.trained FOLDER [NETWORK...]. A network that is already trained in FOLDER is only measured.
Exits with 1 unless each builds, and beats the cell F1 of marking every cell by 0.2 for the plants that it detects.
"""

import sys
from pathlib import Path

from benchmarks.network_builds import FORMS, check
from benchmarks.report import report
from edgeweed.networks.checkpoint import load_checkpoint
from edgeweed.networks.registry import find_network
from edgeweed.rigs.photos import PEANUT, PEANUT_TRAIN, SOY, edgeweed_json, require_shared
from edgeweed.training.folder import LAST
from edgeweed.training.recipes import BASES

# The rest is each network's own recipe, from random weights.
BUDGET = ["--epochs", 100, "--size", 320, "--workers", 1]
SOY_ROLES = ["--crop", "soy_plant", "--weed", "caruru_weed,grassy_weed"]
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
    data, roles = (SOY, SOY_ROLES) if find_network(network).task == "segment" else (PEANUT.parent, [])
    if not (folder / LAST).exists():
        edgeweed_json("train", network, data, *roles, *BUDGET, "--out", folder)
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

    calibration = SOY / "train" if data == SOY else PEANUT_TRAIN / "images"
    met += [check(Path(model), *form, calibration) for form in FORMS]

    photos = SOY / "valid" if data == SOY else PEANUT / "images"
    (folder / "robot.toml").write_text(ROBOT.format(photos=photos, mode=mode))
    run = edgeweed_json("run", folder / "robot.toml", "--arm", "--seconds", 4)
    latency = f"{run['latency_ms']['infer']['p50']:.1f} ms on {run['backend']}"
    print(f"  edgeweed run: {run['frames']} frames and {run['pulses']} pulses; inference takes {latency}")
    return all(met) and run["frames"] > 0 and not run["fault"]


if __name__ == "__main__":
    require_shared()
    networks = sys.argv[2:] or [name for base, network in BASES.items() for name in (network, base)]
    results = [measure(network, Path(sys.argv[1], network)) for network in networks]
    sys.exit(0 if all(results) else 1)
