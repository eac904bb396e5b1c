"""Drive a real `edgeweed run` process from outside: MJPEG on loopback, NMEA on one pty, the board on another."""

import contextlib
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NoReturn

import cv2
import tomlkit

from edgeweed.config.robot import Config
from edgeweed.core.clock import now_s
from edgeweed.sim.rig import Pty, Rig, RigCamera
from edgeweed.sim.robot import robot_config, robot_tables
from edgeweed.sim.world import World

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


class Outside:
    """The process, and the world that it drives through. Set `camera_lost` to drop its stream."""

    def __init__(self, rig: Rig) -> None:
        self.rig, self.camera_lost = rig, False
        self.log: list[str] = []  # standard error, its bridge's too

    def start(self, command: list[str], environment: dict[str, str] | None) -> subprocess.Popen:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, env=environment)
        self.listener = threading.Thread(target=self._listen, daemon=True)
        self.listener.start()
        return self.process

    def said(self, words: str) -> bool:
        return any(words in line for line in self.log)

    def jpegs(self) -> Iterator[bytes]:
        camera = RigCamera(self.rig, FPS)
        camera.open()
        while not self.camera_lost:
            picture = camera.read()
            jpeg = cv2.imencode(".jpg", picture.image, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
            time.sleep(max(0.0, picture.exposed_host_s + LATENCY_MS / 1000 - now_s()))
            yield jpeg

    def _listen(self) -> None:
        for line in self.process.stderr:
            self.log.append(line.strip())


@contextlib.contextmanager
def running_robot(
    make_world: Callable[[Config], World],
    module: str = "edgeweed",
    environment: dict[str, str] | None = None,
    wait_until_armed: bool = True,
    arm: bool = True,
    seconds: float = 200,
    **changes: dict[str, Any],
) -> Iterator[Outside]:
    """`changes` are to the config's tables. The drive begins once the process says that it is armed."""
    with contextlib.ExitStack() as stack:
        receiver, board = (stack.enter_context(contextlib.closing(Pty())) for _ in range(2))
        for table, pty in (("odometry", receiver), ("board", board)):
            changes[table] = {"port": pty.path} | changes.get(table, {})
        robot = Outside(stack.enter_context(Rig(make_world(robot_config(**changes)), receiver, board)))
        camera = {"source": stack.enter_context(mjpeg_server(robot.jpegs)), "latency_ms": LATENCY_MS}
        robot.path = path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "robot.toml"
        path.write_text(tomlkit.dumps(robot_tables(camera=camera, **changes)))
        command = [
            sys.executable,
            "-m",
            module,
            "run",
            str(path),
            "--json",
            "--seconds",
            str(seconds),
            *["--arm"] * arm,
        ]
        process = stack.enter_context(robot.start(command, environment))
        stack.callback(robot.listener.join, 10)
        stack.callback(process.kill)
        if arm and wait_until_armed:
            wait_for(lambda: "armed" in robot.log or process.poll() is not None)
            if "armed" not in robot.log:
                _fail(robot)
            robot.rig.go()
        yield robot


def dashboard_address(robot: Outside) -> str:
    wait_for(lambda: robot.said("dashboard: ") or robot.process.poll() is not None)
    return next((line.split()[-1] for line in robot.log if line.startswith("dashboard: ")), None) or _fail(robot)


def _fail(robot: Outside) -> NoReturn:
    raise RuntimeError(f"edgeweed run ended early: {robot.log}")


def wait_for(condition: Callable[[], object], timeout_s: float = 60) -> None:
    deadline_s = now_s() + timeout_s
    while not condition():
        if now_s() > deadline_s:
            raise TimeoutError("the condition never came true")
        time.sleep(0.01)


def bridge_pid(process: subprocess.Popen) -> int:
    return int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()[0])
