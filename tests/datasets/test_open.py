import numpy as np
import pytest

from edgeweed.core.errors import InputError
from edgeweed.datasets.dataset import IGNORED
from edgeweed.datasets.open import ClassChoice, open_dataset, open_splits
from tests.labelled import NAMES_YAML, YOLO_BOXES, coco, make, mask, voc


def with_masks(root, *places):
    files = {}
    for place in places:
        folder, _, stem = place.rpartition("/")
        files |= {f"./{folder}/images/{stem}.jpg": None, f"./{folder}/masks/{stem}.png": mask()}
    return make(root, files)


def stems(dataset):
    return [sample.photo.stem for sample in dataset.samples]


@pytest.fixture
def species(tmp_path):
    return make(tmp_path, {"a.jpg": None, "a.json": coco(names=("Soy", "grass"))})


def test_no_role_is_guessed(species):
    dataset = open_dataset(species)
    assert (dataset.roles, dataset.unstated) == ({}, ("Soy", "grass"))
    for choice in (ClassChoice(crop=("soy",), merge=True), ClassChoice(crop=("soy",), keep=("crop",))):
        with pytest.raises(InputError, match="no role is stated for grass"):
            open_dataset(species, choice)
    with pytest.raises(InputError, match="did you mean grass"):
        open_dataset(species, ClassChoice(weed=("gras",)))


@pytest.mark.parametrize(
    ("choice", "classes", "codes"),
    [
        (ClassChoice(crop=("grass",), weed=("soy",), merge=True), ("crop", "weed"), (2, 1)),
        (ClassChoice(weed=("grass", "soy"), merge=True), ("weed",), (1, 1)),
        (ClassChoice(crop=("grass",), weed=("soy",), keep=("crop",)), ("grass",), (0, 1)),
        (ClassChoice(ignore=("soy",)), ("grass",), (IGNORED, 1)),
        (ClassChoice(soil=("grass",)), ("Soy",), (1, 0)),
    ],
)
def test_choosing_classes(species, choice, classes, codes):
    dataset = open_dataset(species, choice)
    labels = dataset.samples[0].labels()
    assert dataset.classes == classes
    assert np.array_equal(labels.class_map, mask(*codes))
    assert labels.classes.tolist() == [code - 1 for code in codes if code not in (0, IGNORED)]


def test_splits_that_number_their_classes_differently_agree(tmp_path):
    files = {"train/a.jpg": None, "train/a.json": coco(), "valid/a.jpg": None}
    splits = open_splits(make(tmp_path, files | {"valid/a.json": coco(names=("weed", "crop"))}))
    assert splits.val.samples[0].labels().classes.tolist() == [1, 0]


def test_splits(tmp_path):
    with_masks(tmp_path, "train/a", "Validation/b", "test/c")
    splits = open_splits(tmp_path)
    assert (stems(splits.train), stems(splits.val), splits.held_out) == (["a"], ["b"], False)
    assert stems(open_dataset(tmp_path)) == stems(open_dataset(tmp_path, split="valid")) == ["b"]
    assert stems(open_dataset(tmp_path / "test")) == ["c"]
    assert len(open_dataset(tmp_path, split="all").samples) == 3
    with pytest.raises(InputError, match="did you mean train"):
        open_dataset(tmp_path, split="trian")


def test_voc_lists_its_splits(tmp_path):
    files = {
        name: text
        for stem in "ab"
        for name, text in ((f"JPEGImages/{stem}.jpg", None), (f"Annotations/{stem}.xml", voc()))
    }
    splits = open_splits(make(tmp_path, files | {"ImageSets/Main/train.txt": "b", "ImageSets/Main/val.txt": "a"}))
    assert (stems(splits.train), stems(splits.val)) == (["b"], ["a"])


def test_the_held_out_part_is_runs_of_neighbours_and_never_the_test_split(tmp_path):
    splits = open_splits(with_masks(tmp_path, *(f"train/{number}" for number in range(40)), "test/x"))
    assert splits.held_out
    assert stems(splits.val) == ["11", "12", "24", "25", "38", "39"]
    assert sorted(map(int, stems(splits.train) + stems(splits.val))) == list(range(40))


def test_validating_on_the_training_photos_is_no_split(tmp_path):
    files = {"images/a.jpg": None, "images/b.jpg": None, "labels/a.txt": YOLO_BOXES}
    splits = open_splits(make(tmp_path, files | {"data.yaml": f"train: images\nval: images\n{NAMES_YAML}"}))
    assert (stems(splits.train), stems(splits.val), splits.held_out) == (["a"], ["b"], True)


def test_one_photo_cannot_be_split(tmp_path):
    with pytest.raises(InputError, match="too few"):
        open_splits(with_masks(tmp_path, "a"))


def test_folders_within_a_split_are_subsets(tmp_path):
    make(with_masks(tmp_path, "val/dense/a"), {"val/images/low light/b.jpg": None, "val/masks/low light/b.png": mask()})
    assert [sample.subset for sample in open_dataset(tmp_path).samples] == ["dense", "low light"]


def test_the_real_sets(shared):
    soy = open_splits(shared / "data/soy")
    assert soy.train.classes == ("caruru_weed", "grassy_weed", "soy_plant")
    assert (len(soy.train.samples), len(soy.val.samples), soy.val.has_masks) == (368, 182, True)
    by_boxes, by_masks = (open_dataset(shared / "data/peanut" / part) for part in ("data.yaml", "val"))
    for boxed, masked in zip(by_boxes.samples[:5], by_masks.samples, strict=False):
        given, derived = boxed.labels(), masked.labels()
        gaps = np.abs(given.boxes[:, None] - derived.boxes).max(axis=2)
        same = gaps.min(axis=1) < 0.1  # the set's own boxes join a few regions that nearly touch
        assert same.mean() > 0.5
        assert np.array_equal(given.classes[same], derived.classes[gaps.argmin(axis=1)[same]])
