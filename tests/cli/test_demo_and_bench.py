import json

import cv2

from tests.support import edgeweed_command


def test_demo_scores_a_drive_and_draws_it(tmp_path):
    result = edgeweed_command("demo", "--seconds", 3, "--json", "--out", tmp_path)
    score = json.loads(result.stdout)
    assert 0 < score["weeds_hit"] <= score["weeds"]
    assert score["crops"] > 0
    assert cv2.imread(score["picture"]).shape[1] == 1600


def test_bench_reports_every_stage_and_the_drops(tmp_path):
    result = edgeweed_command("bench", "--seconds", 1, "--fps", 1000, "--json", "--out", tmp_path)
    report = json.loads(result.stdout)
    assert {"preprocess", "infer", "decode", "map", "schedule", "total"} <= set(report["latency_ms"])
    for stage in report["latency_ms"].values():
        assert stage["p50"] <= stage["p95"] <= stage["p99"] <= stage["max"]
        assert stage["count"] == report["frames"]
    assert report["frames_dropped"] > 0
    assert cv2.imread(str(tmp_path / "latency.png")) is not None
