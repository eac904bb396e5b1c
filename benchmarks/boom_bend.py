"""A 36 m boom of 36 cameras and 144 lanes on 9 computers, at 6 m/s through a bend, in virtual time.

Each camera is told the field's true plants. The network delays each message by 1 to 15 ms, and drops one in twenty.
It also holds each section's bound on the place of a shot against the true error.
Usage: python -m benchmarks.boom_bend [RADIUS_M [COMPUTERS [CAMERAS_EACH [SEED]]]]
"""

import bisect
import cmath
import sys

import numpy as np

from benchmarks.report import report
from edgeweed.control.records import Entry, SightingRecord, StepRecord
from edgeweed.core.motion import Motion
from edgeweed.core.placement import ErrorBound
from edgeweed.evaluation.shots import crossings
from edgeweed.evaluation.truth import Course, TruePlant
from edgeweed.rigs.virtual_boom import JOINED_S, VirtualBoom, description
from edgeweed.sim.drive import Drive, cruising
from edgeweed.sim.field import Field, rosette
from edgeweed.sim.virtual import VirtualRun
from edgeweed.sim.world import SensorErrors

SPEED_M_S, SECONDS, SCORED_FROM_S = 6.0, 9.5, 3.0
AXLE_AHEAD_MM, BOOM_MM = 1500.0, 36_000.0
BEND_MM = (21_000, 27_000, 45_000, 51_000)  # steering in begins and ends, and then steering out
CLEAR_MM = 350  # a lane's width, a crop plant's radius and its stated buffer come to a little less
WEEDS_M2, ROWS_APART_MM, CROP_APART_MM = 1.0, 1000, 1000
SEEN_AHEAD_MM, PLANNED_S = 400.0, 0.06  # of the middle of a picture; and how long before it lands a shot is planned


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


class Aim:
    """Where one section would have put a shot on a spot of each picture, held against where that spot truly was."""

    def __init__(self, run: VirtualRun) -> None:
        self._run = run
        self._sightings: list[SightingRecord] = []
        self._steps: list[tuple[Motion, ErrorBound]] = []
        run.listeners.append(self._hear)

    def errors_mm(self) -> np.ndarray:
        """Along the way, and the bound on that, for each picture."""
        world, rows = self._run.world, []
        for seen in self._sightings:
            place, camera = seen.placement, self._run.config.camera[seen.camera]
            left_mm, exposed_s = (
                world.config.camera[seen.camera].left_mm,
                world.exposed_s(seen.camera, seen.exposed_host_s),
            )
            spot = world.drive.course.place([world.drive.x_mm(exposed_s)], camera.ahead_mm + SEEN_AHEAD_MM, left_mm)
            planned_s = world.drive.course.crossings(spot)[0] / 1000 / SPEED_M_S - PLANNED_S
            if not (place.motion and SCORED_FROM_S < planned_s < SECONDS - 2 * PLANNED_S):
                continue
            motion, bound = self._steps[bisect.bisect(self._steps, planned_s, key=lambda step: step[0].host_s) - 1]
            pose = place.motion.pose
            on_robot = complex(camera.ahead_mm, camera.left_mm) + cmath.rect(
                place.scale * SEEN_AHEAD_MM, place.turn_rad
            )
            mapped, at_mm = (
                complex(pose.x_mm, pose.y_mm) + on_robot * cmath.rect(1, pose.heading_rad),
                motion.travelled_mm,
            )
            for _ in range(4):
                pose = motion.pose_at(at_mm)
                at_mm += ((mapped - complex(pose.x_mm, pose.y_mm)) * cmath.rect(1, -pose.heading_rad)).real
            early_mm = world.drive.course.on_robot(spot, world.drive.x_mm(motion.reaches_host_s(at_mm)))[0].real
            rows.append((abs(early_mm), bound.early_mm if early_mm > 0 else bound.late_mm))
        return np.array(rows).T

    def _hear(self, entry: Entry) -> None:
        if isinstance(entry, SightingRecord):
            self._sightings.append(entry)
        elif isinstance(entry, StepRecord) and entry.motion:
            self._steps.append((entry.motion, self._run.weeder.planner.bound))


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
    aims, errors_mm = {number: Aim(run) for number, run in boom.runs.items()}, []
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
        errors_mm.append(aims[number].errors_mm())
        error_mm, bound_mm = errors_mm[-1]
        print(
            f"section {number}, {run.status.state.value}: hit {hit} of {hit + missed} weeds and {crop} crop plants; "
            f"out by up to {error_mm.max():.0f} mm, with a median bound of {np.median(bound_mm):.0f} mm"
        )
    print(score.summary())
    crops_mm = np.array([each.centre_mm for each in score.crops])
    clear = score.of_weeds(lambda weed: bool(np.abs(crops_mm - weed.centre_mm).min() > CLEAR_MM))
    print(
        f"of the weeds over {CLEAR_MM} mm from any crop plant, {len(clear.hit)} were hit and {len(clear.missed)} missed"
    )
    share = len(score.hit) / (len(score.hit) + len(score.missed))
    figure = f"{share:.2%}, and {len(score.crops_hit)} of {len(score.crops)} crop plants"
    error_mm, bound_mm = np.hstack(errors_mm)
    beyond = f"{np.sum(error_mm > bound_mm)} of {len(error_mm)}, at most {np.max(error_mm / bound_mm):.2f} times it"
    results = [
        report("boom: errors beyond their bound", beyond, "0.3%", np.mean(error_mm > bound_mm) <= 0.003),
        report(f"boom: reachable weeds hit in a bend of {radius_m} m", figure, "99%", share >= 0.99),
    ]
    return all(results) and not score.crops_hit


if __name__ == "__main__":
    sys.exit(0 if main(*sys.argv[1:]) else 1)
