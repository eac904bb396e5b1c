"""A robot with two sprays, a hoe and a laser, which drives east through a zone and out of its field."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from edgeweed.config.robot import Config
from edgeweed.control.class_groups import ClassGroups
from edgeweed.rigs.sim_robots import FAST_VALVES, RTK_RECEIVER
from edgeweed.sim.detectors import TrueMasks
from edgeweed.sim.drive import Drive
from edgeweed.sim.field import Field
from edgeweed.sim.globe import Globe
from edgeweed.sim.receiver import ReceiverFlaws
from edgeweed.sim.robot import robot_tables
from edgeweed.sim.sowing import Sowing, sow
from edgeweed.sim.species import species_for
from edgeweed.sim.virtual import VirtualRun
from edgeweed.sim.world import SensorErrors, World

FIELD_M, ZONE_M = (-3 - 3j, 12 + 3j), (7 + 0.5j, 8 + 2j)  # opposite corners, as x + iy from the start
_TWO_LANES = {"lanes": 2, "lane_width_mm": 320}
_TOOLS: tuple[dict[str, Any], ...] = (
    {"name": "grass", "treat": ["grass"], "flow_l_min": 0.2, "rate_l_ha": 200},
    {"name": "<b>dock</b>", "treat": ["dock"], "spare": [], "behind_mm": 200, "flow_l_min": 0.4, **_TWO_LANES},
    {"name": "blades", "kind": "hoe", "behind_mm": 400, "lanes": 4, "lane_width_mm": 160},
    {"name": "laser", "kind": "point", "behind_mm": 600, "lanes": 1, "lane_width_mm": 640},
)


def mixed_tables(folder: Path, **others: dict[str, Any]) -> dict[str, Any]:
    """For true masks. The field's files are written into the folder."""
    field: dict[str, Any] = {"job": "north may", "jobs_folder": str(folder)}
    for key, (low, high) in {"boundary": FIELD_M, "avoid": ZONE_M}.items():
        corners_m = np.array([low, complex(high.real, low.imag), high, complex(low.real, high.imag)])
        (path := folder / f"{key}.geojson").write_text(json.dumps(Globe().geojson(1000 * corners_m)))
        field[key] = str(path)
    return robot_tables(
        _TOOLS,
        tool=FAST_VALVES,
        perception={"mode": "model", "model": "soy.onnx", "crop": ["soy"], "weed": ["grass", "dock"]},
        odometry=RTK_RECEIVER,
        board={"kind": "edgeweed"},
        field=field,
        **others,
    )


def mixed_run(config: Config, drive: Drive, arm: bool) -> VirtualRun:
    species = species_for(config, {})
    plants = sow(drive.course, (600, 30_000, 940), Sowing(species=species), [0])
    world = World(config, Field(plants, None, species), drive, SensorErrors(receiver=ReceiverFlaws(fix="rtk")))
    run = VirtualRun(world, TrueMasks(world), fps=10, arm=arm)
    name_classes(run, model="soy.onnx", protected=("soy",), treated=("grass", "dock"))
    return run


def name_classes(run: VirtualRun, **changes: Any) -> None:
    """As a model would, and true masks do not. `changes` are to the run's `Equipment`."""
    run.weeder.equipment = replace(run.weeder.equipment, **changes)
    for tool in run.weeder.tools:
        tool.classes = ClassGroups(tool.settings, run.weeder.equipment)
    run.cycle.status = run.weeder.status()
