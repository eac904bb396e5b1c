"""Drive a real `edgeweed run` process from outside: MJPEG on loopback, NMEA on one pty, an LCUS board on another."""

import contextlib
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2
import tomlkit

from edgeweed.core.clock import now_s
from edgeweed.evaluation.shots import TruePlant
from edgeweed.sim.field import Field
from edgeweed.sim.rig import Pty, Rig, RigCamera
from edgeweed.sim.robot import robot_config, robot_tables
from edgeweed.sim.world import Drive, World

FPS, LATENCY_MS = 30, 20


@contextlib.contextmanager
def mjpeg_server(jpegs: Callable[[], Iterator[bytes]]) -> Iterator[str]:
    """Each connection gets the images of a new `jpegs()`. Yields the address."""

    class Stream(BaseHTTPRequestHandler):
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            with contextlib.suppress(ConnectionError):
                for jpeg in jpegs():
                    head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
                    self.wfile.write(head + jpeg + b"\r\n")

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Stream) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/stream"
        finally:
            server.shutdown()


@contextlib.contextmanager
def running_robot(plants: Sequence[TruePlant], drive: Drive) -> Iterator[tuple[subprocess.Popen, Rig]]:
    """The drive begins once the process says that it is armed."""
    with contextlib.ExitStack() as stack:
        receiver, board = (stack.enter_context(contextlib.closing(Pty())) for _ in range(2))
        rig = stack.enter_context(Rig(World(robot_config(), Field(plants), drive), receiver, board))

        def jpegs() -> Iterator[bytes]:
            camera = RigCamera(rig, FPS)
            camera.open()
            while True:
                picture = camera.read()
                jpeg = cv2.imencode(".jpg", picture.image, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
                time.sleep(max(0.0, picture.exposed_host_s + LATENCY_MS / 1000 - now_s()))
                yield jpeg

        camera = {"source": stack.enter_context(mjpeg_server(jpegs)), "latency_ms": LATENCY_MS}
        path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "robot.toml"
        tables = robot_tables(camera=camera, odometry={"port": receiver.path}, board={"port": board.path})
        path.write_text(tomlkit.dumps(tables))
        command = [sys.executable, "-m", "edgeweed", "run", str(path), "--arm", "--json", "--seconds", "200"]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        stack.enter_context(process)
        stack.callback(process.kill)
        if "armed\n" not in iter(process.stderr.readline, ""):
            raise RuntimeError("edgeweed run ended without arming")
        rig.go()
        yield process, rig


def wait_for(condition: Callable[[], object], timeout_s: float = 60) -> None:
    deadline_s = now_s() + timeout_s
    while not condition():
        if now_s() > deadline_s:
            raise TimeoutError("the condition never came true")
        time.sleep(0.01)


def bridge_pid(process: subprocess.Popen) -> int:
    return int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()[0])
