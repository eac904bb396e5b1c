from functools import cache

import pytest

from edgeweed.networks.checkpoint import save_checkpoint
from edgeweed.rigs.stand_ins import stand_in
from edgeweed.training.export import export_checkpoint


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    """From a network's name to the paths of its checkpoint and its export, which are made once."""

    @cache
    def make(name, size=(64, 96)):
        path = tmp_path_factory.mktemp(name) / "net.safetensors"
        save_checkpoint(path, checkpoint := stand_in(name, size))
        path.with_suffix(".onnx").write_bytes(export_checkpoint(checkpoint).model.SerializeToString())
        return path, path.with_suffix(".onnx")

    return make
