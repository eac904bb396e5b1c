"""On PYTHONPATH, this is a picamera2 whose one camera looks at the outside rig's world."""

import os

from edgeweed.rigs.pi.camera import RemoteScene, picamera2_with

Picamera2 = picamera2_with([RemoteScene(os.environ["RIG_CAMERA_SOCKET"])])
