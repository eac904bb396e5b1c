import json
import pickle
import sys
from dataclasses import replace

import pytest
import safetensors.torch
import torch

import edgeweed
from edgeweed.core.errors import InputError
from edgeweed.networks.checkpoint import Checkpoint, load_checkpoint, save_checkpoint

WEIGHTS = {"a.weight": torch.rand(4, 3, 2, 2).contiguous(memory_format=torch.channels_last), "a.count": torch.tensor(3)}
SMALL = Checkpoint(
    "yolo11n", ("soja", "erva má"), {"soja": "crop"}, 64, 96, WEIGHTS, {"epoch": [2]}, {"m/0": WEIGHTS["a.weight"]}
)


def test_it_comes_back_as_it_was_saved(tmp_path):
    save_checkpoint(path := tmp_path / "new folder" / "a.safetensors", SMALL)
    for key, found in vars(load_checkpoint(path)).items():
        if key in ("weights", "training_tensors"):
            torch.testing.assert_close(found, getattr(SMALL, key), rtol=0, atol=0)
        else:
            assert found == getattr(SMALL, key)


def test_version_1_opens_and_is_not_balanced(tmp_path):
    header = {"version": 1, "network": "furrow", "classes": ["soil"], "roles": {}, "height_px": 64, "width_px": 96}
    metadata = {"edgeweed": json.dumps(header | {"training": None})}
    safetensors.torch.save_file({"weights/a": torch.ones(1)}, path := tmp_path / "a.safetensors", metadata)
    assert not load_checkpoint(path).balanced


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda data: data[:-5], "damaged"),
        (lambda data: b"", "damaged"),
        (lambda data: data.replace(b"height_px", b"height_mm"), "damaged"),
        (lambda data: data.replace(b'version\\": 2', b'version\\": 3'), "newer"),
        (lambda data: safetensors.torch.save({"a": torch.zeros(1)}), "not written by edgeweed"),
        (lambda data: pickle.dumps({"a": 1}), "pickle"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, spoil, words):
    save_checkpoint(path := tmp_path / "a.safetensors", SMALL)
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=words):
        load_checkpoint(path)


def test_pytorchs_own_format_is_never_opened(tmp_path):
    torch.save(WEIGHTS, tmp_path / "best.pt")
    with pytest.raises(InputError, match="pickle"):
        load_checkpoint(tmp_path / "best.pt")


def test_weights_of_another_network_are_refused():
    with pytest.raises(InputError, match="do not fit yolo11n"):
        SMALL.module()
    with pytest.raises(InputError, match="not a network"):
        replace(SMALL, network="resnet").module()


def test_without_torch_a_checkpoint_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"pip install .*\[train\]"):
        edgeweed.load("a.safetensors")
