import json
import os

import cv2
import pytest

from tests.support import edgeweed_command

pytestmark = pytest.mark.usefixtures("slow_clock")


def test_demo_scores_a_drive_and_draws_it(tmp_path):
    result = edgeweed_command("demo", "--seconds", 3, "--json", "--out", tmp_path)
    score = json.loads(result.stdout)
    assert 0 < score["weeds_hit"] <= score["weeds"]
    assert score["crops"] > 0
    assert cv2.imread(score["picture"]).shape[1] == 1600


def test_bench_reports_every_stage_and_the_drops(tmp_path, slow_clock):
    result = edgeweed_command("bench", "--seconds", 1, "--fps", 1000, "--json", "--out", tmp_path)
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert {"preprocess", "infer", "decode", "map", "schedule", "total"} <= set(report["latency_ms"])
    for stage in report["latency_ms"].values():
        assert stage["p50"] <= stage["p95"] <= stage["p99"] <= stage["max"]
        assert stage["count"] == report["frames"]
    assert report["frames"] + report["frames_dropped"] > 300  # of the thousand that were offered
    assert cv2.imread(str(tmp_path / "latency.png")) is not None


def test_the_demo_deletes_none_of_a_robots_recordings(tmp_path):
    (robots := tmp_path / "edgeweed-0001-20250101-0000-001.mcap").write_bytes(b"\x89MCAP0\r\n edgeweed")
    os.truncate(robots, 12 * 10**9)  # a sparse file, which takes no room
    assert edgeweed_command("demo", "--seconds", 1, "--record", "--out", tmp_path).returncode == 0
    assert robots.stat().st_size == 12 * 10**9
    assert len(list(tmp_path.glob("*.mcap"))) == 2
