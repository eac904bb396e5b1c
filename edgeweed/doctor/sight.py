"""The cameras and the model, as they really run."""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from edgeweed.backends.cuda_driver import INSTALL
from edgeweed.backends.host import has_nvidia_gpu
from edgeweed.cameras.camera import CHECK_THE_CAMERA, Camera, check_opens
from edgeweed.cameras.capture import Capture
from edgeweed.cameras.controlled import ControlledCamera
from edgeweed.cameras.csi import CsiCamera
from edgeweed.cameras.exposure import most_blur_mm
from edgeweed.cameras.sources import make_camera
from edgeweed.config.camera import CameraSettings
from edgeweed.config.coverage import tools_out_of_view
from edgeweed.config.robot import Config
from edgeweed.control.band_hints import VOTES
from edgeweed.core.clock import now_s
from edgeweed.core.errors import EdgeweedError
from edgeweed.core.vision.frame import Frame
from edgeweed.doctor.finding import Finding
from edgeweed.ground.view import make_view
from edgeweed.perception.perceiver import Perceiver, make_perceiver
from edgeweed.runtime.inputs.equipment import describe_classes

_FIRST_FRAME_S, _MEASURE_S = 6.0, 2.0
_SAMPLE_EVERY_S = 0.4
_LEAST_SEEN_SHARE = 0.5
_RUNS = 10


@dataclass(frozen=True)
class PlannedDrive:
    speed_m_s: float
    exposure_ms: float | None  # where the user states it


@dataclass(frozen=True)
class CameraSample:
    name: str
    view_width_mm: float
    images: list[np.ndarray]


def gstreamer(config: Config) -> Finding:
    if cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER):
        return Finding("GStreamer", "ok", f"OpenCV {cv2.__version__} has it")
    if any(camera.source.startswith(("csi://", "gst:")) for camera in config.camera):
        mend = "uninstall opencv-python-headless, and use the system's OpenCV in a venv with --system-site-packages"
        return Finding("GStreamer", "failed", f"OpenCV {cv2.__version__} lacks it", mend)
    return Finding("GStreamer", "ok", "OpenCV lacks it, and no camera here needs it")


def coverage(config: Config) -> Finding:
    if words := tools_out_of_view(config.camera, config.tools, config.perception.mode):
        return Finding("view", "warning", *words.split("; ", 1))
    return Finding("view", "ok", "every lane is in view")


def load_model(config: Config) -> Perceiver | Finding:
    """As `run` loads it, so that every engine that a run needs is in the cache afterwards. A failure is a finding."""
    try:
        see = make_perceiver(config.scaled_perception())
        see.check_roles()
        see.compile_bands()
    except EdgeweedError as error:
        return Finding.of_error("back end", error, "check [perception]")
    return see


def camera(
    name: str,
    settings: CameraSettings,
    drive: PlannedDrive,
    samples: list[CameraSample],
    adjust: Callable[[Camera], None] = lambda source: None,
) -> Iterator[Finding]:
    """Adds a few of its frames to `samples`. `adjust` sets the camera up as a run would."""
    try:
        capture = Capture(source := make_camera(settings), speed_mm_s=lambda: 0.0)
        adjust(source)
        if isinstance(
            source, ControlledCamera
        ):  # the robot stands, but the picture should be as it will be on the move
            source.speed_mm_s = lambda: 1000 * drive.speed_m_s
        check_opens(source)
        frames, fps = _watch(capture)
        if not frames:
            yield Finding.of_error(name, Exception(capture.trouble), CHECK_THE_CAMERA)
            return
        view = make_view(settings, *frames[0].size_px)
    except EdgeweedError as error:
        yield Finding.of_error(name, error)
        return
    samples.append(CameraSample(name, settings.view_width_mm, [frame.image for frame in frames]))
    yield Finding(name, "ok", f"{source.name} gives {view.width_px}x{view.height_px}")
    yield _frame_rate(f"{name} rate", fps, settings.fps, 1000 * drive.speed_m_s / view.length_mm, drive.speed_m_s)
    yield _blur(f"{name} blur", source, settings, drive)
    for shortcoming in source.controls.shortcomings() if isinstance(source, ControlledCamera) else ():
        yield replace(Finding.of_error(f"{name} controls", Exception(shortcoming)), level="warning")


def _watch(capture: Capture) -> tuple[list[Frame], float]:
    """A few of its frames, and its rate."""
    stop = threading.Event()
    (thread := threading.Thread(target=capture.run, args=(stop,), daemon=True)).start()
    try:
        if not (frame := capture.frames.take(_FIRST_FRAME_S)):
            return [], 0.0
        frames, counted, started_s = [frame], capture.count, now_s()
        while now_s() - started_s < _MEASURE_S and not capture.ended:
            time.sleep(0.05)
            if now_s() - started_s > len(frames) * _SAMPLE_EVERY_S and (frame := capture.frames.take(0)):
                frames.append(frame)
        return frames, (capture.count - counted) / max(now_s() - started_s, 1e-3)
    finally:
        stop.set()
        thread.join(_FIRST_FRAME_S)


def _frame_rate(check: str, fps: float, asked_fps: float | None, views_a_s: float, m_s: float) -> Finding:
    found = f"{fps:.1f} fps, so each spot is seen {fps / views_a_s:.1f} times at {m_s:g} m/s"
    mend = "add light, since a long exposure lowers the rate; or set a smaller width_px and height_px"
    if fps < VOTES * views_a_s:
        return Finding(check, "failed" if fps < views_a_s else "warning", found, f"drive more slowly; or {mend}")
    if asked_fps and fps < 0.9 * asked_fps:
        return Finding(check, "warning", f"{fps:.1f} fps, where the config asks for {asked_fps:g}", mend)
    return Finding(check, "ok", found)


def _blur(check: str, source: Camera, settings: CameraSettings, drive: PlannedDrive) -> Finding:
    m_s, most_mm = drive.speed_m_s, most_blur_mm(settings.view_width_mm)
    exposure_ms, limit_ms = None, most_mm / m_s
    fixed = f"exposure_ms = {max(0.1, math.floor(10 * limit_ms) / 10):g}"
    mend = f"set the camera's own shutter to {limit_ms:.1f} ms or less, and state it with --exposure-ms"
    if isinstance(source, ControlledCamera):
        exposure_ms = source.controls.exposure_ms
        if settings.exposure_ms not in (None, "auto"):
            mend = f'set exposure_ms = "auto" or {fixed} in [[camera]], and add light or gain'
        else:
            mend = "drive more slowly, or use a camera whose exposure can be set shorter"
    elif isinstance(source, CsiCamera):
        exposure_ms, mend = source.longest_exposure_ms, f"set {fixed} in [[camera]], and add light or gain"
    if not (exposure_ms := drive.exposure_ms or exposure_ms):
        found = f"its exposure is its own choice, or not told; at {m_s:g} m/s it must be under {limit_ms:.1f} ms"
        return Finding(check, "unknown", found, mend)
    found = f"{exposure_ms * m_s:.1f} mm, from {exposure_ms:g} ms at {m_s:g} m/s"
    if isinstance(source, CsiCamera):
        found += "; that is the most asked of it, as a CSI camera cannot be read back or follow the speed"
    return Finding(check, "warning", found, mend) if exposure_ms > limit_ms else Finding(check, "ok", found)


def model(see: Perceiver | Finding, samples: list[CameraSample], root: Path) -> Iterator[Finding]:
    """`see` is from `load_model`."""
    if isinstance(see, Finding):
        yield see
        return
    try:
        image = samples[0].images[0] if samples else np.full((480, 640, 3), 100, np.uint8)
        ms = 1000 * np.median([sum(see(image).stages_s.values()) for _ in range(_RUNS)])
        pictures = [_picture(sample, see.at_scale(sample.view_width_mm)) for sample in samples]
    except EdgeweedError as error:
        yield Finding.of_error("back end", error, "check [perception]")
        return
    found = f"{'colour alone' if see.backend == 'none' else see.backend}, {ms:.1f} ms a frame"
    if has_nvidia_gpu(root) and see.backend in ("onnxruntime", "openvino"):
        mend = f'set backend = "auto" in [perception], and unless this is a Jetson, {INSTALL}'
        yield Finding("back end", "warning", f"{found}, on the CPU, though there is an NVIDIA GPU", mend)
    else:
        yield Finding("back end", "ok", found)
    yield _classes(see)
    yield from pictures


def _classes(see: Perceiver) -> Finding:
    uses = describe_classes(see)
    found = str(uses)
    if uses.alarm:
        cause, _, mend = uses.alarm.rpartition("; ")
        return Finding("classes", "warning", f"{cause}; {found}", mend)
    if see.settings.mode != "green" and not uses.protected:
        return Finding(
            "classes", "warning", found, "unless the field is bare, list its crop under crop in [perception]"
        )
    return Finding("classes", "ok", found)


def _picture(sample: CameraSample, see: Perceiver) -> Finding:
    check, results = f"{sample.name} picture", [see(image) for image in sample.images]
    doubts = Counter(plants.doubt for plants in results if plants.doubt)
    if not doubts:
        return Finding(check, "ok", "all of it can be trusted")
    seen_share = np.mean([plants.seen_mask.mean() for plants in results])
    cause, _, mend = doubts.most_common(1)[0][0].partition("; ")
    return Finding(
        check,
        "failed" if seen_share < _LEAST_SEEN_SHARE else "warning",
        f"{1 - seen_share:.0%} of it is not seen, and will not be treated: {cause}",
        mend or "point it at the field in working light, clean the lens, and check exposure_ms and white_balance_k",
    )
