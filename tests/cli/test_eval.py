import json
import os
import re

import cv2
import pytest

from edgeweed.core.vision.light import ORDINARY
from tests.labelled import LAYOUTS, make, mask
from tests.support import assert_refused, constant_model, edgeweed_command, raw, soil

CLASSES = '[soil]\nsoil = 0\n[crop]\nmaize = 1\n[weed]\n"$\\\\x$ 草" = 2\n'


@pytest.fixture
def field(tmp_path):
    files = {"classes.toml": CLASSES}
    for subset, weed in (("dense", (32, 32, 64, 64)), ("low light", (0, 32, 32, 64))):
        files[f"{subset}/images/a.jpg"] = soil(64, 64)
        files[f"{subset}/masks/a.png"] = mask(boxes=((0, 0, 16, 16), weed), shape=(64, 64))
    return make(tmp_path / "field", files)


def test_scores_subsets_and_pictures_without_torch(tmp_path, field):
    output = raw(6, [8, 8, 16, 16, 0.9, 0], [48, 48, 32, 32, 0, 0.62])
    model = constant_model(tmp_path / "m.onnx", [output], names="{0: 'corn', 1: '$\\\\x$ 草'}")
    options = "--crop", "corn, maize", "--weed", "$\\x$ 草", "--backend", "onnxruntime", "--out", tmp_path / "out"
    env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    result = edgeweed_command("eval", field, "--model", model, *options, "--json", env=env)
    report = json.loads(result.stdout)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "onnxruntime" in imported
    assert "torch" not in imported
    assert "Warning" not in result.stderr
    assert {name: subset["cells"]["weed_f1"] for name, subset in report["subsets"].items()} == {
        "dense": 1,
        "low light": 0,
    }
    assert list(report["boxes"]["by_class"]) == ["crop", "$\\x$ 草"]
    assert report["recommended"]["conf"] < 0.62
    assert [row["path"] for row in report["worst"]] == [str(field / "low light/images/a.jpg")]
    assert json.loads((tmp_path / "out/report.json").read_text()) == report
    for name in ("pr-curves.png", "confusion.png", "thresholds.png", "error-map.png", "worst.png"):
        assert cv2.imread(str(tmp_path / "out" / name)).std() > 10


def test_green_takes_roles_for_the_data_alone(field):
    result = edgeweed_command("eval", field, "--mode", "green", "--crop", "maize")
    assert result.returncode == 0, result.stderr
    assert "0.0% of the crop" in result.stdout
    assert "low light" in result.stdout


def test_light_changes_the_scores(tmp_path):
    photo, labels = soil(64, 64), mask(boxes=((0, 0, 16, 16), (32, 32, 64, 64)), shape=(64, 64))
    photo[labels > 0] = (50, 160, 60)
    field = make(tmp_path / "field", {"classes.toml": CLASSES, "images/a.png": photo, "masks/a.png": labels})
    options = "eval", field, "--mode", "green", "--light", "no-ir-filter,ordinary"
    scores = json.loads(edgeweed_command(*options, "--json").stdout)["light"]["conditions"]
    assert list(scores) == ["clean", "no-ir-filter", *ORDINARY]
    assert scores["clean"]["crop_called_weed"] > 0.9  # `green` spares nothing
    assert scores["clean"]["vegetation_f1"] > 0.9 > 0.1 > scores["no-ir-filter"]["vegetation_f1"]
    assert re.search(r"^shadow +ordinary ", edgeweed_command(*options).stdout, re.MULTILINE)


def test_refusals(field):
    assert_refused(edgeweed_command("eval", field, "--mode", "green", "--light", "shaddow"), "did you mean shadow")
    assert_refused(
        edgeweed_command("eval", field, "--mode", "green", "--crop", "maise"), "--crop", "did you mean maize"
    )
    assert_refused(
        edgeweed_command("eval", field, "--mode", "green", "--out", field / "dense/images"), "among the data"
    )


def test_each_bad_label_has_its_line(tmp_path):
    result = edgeweed_command(
        "eval", make(tmp_path, LAYOUTS["YOLO boxes"] | {"labels/a.txt": "x\ny"}), "--mode", "green"
    )
    assert result.returncode == 2
    assert ["a.txt, line" in line for line in result.stderr.splitlines()] == [False, True, True]


def test_an_earlier_models_charts_go_and_the_users_own_stay(command, field, tmp_path):
    model, out = constant_model(tmp_path / "m.onnx", [raw(6, (20, 30, 20, 10, 0, 0.75))]), tmp_path / "out"
    assert command("eval", field, "--model", model, "--crop", "maize", "--out", out)[0] == 0
    (out / "thresholds.png").write_text("mine")
    assert (out / "pr-curves.png").exists()
    status, _, errors = command("eval", field, "--mode", "green", "--crop", "maize", "--out", out)
    assert (status, "stays" in errors) == (0, False)
    assert not (out / "pr-curves.png").exists()
    assert (out / "thresholds.png").read_text() == "mine"
    assert json.loads((out / "report.json").read_text())["mode"] == "green"
