import pytest

from edgeweed.core.errors import InputError
from edgeweed.datasets.open import open_dataset, open_splits
from tests.labelled import COLOURS, LAYOUTS, YOLO_BOXES, labelme, make, mask, voc

CONTENTS = {"png": mask(), "txt": YOLO_BOXES, "xml": voc(), "json": labelme()}


@pytest.mark.parametrize(
    ("photo", "label"),
    [
        ("images/a.jpg", "masks/a_mask.png"),
        ("a.jpg", "a-label.png"),
        ("a.png", "a_mask.png"),
        ("a.jpg", "masks/a.png"),
        ("rgb/a_rgb.png", "gt/a_GroundTruth_color.png"),
        ("images/image_7.jpg", "masks/mask_7.png"),
        ("img_7_rgb.jpg", "img_7_mask.png"),
        ("label_7.jpg", "label_7_mask.png"),
        ("img_dir/val/a.jpg", "ann_dir/val/a.png"),
        ("train/a.jpg", "train_labels/a.png"),
        ("train/a.jpg", "annotations/train/a.png"),
        ("Train Images/a.jpg", "Train Masks/a.jpg.png"),
        ("raw/a.jpg", "labels/a.txt"),
        ("images/IMG_1.JPG", "labels/img_1.txt"),
        ("images/a.jpg", "labels/a.jpg.txt"),
        ("images/a.jpg", "annotations/YOLO/a.txt"),
        ("images/a.jpg", "annotations/xmls/a.xml"),
        ("images/a.jpg", "annotations/PASCAL_VOC/a.xml"),
        ("VOC/JPEGImages/a.jpg", "VOC/Annotations/a.xml"),
        ("segmentation/images/a.jpg", "segmentation/labelme/a.json"),
    ],
)
def test_a_photo_finds_its_labels(tmp_path, photo, label, caplog):
    files = {photo: None, label: CONTENTS[label.rpartition(".")[2]], "classes.txt": "crop\nweed"}
    (sample,) = open_dataset(make(tmp_path, files)).samples
    assert (sample.photo, sample.labels().classes.tolist()) == (tmp_path / photo, [0, 1])
    assert not caplog.text


def test_a_label_with_a_photos_very_name_is_no_other_photos(tmp_path):
    files = {"a.jpg": None, "a_gt.jpg": None, "a_gt.txt": YOLO_BOXES, "classes.txt": "crop\nweed"}
    assert [len(sample.labels().boxes) for sample in open_dataset(make(tmp_path, files)).samples] == [0, 2]


def test_a_label_left_over_from_another_photo_is_not_taken(tmp_path, caplog):
    files = LAYOUTS["YOLO boxes"] | {"images/img_7.jpg": None, "labels/7.txt": YOLO_BOXES}
    assert [len(sample.labels().boxes) for sample in open_dataset(make(tmp_path, files)).samples] == [2, 0]
    assert "7.txt" in caplog.text


def test_a_split_may_share_its_folders_name(tmp_path):
    files = {"train_images/a.jpg": None, "train_masks/a.png": mask(), "val_images/a.jpg": None}
    splits = open_splits(make(tmp_path / "train_test", files | {"val_masks/a.png": mask(1, 0)}).parent)
    assert [len(part.samples[0].labels().boxes) for part in (splits.train, splits.val)] == [2, 1]


def test_a_subset_whose_labels_are_misplaced_is_pointed_out(tmp_path, caplog):
    open_dataset(make(tmp_path, LAYOUTS["YOLO boxes"] | {"images/day2/b.jpg": None, "labels/day_2/b.txt": YOLO_BOXES}))
    assert "day2 has a label file, so they all count as bare soil" in caplog.text


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"labels/a.txt": YOLO_BOXES}, "a.txt but no photos; export the set with its images"),
        ({"images/a.jpg": None, "crop_masks/a.png": mask()}, "crop_masks/a.png is named like .* if it marks soil"),
        ({"images/a.jpg": None, "masks/a.jpg": COLOURS}, "masks/a.jpg is named like .* must be PNG"),
        ({"images/a.jpg": None, "boxes/a.xml": voc()}, "boxes/a.xml is named like .* put it beside the photo"),
        ({"images/a.jpg": None, "annotations.xml": "<annotations/>"}, "no photo has the name of .*annotations.xml"),
        ({"a.jpg": None, "coco.json": ""}, "coco.json is empty"),
        ({"april/a.jpg": None, "may/a.jpg": None, "README.txt": "x"}, "no label file lies with"),
    ],
)
def test_labels_that_do_not_pair_up_are_named(tmp_path, files, message):
    with pytest.raises(InputError, match=f"holds no labelled photos.*{message}"):
        open_dataset(make(tmp_path, files))
