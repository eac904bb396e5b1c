"""Configs for simulated drives: a robot with an encoder, fast valves and an edgeweed board, and changes to it."""

import itertools
from collections.abc import Sequence
from typing import Any

from edgeweed.config.robot import Config
from edgeweed.sim.robot import robot_config

ENCODER = {"source": "encoder", "port": "", "counts_per_m": 2000}
TWO_WHEELS = ENCODER | {"right_port": "right", "right_counts_per_m": 2000, "track_mm": 1200, "axle_ahead_mm": 300}
RTK_RECEIVER = {"source": "nmea", "port": "receiver", "baud": 115_200, "latency_ms": 40}
RTK_RECEIVER |= {"axle_ahead_mm": 300, "antenna_ahead_mm": 1500, "antenna_left_mm": 400}
FAST_VALVES = {"open_ms": 8, "close_ms": 8, "min_on_ms": 3, "min_off_ms": 2}
CREEPING = {"tool": {"min_speed_m_s": 0.03}}


def config_of(*changes: dict[str, Any], tools: Sequence[dict[str, Any]] = ()) -> Config:
    """Each change maps tables to keys. One to [odometry] replaces that table, as sources share few keys."""
    tables: dict[str, dict[str, Any]] = {"odometry": ENCODER, "tool": FAST_VALVES, "board": {"kind": "edgeweed"}}
    for name, keys in itertools.chain.from_iterable(change.items() for change in changes):
        tables[name] = keys if name == "odometry" else tables.get(name, {}) | keys
    return robot_config(tools, **tables)
