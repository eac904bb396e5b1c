"""The cameras and the model, as they really run."""

import os
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edgeweed.cameras.camera import CHECK_THE_CAMERA, check_opens
from edgeweed.cameras.capture import Capture
from edgeweed.cameras.sources import make_camera
from edgeweed.config.camera import CameraSettings
from edgeweed.config.coverage import lanes_text
from edgeweed.config.robot import Config
from edgeweed.control.band_hints import VOTES
from edgeweed.core.clock import now_s
from edgeweed.core.errors import EdgeweedError
from edgeweed.doctor.finding import Finding
from edgeweed.ground.view import make_view
from edgeweed.perception.perceiver import make_perceiver

_FIRST_FRAME_S, _MEASURE_S = 6.0, 2.0
_MOST_BLUR_MM = 3.0  # about the width of a seedling's leaf
_RUNS = 10


@dataclass(frozen=True)
class PlannedDrive:
    speed_m_s: float
    exposure_ms: float | None  # where the user states it


def gstreamer(config: Config) -> Finding:
    if cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER):
        return Finding("GStreamer", "ok", f"OpenCV {cv2.__version__} has it")
    if any(camera.source.startswith(("csi://", "gst:")) for camera in config.camera):
        mend = "uninstall opencv-python-headless, and use the system's OpenCV in a venv with --system-site-packages"
        return Finding("GStreamer", "failed", f"OpenCV {cv2.__version__} lacks it", mend)
    return Finding("GStreamer", "ok", "OpenCV lacks it, and no camera here needs it")


def coverage(config: Config) -> Finding:
    if lanes := config.lanes_out_of_view():
        return Finding(
            "view", "warning", f"no camera sees the whole of {lanes_text(lanes)}", "raise a camera, or add one"
        )
    if config.perception.mode != "green" and not config.sees_the_buffer_beside_the_tool():
        mend = f"widen the view to {config.tool.crop_buffer_mm:g} mm past the outer lanes"
        return Finding("view", "warning", "crop that stands just beside the view gets no buffer", mend)
    return Finding("view", "ok", "every lane is in view")


def camera(name: str, settings: CameraSettings, drive: PlannedDrive, frames: list[np.ndarray]) -> Iterator[Finding]:
    """Adds one of its frames to `frames`."""
    stop = threading.Event()
    try:
        capture = Capture(make_camera(settings), is_moving=lambda: False)
        check_opens(capture.camera)
        (thread := threading.Thread(target=capture.run, args=(stop,), daemon=True)).start()
        if frame := capture.frames.take(_FIRST_FRAME_S):
            counted, started_s = capture.count, now_s()
            while now_s() - started_s < _MEASURE_S and not capture.ended:
                time.sleep(0.05)
            fps = (capture.count - counted) / max(now_s() - started_s, 1e-3)
            view = make_view(settings, frame.image.shape[1], frame.image.shape[0])
    except EdgeweedError as error:
        yield Finding.of_error(name, error)
        return
    finally:
        stop.set()
    thread.join(_FIRST_FRAME_S)
    if not frame:
        yield Finding.of_error(name, Exception(capture.trouble), CHECK_THE_CAMERA)
        return
    frames.append(frame.image)
    yield Finding(name, "ok", f"{capture.camera.name} gives {view.width_px}x{view.height_px}")
    yield _frame_rate(f"{name} rate", fps, settings.fps, 1000 * drive.speed_m_s / view.length_mm, drive.speed_m_s)
    yield _blur(f"{name} blur", drive.exposure_ms or getattr(capture.camera, "exposure_ms", None), drive.speed_m_s)


def _frame_rate(check: str, fps: float, asked_fps: float | None, views_a_s: float, m_s: float) -> Finding:
    found = f"{fps:.1f} fps, so each spot is seen {fps / views_a_s:.1f} times at {m_s:g} m/s"
    mend = "add light, since a long exposure lowers the rate; or set a smaller width_px and height_px"
    if fps < VOTES * views_a_s:
        return Finding(check, "failed" if fps < views_a_s else "warning", found, f"drive more slowly; or {mend}")
    if asked_fps and fps < 0.9 * asked_fps:
        return Finding(check, "warning", f"{fps:.1f} fps, where the config asks for {asked_fps:g}", mend)
    return Finding(check, "ok", found)


def _blur(check: str, exposure_ms: float | None, m_s: float) -> Finding:
    limit = f"{_MOST_BLUR_MM / m_s:.1f} ms"
    if not exposure_ms:
        found = f"its exposure is automatic or not told; at {m_s:g} m/s it must be under {limit}"
        return Finding(check, "unknown", found, "fix the exposure, or state it with --exposure-ms")
    found = f"{exposure_ms * m_s:.1f} mm, from {exposure_ms:g} ms at {m_s:g} m/s"
    if exposure_ms * m_s > _MOST_BLUR_MM:
        return Finding(check, "warning", found, f"shorten the exposure to {limit}, and add light or gain")
    return Finding(check, "ok", found)


def model(config: Config, frames: list[np.ndarray], root: Path) -> Iterator[Finding]:
    try:
        see = make_perceiver(config.scaled_perception())
        see.check_roles()
        image = frames[0] if frames else np.full((480, 640, 3), 100, np.uint8)
        ms = 1000 * np.median([sum(see(image).stages_s.values()) for _ in range(_RUNS)])
    except EdgeweedError as error:
        yield Finding.of_error("back end", error, "check [perception]")
        return
    found = f"{'colour alone' if see.backend == 'none' else see.backend}, {ms:.1f} ms a frame"
    has_gpu = any(os.path.exists(root / name) for name in ("dev/nvidia0", "etc/nv_tegra_release"))
    if has_gpu and see.backend in ("onnxruntime", "openvino"):
        mend = 'install edgeweed[gpu], join the video and render groups, and set backend = "auto"'
        yield Finding("back end", "warning", f"{found}, on the CPU, though there is an NVIDIA GPU", mend)
    else:
        yield Finding("back end", "ok", found)
