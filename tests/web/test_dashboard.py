import json
import os
import socket

import httpx
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from edgeweed.core.errors import InputError
from edgeweed.recording.reader import Recording
from edgeweed.rigs.outside import dashboard_address, running_robot, wait_for
from edgeweed.rigs.virtual_dashboard import served_robot
from edgeweed.sim.field import Field, row_crop
from edgeweed.sim.robot import robot_config
from edgeweed.sim.world import Drive, World
from edgeweed.web.server import Server
from tests.support import edgeweed_command


@pytest.fixture(scope="module")
def robot():
    with served_robot() as robot, httpx.Client(base_url=robot.address, timeout=120) as robot.http:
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
    assert robot.board.switches == []


def test_any_other_address_needs_a_token_and_a_busy_port_is_named():
    for web in ({"host": "0.0.0.0"}, {"host": "robot.test"}, {"token": "short"}):
        with pytest.raises(InputError, match=r"\[web\].*token"):
            robot_config(web=web)
    with socket.create_server(("127.0.0.1", 0)) as busy, pytest.raises(InputError, match="already in use"):
        Server(robot_config(web={"port": busy.getsockname()[1]}).web)


def test_an_arm_request_that_was_held_up_is_refused_and_a_plain_one_works():
    with served_robot() as robot, httpx.Client(base_url=robot.address + "api/", timeout=120) as http:

        def ticket():
            return {"ticket": http.get("status").json()["ticket"]}

        before_the_disarm = ticket()
        assert http.post("disarm").status_code == 200
        before_the_wait = ticket()
        for path in ("arm", "lane-test"):
            answer = http.post(path, params=before_the_disarm, json={"confirm": True})
            assert (answer.status_code, "disarmed or stopped after" in answer.json()["error"]) == (409, True)
        robot.skip(3)
        assert "too old" in http.post("arm", params=before_the_wait).json()["error"]
        for strange in ("", "1/nan", "1/1e9", "1/-5", "x/y"):
            assert http.post("arm", params={"ticket": strange}).status_code == 409
        assert http.get("status").json()["state"] == "disarmed"
        assert http.post("arm").json()["state"] == "armed"


def test_a_stuck_control_thread_shows_and_an_arm_that_timed_out_never_acts():
    with served_robot() as robot, httpx.Client(base_url=robot.address, timeout=120) as http:
        robot.run.control_frozen = True
        assert http.post("api/arm").status_code == 503
        assert http.get("healthz").status_code == 503
        assert "does not answer" in http.get("api/status").json()["troubles"]["control"]
        robot.run.control_frozen = False
        robot.skip(1)
        assert http.get("api/status").json()["state"] == "disarmed"


def test_a_whole_run_as_a_service(tmp_path, monkeypatch, slow_clock):
    def world(config):
        return World(config, Field(row_crop(600, 60_000, 640, 0)), Drive(lambda at_s: np.minimum(at_s, 0.4), 150))

    token = {"authorization": "Bearer correct-horse-battery"}
    tables = {"web": {"port": 0, "token": "correct-horse-battery"}, "record": {"folder": str(tmp_path / "runs")}}
    systemd = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    systemd.bind(f"\0edgeweed-test-{os.getpid()}")
    monkeypatch.setenv("NOTIFY_SOCKET", f"@edgeweed-test-{os.getpid()}")
    with (
        systemd,
        running_robot(world, arm=False, board={"kind": "edgeweed"}, **tables) as robot,
        httpx.Client(base_url=(address := dashboard_address(robot)), headers=token, timeout=30) as http,
    ):
        assert systemd.recv(1000) == b"READY=1\nWATCHDOG=1\nSTATUS=disarmed"
        for path in ("api/status", "metrics", "healthz", "api/preview/1.jpg"):
            assert http.get(path, headers={"authorization": "Bearer wrong"}).status_code == 401
        assert httpx.post(address + "api/arm").status_code == 401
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
