"""What a 100 ha job with a boundary of 10,000 points costs, once nine tenths of it are done.

A 12 m boom of 48 lanes drives at 3 m/s. A step's time is the CPU time of all that the field adds to it: the position,
the closures, marking them on the lanes, and the job's store with its disk. Memory is the growth of the process's peak,
with shapely and pyproj, over that of a robot with no field. The first start after an install needs more, to compile.
Usage: python -m benchmarks.big_field
"""

import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import edgeweed
from benchmarks.report import report
from edgeweed.core.motion import Pose
from edgeweed.ground.lookahead import LaneLookahead

RADIUS_MM, POINTS = 564_200.0, 10_000
LANES, LANE_MM, SPEED_M_S, SECONDS = 48, 250, 3.0, 60
SHOTS_M2 = 5
UNDONE_MM = 0.7 * RADIUS_MM  # the field is still to do beyond this, along the world's x
_ROW_MM = 1.0  # of a lookahead, at the default cell_mm


def make_field(folder: Path) -> None:
    """The boundary and the job's file."""
    from edgeweed.field.job_file import JobFile, StoredTile
    from edgeweed.field.plane import FieldPlane
    from edgeweed.field.treated import TILE_CELLS, TILE_MM, TileKey, paint
    from edgeweed.rigs.field_drive import GLOBE, FieldDrive, boom_config, write_outline

    random, angles = np.random.default_rng(0), np.linspace(0, math.tau, POINTS, endpoint=False)
    radii_mm = RADIUS_MM + 1500 * np.sin(200 * angles) + random.normal(0, 50, POINTS)
    write_outline(folder / "field.geojson", radii_mm * np.exp(1j * angles))
    plane, tiles, shots = FieldPlane(5), {}, round(SHOTS_M2 * (TILE_MM / 1000) ** 2)
    middle, ahead = (plane.place_mm(*map(float, GLOBE.degrees(mm))) for mm in (0j, 1 + 0j))
    for east, north in np.ndindex(180, 180):
        key = TileKey("tool", int(middle.real // TILE_MM) + east - 90, int(middle.imag // TILE_MM) + north - 90)
        place = (complex(key.east + 0.5, key.north + 0.5) * TILE_MM - middle) / (ahead - middle)
        if abs(place) < RADIUS_MM and place.real < UNDONE_MM:
            cells, patches = np.zeros((TILE_CELLS,) * 2, bool), np.empty((shots, 3), complex)
            patches[:] = 0, ahead - middle, complex(90, LANE_MM / 2)
            patches[:, 0] = random.uniform(0, TILE_MM, (shots, 2)) @ [1, 1j]
            paint(cells, patches, (0, TILE_CELLS), (0, TILE_CELLS))
            tiles[key] = StoredTile.of(cells)
    file = JobFile(folder / "big.sqlite", writes=True)
    file.save(plane.meridian_deg, tiles)
    file.close()
    FieldDrive(boom_config(), {"boundary": str(folder / "field.geojson"), "job": "none"})  # it fills Numba's cache
    print(f"{len(tiles) * (TILE_MM / 1e5) ** 2:.0f} ha are done, in a file of {file.path.stat().st_size / 1e6:.0f} MB")


def _megabytes(name: str) -> float:
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(name))
    return int(line.split()[1]) * 1024 / 1e6


def measure(folder: Path) -> bool:
    tool = {"lanes": 8, "lane_width_mm": 80, "open_ms": 20, "close_ms": 10}
    tables = {"camera": [{"view_width_mm": 640, "ahead_mm": 700}], "perception": {"mode": "green"}, "tool": tool}
    edgeweed.Weeder(tables).step(0.0)
    before_mb, met = _megabytes("VmRSS"), []
    from edgeweed.rigs.field_drive import FieldDrive, boom_config

    field = {"boundary": str(folder / "field.geojson"), "job": "big", "jobs_folder": str(folder)}
    headland_mm = RADIUS_MM - LANES * LANE_MM / 2
    for name, start, radius_m, share in (
        ("new ground", Pose(UNDONE_MM + 50_000, -90_000.0, math.pi / 2), math.inf, 0.1),
        ("new ground, every lane open", Pose(UNDONE_MM + 70_000, -90_000.0, math.pi / 2), math.inf, 1.0),
        ("a second pass along the boundary", Pose(0.0, headland_mm, math.pi), headland_mm / 1000, 0.1),
    ):
        began_s = time.process_time()
        drive = FieldDrive(boom_config(LANES, LANE_MM), field, start)
        drive.field.open(own_thread=False)
        start_s, random, marking_s = time.process_time() - began_s, np.random.default_rng(1), 0.0
        rows = np.zeros((LANES, round((110 + 250 * SPEED_M_S) / _ROW_MM)), bool).T
        for step in range(SECONDS * 100):
            if step % 3 == 0:
                drive.working = random.random(LANES) < share
            drive.drive(0.01, SPEED_M_S, radius_m)
            drive.wet.clear()
            first_row = round((drive.travelled_mm - 100) / _ROW_MM)
            lookahead = LaneLookahead(first_row, _ROW_MM, rows, rows, rows, rows, np.ones(LANES))
            began_s = time.thread_time()
            lookahead.closing(drive.closures)
            marking_s += time.thread_time() - began_s
        edition = ""
        while (answer := drive.field.map.data(edition, close_up=True))["sheets"]:  # as the dashboard would
            edition = answer["edition"]
        drive.field.close()
        step_ms = 1000 * (drive.cpu_s + marking_s) / drive.steps
        met.append(report(f"A step on {name}", f"{step_ms:.3f} ms", "0.2 ms", step_ms <= 0.2))
        shares = {why: f"{count / drive.steps / LANES:.0%}" for why, count in drive.closed_by.items()}
        print(f"    it started in {start_s:.2f} s, and lanes were closed by {shares}")
        del drive
    more_mb = _megabytes("VmHWM") - before_mb
    return report("Memory", f"{more_mb:.0f} MB", "50 MB", more_mb <= 50) and all(met)


def main() -> int:
    if len(sys.argv) > 1:
        return not measure(Path(sys.argv[1]))
    with tempfile.TemporaryDirectory() as folder:
        make_field(Path(folder))
        return subprocess.run([sys.executable, "-m", "benchmarks.big_field", folder]).returncode


if __name__ == "__main__":
    sys.exit(main())
