import numpy as np
import pytest

import edgeweed
from edgeweed.backends.choose import CPU_BACKENDS
from edgeweed.core.errors import InputError, ModelOutputError
from tests.support import ANCHORS, SIDE, constant_model, raw, rows, soil

FRAME = soil(64, 128)  # halved, with 16 px of padding above and below
BOX = (20, 8, 60, 48)
CENTRED, CORNERS = (20, 30, 20, 20), (10, 20, 30, 40)
LEFT_HALF = np.where(np.arange(16) < 5, 1, -1).astype(np.float32) * np.ones((1, 1, 16, 1), np.float32)

LAYOUTS = {
    "raw": ([raw(6, (*CENTRED, 0.1, 0.8), (21, 30, 20, 20, 0, 0.7))], {"task": "detect"}),
    "v5": ([rows(3 * ANCHORS, 7, (*CENTRED, 0.8, 0, 1), (50, 30, 9, 9, 0.4, 0, 0.4))], {}),
    "end to end": ([rows(300, 6, (*CORNERS, 0.8, 1), (1, 20, 5, 30, 0.1, 0))], {"end2end": "True"}),
    "nms": ([rows(300, 6, (*CORNERS, 0.8, 1))], {"end2end": "False", "args": "{'nms': True}"}),
    "one-class v5": ([rows(3 * ANCHORS, 6, (*CENTRED, 0.8, 1))], {"names": "['weed']"}),
    "old v10": ([rows(300, 6, (*CORNERS, 0.8, 0))], {"names": "{0: 'weed'}", "task": "detect"}),
    "raw masks": ([raw(7, (*CENTRED, 0.1, 0.8, 1)), LEFT_HALF], {"task": "segment"}),
    "v5 masks": ([rows(3 * ANCHORS, 8, (*CENTRED, 0.8, 0, 1, 1)), LEFT_HALF], {}),
    "final masks": ([rows(300, 7, (*CORNERS, 0.8, 1, 1)), LEFT_HALF], {"task": "segment", "end2end": "True"}),
}


def load(tmp_path, outputs, metadata, backend="onnxruntime", **keys):
    return edgeweed.load(constant_model(tmp_path / "m.onnx", outputs, **metadata), backend=backend, **keys)


@pytest.mark.parametrize("backend", CPU_BACKENDS)
@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_same_weed(tmp_path, name, backend):
    plants = load(tmp_path, *LAYOUTS[name], backend)(FRAME)
    (weed,) = plants.detections
    assert (weed.name, weed.role, weed.score, weed.box) == ("weed", "weed", pytest.approx(0.8), pytest.approx(BOX))
    expected = np.zeros(FRAME.shape[:2], bool)
    expected[8:48, 20 : 40 if "masks" in name else 60] = True
    assert np.array_equal(plants.weed_mask, expected)
    assert not plants.crop_mask.any()


def test_nms_keeps_a_crop_that_a_weed_overlaps(tmp_path):
    plants = load(tmp_path, [raw(6, (*CENTRED, 0, 0.9), (*CENTRED, 0.3, 0))], {})(FRAME)
    assert [detection.role for detection in plants.detections] == ["weed", "crop"]


@pytest.mark.parametrize("form", ["map", "logits", "lone map", "lone logits"])
def test_semantic_forms(tmp_path, form):
    weed = np.zeros((1, SIDE, SIDE), np.float32)
    weed[0, 20:40, 10:30] = 1
    output = {
        "map": (2 * weed).astype(np.uint8),
        "logits": np.stack([1 - weed, 0 * weed, weed], axis=1),
        "lone map": weed.astype(np.uint8),
        "lone logits": weed[None] - 0.5,
    }[form]
    names = "['weed']" if "lone" in form else "['soil', 'crop', 'weed']"
    mask = load(tmp_path, [output], {"task": "semantic", "names": names})(FRAME).weed_mask
    assert mask[8:48, 20:60].all()
    assert mask.sum() == 1600


def test_a_dynamic_model_is_padded_only_to_its_stride(tmp_path):
    metadata = {"shape": ("n", 3, "h", "w"), "imgsz": "[64, 64]", "stride": "32"}
    see = load(tmp_path, [raw(6, (20, 14, 20, 20, 0, 0.8))], metadata)
    assert see(FRAME).detections[0].box == pytest.approx(BOX)
    assert see(soil(64, 64)).detections[0].box == pytest.approx((10, 4, 30, 24))


@pytest.mark.parametrize(
    ("outputs", "metadata", "words"),
    [
        ([raw(7)], {"task": "obb"}, "'obb'"),
        ([raw(9)], {"task": "pose"}, "no usable kpt_shape"),
        ([raw(9)], {"task": "pose", "kpt_shape": "[1, 4]"}, "no usable kpt_shape"),
        ([raw(9)], {"task": "pose", "kpt_shape": "[2, 3]"}, "is no YOLO"),
        (
            [raw(10)],
            {"kpt_shape": "[2, 2]", "kpt_names": "{0: ['stem', 'a'], 1: ['a', 'stem']}"},
            "the same one",
        ),
        ([rows(300, 6)], {"head": "RTDETRDecoder", "end2end": "True"}, "RT-DETR"),
        ([rows(300, 6)], {"description": "Ultralytics rt-detr-l model"}, "RT-DETR"),
        ([rows(300, 6)], {}, "ambiguous"),
        ([rows(ANCHORS, 6)], {}, "ambiguous"),
        ([rows(300, 6, (0.5, 0.5, 0.1, 0.1, 0.9, 0))], {"names": "['weed']"}, "ambiguous"),
        ([rows(300, 8)], {"names": "['a', 'b', 'c']"}, "ambiguous"),
        ([raw(7)], {}, r"\[1, 7, 84\] is no YOLO"),
        ([raw(6)], {"end2end": "True"}, "not the 'final' layout"),
        ([raw(6)], {"names": ""}, "does not name its classes"),
        ([raw(6)], {"names": "{0: 'a', 2: 'b'}"}, "each class"),
        ([raw(6)], {"names": "__import__('os').getcwd()"}, "not a plain value"),
        ([raw(6)], {"shape": (4, 3, SIDE, SIDE)}, "batch=1"),
        ([raw(6)], {"shape": (1, 1, SIDE, SIDE)}, "float RGB"),
    ],
)
def test_other_layouts_are_refused_by_name(tmp_path, outputs, metadata, words):
    with pytest.raises(InputError, match=rf"m\.onnx: .*{words}"):
        load(tmp_path, outputs, metadata)


def test_the_user_can_state_what_the_file_does_not(tmp_path):
    see = load(tmp_path, [rows(300, 6, (*CORNERS, 0.8, 1))], {"names": ""}, classes=["crop", "weed"], layout="final")
    assert see(FRAME).detections[0].box == pytest.approx(BOX)


@pytest.mark.parametrize("row", [(*CORNERS, np.nan, 1), (np.inf, 0, 0, 0, 0.9, 1), (*CORNERS, 0.8, 2)])
def test_nonsense_never_reads_as_a_clean_field(tmp_path, row):
    with pytest.raises(ModelOutputError):
        load(tmp_path, [rows(300, 6, row)], {"end2end": "True"})(FRAME)


@pytest.mark.parametrize("backend", CPU_BACKENDS)
@pytest.mark.parametrize(("classes", "bad"), [(1, 0), (3, 0), (3, 2), (12, 5)])
def test_nan_is_not_lost_in_the_choice_of_class(tmp_path, classes, bad, backend):
    logits = np.zeros((1, classes, SIDE, SIDE), np.float32)
    logits[0, bad, 30, 30] = np.nan
    with pytest.raises(ModelOutputError):
        load(tmp_path, [logits], {"task": "semantic", "names": repr(list("abcdefghijkl"[:classes]))}, backend)(FRAME)


@pytest.mark.parametrize(
    ("name", "keys", "role"),
    [
        ("Weed: amaranthus", {}, "weed"),
        ("crops", {}, "crop"),
        ("grass", {}, "other"),
        ("not weed", {}, "other"),
        ("knotweed", {}, "other"),
        ("grass", {"weed": "Grass"}, "weed"),
        ("maïs doux", {"crop": ["mai\u0308s doux"]}, "crop"),
        ("weed", {"ignore": ["weed"]}, "other"),
    ],
)
def test_only_a_stated_role_counts(tmp_path, name, keys, role):
    see = load(tmp_path, [raw(5, (*CENTRED, 0.8))], {"names": repr([name])}, **keys)
    plants = see(FRAME)
    assert plants.detections[0].role == role
    assert plants.weed_mask.any() == (role == "weed")
    assert bool(see.unstated_classes) == (role == "other" and not keys)


@pytest.mark.parametrize(
    ("keys", "words"),
    [({"crop": ["crpo"]}, "did you mean crop"), ({"crop": "weed", "weed": "weed"}, "two roles"), ({"cnof": 1}, "conf")],
)
def test_bad_keys(tmp_path, keys, words):
    with pytest.raises(InputError, match=words):
        load(tmp_path, [raw(6)], {}, **keys)


def test_a_model_cut_off_anywhere_is_refused(tmp_path):
    path = constant_model(tmp_path / "m.onnx", [raw(6)])
    data = path.read_bytes()
    for length in [*range(0, len(data), 37), len(data) - 1]:
        path.write_bytes(data[:length])
        with pytest.raises(InputError, match=r"m\.onnx"):
            edgeweed.load(path, backend="onnxruntime")
