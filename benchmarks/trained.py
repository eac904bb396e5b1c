"""Train each published network, its base and Furrow alike on the peanut photos, and deploy each.

Each is exported, scored, run in the daemon, and taken through the accuracy gate and an engine build. A stopped run in
FOLDER goes on, and a finished one is only measured. Exits with 1 unless each builds, and beats the cell F1 of marking
every cell by 0.2 for the plants that it detects.
"""

import argparse
from pathlib import Path

from benchmarks.network_builds import FORMS, check
from benchmarks.report import report
from edgeweed.networks.checkpoint import Checkpoint, load_checkpoint
from edgeweed.rigs.photos import PEANUT, PEANUT_TRAIN, edgeweed_json, require_shared
from edgeweed.training.folder import LAST
from edgeweed.training.recipes import BASES

NETWORKS = (*(name for base, network in BASES.items() for name in (network, base)), "furrow")
DATA = PEANUT.parent
BUDGET = {"epochs": 100, "size": 384, "batch": 16, "seed": 0, "workers": 0}
MARGIN = 0.2
ROBOT = """
[[camera]]
source = "{photos}"
view_width_mm = 360
ahead_mm = 700
[perception]
mode = "{mode}"
model = "{model}"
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


def train(network: str, folder: Path, options: list[str]) -> Checkpoint:
    """The last weights are taken, since the best were chosen on the photos that they would be scored on."""
    if not (folder / LAST).exists():
        edgeweed_json("train", network, DATA, *options, "--out", folder)
    elif not _progress(load_checkpoint(folder / LAST))["finished"]:
        edgeweed_json("train", "--resume", folder)
    checkpoint = load_checkpoint(folder / LAST)
    scores = {name: round(value, 3) for name, value in _progress(checkpoint)["scores"][-1].items()}
    print(f"{network} at {checkpoint.height_px}x{checkpoint.width_px}: {scores}", flush=True)
    return checkpoint


def finds_plants(model: Path, roles: set[str], mode: str) -> bool:
    cells, met = edgeweed_json("eval", DATA, "--model", model)["cells"], []
    for role in sorted(roles & {"weed", "crop"}):
        f1, least = cells[f"{role}_f1"], cells[f"{role}_f1_all_marked"] + MARGIN
        met.append(report(f"  {role} cell F1", f"{f1:.3f}", f"{least:.3f}", f1 >= least))
    if mode == "indirect":
        cells = edgeweed_json("eval", DATA, "--model", model, "--mode", mode, "--view-width-mm", 320)["cells"]
    print(f"  in mode {mode}: weed cell F1 {cells['weed_f1']:.3f}, crop hit {cells['crop_hit']:.1%}", flush=True)
    return all(met)


def runs_in_the_daemon(model: Path, mode: str) -> bool:
    config = model.with_name("robot.toml")
    config.write_text(ROBOT.format(photos=PEANUT / "images", mode=mode, model=model.name))
    run = edgeweed_json("run", config, "--arm", "--seconds", 4)
    figure = f"{run['frames']} frames, {run['pulses']} pulses"
    return report("  edgeweed run", run["fault"] or figure, "no fault", run["frames"] > 0 and not run["fault"])


def _progress(checkpoint: Checkpoint) -> dict:
    assert checkpoint.training is not None
    return checkpoint.training["progress"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("networks", nargs="*", default=NETWORKS)
    for name, default in BUDGET.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"for `edgeweed train`; {default} by default")
    parser.add_argument("--no-augment", action="store_true", help="for `edgeweed train`; a short run learns more so")
    parser.add_argument("--only-score", action="store_true", help="leave out the builds and the daemon")
    asked, met = parser.parse_args(), []
    require_shared()
    options = [f"--{name}={getattr(asked, name)}" for name in BUDGET] + ["--no-augment"] * asked.no_augment
    for network in asked.networks:
        folder = asked.folder / f"{network}-seed-{asked.seed}"
        checkpoint = train(network, folder, options)
        model = Path(edgeweed_json("export", folder / LAST, "--out", folder / f"{network}.onnx")["out"])
        roles = set(checkpoint.roles.values())
        mode = "model" if "weed" in roles else "indirect"
        met.append(finds_plants(model, roles, mode))
        if not asked.only_score:
            met += [check(model, *form, PEANUT_TRAIN / "images") for form in FORMS]
            met.append(runs_in_the_daemon(model, mode))
    return int(not all(met))


if __name__ == "__main__":
    raise SystemExit(main())
