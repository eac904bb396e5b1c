"""Drive a real `edgeweed run` process from outside: MJPEG on loopback, NMEA on one pty, the board on another.

A Raspberry Pi's camera and pins are the stand-ins of `rigs.pi`.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from subprocess import PIPE
from typing import Any

import cv2
import tomlkit

from edgeweed.cameras.camera import Picture
from edgeweed.config.robot import Config
from edgeweed.config.templates import template
from edgeweed.core.clock import sleep_until
from edgeweed.core.settings import validate
from edgeweed.rigs.pi.camera import scene_server
from edgeweed.rigs.pi.gpio_kernel import GpioKernel
from edgeweed.sim.rig import Pty, Rig, RigCamera
from edgeweed.sim.robot import robot_tables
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

    pins: GpioKernel  # where the config has any

    def __init__(self, rig: Rig, receiver: Pty, board: Pty, path: Path) -> None:
        self.receiver, self.board = receiver, board
        self.rig, self.path, self.camera_lost = rig, path, False
        self.log: list[str] = []  # standard error, its bridge's too
        self.environment: dict[str, str] = {}  # what a process needs to find the stand-ins

    def start(self, *options: object, module: str = "edgeweed", **process: Any) -> "subprocess.Popen[str]":
        """Start `edgeweed run`, for the first time or again. `process` is for `Popen`."""
        command = [sys.executable, "-m", module, "run", str(self.path), "--json", *map(str, options)]
        process = {"stdout": PIPE, "stderr": PIPE, "text": True} | process
        process["env"] = {**(process.get("env") or os.environ), **self.environment}
        self.process = subprocess.Popen(command, **process)
        self.log.clear()
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()
        return self.process

    def end(self) -> None:
        with self.process:
            self.process.kill()
            self._listener.join(30)

    def wait_until_said(self, words: str) -> str:
        """Returns the first line that starts with them."""

        def line() -> str | None:
            return next((line for line in self.log if line.startswith(words)), None)

        with contextlib.suppress(TimeoutError):
            wait_for(lambda: line() or not self._listener.is_alive())
        if not (found := line()):
            raise RuntimeError(f"edgeweed run never said {words!r}: {self.log}")
        return found

    def said(self, words: str) -> bool:
        return any(words in line for line in self.log)

    def jpegs(self) -> Iterator[bytes]:
        delay_s = self.rig.world.flaws.camera.delay_s or LATENCY_MS / 1000
        camera = RigCamera(self.rig, FPS, delay_s - LATENCY_MS / 1000)  # the rest of the delay is left for encoding
        camera.open()
        while not self.camera_lost:
            picture = camera.read()
            jpeg = cv2.imencode(".jpg", picture.image, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
            sleep_until(picture.exposed_host_s + delay_s)
            yield jpeg

    def pictures(self, fps: float) -> Iterator[Picture]:
        """For a Pi's camera."""
        (camera := RigCamera(self.rig, fps)).open()
        while not self.camera_lost:
            yield camera.read()

    def _listen(self) -> None:
        for line in self.process.stderr or ():
            self.log.append(line.strip())


def preset_tables(preset: str, **changes: dict[str, Any]) -> dict[str, Any]:
    """What `edgeweed init --preset` writes, with its lanes checked, some keys changed, and any free web port."""
    tables = tomlkit.parse(template(preset)).unwrap()
    tables |= {"camera": tables["camera"][0], "web": {"port": 0}, "safety": {}}
    tables = {name: table | changes.get(name, {}) for name, table in tables.items() if name != "version"}
    return changes | tables | {"camera": [tables["camera"]]}


@contextlib.contextmanager
def wired_robot(
    make_world: Callable[[Config], World], preset: str | None = None, **changes: dict[str, Any]
) -> Iterator[Outside]:
    """The devices and the config file, with no process yet. `changes` are to the usual tables, or a preset's.

    For several tools, `changes` has `tools`, with each one's keys under its name.
    """
    tools = [{"name": name} | keys for name, keys in changes.pop("tools", {}).items()]
    tables = preset_tables(preset, **changes) if preset else robot_tables(tools, **changes)
    with contextlib.ExitStack() as stack:
        receiver, board = (stack.enter_context(contextlib.closing(Pty())) for _ in range(2))
        for table, pty in (("odometry", receiver), ("board", board)):
            if "port" not in changes.get(table, {}) and tables[table].get("kind") != "gpio":
                tables[table]["port"] = pty.path
        boards = [
            board,
            *(stack.enter_context(contextlib.closing(Pty())) for _ in tables["board"].get("ports", ())[1:]),
        ]
        if len(boards) > 1:
            tables["board"] |= {"port": "", "ports": [pty.path for pty in boards]}
        rig = stack.enter_context(Rig(make_world(config := validate(Config, tables)), receiver, *boards))
        robot = Outside(rig, receiver, board, Path(stack.enter_context(tempfile.TemporaryDirectory())) / "robot.toml")
        if not preset:
            camera = {"source": stack.enter_context(mjpeg_server(robot.jpegs)), "latency_ms": LATENCY_MS}
            tables["camera"][0] |= camera | changes.get("camera", {})
        if preset or config.board.used_pins:
            robot.pins = stack.enter_context(GpioKernel())
            if config.board.kind == "gpio":
                robot.pins.wire_relays(config.link(), rig.world.board, rig.valves.lock)
            if (pin := config.board.switch_pin) is not None:
                robot.pins.header[pin].grounded = True
            camera_socket = stack.enter_context(scene_server(robot.pictures))
            robot.environment = robot.pins.environment() | {"RIG_CAMERA_SOCKET": camera_socket}
        robot.path.write_text(tomlkit.dumps(tables))
        stack.callback(lambda: robot.end() if hasattr(robot, "process") else None)
        yield robot


@contextlib.contextmanager
def running_robot(
    make_world: Callable[[Config], World],
    module: str = "edgeweed",
    environment: dict[str, str] | None = None,
    wait_until_armed: bool = True,
    arm: bool = True,
    seconds: float = 200,
    preset: str | None = None,
    **changes: dict[str, Any],
) -> Iterator[Outside]:
    """The drive begins once the process says that it is armed."""
    with wired_robot(make_world, preset, **changes) as robot:
        robot.start("--seconds", seconds, *["--arm"] * arm, module=module, env=environment)
        if arm and wait_until_armed:
            robot.wait_until_said("armed")
            robot.rig.go()
        yield robot


def dashboard_address(robot: Outside) -> str:
    return robot.wait_until_said("dashboard: ").split()[-1]


def wait_for(condition: Callable[[], object], timeout_s: float = 120) -> None:
    deadline_s = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline_s:
            raise TimeoutError("the condition never came true")
        time.sleep(0.01)


def bridge_pid(process: "subprocess.Popen[str]") -> int:
    return int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()[0])
