"""A band must give what the whole frame gives there, for a network that sees no farther than the context."""

import cv2
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import edgeweed
from edgeweed.backends.choose import CPU_BACKENDS
from edgeweed.compiler.build import BuildOptions, build_model
from edgeweed.config.perception import PerceptionSettings
from edgeweed.core.errors import InputError
from edgeweed.core.latency import Stopwatch
from edgeweed.core.vision.band import Band
from edgeweed.core.vision.manifest import Manifest
from edgeweed.core.vision.plants import Plants
from edgeweed.graphs.built import stamp
from edgeweed.perception import network
from tests.perception.test_gpu_path import engine  # noqa: F401

HEIGHT, WIDTH = 192, 256


def blots(width, height, seed=0):
    """Blue for soil, green for crop and red for weed."""
    classes = np.random.default_rng(seed).choice(3, (12, 16), p=(0.7, 0.15, 0.15))
    return cv2.resize(np.eye(3, dtype=np.uint8)[classes] * 40 + 120, (width, height), interpolation=cv2.INTER_NEAREST)


def local_model(path, band_stride_px=16, shuffled=False):
    """Each class's score is the mean of its colour nearby, at a quarter of the input's size or, shuffled, at half."""
    weights = np.eye(3, dtype=np.float32)[::-1, :, None, None] * np.full((8, 8), 1 / 64, np.float32)
    weights = weights.repeat(4 if shuffled else 1, axis=0)
    last = ("DepthToSpace", {"blocksize": 2, "mode": "CRD"}) if shuffled else ("Relu", {})
    graph = helper.make_graph(
        [
            helper.make_node("Conv", ["images", "weights", "bias"], ["scores"], strides=[4, 4], pads=[2] * 4),
            helper.make_node(last[0], ["scores"], ["output0"], **last[1]),
        ],
        "local",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, "height", WIDTH])],
        [helper.make_tensor_value_info("output0", TensorProto.FLOAT, [1, 3, "rows", WIDTH // (2 if shuffled else 4)])],
        [
            numpy_helper.from_array(weights, "weights"),
            numpy_helper.from_array(np.float32([0.02, 0.01, 0]).repeat(len(weights) // 3), "bias"),
        ],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)
    size = {"height_px": HEIGHT, "width_px": WIDTH, "band_stride_px": band_stride_px}
    stamp(model, Manifest(classes=("soil", "crop", "weed"), layout="semantic", **size))
    onnx.save(model, path)
    return path


def built(path, precision, target):
    (path.parent / "photos").mkdir()
    for seed in range(24):
        cv2.imwrite(str(path.parent / "photos" / f"{seed}.png"), blots(WIDTH, HEIGHT, seed))
    options = BuildOptions(precision, target, path.parent / "photos", 1024, path.parent)
    onnx.save(build_model(PerceptionSettings(mode="model", model=path), options)[0], path)
    return path


def assert_bands_agree(see, frame):
    whole, bands = see(frame), see.prepare_bands(frame)
    assert len(bands) == 1 if see.on_gpu else len(bands) >= 2
    for band in bands:
        plants = see(frame, band)
        top, bottom = (round(share * len(frame)) for share in plants.rows)
        assert plants.rows == band.rows
        for found, expected in ((plants.weed_mask, whole.weed_mask), (plants.crop_mask, whole.crop_mask)):
            assert expected[top:bottom].mean() > 0.04
            assert (found[top:bottom] != expected[top:bottom]).mean() < 0.02
            assert not found[:top].any()
            assert not found[bottom:].any()


@pytest.mark.parametrize("size", [(960, 720), (640, 360), (300, 400), (WIDTH, HEIGHT), (1296, 966)])
@pytest.mark.parametrize("shuffled", [False, True])
def test_bands_of_an_export_for_any_shape_of_frame(tmp_path, size, shuffled):
    see = edgeweed.load(local_model(tmp_path / "m.onnx", shuffled=shuffled), backend="onnxruntime", threads=1)
    assert_bands_agree(see, blots(*size))


@pytest.mark.parametrize(
    ("precision", "backend", "shuffled"),
    [("int8", CPU_BACKENDS[-1], True), ("fp32", "onnxruntime", False), ("fp16", "tensorrt", True)],
)
def test_bands_of_a_built_file(tmp_path, engine, precision, backend, shuffled):  # noqa: F811
    path = built(
        local_model(tmp_path / "m.onnx", shuffled=shuffled), precision, "gpu" if backend == "tensorrt" else "cpu"
    )
    assert_bands_agree(edgeweed.load(path, backend=backend, threads=1), blots(640, 360))


def test_cameras_of_many_shapes_compile_nothing_more_and_share_no_padding(tmp_path, monkeypatch):
    see = edgeweed.load(local_model(tmp_path / "m.onnx"), backend="onnxruntime", threads=1)
    frames = [blots(*size) for size in ((640, 480), (640, 360), (640, 400), (300, 400), (640, 300))]
    see.compile_bands()
    monkeypatch.setattr(network, "start_backend", None)
    cases = [(frame, band) for frame in frames for band in (None, *see.prepare_bands(frame))]
    assert len(cases) > 15
    first = [see(*case).weed for case in cases]
    again = [see(*case).weed for case in reversed(cases)]
    assert all(map(np.array_equal, first, reversed(again)))


def test_a_wide_frame_is_inferred_without_its_padding(tmp_path):
    rows, masks, frame = [], [], blots(640, 360)
    for stride_px in (16, None):
        see = edgeweed.load(local_model(tmp_path / "m.onnx", stride_px), backend="onnxruntime", threads=1)
        rows.append(see._network.infer(frame, Stopwatch())[1].input_height)
        masks.append(see(frame).weed_mask)
    assert rows == [144, HEIGHT]
    assert (masks[0] != masks[1]).mean() < 0.01 < masks[0].mean()


@pytest.mark.parametrize(("stride_px", "mode"), [(None, "model"), (16, "indirect")])
def test_no_bands_where_they_would_be_wrong(tmp_path, stride_px, mode):
    see = edgeweed.load(local_model(tmp_path / "m.onnx", stride_px), mode=mode, backend="onnxruntime")
    assert see.prepare_bands(blots(640, 480)) == ()
    with pytest.raises(InputError, match="prepare_bands"):
        see(blots(640, 480), Band(80, HEIGHT))


def test_cells_of_a_band_are_the_whole_frames():
    weed = np.zeros((48, 64), bool)
    weed[9:11, 20:22] = weed[40:42, 5:7] = True
    band = Plants(640, 480, weed, ~weed).in_rows((1 / 12, 1 / 3))
    assert band.weed.shape == (12, 64)
    for rule in ("area", "centroid"):
        assert np.argwhere(band.weed_cells(6, 8, rule)).tolist() == [[1, 2]]
    assert np.argwhere(band.weed_mask)[[0, -1]].tolist() == [[90, 200], [109, 219]]
