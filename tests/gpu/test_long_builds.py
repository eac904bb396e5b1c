"""A real process, in the middle of a long build."""

import os
import signal
import socket
import subprocess
import sys

import httpx
import pytest
import tomlkit

from edgeweed.rigs.outside import wait_for
from edgeweed.sim.robot import robot_tables
from tests.gpu.needs import ROOT, double_driver


def line_with(words, process):
    return next(line for line in process.stderr if words in line)


@pytest.fixture
def start(tmp_path):
    processes = []

    def start(*arguments, **variables):
        environment = os.environ | double_driver(tmp_path) | {"PYTHONPATH": str(ROOT)} | variables
        environment.pop("CUDA_VISIBLE_DEVICES", None)
        command = [sys.executable, "-m", "tests.gpu.doubles", *arguments]
        processes.append(subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


@pytest.mark.parametrize("ending", ["SIGTERM", "a disarm"])
def test_a_run_shows_its_build_to_systemd_and_the_dashboard_and_obeys(start, tmp_path, ending):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    perception, camera = {"mode": "model", "model": "starter"}, {"source": "/dev/video-absent"}
    tables = robot_tables(perception=perception, camera=camera, board={"kind": "none"}) | {"web": {"port": port}}
    (tmp_path / "robot.toml").write_text(tomlkit.dumps(tables))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(name := f"\0edgeweed-test-{os.getpid()}")
        systemd.settimeout(120)
        process = start("run", "robot.toml", "--arm", NOTIFY_SOCKET=f"@{name[1:]}")
        address = line_with("progress: ", process).split()[-1]
        while "tactics 0/8" not in (told := systemd.recv(4096).decode()):
            assert "READY" not in told
    assert told.startswith("EXTEND_TIMEOUT_USEC=")
    with httpx.Client(base_url=address, trust_env=False, timeout=120) as client:
        wait_for(lambda: "tactics 0/8" in client.get("api/status").json()["starting"])
        assert [client.get("").status_code, client.post("api/arm").status_code] == [200, 503]
        if ending == "a disarm":
            assert client.post("api/disarm").status_code == 200
            (tmp_path / "built").touch()
            assert line_with("dashboard: ", process).split()[-1] == address
            assert client.get("api/status").json()["state"] == "disarmed"
    process.terminate()
    assert process.wait(120) == (-signal.SIGTERM if ending == "SIGTERM" else 0)


def test_a_command_that_ends_in_good_order_on_sigterm_does_not_wait_for_a_build(start):
    process = start("demo")
    line_with("building a TensorRT", process)
    process.terminate()
    assert process.wait(120) == -signal.SIGTERM
