import contextlib
import csv
import io
import json
import sqlite3

import cv2
import httpx
import numpy as np
import pytest
from PIL import Image

import edgeweed
from edgeweed.core.errors import InputError
from edgeweed.perception.instances import find_instances
from edgeweed.web.history import History
from tests.support import soil

PHOTO = cv2.imencode(".jpg", soil(640, 640))[1].tobytes()


def test_results_are_kept_across_a_restart_exported_and_deleted(start_service, tmp_path):
    history = tmp_path / "history.sqlite"
    with start_service(history) as address:
        first = httpx.post(address + "api/photos?name==SUM(A1)&grid=2x2", content=PHOTO).json()
        second = httpx.post(address + "api/photos", files={"photo": ("secret-field.jpg", PHOTO)}).json()
    assert (first["counts"], first["weed_cells"]) == (
        {start_service.weed: 2, "crop": 1},
        [[0, 0], [0, 1], [1, 0], [1, 1]],
    )
    assert first["detections"][0] == {"class": "crop", "role": "crop", "score": 0.9, "box": [60, 160, 140, 240]}
    with start_service(history) as address, httpx.Client(base_url=address + "api/", timeout=30) as http:
        assert [json.loads(line) for line in http.get("export.jsonl").text.splitlines()] == [second, first]
        rows = list(csv.DictReader(io.StringIO(http.get("export.csv").content.decode("utf-8-sig"))))
        assert [(row["image"], row["count: crop"]) for row in rows] == [("secret-field.jpg", "1"), ("'=SUM(A1)", "1")]
        assert [photo["id"] for photo in http.get(f"photos?before={second['id']}").json()["photos"]] == [first["id"]]
        assert http.delete(f"photos/{second['id']}").json() == {"deleted": 1}
        assert b"secret-field" not in history.read_bytes()
        for path in (f"{second['id']}", f"{second['id']}/overlay.jpg", "9" * 30):
            assert http.get(f"photos/{path}").status_code == 404
        assert http.get(f"photos/{first['id']}").json() == first

        Image.new("1", (10_000, 9000)).save(huge := io.BytesIO(), "PNG")
        for body, status, words in (
            (b"", 400, "not a readable image"),
            (PHOTO[:-200], 400, "damaged"),
            (huge.getvalue(), 400, "over 80 megapixels"),
            (bytes(30_000_001), 413, "30 MB"),
            (iter([bytes(1_000_000)] * 31), 413, "30 MB"),
        ):
            answer = http.post("photos", content=body)
            assert (answer.status_code, words in answer.json()["error"]) == (status, True)
        assert http.delete("photos").json() == {"deleted": 1}


def test_a_file_that_is_not_our_history_is_left_alone(tmp_path):
    (tmp_path / "notes").write_text("a page of notes " * 100)
    History(tmp_path / "later")
    for name, change in (("theirs", "CREATE TABLE sheep (name)"), ("later", "PRAGMA user_version = 2")):
        with contextlib.closing(sqlite3.connect(tmp_path / name)) as database:
            database.execute(change)
    for name, words in (("notes", "not a database"), ("theirs", "another program"), ("later", "upgrade edgeweed")):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(InputError, match=words):
            History(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def test_where_there_are_only_pixels_each_region_is_a_plant():
    image = soil()
    image[100:140, 200:260] = image[300:320, 20:40] = (40, 160, 60)
    plants = find_instances(edgeweed.load(mode="green"), image).detections
    assert [(plant.name, plant.score) for plant in plants] == [("weed", None)] * 2
    np.testing.assert_allclose([plant.box for plant in plants], [[200, 100, 260, 140], [20, 300, 40, 320]], atol=1)
