"""Latency of the live pipeline, fed with decoded frames at a camera's pace and driving no board."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from edgeweed.cameras.playback import Playback, folder_frames
from edgeweed.perception.perceiver import Perceiver
from edgeweed.runtime.pipeline import Pipeline
from edgeweed.runtime.watchers.watch import summarise, watch
from edgeweed.sim.field import Field, row_crop
from edgeweed.sim.robot import robot_config
from edgeweed.sim.world import FRAME_PX

_MAX_IMAGES_BYTES = 512 << 20
_SPEED_M_S = 1.5
_MOST_WAIT_S = 30.0


def bench_images(folder: Path | None) -> list[np.ndarray]:
    """A folder's photos, as many as fit in memory's share; or frames of a drawn field."""
    if folder is None:
        field = Field(row_crop(0, 4000, 640, seed=0))
        return [field.photograph(x_mm, 0, 640, *FRAME_PX) for x_mm in range(500, 3500, 50)]
    images, total_bytes = [], 0
    for _, image in folder_frames(folder, fps=1):
        images.append(image)
        if (total_bytes := total_bytes + image.nbytes) > _MAX_IMAGES_BYTES:
            break
    return images


def run_bench(
    see: Perceiver, images: list[np.ndarray], fps: float, seconds: float, keep_going: Callable[[], bool], bands: bool
) -> dict[str, Any]:
    config = robot_config(
        odometry={"source": "fixed", "speed_m_s": _SPEED_M_S}, board={"kind": "none"}, perception={"bands": bands}
    )
    see(images[0])  # a dynamic model is compiled for the first frame's size
    camera = Playback("photos", zip(itertools.count(0, 1 / fps), itertools.cycle(images)))
    pipeline = Pipeline(config, [camera], see, needs_roles=False)  # with no board, a class with no role is no danger
    pipeline.arm_at_start()
    with pipeline:
        watch(pipeline, seconds, keep_going=keep_going)
        cycle = pipeline.cycle  # a slow model may not have answered yet
        watch(pipeline, _MOST_WAIT_S, keep_going=lambda: keep_going() and not cycle.status.cameras[0].frames.used)
    result = summarise(pipeline.cycle.status)
    keys = ("backend", "seconds", "fault", "frames", "frames_in_bands", "frames_dropped", "latency_ms")
    return {"width": images[0].shape[1], "height": images[0].shape[0], "fps": fps} | {key: result[key] for key in keys}
