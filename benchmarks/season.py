"""Several tools, a hoe, points, the dose and the field's limits, in the simulator; see docs/simulator.md.

python -m benchmarks.season [tools] [model] [hoe] [points] [dose] [field] [--model FILE] [--pictures FOLDER]

Every key that has a default is left at it. The masks are true, but for the line `model`.
"""

import argparse
import json
import math
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks.report import report
from edgeweed.config.robot import Config
from edgeweed.datasets.dataset import Dataset
from edgeweed.datasets.open import ClassChoice, open_dataset
from edgeweed.perception.perceiver import Perceiver, make_perceiver
from edgeweed.rigs.photos import SOY, require_shared
from edgeweed.rigs.sim_robots import ENCODER, RTK_RECEIVER, TWO_WHEELS
from edgeweed.sim.globe import Globe
from edgeweed.sim.robot import robot_config
from edgeweed.sim.scenario import make_scenario
from edgeweed.sim.trial import Trial

SOY_CROP, SOY_WEEDS = ("soy_plant",), ("grassy_weed", "caruru_weed")
ROBOT: dict[str, dict[str, Any]] = {
    "perception": {"mode": "model", "model": "starter"},
    "odometry": ENCODER,
    "board": {"kind": "edgeweed"},
}
SEES_BENDS = {"view_width_mm": 960, "width_px": 960, "height_px": 480}
RATE_L_HA, RING_M = 200, 8


class Season:
    def __init__(self, model: Path | None, pictures: Path | None, seed: int) -> None:
        self._model, self._pictures, self._seed = model, pictures, seed
        self.met, self._driving = True, ""

    def model(self) -> None:
        if self._model:
            self.tools(self._model)
        else:
            print("The drives with a model are left out; give --model")

    def tools(self, model: Path | None = None) -> None:
        """The field is paved with those of the validation photos that have a weed."""
        require_shared()
        photos = open_dataset(SOY, ClassChoice(SOY_CROP, SOY_WEEDS))
        weed_codes = {photos.classes.index(name) + 1 for name in SOY_WEEDS}
        weedy = (each for each in photos.samples if any(plant.code in weed_codes for plant in each.plants()[0]))
        photos = replace(photos, samples=tuple(weedy))
        roles = {"model": str(model or "starter"), "threads": 1, "crop": SOY_CROP, "weed": SOY_WEEDS}
        tables = ROBOT | {
            "perception": ROBOT["perception"] | roles,
            "camera": {"view_width_mm": 1600, "ahead_mm": 1200},
            "tool": {"lanes": 18},
        }
        for form, spare in (("strict", ["crop"]), ("selective", [])):
            grass = {"name": "grass", "treat": ["grassy_weed"], "spare": spare}
            broadleaf = {"name": "broadleaf", "treat": ["caruru_weed"], "spare": spare, "behind_mm": 300}
            config = robot_config([grass, broadleaf], **tables)
            see = make_perceiver(config.scaled_perception()) if model else None
            name = f"Two {form} tools on soy, with {model.name if model else 'true masks'}"
            options = {"data": SOY, "mm_per_px": 2.5, "metres": 30 if model else 120, "fps": 15}
            run = self._drive(name, config, photos, see, **options)
            for tool in run["tools"]:
                hit = tool["targets_hit"], tool["targets"]
                self._share(f"{tool['name']}: reachable weeds hit", *hit, None if model else 98)
                self._share(f"{tool['name']}: all weeds hit", tool["all_targets_hit"], tool["all_targets"])
            self._share("all weeds hit", run["all_weeds_hit"], run["all_weeds"], None if model or spare else 95)
            _note("crop wetted", f"{run['crop_area_hit_percent']:.2f}% of its area")

    def hoe(self) -> None:
        for blade_mm, travel_ms in ((80, 20), (20, 20), (80, 50)):
            blades = {"lanes": 640 // blade_mm, "lane_width_mm": blade_mm, "open_ms": travel_ms, "close_ms": travel_ms}
            name = f"A hoe with blades of {blade_mm} mm and {travel_ms} ms, at 1 m/s"
            config = robot_config(**ROBOT, tool={"kind": "hoe", **blades})
            (tool,) = self._drive(name, config, speed_m_s=1, spacing_mm=200, fps=15)["tools"]
            self._none("crop plants touched", tool["crops_hit"], tool["crops"])
            self._percent("worked, of all ground outside the buffers", tool["worked_percent"], 90)
            self._percent("of that where a whole blade is outside them", tool["reachable_worked_percent"], 90)
            _note("the same, with the blade fully in", f"{tool['reachable_worked_fully_in_percent']}%")
            _note("the same, between two plants of a row", f"{tool['in_row_worked_percent']}%")

    def points(self) -> None:
        """The first tool spares nothing, so that it is offered every track."""
        for name, spare, changes, options in (
            ("that spares nothing", [], {}, {}),
            ("that spares crop", ["crop"], {}, {}),
            (
                "that spares nothing, in 5 m bends",
                [],
                {"odometry": TWO_WHEELS, "camera": SEES_BENDS},
                {"turn_radius_m": 5},
            ),
        ):
            config = robot_config([{"kind": "point", "lead_ms": 100, "spare": spare}], **ROBOT | changes)
            (tool,) = self._drive(f"A point tool {name}", config, metres=60, speed_m_s=1, fps=15, **options)["tools"]
            self._share(
                "separate plants offered just once",
                tool["offered_once"],
                tool["separate_plants"],
                None if spare else 99,
            )
            for label, key in (("stem error", "stem_error_mm"), ("on lopsided plants", "lopsided_stem_error_mm")):
                p95_mm = (tool[key] or {}).get("p95", math.nan)
                self._check(f"{label}, p95", f"{p95_mm} mm", "3 mm", p95_mm <= 3)
            _note("within their stated error", f"{tool['within_bound_percent']}%")
            _note("error of arrival, p95", f"{(tool['arrival_error_ms'] or {}).get('p95')} ms")
            if spare:
                self._none("offers in a crop buffer", tool["offers_in_buffers"], tool["offers"])

    def dose(self) -> None:
        """A mat of weeds under a boom of 2.4 m, whose end lanes differ from its middle by 21% in the bend."""
        tool = {"lane_width_mm": 300, "treat": ["weed", "crop"], "spare": [], "flow_l_min": 1.4, "rate_l_ha": RATE_L_HA}
        camera = {"view_width_mm": 3200, "ahead_mm": 1400, "width_px": 640, "height_px": 240}
        config = robot_config(**ROBOT | {"odometry": TWO_WHEELS}, camera=camera, tool=tool)
        for name, options in (
            *((f"at {m_s} m/s", {"speed_m_s": m_s, "metres": 8}) for m_s in (1, 2, 3)),
            ("swinging from 3 to 1 m/s", {"speed_m_s": 3, "swing_percent": 200 / 3, "metres": 12}),
            ("through 5 m bends, at 1 m/s", {"speed_m_s": 1, "turn_radius_m": 5, "metres": 12}),
            ("through 5 m bends, at 3 m/s", {"speed_m_s": 3, "turn_radius_m": 5, "metres": 12}),
        ):
            run = self._drive(f"The dose {name}", config, weeds_m2=80, weed_mm=200, fps=15, **options)
            (score,) = run["tools"]
            patches = score["patch_dose_l_ha"] or {"min": math.nan, "max": math.nan}
            low, high = (patches[key] / RATE_L_HA - 1 for key in ("min", "max"))
            figure = f"{max(-low, high):.1%} ({low:+.1%} to {high:+.1%}) in {score['patches']}"
            self._check("off the rate, in half metres of lane", figure, "15%", low >= -0.15 and high <= 0.15)
            _note("off the rate, in all", f"{(score['dose_l_ha'] or math.nan) / RATE_L_HA - 1:+.1%}")
            _note("of the ground was dosed", f"{score['dosed_m2'] / run['metres'] / 2.4:.1%}")

    def field(self) -> None:
        """The boundary cuts the ring, and a zone lies across it."""
        globe, tables = Globe(-29.7, -53.7, 20), ROBOT | {"odometry": RTK_RECEIVER, "camera": SEES_BENDS}
        corners_m = {
            "boundary": [-30 - 30j, 30 - 30j, 30 + 4j, -30 + 26j],
            "avoid": [6 + 5j, 12 + 4j, 12 + 7j, 6 + 6.5j],
        }
        with tempfile.TemporaryDirectory() as folder:
            files = {key: str(Path(folder, f"{key}.geojson")) for key in corners_m}
            for key, path in files.items():
                Path(path).write_text(json.dumps(globe.geojson(1000 * np.array(corners_m[key]))))
            limits = {"boundary": files["boundary"], "avoid": [files["avoid"]], "job": "ring"}
            place = {"start": f"{globe.latitude_deg},{globe.longitude_deg}", "heading_deg": globe.heading_deg}
            for name, field, options in (
                ("an RTK fix", limits, {}),
                ("an RTK fix that is lost for 10 s", limits, {"outage_s": 10}),
                ("a DGPS fix", limits, {"fix": "dgps"}),
                ("a plain fix", limits, {"fix": "plain"}),
                ("an RTK fix and no job", limits | {"job": None}, {}),
            ):
                config = robot_config(**tables, field=field)
                run = self._drive(
                    f"2.4 laps with {name}", config, ring_radius_m=RING_M, speed_m_s=2, fps=15, **place, **options
                )
                score = run["field"]
                for label, key in (("outside the boundary", "outside"), ("in the zone", "in_zones")):
                    figure = f"{score[f'treated_{key}_m2']:g} of {score[f'passed_{key}_m2']:.1f} m2"
                    self._check(
                        f"treated {label}", figure, "0", score[f"passed_{key}_m2"] > score[f"touched_{key}"] == 0
                    )
                twice = score["treated_twice_percent"]
                if field["job"] and "fix" not in options:
                    self._check("treated twice", f"{twice}%", "3%", twice is not None and twice <= 3)
                else:
                    _note("treated twice", f"{twice}%")
                self._share("reachable weeds hit", run["weeds_hit"], run["weeds"])
                self._none("crop plants hit", run["crops_hit"], run["crops"])

    def _drive(
        self, name: str, config: Config, photos: Dataset | None = None, see: Perceiver | None = None, **options: Any
    ) -> dict[str, Any]:
        trial = Trial(config, make_scenario(seed=self._seed, **options), see, photos).drive()
        run, self._driving = trial.summary(), name
        print(f"{name}, over {run['metres']:g} m")
        for subject, words in run["troubles"].items():
            print(f"  the robot said of {subject}: {words}")
        for tool in (tool for tool in run["tools"] if tool["miss_reasons"]):
            print(f"  {tool['name']} missed: " + "; ".join(f"{n} {why}" for why, n in tool["miss_reasons"].items()))
        if run["fault"]:
            self._check("fault", run["fault"], "none", False)
        if self._pictures:
            self._pictures.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(self._pictures / f"{name.replace('m/s', 'm per s')}.png"), trial.picture())
        return run

    def _check(self, name: str, figure: str, target: str, met: bool) -> None:
        self.met &= report(f"  {name}", figure, target, met, under=self._driving)

    def _none(self, name: str, count: int, of: int) -> None:
        self._check(name, f"{count} of {of}", "0", of > count == 0)

    def _percent(self, name: str, percent: float | None, least: float) -> None:
        self._check(name, f"{percent}%", f"{least:g}%", percent is not None and percent >= least)

    def _share(self, name: str, part: int, whole: int, least_percent: float | None = None) -> None:
        figure = f"{part / (whole or math.nan):.2%} of {whole}"
        if least_percent is None:
            _note(name, figure)
        else:
            self._check(name, figure, f"{least_percent:g}%", 100 * part >= least_percent * whole > 0)


LINES = {
    line.__name__: line for line in (Season.tools, Season.model, Season.hoe, Season.points, Season.dose, Season.field)
}


def _note(name: str, figure: str) -> None:
    """A figure that has no target."""
    print(f"  {name:<50}{figure:>22}", flush=True)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("lines", nargs="*", help="all of them, if none is named")
    parser.add_argument("--model", type=Path, help="one that was trained on soy's three classes")
    parser.add_argument("--pictures", type=Path, help="a folder for a picture of each drive")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    if unknown := set(given.lines) - set(LINES):
        parser.error(f"there is no line {unknown.pop()!r}; give any of {', '.join(LINES)}")
    season = Season(given.model, given.pictures, given.seed)
    for name in given.lines or LINES:
        LINES[name](season)
    return season.met


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
