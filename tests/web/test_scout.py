import contextlib
import csv
import io
import json
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import httpx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import edgeweed
from edgeweed.core.errors import InputError
from edgeweed.perception.instances import find_instances
from edgeweed.perception.overlay import UNSEEN, draw_overlay
from edgeweed.web.exif import time_and_place
from edgeweed.web.history import History
from tests.support import constant_model, raw, rows, soil
from tests.web.scouting import LEAF, DoubtsTheDark, gps_tags, names, photo, post, serving

PHOTO = cv2.imencode(".jpg", soil(640, 640))[1].tobytes()
RELEASED = Path(__file__).with_name("history-v1")  # a history that release 0.2.0 wrote, and its own exports of it


def table(data):
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"))))


def test_results_are_kept_across_a_restart_exported_and_deleted(start_service, tmp_path):
    history = tmp_path / "history.sqlite"
    with start_service(history) as address:
        first = httpx.post(address + "api/photos?name==SUM(A1)&grid=2x2", content=PHOTO, timeout=60).json()
        second = httpx.post(address + "api/photos", files={"photo": ("secret-field.jpg", PHOTO)}, timeout=60).json()
    assert (first["counts"], first["weed_cells"]) == (
        {start_service.weed: 2, "crop": 1},
        [[0, 0], [0, 1], [1, 0], [1, 1]],
    )
    assert first["detections"][0] == {"class": "crop", "role": "crop", "score": 0.9, "box": [60, 160, 140, 240]}
    with start_service(history) as address, httpx.Client(base_url=address + "api/", timeout=30) as http:
        assert [json.loads(line) for line in http.get("export.jsonl").text.splitlines()] == [second, first]
        lines = table(http.get("export.csv").content)
        assert [(row["image"], row["count: crop"]) for row in lines] == [("secret-field.jpg", "1"), ("'=SUM(A1)", "1")]
        assert [each["id"] for each in http.get(f"photos?before={second['id']}").json()["photos"]] == [first["id"]]
        assert http.delete(f"photos/{second['id']}").json() == {"deleted": 1}
        assert b"secret-field" not in history.read_bytes()
        for path in (f"{second['id']}", f"{second['id']}/overlay.jpg", f"{second['id']}/thumbnail.jpg", "9" * 30):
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
    for name, change in (("theirs", "CREATE TABLE sheep (name)"), ("later", "PRAGMA user_version = 3")):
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
    plants = find_instances(edgeweed.load(mode="green"), image).plants.detections
    assert [(plant.name, plant.score) for plant in plants] == [("weed", None)] * 2
    np.testing.assert_allclose([plant.box for plant in plants], [[200, 100, 260, 140], [20, 300, 40, 320]], atol=1)


@pytest.mark.parametrize("mode", ["model", "indirect"])
def test_with_a_box_detector_cover_is_the_green_inside_the_boxes(tmp_path, mode):
    model = constant_model(tmp_path / "m.onnx", [raw(6, [16, 16, 32, 32, 0.9, 0], [48, 48, 32, 32, 0, 0.8])])
    image = soil(640, 640)
    image[100:228, 100:260] = image[400:464, 400:528] = LEAF  # 5% of the photo in the crop's box, and 2% in the weed's
    with serving(tmp_path / "history", edgeweed.load(model, mode=mode, backend="onnxruntime")) as http:
        result = post(http, "a.png", cv2.imencode(".png", image)[1].tobytes())
    assert (result["weed_percent"], result["crop_percent"], result["cover_from"]) == (2, 5, "green in boxes")


def test_cover_is_a_share_of_what_was_seen_and_an_unseen_photo_has_none(tmp_path):
    with serving(tmp_path / "history") as http:
        results = [post(http, f"{dark}", photo(10, dark)) for dark in (0, 50, 100)]
        assert names(http, sort="weed-least") == ["0", "50", "100"]
        assert names(http, sort="weed") == ["50", "0", "100"]
        unseen = table(http.get("export.csv").content)[0]
    assert [(each["weed_percent"], each["seen_percent"], each["doubt"]) for each in results] == [
        (10, 100, None),
        (20, 50, "it is too dark"),
        (None, 0, "it is too dark"),
    ]
    assert (unseen["weed_percent"], unseen["count: weed"], unseen["doubt"]) == ("", "", "it is too dark")


def test_a_photo_that_fills_the_detectors_rows_has_no_cover(tmp_path):
    model = constant_model(tmp_path / "m.onnx", [rows(300, 6, *[[8, 8, 24, 24, 0.9, 1]] * 300)])
    cover = find_instances(edgeweed.load(model, layout="final", backend="onnxruntime"), soil()).cover()
    assert (cover["weed_percent"], "max_det" in cover["doubt"]) == (None, True)


def test_the_overlay_hatches_what_was_not_seen():
    image = soil()
    image[240:] = 0
    plants = DoubtsTheDark()(image)
    hatched = (draw_overlay(image, plants, plants.weed_cells(6, 8), 0, legend=False) == UNSEEN).all(axis=2)
    assert (hatched[:240].any(), hatched[240:].mean() > 0.1) == (False, True)


def test_a_repeated_upload_is_stored_once_even_at_the_same_time_or_after_a_restart(tmp_path):
    key = {"idempotency-key": "one"}
    with serving(tmp_path / "history") as http, ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: post(http, "a", photo(10), headers=key), range(4)))
    with serving(tmp_path / "history") as http:
        assert [post(http, "a", photo(10), headers=key)] * 4 == answers
        post(http, "another with that key", photo(20), headers=key)
        post(http, "without a key", photo(10))
        assert names(http) == ["without a key", "another with that key", "a"]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_a_photo_keeps_its_own_time_and_place_in_the_exports_too(tmp_path, kind):
    own = {"taken": "2026-05-03T09:12:44-04:00", "latitude_deg": -33.86, "longitude_deg": -70.5}
    with serving(tmp_path / "history") as http:
        result = post(http, "a", photo(taken="2026:05:03 09:12:44", offset="-04:00", gps=gps_tags(), kind=kind))
        assert own.items() <= result.items()
        assert http.get("export.jsonl").json() == result
        assert {key: str(value) for key, value in own.items()}.items() <= table(http.get("export.csv").content)[
            0
        ].items()


@pytest.mark.parametrize(
    ("tags", "stated"),
    [
        ({}, {}),
        ({"taken": "2026:05:03 09:12:44", "offset": "   :  "}, {"taken": "2026-05-03T09:12:44"}),
        ({"taken": "0000:00:00 00:00:00", "gps": gps_tags(north="N")}, {"latitude_deg": 33.86, "longitude_deg": -70.5}),
        ({"taken": "2026:05:03 09:12:44", "offset": (1, 2)}, {"taken": "2026-05-03T09:12:44"}),
        ({"taken": "1970:01:01 00:00:03"}, {}),
        ({"gps": gps_tags(latitude=(0, 0, 0), longitude=(0, 0, 0))}, {}),
        ({"gps": gps_tags(status="V")}, {}),
        ({"gps": gps_tags(latitude=(91, 0, 0))}, {}),
        ({"gps": gps_tags(north="")}, {}),
    ],
)
def test_a_time_or_place_that_the_camera_did_not_know_is_not_made_up(tags, stated):
    assert {key: value for key, value in time_and_place(photo(**tags)).items() if value is not None} == stated


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.dictionaries(st.integers(0, 240), st.integers(0, 255), max_size=6))
def test_damaged_exif_never_stops_a_photo(damage):
    data = bytearray(photo(taken="2026:05:03 09:12:44", offset="+02:00", gps=gps_tags(), kind="JPEG"))
    start = data.index(b"Exif") + 6
    for place, byte in damage.items():
        data[start + place] = byte
    json.dumps(time_and_place(bytes(data)), allow_nan=False)


def test_the_history_is_sorted_and_searched_and_has_thumbnails(tmp_path):
    with serving(tmp_path / "history") as http:
        post(http, "North 10", photo(30, taken="2026:05:03 09:00:00", offset="-04:00"))
        post(http, "Östra 50%", photo(0, taken="2026:05:01 09:00:00"))
        last = post(http, "north 9", photo(10, taken="2026:05:03 10:00:00", offset="+02:00"))
        assert names(http, sort="name") == ["north 9", "North 10", "Östra 50%"]
        assert names(http, sort="taken") == names(http, sort="taken-oldest")[::-1] == names(http, sort="weed")
        assert names(http, sort="weed", limit=2) == ["North 10", "north 9"]
        for search in ("NORTH", "weed", "2026-05-03 nor"):
            assert names(http, search=search) == ["north 9", "North 10"]
        assert names(http, search="östra") == names(http, search="%") == ["Östra 50%"]
        assert names(http, search="' OR 1 --") == []
        assert {"total": 3, "matching": 2}.items() <= http.get("photos?search=north&limit=1").json().items()
        for query in ({"sort": "id; --"}, {"limit": "-1"}, {"search": "a " * 101}):
            assert next(iter(query)) in http.get("photos", params=query).json()["error"]
        assert Image.open(io.BytesIO(http.get(f"photos/{last['id']}/thumbnail.jpg").content)).size == (160, 100)


def test_a_history_of_version_1_opens_with_nothing_lost(tmp_path):
    history = Path(shutil.copy(RELEASED / "history.sqlite", tmp_path))
    with contextlib.closing(sqlite3.connect(history)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (1,)
        overlays = dict(database.execute("SELECT id, overlay FROM details"))
    with serving(history) as http:
        assert http.get("export.jsonl").content == (RELEASED / "export.jsonl").read_bytes()
        lines = zip(table((RELEASED / "export.csv").read_bytes()), table(http.get("export.csv").content), strict=True)
        for then, now in lines:
            assert list(now.items())[: len(then)] == list(then.items())
        assert {number: http.get(f"photos/{number}/overlay.jpg").content for number in (1, 3, 4)} == overlays
        assert names(http, search="north", sort="name") == ["=north 9.jpg", "north 10.jpg"]
        assert http.get("photos/3/thumbnail.jpg").status_code == 200
        assert post(http, "new", photo())["id"] == 6  # 5 was deleted, and an id is never used again


def test_an_upgrade_that_is_killed_leaves_the_history_as_it_was(tmp_path):
    history = Path(shutil.copy(RELEASED / "history.sqlite", tmp_path))
    dies_at_the_last_photo = (
        "import os, sys; from edgeweed.web import history; add = history._add_lookup;"
        "history._add_lookup = lambda *row: os._exit(9) if row[1] == 4 else add(*row);"
        "history.History(sys.argv[1])"
    )
    assert subprocess.run([sys.executable, "-c", dies_at_the_last_photo, history], check=False).returncode == 9
    assert history.read_bytes() == (RELEASED / "history.sqlite").read_bytes()
    assert [each["id"] for each in History(history).summaries()] == [4, 3, 1]
