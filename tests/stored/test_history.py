"""A history that an earlier release's `serve` kept."""

import hashlib
import json
import re
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

OVERLAY_SHA256 = {1: "7d9ae5cbd860f88c", 3: "a7f8ea0aa6d85c38"}


@pytest.fixture
def http(stored):
    command = [sys.executable, "-m", "edgeweed", "serve", "--port", "0", "--backend", "onnxruntime"]
    command += ["--model", stored / "models/boxes-fp32.onnx", "--history", stored / "history/history.sqlite"]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(found[0] for line in process.stderr if (found := re.search(r"http://\S+/", line)))
            with httpx.Client(base_url=address + "api/", timeout=120) as client:
                yield client
        finally:
            process.terminate()


def test_every_result_and_overlay_is_served_and_more_can_be_added(stored, http):
    expected = [json.loads(line) for line in (stored / "history/export.jsonl").read_text().splitlines()]
    found = [json.loads(line) for line in http.get("export.jsonl").text.splitlines()]
    assert [(photo["id"], photo["image"]) for photo in found] == [(3, "süd.png"), (1, "north.png")]
    for photo, written in zip(found, expected, strict=True):
        assert {key: photo[key] for key in written} == written
        overlay = http.get(f"photos/{photo['id']}/overlay.jpg").content
        assert hashlib.sha256(overlay).hexdigest().startswith(OVERLAY_SHA256[photo["id"]])

    assert http.post("photos", content=(stored / "field/images/3.png").read_bytes()).json()["id"] == 4
    assert http.get("photos").json()["total"] == 3
    assert len(http.get("export.csv").text.splitlines()) == 1 + 3
