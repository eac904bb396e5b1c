import json
import shutil
import socket

import cv2
import huggingface_hub
import numpy as np
import pytest
import torch

import edgeweed
from edgeweed.datasets.open import open_splits
from edgeweed.rigs.photos import PEANUT_TRAIN, labelled
from edgeweed.rigs.tapping import simulate_taps
from edgeweed.teach.describer import Describer
from edgeweed.teach.download import DEFAULT_TEACHER, teacher_folder
from edgeweed.teach.taps import Taps, parse_taps
from edgeweed.teach.teacher import Teacher
from edgeweed.training.machine import Machine


def test_taps_become_a_model_with_its_species_which_corrections_then_build_on(plot, quick, command, tmp_path):
    renamed = {"crop": "onion", "weed": "fat hen", "soil": "soil"}
    taps = [tap | {"class": renamed[tap["class"]]} for tap in plot.taps["taps"]]
    file = {"version": 1, "classes": {name: role for role, name in renamed.items()}, "taps": taps}
    (tmp_path / "taps.json").write_text(json.dumps(file))
    options = [plot.photos, "--taps", tmp_path / "taps.json", "--out", tmp_path / "lesson"]
    status, out, errors = command("teach", *options, *quick, "--epochs", 120, "--json")
    assert status == 0, errors
    made = json.loads(out)
    assert made["fit"], made["advice"]
    plants, true = edgeweed.load(made["model"])(cv2.imread(str(plot.photos / "13.png"))), plot.masks["13.png"]
    assert plants.class_mask("fat hen")[true == 2].mean() > 0.5
    assert plants.weed_mask[true == 1].mean() <= 2 * made["check"]["crop_at_risk"] + 0.002

    labels = open_splits(made["labels"])
    assert labels.train.roles == {"onion": "crop", "fat hen": "weed"}
    assert [sample.photo.name[:4] for sample in labels.val.samples] == ["0000", "0001", "0013"]
    assert "model-labelled" in (tmp_path / "lesson/model-1/labels/README.txt").read_text()

    (tmp_path / "taps.json").write_text(json.dumps(file | {"taps": taps[:1]}))
    status, out, errors = command("teach", *options, *quick[:2], "--improve", made["checkpoint"], "--epochs", 2)
    assert status == 0, errors
    assert all(words in out for words in ("NOT FIT TO SPRAY", "undertrained", "that you began with", "model-2"))
    improved = open_splits(tmp_path / "lesson/model-2/labels").val.samples[0]
    weeds = plot.masks[f"{int(improved.photo.name[:4])}.png"] == 2
    assert (improved.labels().class_map[weeds] == 2).mean() > 0.4, "no weed was tapped, so these are the model's"
    assert edgeweed.load(made["model"])


def test_two_photos_and_no_weed_tap_give_an_unchecked_model_for_indirect_mode(plot, quick, command, tmp_path):
    shutil.copytree(plot.photos, tmp_path / "photos", ignore=shutil.ignore_patterns("1?.png", "[2-9].png"))
    taps = [tap for tap in plot.taps["taps"][:15] if tap["class"] != "weed"]
    (tmp_path / "taps.json").write_text(json.dumps(plot.taps | {"taps": taps}))
    options = ["--taps", tmp_path / "taps.json", "--out", tmp_path / "lesson", "--epochs", 1, "--json"]
    status, out, errors = command("teach", tmp_path / "photos", *quick, *options)
    assert status == 0, errors
    made = json.loads(out)
    assert (made["fit"], made["mode"], made["precision"]) == (False, "indirect", "fp32")
    assert made["check"]["crop_at_risk"] is None
    assert edgeweed.load(made["model"]).classes == ("soil", "crop")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("nowhere", "does not exist"),
        ("empty", "holds no photos"),
        ("photos/0.png", "is one photo"),
        ("taps.json", "not a readable video"),
        ("photos --taps photos/0.png", "is not JSON"),
        ("photos --taps no-crop.json", "no crop is tapped"),
        ("photos --taps elsewhere.json", "other.png, which is not a readable photo"),
        ("photos --taps outside.json", "is outside 0.png"),
        ("photos --taps taps.json --minutes 0", "minutes"),
        ("photos --taps taps.json --size 100", "multiples of 32"),
        ("photos --taps taps.json --start taps.json", "not a checkpoint"),
        ("photos --taps taps.json --teacher empty", "has no config.json"),
        ("photos --taps taps.json --teacher cut", "cannot load the teacher"),
        ("photos --taps taps.json --out .", "is not of a lesson"),
        ("photos --taps taps.json --port 0", "opens no page"),
        ("photos --host 0.0.0.0", "needs a token"),
    ],
)
def test_bad_input_gets_one_clear_error(plot, quick, command, tmp_path, monkeypatch, line, words):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("EDGEWEED_TOKEN", raising=False)
    (tmp_path / "empty").mkdir()
    shutil.copytree(plot.photos, "photos", ignore=shutil.ignore_patterns("1?.png", "[2-9].png"))
    (shutil.copytree(quick[1], tmp_path / "cut") / "model.safetensors").write_bytes(b"cut")
    taps = plot.taps["taps"][:15]
    changes = {"taps": {}, "no-crop": {"class": "weed"}, "elsewhere": {"photo": "other.png"}, "outside": {"y_px": 192}}
    for name, change in changes.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(plot.taps | {"taps": [tap | change for tap in taps]}))
    status, out, errors = command("teach", *quick, *line.split())
    assert (status, out, errors.count("error: ")) == (2, "", 1)
    assert words in errors


def test_with_no_network_it_says_what_it_would_fetch_and_what_to_do(plot, command, tmp_path, monkeypatch):
    def offline(*_):
        raise socket.gaierror("Temporary failure in name resolution")

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    status, _, errors = command("teach", plot.photos, "--taps", plot.taps_file, "--out", tmp_path / "lesson")
    notice, error = errors.splitlines()
    assert (status, DEFAULT_TEACHER in notice, "--teacher a folder" in error) == (2, True, True)
    assert not (tmp_path / "lesson").exists()


def test_the_real_teacher_tells_peanut_from_weeds_after_a_few_taps(shared, begin, tmp_path):
    samples = [sample for sample in labelled(PEANUT_TRAIN).samples[::40] if len(set(sample.labels().classes)) == 2][:4]
    masks = {sample.photo.name: sample.labels().class_map for sample in samples}
    (tmp_path / "photos").mkdir()
    for sample in samples:
        shutil.copy(sample.photo, tmp_path / "photos")
    real = Describer(teacher_folder(DEFAULT_TEACHER), tmp_path / "patches", Machine(torch.device("cpu")), None)
    views, confusion = begin(tmp_path / "photos", real).views(), np.zeros((3, 3))
    for name, true in masks.items():  # each in turn, from 45 taps on the other three
        taps = simulate_taps({other: mask for other, mask in masks.items() if other != name}, seed=0)["taps"]
        np.add.at(confusion, (true, Teacher(Taps(taps=parse_taps(taps)), views).label(views[name]).classes), 1)
    _, of_crop, of_weed = confusion / confusion.sum(axis=1, keepdims=True)
    assert (of_crop[1] > 0.85, of_crop[2] < 0.03, of_weed[2] > 0.25) == (True, True, True)
