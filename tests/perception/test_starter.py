import json

import onnx
import pytest

import edgeweed
from edgeweed.config.file import read_tables
from edgeweed.evaluation.lighting import study_light
from edgeweed.evaluation.photo import Examiner
from edgeweed.evaluation.score import ROBOT_CONF, score
from edgeweed.graphs.built import stamped_manifest
from edgeweed.perception.starter import FLOAT_FILE, INT8_FILE
from edgeweed.rigs.photos import PEANUT, labelled
from tests.support import edgeweed_command, soil


@pytest.mark.parametrize("backend", ["cpu", "onnxruntime"])
def test_its_accuracy_on_photos_that_it_never_learnt(shared, backend):
    cells = score(edgeweed.load("starter", backend=backend), labelled(PEANUT)).cells
    assert cells.weed_f1 >= 0.80
    assert cells.crop_f1 >= 0.97


def test_it_keeps_its_accuracy_and_spares_the_crop_in_other_light(shared):
    examiner = Examiner(edgeweed.load("starter"), labelled(PEANUT), ROBOT_CONF)
    study = study_light(examiner, labelled(PEANUT).samples, ["under-2", "warm", "cool", "shadow", "blur-4", "over-1"])
    for name, scores in study.conditions.items():
        assert scores.weed_f1 >= (0.75 if name == "over-1" else 0.78), name
        assert scores.crop_called_weed <= 0.015, name


def test_it_is_small_carries_its_licence_and_holds_no_photo():
    assert FLOAT_FILE.stat().st_size + INT8_FILE.stat().st_size <= 2_000_000
    for model in map(onnx.load, (FLOAT_FILE, INT8_FILE)):
        assert {entry.key: entry.value for entry in model.metadata_props}["license"] == "CC BY-SA 4.0"
    assert not getattr(stamped_manifest(onnx.load(INT8_FILE)).build.reference, "photo", None)


def test_a_config_names_it_from_any_folder(tmp_path):
    (tmp_path / "robot.toml").write_text('[perception]\nmodel = "starter"\n')
    see = edgeweed.load(read_tables(tmp_path / "robot.toml")["perception"]["model"])
    assert not see(soil()).weed_mask.any()


def test_it_builds_for_a_gpu(tmp_path):
    result = edgeweed_command("build", "starter", "--target", "gpu", "--json", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert (tmp_path / json.loads(result.stdout)["out"]).name == "starter-fp16.onnx"
    assert (tmp_path / "starter-fp16.onnx").is_file()
