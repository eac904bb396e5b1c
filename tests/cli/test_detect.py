import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

import edgeweed
from edgeweed.sim.field import Field, row_crop
from tests.support import assert_refused, constant_model, edgeweed_command, raw, soil

WEEDY = soil()
WEEDY[100:130, 200:270] = (40, 160, 60)


def records(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_one_bad_photo_loses_no_other_result_and_no_input_is_overwritten(tmp_path):
    for name in ("a.jpg", "a.png", "a_weeds.jpg"):
        cv2.imwrite(str(tmp_path / name), WEEDY)
    (tmp_path / "0.jpg").write_text("not a photo")
    before = (tmp_path / "a_weeds.jpg").read_bytes()
    result = edgeweed_command("detect", tmp_path, "--mode", "green", "--json", "--out", tmp_path)
    assert_refused(result, "0.jpg", "damaged")
    assert [record["weed_cells"] for record in records(result)] == [[[1, 2], [1, 3]]] * 3
    assert len(list(tmp_path.iterdir())) == 7
    assert (tmp_path / "a_weeds.jpg").read_bytes() == before


def test_the_json_record(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), soil())
    model = constant_model(tmp_path / "m.onnx", [raw(6, (20, 30, 20, 10, 0, 0.75))], names="['soy', 'grass']")
    options = ("--model", model, "--crop", "soy", "--weed", "grass", "--cells", "centroid", "--grid", "3x4", "--json")
    result = edgeweed_command("detect", tmp_path / "a.png", *options)
    assert "back end: " in result.stderr
    detection = {"class": "grass", "role": "weed", "score": 0.75, "box": [100, 170, 300, 270]}
    expected = {"image": "a.png", "width": 640, "height": 480, "weed_cells": [[1, 1]], "detections": [detection]}
    doubt = edgeweed.load(model, crop="soy", weed="grass")(soil()).doubt
    assert records(result) == [expected | {"path": str(tmp_path / "a.png"), "doubt": doubt}]


def test_a_video_loses_no_frame(tmp_path):
    writer = cv2.VideoWriter(str(tmp_path / "clip.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 200, (640, 480))
    for frame in range(20):
        writer.write(WEEDY if frame % 2 else soil())
    writer.release()
    found = records(edgeweed_command("detect", tmp_path / "clip.avi", "--mode", "green", "--json"))
    assert [(record["frame"], bool(record["weed_cells"])) for record in found] == [(n, n % 2) for n in range(20)]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--model", "none.onnx"], "none.onnx"),
        (["--model", "best.pt"], "export"),
        ([], "needs a model"),
        (["--mode", "green", "--grid", "6"], "6x8"),
        (["--mode", "green", "--conf", "25"], "conf = 25"),
    ],
)
def test_bad_options(tmp_path, options, words):
    cv2.imwrite(str(tmp_path / "a.png"), soil())
    assert_refused(edgeweed_command("detect", tmp_path, *options), words)


def test_neither_torch_nor_telemetry_is_loaded(tmp_path):
    script = "import sys, edgeweed; edgeweed.load(sys.argv[1]); print(*sys.modules)"
    model = constant_model(tmp_path / "m.onnx", [raw(6)])
    modules = subprocess.check_output([sys.executable, "-c", script, model], text=True).split()
    assert "onnxruntime" in modules
    assert not {"torch", "openvino_telemetry"} & set(modules)


def test_many_large_turned_photos_keep_their_order_size_and_cells(tmp_path):
    image = Field(row_crop(0, 2000, 640, 0)).photograph(1000, 0, 640, 1601, 1201)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(image[..., ::-1])).save(tmp_path / "0.jpg", quality=95, exif=exif)
    for number in range(1, 100):
        cv2.imwrite(str(tmp_path / f"{number}.png"), soil(8, 8 + number))
    result = edgeweed_command("detect", tmp_path, "--model", "starter", "--json", "--out", tmp_path / "out")
    first, *others = map(json.loads, result.stdout.splitlines())
    assert [found["width"] for found in others] == list(range(9, 108))
    assert (first["height"], first["width"]) == cv2.imread(str(tmp_path / "out/0_weeds.jpg")).shape[:2] == (1201, 1601)
    whole = set(map(tuple, np.argwhere(edgeweed.load("starter")(image).weed_cells(6, 8)).tolist()))
    assert len(whole ^ set(map(tuple, first["weed_cells"]))) <= 3 < len(whole) / 3
