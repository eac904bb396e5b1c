"""From the text of `source` to a camera. What can never work is refused here; what may yet answer is waited for."""

import itertools
import os
import re
import urllib.parse
from collections.abc import Callable
from pathlib import Path

import cv2

from edgeweed.cameras.camera import Camera
from edgeweed.cameras.files import is_photo, read_video
from edgeweed.cameras.mjpeg import MjpegCamera
from edgeweed.cameras.opencv import GStreamerCamera, RtspCamera, V4l2Camera, csi_pipeline
from edgeweed.cameras.playback import Playback, folder_frames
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
    if is_path(source):
        is_device = source.startswith("/dev/") and not _is_file(source)
        return V4l2Camera(source, source, settings) if is_device else _file(settings)
    if source.startswith("gst:"):
        return _gstreamer("gst:" + source[4:].strip().partition(" ")[0], source[4:], settings)
    if sensor := re.fullmatch(r"csi://(\d+)", source):
        return _gstreamer(source, csi_pipeline(int(sensor[1]), settings), settings)
    try:
        parts = urllib.parse.urlsplit(source)
        if parts.scheme in _NETWORK and parts.hostname and parts.port != 0:
            # Cameras take passwords in the path and the query too, so the name stops at the host.
            return _NETWORK[parts.scheme](f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}", source, settings)
    except ValueError:
        pass
    raise InputError("[camera] source is not a valid address; use http://HOST/..., rtsp://HOST/..., csi://0 or gst:...")


def _is_file(source: str) -> bool:
    """/dev/shm holds ordinary files, and a missing one will not be plugged in."""
    return source.startswith("/dev/shm/") or os.path.isfile(source) or os.path.isdir(source)


def _gstreamer(name: str, pipeline: str, settings: CameraSettings) -> Camera:
    if not cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER):
        raise InputError(
            f"the camera {name} needs an OpenCV with GStreamer, which PyPI's lacks; uninstall opencv-python-headless "
            "and use the system's OpenCV (python3 -m venv --system-site-packages)"
        )
    return GStreamerCamera(name, pipeline, settings)


def _file(settings: CameraSettings) -> Camera:
    path = Path(settings.source)
    if is_photo(path):
        raise InputError(f"[camera] source {path} is one photo; give a folder of photos or a video, or use detect")
    frames = folder_frames(path, settings.fps or _FOLDER_FPS) if path.is_dir() else read_video(path)
    return Playback(str(path), itertools.chain([next(frames)], frames))  # the first frame shows that it can be read
