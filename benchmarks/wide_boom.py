"""Four 1280x720 cameras at 30 fps and 32 lanes, live at 3 m/s. Exits with 1 if any ground goes unseen.

The frames are already decoded: each camera moves along a strip of the Peanut photos. The bridge runs, with no board.
Usage: python -m benchmarks.wide_boom [MODEL [SECONDS]]
"""

import sys
import time

import edgeweed
from benchmarks.report import report
from benchmarks.strips import moving_frames, photo_strips
from edgeweed.cameras.playback import Playback
from edgeweed.config.robot import Config
from edgeweed.control.safety import State
from edgeweed.core.clock import now_s
from edgeweed.core.settings import validate
from edgeweed.runtime.pipeline import Pipeline
from edgeweed.runtime.watchers.watch import summarise, watch

CAMERAS, FPS = 4, 30
LANES, LANE_MM, VIEW_WIDTH_MM, SPEED_M_S = 32, 80, 700, 3.0
PHOTOS_A_STRIP = 8
SETTLE_S = 1.5  # the ground between tool and cameras at the start is never seen


def boom(model: str) -> Config:
    spacing_mm = LANES * LANE_MM / CAMERAS
    camera = {"source": "photos", "view_width_mm": VIEW_WIDTH_MM, "ahead_mm": 900}
    tables = {
        "camera": [camera | {"left_mm": ((CAMERAS - 1) / 2 - index) * spacing_mm} for index in range(CAMERAS)],
        "perception": {"mode": "model", "model": model},
        "odometry": {"source": "fixed", "speed_m_s": SPEED_M_S},
        "tool": {"lanes": LANES, "lane_width_mm": LANE_MM, "open_ms": 20, "close_ms": 10},
        "board": {"kind": "none"},
    }
    return validate(Config, tables)


def main(model: str = "starter", seconds: str = "30") -> bool:
    strips = photo_strips(CAMERAS, PHOTOS_A_STRIP)
    cameras = [Playback("photos", moving_frames(strip, FPS, SPEED_M_S, VIEW_WIDTH_MM)) for strip in strips]
    pipeline = Pipeline(boom(model), cameras, edgeweed.load(model))
    pipeline.arm_at_start()
    with pipeline:
        cycle = pipeline.cycle
        watch(pipeline, 60, keep_going=lambda: cycle.status.state != State.ARMED)
        time.sleep(SETTLE_S)
        before_m2, started_s, started_cpu_s = cycle.status.ground_m2, now_s(), time.process_time()
        watch(pipeline, cycle.status.seconds + float(seconds))
        cores = (time.process_time() - started_cpu_s) / (now_s() - started_s)
    summary = summarise(cycle.status)
    ground_m2 = {outcome: m2 - before_m2.get(outcome, 0.0) for outcome, m2 in cycle.status.ground_m2.items()}
    for number, camera in enumerate(summary["cameras"], 1):
        print(
            f"camera {number}: {camera['frames']} frames, {camera['frames_dropped']} dropped, "
            f"exposure to orders p99 {camera['latency_ms']['p99']:.1f} ms, top speed {camera['top_speed_m_s']} m/s"
        )
    print("p50, ms:", ", ".join(f"{stage} {ms['p50']:.2f}" for stage, ms in summary["latency_ms"].items()))
    print(f"{cores:.2f} cores on {summary['backend']}; {summary['pulses']} pulses; fault: {summary['fault']}")
    unseen_m2, total_m2 = (
        sum(m2 for outcome, m2 in ground_m2.items() if outcome.startswith("unseen")),
        sum(ground_m2.values()),
    )
    met = summary["armed"] and total_m2 > 0 and unseen_m2 == 0
    return report("wide boom: ground unseen at 3 m/s", f"{unseen_m2:.3f} of {total_m2:.0f} m2", "0", met)


if __name__ == "__main__":
    sys.exit(0 if main(*sys.argv[1:]) else 1)
