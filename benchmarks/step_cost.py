"""The CPU time of one turn of the control loop, with one plain `[tool]`, beside that of an earlier commit.

Usage: python -m benchmarks.step_cost COMMIT [ROUNDS]

Each side drives the same simulated fields in virtual time, in its own process, and the two take turns. A drive has the
same steps in every round, so each step counts with its quickest time, which other load on the machine disturbs least.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).parents[1]
_MODEL = {"mode": "model", "model": "starter"}
RIGS: dict[str, dict[str, dict[str, Any]]] = {
    "8 lanes, relays": {"perception": _MODEL},
    "32 lanes, edgeweed board": {
        "perception": _MODEL,
        "camera": {"view_width_mm": 1340},
        "tool": {"lanes": 32, "lane_width_mm": 40},
        "board": {"kind": "edgeweed"},
    },
}


def drive(tables: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """With whichever edgeweed this process imports."""
    from edgeweed.sim.robot import robot_config
    from edgeweed.sim.scenario import Scenario
    from edgeweed.sim.trial import Trial

    trial, steps_s = Trial(robot_config(**tables), Scenario(metres=6, speed_m_s=2), None), []
    run_once = trial.run.cycle.run_once

    def timed(link: Any) -> None:
        started_s = time.thread_time()
        run_once(link)
        steps_s.append(time.thread_time() - started_s)

    trial.run.cycle.run_once = timed
    trial.run.listeners.clear()  # they are the simulator's own
    return {"steps_s": steps_s, "pulses": trial.drive().run.status.pulses}


def _drive_in(tree: Path) -> dict[str, Any]:
    environment = os.environ | {"PYTHONPATH": str(tree), "OMP_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
    code = f"import runpy; runpy.run_path({__file__!r})['_print_drives']()"
    return json.loads(subprocess.check_output([sys.executable, "-c", code], env=environment, cwd=tree))


def _print_drives() -> None:
    print(json.dumps({name: drive(tables) for name, tables in RIGS.items()}))


def main(commit: str, rounds: int = 5) -> None:
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", commit, "edgeweed"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        results = [(_drive_in(Path(folder)), _drive_in(ROOT)) for _ in range(rounds)]
    for name in RIGS:
        sides = [[each[name] for each in side] for side in zip(*results, strict=True)]
        before_us, now_us = (1e6 * np.min([run["steps_s"] for run in side], axis=0).mean() for side in sides)
        print(
            f"{name}: {before_us:.0f} us a step at {commit}, {now_us:.0f} us now ({now_us / before_us - 1:+.1%}); "
            f"{sides[0][0]['pulses']} and {sides[1][0]['pulses']} pulses"
        )


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
