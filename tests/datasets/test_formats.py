import pickle
import unicodedata

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as reference

from edgeweed.datasets.dataset import IGNORED
from edgeweed.datasets.open import open_dataset
from tests.labelled import CROP_BOX, CSV, HEIGHT, LAYOUTS, WEED_BOX, WIDTH, YOLO_BOXES, coco, make, mask, outline, voc

BOXES_ONLY = {"YOLO boxes", "Roboflow", "YOLO list", "LabelImg YOLO", "LabelImg VOC", "VOC"}
BOXES_ONLY |= {"Weed-AI VOC", "named YAML", "rotated boxes", "LabelMe boxes"}
BOXES_ONLY |= {"CVAT YOLO", "CVAT Ultralytics list", "Label Studio YOLO"}


def assert_the_two_plants(dataset, has_masks):
    assert [dataset.roles[name] for name in dataset.classes] == ["crop", "weed"]
    (sample,) = pickle.loads(pickle.dumps(dataset.samples))
    labels = sample.labels()
    assert sample.image().shape == (HEIGHT, WIDTH, 3)
    assert labels.boxes == pytest.approx(np.array([CROP_BOX, WEED_BOX]))
    assert labels.classes.tolist() == [0, 1]
    assert dataset.has_masks == has_masks
    for pixels in (labels.class_map, labels.instances):
        assert np.array_equal(pixels, mask()) if has_masks else pixels is None


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_labels(tmp_path, layout, caplog):
    assert_the_two_plants(open_dataset(make(tmp_path, LAYOUTS[layout])), layout not in BOXES_ONLY)
    assert not caplog.text


@pytest.mark.parametrize("layout", LAYOUTS)
def test_files_as_windows_and_macos_leave_them(tmp_path, layout):
    files = {}
    for name, content in LAYOUTS[layout].items():
        if isinstance(content, str):
            content = "\ufeff" + content.replace("\n", "\r\n\r\n")
        files[name if "list" in layout else name.replace("a.jpg", "a.JPG")] = content
        folder, _, last = name.rpartition("/")
        files[f"{folder or '.'}/._{last}"] = b"\0\5\26\7"
    assert_the_two_plants(open_dataset(make(tmp_path / "champ d'été [1]", files)), layout not in BOXES_ONLY)


@pytest.mark.parametrize("separator", [";", "\t", ", "])
def test_a_csv_that_a_spreadsheet_saved(tmp_path, separator):
    text = CSV.replace("\n", ",\n").replace(",", separator)
    assert_the_two_plants(
        open_dataset(make(tmp_path, LAYOUTS["CropAndWeed"] | {"bboxes/CropOrWeed2/a.csv": text})), True
    )


def test_an_accent_matches_however_it_is_encoded(tmp_path):
    composed, split = (unicodedata.normalize(form, "été") for form in ("NFC", "NFD"))
    files = {f"images/{composed}.jpg": None, f"labels/{split}.txt": YOLO_BOXES, "classes.txt": "crop\nweed"}
    assert_the_two_plants(open_dataset(make(tmp_path, files)), False)


def test_a_folder_is_read_by_its_richest_labels_and_a_file_as_itself(tmp_path):
    make(tmp_path, LAYOUTS["YOLO boxes"] | LAYOUTS["index masks"])
    assert_the_two_plants(open_dataset(tmp_path), True)
    assert_the_two_plants(open_dataset(tmp_path / "data.yaml"), False)


@pytest.mark.parametrize(
    ("values", "palette"),
    [
        pytest.param((2, 1), [0, 0, 0, 255, 0, 0, 0, 255, 0], id="known colours outrank their indices"),
        pytest.param((1, 2), [0, 0, 0, 128, 0, 0, 0, 128, 0], id="other colours are only for show"),
        pytest.param((1, 2), None, id="16 bits"),
    ],
)
def test_palette_and_wide_masks(tmp_path, values, palette):
    make(tmp_path, LAYOUTS["index masks"])
    picture = Image.fromarray(mask(*values) if palette else mask().astype(np.uint16))
    if palette:
        picture.putpalette(palette)
    picture.save(tmp_path / "masks/a.png")
    assert_the_two_plants(open_dataset(tmp_path), True)


@pytest.mark.parametrize("layout", ["index masks", "YOLO polygons", "COCO", "LabelImg VOC"])
def test_labels_belong_to_the_photo_as_its_exif_tag_turns_it(tmp_path, layout):
    path = next(make(tmp_path, LAYOUTS[layout]).rglob("a.jpg"))
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (HEIGHT, WIDTH)).save(path, exif=exif)
    assert_the_two_plants(open_dataset(tmp_path), layout not in BOXES_ONLY)


@pytest.mark.parametrize(
    ("layout", "extra"),
    [
        ("YOLO boxes", {"images/b.jpg": None}),
        ("YOLO polygons", {"images/val/b.jpg": None, "labels/val/b.txt": ""}),
        ("LabelImg VOC", {"b.jpg": None}),
        ("index masks", {"images/b.jpg": None, "masks/b.png": mask(0, 0)}),
        ("CropAndWeed", {"images/b.jpg": None}),
        ("COCO", {"b.jpg": None, "b.json": coco("b.jpg") | {"annotations": []}}),
    ],
)
def test_a_photo_with_no_plants_is_valid(tmp_path, layout, extra):
    dataset = open_dataset(make(tmp_path, LAYOUTS[layout] | extra))
    labels = dataset.samples[1].labels()
    assert labels.boxes.shape == (0, 4)
    assert not labels.class_map.any() if dataset.has_masks else labels.class_map is None


def test_a_folder_that_nobody_labelled_is_not_taken_for_bare_soil(tmp_path, caplog):
    dataset = open_dataset(make(tmp_path, LAYOUTS["LabelImg VOC"] | {"to do/b.jpg": None}))
    assert len(dataset.samples) == 1
    assert "to do" in caplog.text


def test_a_label_file_that_matches_no_photo_is_pointed_out(tmp_path, caplog):
    open_dataset(make(tmp_path, LAYOUTS["YOLO boxes"] | {"images/b.jpg": None, "labels/b copy.txt": YOLO_BOXES}))
    assert "b copy.txt" in caplog.text


def test_the_smaller_plant_wins_an_overlap(tmp_path):
    document = coco()
    document["annotations"][1] |= {"bbox": None, "segmentation": [outline((0, 0, 40, 40))]}
    labels = open_dataset(make(tmp_path, {"a.jpg": None, "a.json": document})).samples[0].labels()
    assert labels.boxes[1].tolist() == [0, 0, 40, 40]
    assert np.array_equal(labels.instances == 1, mask() == 1)
    assert (labels.instances == 2).sum() == 40 * 40 - 16 * 16


def test_a_speck_keeps_its_class_but_has_no_box(tmp_path):
    files = {"images/a.jpg": None, "masks/a.png": mask(boxes=(CROP_BOX, (50, 5, 53, 8)))}
    labels = open_dataset(make(tmp_path, files)).samples[0].labels()
    assert labels.classes.tolist() == [0]
    assert (labels.class_map == 2).sum() == 9


@pytest.mark.parametrize("packed", [True, False])
def test_run_lengths(tmp_path, packed):
    document, pixels = coco(), np.asfortranarray(mask() == 2, np.uint8)
    edges = np.flatnonzero(np.diff(pixels.ravel("F"))) + 1
    counts = reference.encode(pixels)["counts"].decode() if packed else np.diff([0, *edges, pixels.size]).tolist()
    document["annotations"][1] |= {"bbox": [], "segmentation": {"size": [HEIGHT, WIDTH], "counts": counts}}
    assert_the_two_plants(open_dataset(make(tmp_path, {"a.jpg": None, "a.json": document})), True)


def test_weedcoco_states_its_roles_and_roboflow_has_a_parent_category(tmp_path):
    document = coco("C:\\field\\a.jpg", ("crop: zea mays", "weed: UNSPECIFIED", "none", "project"))
    document["categories"][0]["supercategory"] = "project"
    document["annotations"].append({"id": 9, "image_id": 7, "category_id": 3})
    make(tmp_path, {"images/a.jpg": None, "weedcoco.json": document | {"agcontexts": []}})
    assert_the_two_plants(open_dataset(tmp_path), True)


def test_one_label_without_an_outline_leaves_a_set_of_boxes_and_says_why(tmp_path):
    document = coco()
    document["annotations"][0]["segmentation"] = []
    dataset = open_dataset(make(tmp_path, {"a.jpg": None, "a.json": document}))
    assert_the_two_plants(dataset, False)
    assert "a.jpg has no outline" in dataset.format


def test_a_difficult_object_is_not_learnt(tmp_path):
    text = voc(("crop", CROP_BOX), ("weed", WEED_BOX, "<difficult>1</difficult>"), size=(0, 0))
    assert open_dataset(make(tmp_path, {"a.jpg": None, "a.xml": text})).samples[0].labels().classes.tolist() == [0]


@pytest.mark.parametrize(("boxes", "masks"), [("bboxes", "labelIds"), ("bboxes/Fine24Eval", "labelIds/Fine24")])
def test_fine24(tmp_path, boxes, masks):
    rows = "Left,Top,Right,Bottom,Label ID,Stem X,Stem Y\n8,4,24,20,7,9,9\n40,20,72,36,8,50,30\n0,30,5,35,255,2,32\n"
    dataset = open_dataset(
        make(tmp_path, {"images/a.jpg": None, f"{boxes}/a.csv": rows, f"{masks}/a.png": mask(7, 8, 24)})
    )
    labels = dataset.samples[0].labels()
    assert len(dataset.classes) == 24
    named = [dataset.classes[index] for index in labels.classes]
    assert [(name, dataset.roles[name]) for name in named] == [("Pumpkin", "crop"), ("Grasses", "weed")]
    assert np.array_equal(labels.instances, mask())
    assert (labels.class_map == IGNORED).sum() == 25
