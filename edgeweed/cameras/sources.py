"""From the text of `source` to a camera. What can never work is refused here; what may yet answer is waited for."""

import itertools
import os
import re
import urllib.parse
from collections.abc import Callable
from pathlib import Path

import cv2

from edgeweed.cameras.camera import Camera
from edgeweed.cameras.csi import CsiCamera
from edgeweed.cameras.files import is_photo, read_video
from edgeweed.cameras.mjpeg import MjpegCamera
from edgeweed.cameras.opencv import GStreamerCamera, RtspCamera
from edgeweed.cameras.picamera import PiCamera
from edgeweed.cameras.playback import Playback, folder_frames
from edgeweed.cameras.reduced import ReducedCamera
from edgeweed.cameras.v4l2 import V4l2Camera
from edgeweed.config.camera import CameraSettings, is_path
from edgeweed.core.errors import InputError

_FOLDER_FPS = 30.0
_NETWORK: dict[str, Callable[[str, str, CameraSettings], Camera]] = {
    "http": MjpegCamera,
    "https": MjpegCamera,
    "rtsp": RtspCamera,
    "rtsps": RtspCamera,
}


def make_camera(settings: CameraSettings) -> Camera:
    source = settings.source
    if source.startswith("/dev/") and not _is_file(source):
        return V4l2Camera(source, source, settings)
    if sensor := re.fullmatch(r"csi://(\d+)", source):
        _need_gstreamer(source)
        return CsiCamera(source, sensor[1], settings)
    if number := re.fullmatch(r"picamera://([0-9]{1,2})", source):
        return PiCamera(source, int(number[1]), settings)
    camera = _stream_or_file(settings)
    # Refused here and not in the config, which the simulator and replay also read, whatever its source.
    for key in ("exposure_ms", "gain", "white_balance_k"):
        if getattr(settings, key) not in (None, "camera"):
            raise InputError(
                f"[camera] {key} has no effect on {camera.name}, as only V4L2, CSI and Pi cameras can be "
                "controlled; remove the key, and set that in the camera itself or in its pipeline"
            )
    return ReducedCamera(camera, settings) if settings.width_px or settings.height_px or settings.fps else camera


def _stream_or_file(settings: CameraSettings) -> Camera:
    source = settings.source
    if is_path(source):
        return _file(settings)
    if source.startswith("gst:"):
        _need_gstreamer(name := "gst:" + source[4:].strip().partition(" ")[0])
        return GStreamerCamera(name, source[4:], settings)
    try:
        parts = urllib.parse.urlsplit(source)
        if parts.scheme in _NETWORK and parts.hostname and parts.port != 0:
            # Cameras take passwords in the path and the query too, so the name stops at the host.
            return _NETWORK[parts.scheme](f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}", source, settings)
    except ValueError:
        pass
    raise InputError(
        "[camera] source is not a valid address; use http://HOST/..., rtsp://HOST/..., csi://0, picamera://0 or gst:..."
    )


def _is_file(source: str) -> bool:
    """/dev/shm holds ordinary files, and a missing one will not be plugged in."""
    return source.startswith("/dev/shm/") or os.path.isfile(source) or os.path.isdir(source)


def _need_gstreamer(name: str) -> None:
    if not cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER):
        raise InputError(
            f"the camera {name} needs an OpenCV with GStreamer, which PyPI's lacks; uninstall opencv-python-headless "
            "and use the system's OpenCV (python3 -m venv --system-site-packages)"
        )


def _file(settings: CameraSettings) -> Camera:
    path = Path(settings.source)
    if is_photo(path):
        raise InputError(f"[camera] source {path} is one photo; give a folder of photos or a video, or use detect")
    frames = folder_frames(path, settings.fps or _FOLDER_FPS) if path.is_dir() else read_video(path)
    frames = itertools.chain([next(frames)], frames)  # the first frame shows that it can be read
    return Playback(str(path), frames, settings.latency_s)
