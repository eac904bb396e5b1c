"""The first robot, and ways in which it may differ from its config."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from edgeweed.config.robot import Config
from edgeweed.core.settings import validate
from edgeweed.sim.robot import robot_tables
from edgeweed.sim.scenario import make_scenario
from edgeweed.sim.trial import Trial

STREAM = {"source": "http://camera.invalid/stream"}  # the simulator opens no camera
STATED_STREAM = STREAM | {"latency_ms": 20}
WIDE = {"view_width_mm": 1200, "width_px": 960, "height_px": 480}  # as the docs advise for bends
ENCODER = {"source": "encoder", "counts_per_m": 2000, "port": "counter"}
MODBUS = {"kind": "modbus"}
STOPS = {"stop_every_m": 5, "from_rest": True}
BENDS = {"turn_radius_m": 5}


@dataclass(frozen=True)
class FlawedRig:
    """The rig of docs/first-robot.md at 1 m/s, but for these options of `sim` and these keys."""

    options: dict[str, Any] = field(default_factory=dict)
    camera: dict[str, Any] = field(default_factory=dict)
    odometry: dict[str, Any] = field(default_factory=dict)
    board: dict[str, Any] = field(default_factory=dict)
    cameras: int = 1  # side by side, each over eight lanes

    def config(self) -> Config:
        tables = robot_tables(
            camera={"source": "/dev/video0"} | self.camera,
            perception={"mode": "model", "model": "unused.onnx"},
            odometry=self.odometry,
            tool={"lanes": 8 * self.cameras},
            board=self.board,
        )
        if self.cameras > 1:
            places = (
                {"source": f"/dev/video{n}", "left_mm": 320 * (self.cameras - 1) - 640 * n} for n in range(self.cameras)
            )
            tables["camera"] = [tables["camera"][0] | place for place in places]
        return validate(Config, tables)

    def trial(self, metres: float, seed: int = 0, soil: Path | None = None) -> Trial:
        scenario = make_scenario(**{"speed_m_s": 1, "metres": metres, "seed": seed, "soil": soil} | self.options)
        return Trial(self.config(), scenario, None)


ROWS = {
    **{f"camera {ms} ms late": FlawedRig({"camera_ms": ms}) for ms in (30, 50, 100)},
    **{f"unstated stream {ms} ms late": FlawedRig({"camera_ms": ms}, STREAM) for ms in (30, 50, 100)},
    "unstated stream 100 ms late, encoder": FlawedRig({"camera_ms": 100}, STREAM, ENCODER),
    "unstated stream 100 ms late, receiver's delay stated": FlawedRig({"camera_ms": 100}, STREAM, {"latency_ms": 0}),
    "unstated stream and speed both 100 ms late": FlawedRig({"camera_ms": 100, "odometry_delay_ms": 100}, STREAM),
    "stream held up 110 ms": FlawedRig({"held_up_ms": 110, "jitter_ms": 4}, STATED_STREAM),
    "queue at 9600 baud, swinging": FlawedRig({"gga": True, "swing_percent": 20}),
    "speed 100 ms late, stops": FlawedRig({"odometry_delay_ms": 100} | STOPS),
    "speed smoothed over 0.5 s, stops": FlawedRig({"smoothing_s": 0.5} | STOPS),
    "wild fixes": FlawedRig({"wild_fix_m_s": 0.6}),
    "steps of 0.1 knot": FlawedRig({"step_knots": 0.1, "speed_m_s": 0.5}),
    "noise of 0.06 m/s": FlawedRig({"speed_noise_m_s": 0.06, "speed_m_s": 0.5}),
    "mode E": FlawedRig({"estimated_s": 3, "swing_percent": 20}),
    **{
        f"reversing, course {course}": FlawedRig({"reverse_m": 1, "course": course, "stop_every_m": 10})
        for course in ("empty", "smoothed", "heading")
    },
    "bends, no heading": FlawedRig(BENDS, odometry={"use_course": False}),
    "bends, no heading, wide view": FlawedRig(BENDS, WIDE, {"use_course": False}),
    "bends, axle 1.5 m out": FlawedRig(BENDS | {"axle_error_mm": 1500}),
    "bends, axle 1.5 m out, wide view": FlawedRig(BENDS | {"axle_error_mm": 1500}, WIDE),
    "upside down": FlawedRig({"turn_camera_deg": 180}),
    "turned 90 degrees": FlawedRig({"turn_camera_deg": 90}),
    "mirrored, straight": FlawedRig({"mirror_camera": True}),
    "mirrored, bends": FlawedRig({"mirror_camera": True} | BENDS),
    "mirrored, beside another": FlawedRig({"mirror_camera": True}, cameras=2),
    "swapped": FlawedRig({"swap_cameras": True}, cameras=2),
    "view 10% wider": FlawedRig({"view_error_percent": 10}),
    "view 10% narrower": FlawedRig({"view_error_percent": -10}),
    "cropped mode": FlawedRig({"cropped_mode_percent": 25}),
    "cropped mode, wide view": FlawedRig({"cropped_mode_percent": 25}, WIDE),
    "replies held 16 ms": FlawedRig({"reply_held_ms": 16}, board=MODBUS),
    "2% of requests lost": FlawedRig({"lost_commands_percent": 2}, board=MODBUS),
    "boom swings 10 cm": FlawedRig({"boom_swing_mm": 100}),
    "side slip of 3 degrees": FlawedRig({"side_slip_deg": 3}),
}


def random_rig(seed: int) -> FlawedRig:
    """Three to five of the flaws that a robot can work on with, each up to its size in `ROWS`."""
    random = np.random.default_rng([seed, 16])
    size = random.uniform
    flaws: dict[str, dict[str, Any]] = {
        "late camera": {"camera_ms": size(10, 100)},
        "held up": {"held_up_ms": size(30, 110), "jitter_ms": size(0, 5)},
        "queue": {"gga": True},
        "late speed": {"odometry_delay_ms": size(10, 100)},
        "smoothed": {"smoothing_s": size(0.1, 0.5)},
        "wild": {"wild_fix_m_s": size(0.2, 0.6)},
        "steps": {"step_knots": 0.1},
        "noise": {"speed_noise_m_s": size(0.01, 0.06)},
        "mode E": {"estimated_s": size(0.5, 3)},
        "reversing": {"reverse_m": size(0.3, 1.5), "course": str(random.choice(["empty", "smoothed", "heading"]))},
        "bends": {"turn_radius_m": size(5, 20), "axle_error_mm": size(-1500, 1500)},
        "view": {"view_error_percent": size(-10, 10)},
        "cropped": {"cropped_mode_percent": size(5, 25)},
        "boom": {"boom_swing_mm": size(20, 100)},
        "modbus": {"reply_held_ms": size(0, 16), "lost_commands_percent": size(0, 2)},
    }
    chosen = random.choice(list(flaws), random.integers(3, 6), replace=False).tolist()
    options = {"speed_m_s": size(0.5, 2), "accel_m_s2": size(0.4, 1), "from_rest": True}
    drives = [{"stop_every_m": size(5, 10)}, {"swing_percent": size(0, 20)}, {}]
    options |= drives[0 if "reversing" in chosen else random.integers(len(drives))]
    for name in chosen:
        options |= flaws[name]
    camera = STREAM if "late camera" in chosen else STATED_STREAM if "held up" in chosen else {}
    odometry = {"use_course": bool(random.integers(2))}
    return FlawedRig(options, camera, odometry, MODBUS if "modbus" in chosen else {})
