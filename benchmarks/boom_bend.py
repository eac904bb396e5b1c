"""A 36 m boom of 36 cameras and 144 lanes on 9 computers, at 6 m/s through a bend, in virtual time.

Each camera is told the field's true plants. The network delays each message by 1 to 15 ms, and drops one in twenty.
Usage: python -m benchmarks.boom_bend [RADIUS_M [COMPUTERS [CAMERAS_EACH [SEED]]]]
"""

import sys

import numpy as np

from benchmarks.report import report
from edgeweed.evaluation.shots import crossings
from edgeweed.evaluation.truth import Course, TruePlant
from edgeweed.rigs.virtual_boom import JOINED_S, VirtualBoom, description
from edgeweed.sim.drive import Drive, cruising
from edgeweed.sim.field import Field, rosette
from edgeweed.sim.world import SensorErrors

SPEED_M_S, SECONDS, SCORED_FROM_S = 6.0, 9.5, 3.0
AXLE_AHEAD_MM, BOOM_MM = 1500.0, 36_000.0
BEND_MM = (21_000, 27_000, 45_000, 51_000)  # steering in begins and ends, and then steering out
CLEAR_MM = 350  # a lane's width, a crop plant's radius and its stated buffer come to a little less
WEEDS_M2, ROWS_APART_MM, CROP_APART_MM = 1.0, 1000, 1000


def sow(course: Course, random: np.random.Generator) -> list[TruePlant]:
    """A row of crop follows every seam between two cameras, and so every seam between two computers."""
    start_mm, end_mm = (1000 * SPEED_M_S * at_s for at_s in (JOINED_S, SECONDS))
    rows = np.meshgrid(np.arange(start_mm, end_mm, CROP_APART_MM), np.arange(-BOOM_MM / 2, BOOM_MM / 2, ROWS_APART_MM))
    along_mm, left_mm = (
        each.ravel() + random.normal(0, sd, each.size) for each, sd in zip(rows, (200, 30), strict=True)
    )
    crops = course.place(along_mm, 0, left_mm)
    count = round(WEEDS_M2 * (end_mm - start_mm) * BOOM_MM / 1e6)
    weeds = course.place(random.uniform(start_mm, end_mm, count), 0, random.uniform(-0.5, 0.5, count) * BOOM_MM)
    return [
        *(rosette(True, at.real, at.imag, random.uniform(30, 45), 5, random.random()) for at in crops),
        *(rosette(False, at.real, at.imag, random.uniform(10, 25), 5, random.random()) for at in weeds),
    ]


def main(radius_m: str = "100", computers: str = "9", cameras: str = "4", seed: str = "1") -> bool:
    bend = 1 / (1000 * float(radius_m))
    course = Course(list(zip(BEND_MM, (0, bend, bend, 0), strict=True)), AXLE_AHEAD_MM)
    odometry = {"axle_ahead_mm": AXLE_AHEAD_MM, "antenna_ahead_mm": AXLE_AHEAD_MM}
    boom = VirtualBoom(
        description(int(computers), int(cameras), odometry=odometry),
        Field(sow(course, np.random.default_rng(int(seed)))),
        Drive(cruising(SPEED_M_S, 0.0), SECONDS, course),
        SensorErrors(speed_noise_m_s=0.02, seed=int(seed)),
    )
    boom.run_for(JOINED_S)
    boom.arm()
    boom.run_for(SECONDS - JOINED_S)
    score, width_mm = boom.score(SCORED_FROM_S), boom.configs[0].tool.width_mm
    hit_mm, missed_mm, crop_mm = (crossings(each, course)[1] for each in (score.hit, score.missed, score.crops_hit))
    for config, (number, run) in zip(boom.configs, boom.runs.items(), strict=True):
        assert config.boom
        hit, missed, crop = (
            np.sum(abs(mm - config.boom.left_mm) < width_mm / 2) for mm in (hit_mm, missed_mm, crop_mm)
        )
        print(f"section {number}, {run.status.state.value}: hit {hit} of {hit + missed} weeds and {crop} crop plants")
    print(score.summary())
    crops_mm = np.array([each.centre_mm for each in score.crops])
    clear = score.of_weeds(lambda weed: bool(np.abs(crops_mm - weed.centre_mm).min() > CLEAR_MM))
    print(
        f"of the weeds over {CLEAR_MM} mm from any crop plant, {len(clear.hit)} were hit and {len(clear.missed)} missed"
    )
    share = len(score.hit) / (len(score.hit) + len(score.missed))
    figure = f"{share:.2%}, and {len(score.crops_hit)} of {len(score.crops)} crop plants"
    return report(f"boom: reachable weeds hit in a bend of {radius_m} m", figure, "99%", share >= 0.99)


if __name__ == "__main__":
    sys.exit(0 if main(*sys.argv[1:]) else 1)
