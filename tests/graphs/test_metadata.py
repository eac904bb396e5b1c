"""Whatever a model's metadata holds, it gives a manifest within the limits or a refusal."""

import contextlib
import json

import onnx
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from edgeweed.core.errors import InputError
from edgeweed.graphs.metadata import read_manifest
from tests.support import constant_model, raw

SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8)
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(SCALARS, inner, max_size=3))
MANIFEST = {"version": 2, "classes": ["crop", "weed"], "height_px": 64, "width_px": 64, "layout": "raw"}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return onnx.load(constant_model(tmp_path_factory.mktemp("model") / "m.onnx", [raw(6)], shape=(1, 3, "h", "w")))


def assert_sound_or_refused(model, metadata):
    onnx.helper.set_model_props(model, metadata)
    with contextlib.suppress(InputError):
        manifest = read_manifest(model)
        sizes = manifest.height_px, manifest.width_px, manifest.stride_px, manifest.band_stride_px
        assert all(size is None or (type(size) is int and 0 < size <= 8192) for size in sizes)
        assert all(name.encode() is not None for name in manifest.classes)


@given(
    st.sampled_from(["names", "imgsz", "stride", "args", "task", "end2end"]), VALUES.map(repr) | st.text(max_size=30)
)
@example("imgsz", "True")
@example("names", r"['\ud800']")
@example("names", "[0x" + "f" * 5000 + "]")
@example("imgsz", "0x" + "f" * 5000)
def test_a_trainers_metadata(model, key, text):
    assert_sound_or_refused(model, {"names": "['crop', 'weed']", key: text})


@given(st.sampled_from([*MANIFEST, "roles", "stride_px", "band_stride_px", "build"]), VALUES.map(json.dumps))
@example("height_px", "1000000")
@example("stride_px", "-1")
@example("band_stride_px", "0")
@example("version", "9" * 5000)
def test_our_own_manifest(model, key, text):
    assert_sound_or_refused(model, {"edgeweed": json.dumps(MANIFEST | {key: "?"}).replace('"?"', text)})


def test_an_input_of_a_billion_pixels_is_refused_before_it_is_made(tmp_path):
    path = constant_model(tmp_path / "m.onnx", [raw(6)], shape=(1, 3, 40_000, 40_000))
    with pytest.raises(InputError, match="8192"):
        read_manifest(onnx.load(path))
