from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pycocotools import mask as reference

import edgeweed
from edgeweed.config.perception import PerceptionSettings
from edgeweed.core.errors import InputError
from edgeweed.core.masks.patch import Patch
from edgeweed.core.vision.plants import Plants
from edgeweed.datasets.open import ClassChoice, open_dataset
from edgeweed.evaluation.objects import to_runs
from edgeweed.evaluation.score import MAP_CONF, score
from edgeweed.evaluation.study import ThresholdResult, recommend
from edgeweed.perception.decode import Boxes
from edgeweed.perception.findings import Instances
from edgeweed.perception.letterbox import Letterbox
from edgeweed.perception.perceiver import Perceiver, Survey
from edgeweed.rigs.coco_reference import our_figures, their_figures
from edgeweed.rigs.photos import MODELS, PEANUT
from tests.labelled import make, mask, outline
from tests.support import constant_model, raw, soil

WIDTH, HEIGHT = 320, 240  # so a cell is 20 pixels square
CROP, WEED = (20, 20, 120, 120), (200, 100, 240, 140)


class Scripted(Perceiver):
    """Gives each photo its rows of (class, score, box), with the ellipse in each box as its mask.

    Photos are scored side by side, so it knows each by the number in its first pixel.
    """

    def __init__(self, photos, classes=("crop", "weed"), roles=("crop", "weed"), masks=False):
        super().__init__(PerceptionSettings(mode="model", model=Path("scripted")))
        self.classes, self.roles, self._photos, self._masks = classes, roles, list(photos), masks

    def _find(self, frame, watch):
        raise AssertionError("scoring needs only a survey")

    def _survey(self, frame):
        rows = sorted(self._photos[int(frame[0, 0, 0]) % len(self._photos)], key=lambda row: -row[1])
        classes, scores, corners = (np.array([row[column] for row in rows]) for column in range(3))
        x1, y1, x2, y2 = corners.reshape(-1, 4).T
        x, y, a, b = (x1 + x2) / 2, (y1 + y2) / 2, 4 / (x2 - x1) ** 2, 4 / (y2 - y1) ** 2
        weights = np.stack([1 - a * x**2 - b * y**2, 2 * a * x, 2 * b * y, -a, -b], axis=1)
        v, u = np.mgrid[:HEIGHT, :WIDTH] + 0.5
        boxes = Boxes(corners.reshape(-1, 4), scores, classes.astype(int), weights)
        prototypes = np.stack([u**0, u, v, u**2, v**2]) if self._masks else None
        found = Instances(self.classes, self.roles, boxes, prototypes, Letterbox(*(WIDTH, HEIGHT) * 3, 1))
        return Survey(found, lambda conf: Plants(WIDTH, HEIGHT, *map(found.above(conf).paint, [("weed",), ("crop",)])))


def labelled(root, photos, names=("crop", "weed"), choice=ClassChoice(), shape=outline):  # noqa: B008
    """Each photo has rows of (class, box, is a crowd)."""
    annotations = [
        {"image_id": image, "category_id": index, "segmentation": [shape(box)], "iscrowd": crowd}
        for image, rows in enumerate(photos)
        for index, box, crowd in rows
    ]
    images = [{"id": image, "file_name": f"{image}.png"} for image in range(len(photos))]
    categories = [{"id": index, "name": name} for index, name in enumerate(names)]
    files = {image["file_name"]: soil(HEIGHT, WIDTH) for image in images}
    for number, pixels in enumerate(files.values()):
        pixels[0, 0] = number
    make(root, files | {"a.json": {"images": images, "categories": categories, "annotations": annotations}})
    return open_dataset(root, choice)


def ellipse(box):
    turns = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    shares = (np.stack([np.cos(turns), np.sin(turns)], axis=1) + 1) / 2
    return (box[:2] + shares * (box[2:] - box[:2])).ravel().tolist()


@pytest.mark.parametrize("seed", range(2))
def test_map_agrees_with_pycocotools(tmp_path, seed):
    random = np.random.default_rng(seed)

    def some_box():
        size = np.exp(random.uniform(2, 5.2)) * random.uniform(0.7, 1.2, 2)
        corner = random.uniform(0, np.subtract((WIDTH, HEIGHT), size))
        return np.concatenate([corner, corner + size])

    def near(box):
        return (box + random.normal(0, 0.05, 4) * np.tile(box[2:] - box[:2], 2)).clip(0, (WIDTH, HEIGHT) * 2)

    truth = [
        [(int(random.integers(2)), some_box(), random.random() < 0.1) for _ in range(n)] for n in (0, 9, 14, 20, 6)
    ]
    found = [
        [(index ^ (random.random() < 0.1), round(random.random(), 2), near(box)) for index, box, _ in rows * 2]
        + [(1, round(random.random() * 0.7, 2), some_box()) for _ in range(strays)]
        for rows, strays in zip(truth, (3, 0, 130, 10, 0), strict=True)
    ]
    found[-1] = []
    see, dataset = Scripted(found, masks=True), labelled(tmp_path, truth, shape=ellipse)
    report, theirs = score(see, dataset), their_figures(see, dataset, ["bbox", "segm"])
    assert all(0.1 < figure < 0.95 for figures in theirs.values() for figure in figures)
    assert our_figures(report.boxes) == pytest.approx(theirs["bbox"], abs=1e-6)
    assert our_figures(report.masks) == pytest.approx(theirs["segm"], abs=1e-6)


@given(arrays(bool, st.tuples(st.integers(0, 4), st.integers(0, 4))), st.integers(0, 1), st.integers(0, 1))
def test_a_patch_has_the_runs_of_its_whole_mask(pixels, left, top):
    patch = Patch(min(left, 4 - pixels.shape[1]), min(top, 4 - pixels.shape[0]), pixels)
    whole = np.zeros((4, 4), np.uint8, order="F")
    whole[patch.window] = pixels
    assert to_runs(patch, (4, 4))["counts"] == reference.encode(whole)["counts"]


def test_a_crop_taken_for_a_weed_shows_in_every_figure(tmp_path):
    dataset = labelled(tmp_path, [[(0, CROP, False), (1, WEED, False)]] * 2)
    report = score(Scripted([[(0, 0.9, CROP), (1, 0.1, WEED)], [(1, 0.8, CROP), (1, 0.7, WEED)]]), dataset)
    assert (report.cells.crop_hit, report.cells.weed_hit) == (0.5, 0.5)
    assert report.cells.weed_f1 == pytest.approx(2 * 4 / (29 + 8))
    assert report.cells.weed_f1_all_marked == pytest.approx(2 * 8 / (384 + 8))
    assert report.boxes.confusion.tolist() == [[0, 0, 0], [0, 1, 1], [1, 0, 1]]
    weed = report.boxes.by_class["weed"]
    assert (weed.labels, weed.precision, weed.recall) == (2, 0.5, 0.5)
    assert weed.map50 == pytest.approx(2 / 3)  # the weed below the threshold counts here
    assert [row.labels for row in report.boxes.by_size.values()] == [0, 2, 2]


def test_a_cell_where_crop_was_found_is_not_sprayed(tmp_path):
    report = score(Scripted([[(0, 0.9, CROP), (1, 0.9, CROP)]]), labelled(tmp_path, [[(0, CROP, False)]]))
    assert (report.cells.crop_hit, report.cells.weed_f1) == (0, None)


def test_a_dense_photo_is_not_cut_to_a_hundred_plants(tmp_path):
    boxes = [(x, y, x + 10, y + 10) for x in range(0, 300, 20) for y in range(0, 200, 20)]
    dataset = labelled(tmp_path, [[(1, box, False) for box in boxes]])
    assert score(Scripted([[(1, 0.9, box) for box in boxes]]), dataset).boxes.all.map50 == pytest.approx(1)


@pytest.mark.parametrize(
    ("classes", "roles", "scored"),
    [
        (("Grass", "SOY"), ("weed", "crop"), ["soy", "grass"]),
        (("weed", "crop"), ("weed", "crop"), ["crop", "weed"]),
        (("thistle", "soy"), ("weed", "crop"), ["soy", "weed"]),
        (("stone", "soy"), ("other", "crop"), ["soy"]),
    ],
)
def test_classes_match_by_name_and_else_by_role(tmp_path, classes, roles, scored):
    choice = ClassChoice(crop=("soy",), weed=("grass",))
    dataset = labelled(tmp_path, [[(0, CROP, False), (1, WEED, False)]], ("soy", "grass"), choice)
    boxes = score(Scripted([[(1, 0.9, CROP), (0, 0.9, WEED)]], classes, roles), dataset).boxes
    assert list(boxes.by_class) == scored
    assert boxes.all.map50_95 == pytest.approx(1)


def test_roles_that_are_missing_or_at_odds_are_refused(tmp_path):
    dataset = labelled(tmp_path, [[]], ("soy", "weed"))
    with pytest.raises(InputError, match="no role is stated for the data's soy"):
        score(Scripted([[]]), dataset)
    with pytest.raises(InputError, match="weed is weed in the data but crop in the model"):
        score(Scripted([[]], ("soy", "weed"), ("weed", "crop")), dataset)


def test_finding_an_ignored_plant_is_no_error(tmp_path):
    rows = [(1, WEED, False), (2, CROP, False)]
    dataset = labelled(tmp_path, [rows], ("crop", "weed", "unsure"), ClassChoice(ignore=("unsure",)))
    report = score(Scripted([[(1, 0.9, CROP), (1, 0.8, WEED)]]), dataset)
    assert (report.boxes.all.precision, report.boxes.all.map50, report.cells.weed_f1) == pytest.approx((1, 1, 1))


def test_iou_and_accuracy_of_a_semantic_model(tmp_path):
    predicted = mask(1, 2, boxes=((0, 0, 32, 32), (32, 32, 64, 48)), shape=(64, 64))
    model = constant_model(tmp_path / "m.onnx", [predicted[None]], names="{0: 'soil', 1: 'crop', 2: 'weed'}")
    truth = mask(1, 2, boxes=((0, 0, 32, 32), (32, 32, 64, 64)), shape=(64, 64))
    dataset = open_dataset(make(tmp_path / "set", {"images/a.png": soil(64, 64), "masks/a.png": truth}))
    report = score(edgeweed.load(model, layout="semantic", backend="onnxruntime"), dataset)
    assert report.pixels.iou == {"background": 0.8, "crop": 1, "weed": 0.5}
    assert (report.pixels.miou, report.pixels.macc) == pytest.approx((2.3 / 3, 2.5 / 3))
    assert report.boxes is None


def test_the_colour_modes(tmp_path):
    truth = mask(1, 2, boxes=((0, 0, 16, 16), (48, 48, 64, 64)), shape=(64, 64))
    image = np.where(truth[..., None], np.uint8([40, 170, 60]), soil(64, 64))
    dataset = open_dataset(make(tmp_path / "set", {"images/a.png": image, "masks/a.png": truth}))
    green = score(edgeweed.load(mode="green"), dataset)
    assert (green.cells.vegetation_f1, green.cells.crop_hit, green.pixels.iou["vegetation"]) == (1, 1, 1)
    model = constant_model(tmp_path / "m.onnx", [raw(5, [8, 8, 16, 16, 0.4])], names="{0: 'crop'}")
    see = edgeweed.load(model, mode="indirect", conf=MAP_CONF, backend="onnxruntime")
    sure, unsure = score(see, dataset), score(see, dataset, conf=0.5)
    assert (sure.cells.weed_f1, sure.cells.crop_hit, unsure.cells.crop_hit) == (1, 0, 1)
    assert list(sure.boxes.by_class) == ["crop"]


def test_one_low_pass_gives_what_the_robot_would_see(shared):
    model, image = MODELS / "yolo11n-seg-peanut.onnx", cv2.imread(str(PEANUT / "images/0032.jpg"))
    see = edgeweed.load(model, conf=MAP_CONF, backend="onnxruntime")
    survey = see.survey(image)
    see(image[::-1].copy())
    surveyed, live = survey.plants(0.25), edgeweed.load(model, backend="onnxruntime")(image)
    assert live.weed.any()
    assert np.array_equal(surveyed.weed, live.weed)
    assert [found.name for found in surveyed.detections] == [found.name for found in live.detections]


def test_the_recommended_threshold_spares_the_crop_first():
    trials = [
        ThresholdResult(0.1, 0.9, 1, 0.05, 0.5),
        ThresholdResult(0.2, 0.8, 1, 0.01, 0.6),
        ThresholdResult(0.3, 0.7, 1, 0, 0.7),
    ]
    assert recommend(trials).trial.conf == 0.2
    assert recommend([replace(trial, crop_hit=trial.crop_hit + 0.1) for trial in trials]).trial.conf == 0.3
    assert recommend([replace(trial, crop_hit=None) for trial in trials]).trial.conf == 0.1
    assert recommend([replace(trial, weed_f1=0) for trial in trials]).trial.conf == 0.3
    assert recommend([replace(trial, weed_f1=0, box_f1=0) for trial in trials]) is None
