import json
import os
import socket

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from edgeweed.core.errors import InputError
from edgeweed.recording.reader import Recording
from edgeweed.rigs.outside import wait_for
from edgeweed.sim.robot import robot_config
from edgeweed.web.server import Server
from tests.support import edgeweed_command


@pytest.fixture(scope="module")
def robot(start_robot):
    with start_robot() as robot, httpx.Client(base_url=robot.address, timeout=30) as robot.http:
        yield robot


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "http://other.test"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"sec-fetch-site": "same-site"},
        {"host": "rebound.test"},
        {"host": "localhost.rebound.test", "origin": "http://localhost.rebound.test"},
    ],
)
def test_other_sites_are_refused(robot, headers):
    assert robot.http.post("api/arm", headers=headers).status_code == 403
    assert robot.http.get("api/status", headers=headers).status_code == 403
    assert robot.http.get("api/status").json()["arming"] is False


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("tuning", '{"margin_mm": 20, "crop_buffer_mm": 0}', 400, "from 5 to 100"),
        ("tuning", '{"margin_mm": NaN}', 400, "must be a number"),
        ("tuning", '{"margin": 3}', 400, "did you mean margin_mm"),
        ("tuning", "[" * 4000, 400, "not a JSON object"),
        ("tuning", " " * 5000, 413, "4096 bytes"),
        ("lane-test", "{}", 400, "opens every valve"),
    ],
    ids=range(6),
)
def test_a_bad_request_changes_nothing(robot, path, body, status, words):
    answer = robot.http.post(f"api/{path}", content=body)
    assert (answer.status_code, words in answer.json()["error"]) == (status, True)
    assert robot.http.get("api/tuning").json()["unsaved"] is False
    assert robot.rig.world.board.switches == []


def test_any_other_address_needs_a_token_and_a_busy_port_is_named():
    for web in ({"host": "0.0.0.0"}, {"host": "robot.test"}, {"token": "short"}):
        with pytest.raises(InputError, match=r"\[web\].*token"):
            robot_config(web=web)
    with socket.create_server(("127.0.0.1", 0)) as busy, pytest.raises(InputError, match="already in use"):
        Server(robot_config(web={"port": busy.getsockname()[1]}).web)


def test_a_whole_run_as_a_service(start_robot, tmp_path, monkeypatch):
    token = {"authorization": "Bearer correct-horse-battery"}
    tables = {"web": {"port": 0, "token": "correct-horse-battery"}, "record": {"folder": str(tmp_path / "runs")}}
    systemd = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    systemd.bind(f"\0edgeweed-test-{os.getpid()}")
    monkeypatch.setenv("NOTIFY_SOCKET", f"@edgeweed-test-{os.getpid()}")
    with (
        systemd,
        start_robot(**tables) as robot,
        httpx.Client(base_url=robot.address, headers=token, timeout=30) as http,
    ):
        assert systemd.recv(1000) == b"READY=1\nWATCHDOG=1\nSTATUS=disarmed"
        for path in ("api/status", "metrics", "healthz", "api/preview/1.jpg"):
            assert http.get(path, headers={"authorization": "Bearer wrong"}).status_code == 401
        assert httpx.post(robot.address + "api/arm").status_code == 401
        assert http.get("healthz").json() == {"ok": True, "fault": None}

        http.post("api/arm")
        assert http.post("api/lane-test", json={"confirm": True}).status_code == 409
        wait_for(lambda: http.get("api/status").json()["armed"])
        robot.rig.go()
        wait_for(lambda: robot.rig.world.board.switches)
        assert http.post("api/tuning", json={"exg_threshold": 0.12, "margin_mm": 30}).json()["unsaved"]
        wait_for(lambda: len(robot.rig.world.board.switches) > 8)
        assert http.post("api/disarm").json()["armed"] is False
        assert "is moving" in http.post("api/lane-test", json={"confirm": True}).json()["error"]

        families = {each.name: each.samples for each in text_string_to_metric_families(http.get("metrics").text)}
        total = [
            s.value for s in families["edgeweed_latency_seconds"] if s.labels["stage"] == "total" and "le" in s.labels
        ]
        assert total == sorted(total)
        assert total[-1] == pytest.approx(families["edgeweed_frames"][0].value, abs=3)
        assert families["edgeweed_untreated_square_meters"][0].labels == {"reason": "unseen"}
        assert {"edgeweed_frames_dropped", "edgeweed_late_pulses"} < set(families)

        wait_for(lambda: len(list(Recording(tmp_path / "runs").items(["/command"]))) == 2)
        robot.process.kill()
    result = json.loads(edgeweed_command("replay", tmp_path / "runs", "--json").stdout)
    assert (result["exact"], result["gaps"]) == (True, 0)
    assert result["recorded"]["pulses"] > 0
