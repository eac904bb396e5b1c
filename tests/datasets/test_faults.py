import contextlib
import copy
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as reference

from edgeweed.core.errors import InputError
from edgeweed.datasets.open import open_dataset
from edgeweed.datasets.shapes import Shape
from edgeweed.datasets.yolo_rows import parse_line
from tests.labelled import CROP_BOX, HEIGHT, LAYOUTS, WIDTH, YOLO_BOXES, coco, make, mask, voc, write


def changed(key, index, **values):
    document = coco()
    document[key][index] |= values
    return document


JSON = "_annotations.coco.json"
FAULTS = [
    ("YOLO boxes", "labels/a.txt", f"{YOLO_BOXES}\n2 0.5 0.5 0.1 0.1", "a.txt, line 4: there is no class 2"),
    ("YOLO boxes", "labels/a.txt", "0 0,5 0,5 0,1 0,1", "line 1: '0,5' is not a number; write decimals with a point"),
    ("YOLO boxes", "labels/a.txt", "0 40 20 10 10", "line 1: .* check its units"),
    ("YOLO boxes", "labels/a.txt", "0 0.5 0.5 0.1 0.1 0.9", "line 1: 5 numbers"),
    ("YOLO boxes", "labels/a.txt", "0 0.5 nan 0.1 0.1", "line 1: 'nan' is not a number"),
    ("YOLO boxes", "labels/a.txt", "0 0.5 0.5 0 0.1", "line 1: the label has no width"),
    ("YOLO boxes", "labels/a.txt", YOLO_BOXES.encode("utf-16"), "a.txt is not UTF-8"),
    ("YOLO boxes", "labels/a.txt", "0 .5 .5 .1 .1\n" * 20_001, "a.txt: one photo has over 20000 labels"),
    ("YOLO boxes", "data.yaml", "val: images\nnames: [crop\n", "data.yaml, line 3"),
    ("YOLO boxes", "data.yaml", "val: photos\nnames: [crop, weed]", "val: photos does not exist"),
    ("YOLO boxes", "data.yaml", "val: images\nnames: {1: crop, 2: weed}", "numbered from 0"),
    ("YOLO boxes", "images/a.jpg", b"", "a.jpg is damaged"),
    ("COCO", JSON, changed("annotations", 1, category_id=5), r"line 44, annotations\[1\]: there is no category 5"),
    ("COCO", JSON, changed("annotations", 0, image_id=8), r"annotations\[0\]: there is no image 8"),
    ("COCO", JSON, changed("annotations", 0, segmentation=[[1, 2, 3]]), "an outline has 3 numbers"),
    ("COCO", JSON, changed("annotations", 0, segmentation={"size": [40, 80], "counts": "zz"}), "run lengths"),
    ("COCO", JSON, changed("annotations", 0, segmentation=[], bbox=[]), "neither bbox nor segmentation"),
    ("COCO", JSON, changed("images", 0, file_name="b.jpg"), r"line 3, images\[0\]: no photo is named b.jpg"),
    ("COCO", JSON, changed("images", 0, width=160), "labels are for 160x40 pixels, but a.jpg is 80x40"),
    ("COCO", JSON, json.dumps(coco())[:-9], "line 1, column"),
    ("COCO", "copy.json", coco(), "both label a.jpg"),
    ("LabelImg VOC", "a.xml", voc(("crop", CROP_BOX), ("weed", (9, 1, 5, 8))), "a.xml, line 4: the label has no width"),
    ("LabelImg VOC", "a.xml", voc()[:-5], "a.xml, line 5"),
    ("LabelImg VOC", "a.xml", '<!DOCTYPE a [<!ENTITY b "c">]>' + voc(), "line 1: XML entities"),
    ("index masks", "masks/a.png", mask(255, 0), "a.png: the pixel at x 8, y 4 is 255.*classes.toml"),
    ("index masks", "masks/a.png", mask()[:30], "a.png: the labels are for 80x30"),
    ("index masks", "images/b.jpg", None, "b.jpg has no mask"),
    ("index masks", "classes.txt", "soil\nweed\ncrop", "names classes of its own"),
    ("colour masks", "masks/a.png", mask((0, 254, 0), (0, 0, 255), (0, 0, 0)), "is #00fe00"),
    ("named masks", "classes.toml", "[crop]\na = 1\n[weed]\nb = 1", "another class's value"),
    ("named masks", "classes.toml", "[crops]\na = 1", "did you mean crop"),
    ("named masks", "classes.toml", "[crop]\na = [0, 255, 0]", "a colour such as"),
    ("CropAndWeed", "bboxes/CropOrWeed2/a.csv", "\n8,4,24,20,5,1,1", "a.csv, line 2: there is no label ID 5"),
    ("CropAndWeed", "bboxes/CropOrWeed2/a.csv", "8,5,4,24,20,0,1,1", "line 1: a row needs Left"),
    ("COCO", "valid/_annotations.coco.json", "", "coco.json, line 1, column 1"),
    ("COCO", JSON, changed("categories", 0, name=None), r"categories\[0\]: name"),
]


@pytest.mark.parametrize(("layout", "name", "content", "message"), FAULTS, ids=[fault[3] for fault in FAULTS])
def test_a_bad_label_is_named_when_the_set_opens(tmp_path, layout, name, content, message):
    with pytest.raises(InputError, match=message) as caught:
        open_dataset(make(tmp_path, LAYOUTS[layout] | {name: content}))
    assert "\n" not in str(caught.value)


def test_every_fault_is_listed_at_once(tmp_path):
    make(tmp_path, LAYOUTS["YOLO boxes"] | {"labels/a.txt": "x\n" * 10, "images/b.jpg": None, "labels/b.txt": "9"})
    with pytest.raises(InputError, match="11 faults") as caught:
        open_dataset(tmp_path)
    places = [line.split(": ")[0].rpartition("/")[2] for line in str(caught.value).splitlines()[1:]]
    assert places == [*(f"a.txt, line {number}" for number in range(1, 11)), "b.txt, line 1"]


def test_a_photo_cut_short_is_found_before_it_is_needed(tmp_path):
    path = make(tmp_path, LAYOUTS["YOLO boxes"]) / "images/a.jpg"
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=r"a\.jpg is damaged"):
        open_dataset(tmp_path)


def test_labels_drawn_on_the_unturned_photo_are_refused(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 8
    Image.new("RGB", (WIDTH, HEIGHT)).save(make(tmp_path, LAYOUTS["COCO"]) / "a.jpg", exif=exif)
    with pytest.raises(InputError, match="EXIF"):
        open_dataset(tmp_path)


def refused_or_sound(root):
    with contextlib.suppress(InputError):
        dataset = open_dataset(root)
        for labels in (sample.labels() for sample in dataset.samples):
            assert (labels.boxes >= 0).all()
            assert (labels.boxes <= (WIDTH, HEIGHT) * 2).all()
            assert (labels.boxes[:, 2:] >= labels.boxes[:, :2]).all()
            assert all(0 <= index < len(dataset.classes) for index in labels.classes)


TEXT_FILES = [(layout, name) for layout, files in LAYOUTS.items() for name in files if isinstance(files[name], str)]
SCRAPS = st.text("019-.,:e <>/[]{}\"'#&*=\n\0é", max_size=4)


@pytest.fixture(scope="module")
def roots(tmp_path_factory):
    return {layout: make(tmp_path_factory.mktemp("set"), files) for layout, files in LAYOUTS.items()}


@settings(max_examples=settings().max_examples * 5 // 2)
@given(st.sampled_from(TEXT_FILES), st.floats(0, 1), st.integers(0, 6), SCRAPS)
def test_any_damage_to_a_text_file_is_refused_or_harmless(roots, file, share, removed, scrap):
    layout, name = file
    text = LAYOUTS[layout][name]
    at = int(share * len(text))
    write(roots[layout] / name, text[:at] + scrap + text[at + removed :])
    try:
        refused_or_sound(roots[layout])
    finally:
        write(roots[layout] / name, text)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | SCRAPS,
    lambda inner: st.lists(inner, max_size=6) | st.dictionaries(st.sampled_from(["size", "counts"]), inner),
    max_leaves=8,
)
FIELDS = [(key, field) for key, records in coco().items() for field in records[0]]


@given(st.sampled_from(FIELDS), VALUES)
def test_any_value_in_a_coco_file_is_refused_or_harmless(roots, field, value):
    write(roots["COCO"] / JSON, changed(field[0], 0, **{field[1]: copy.deepcopy(value)}))
    refused_or_sound(roots["COCO"])


@given(st.lists(st.integers(0, 1000), min_size=4, max_size=4, unique=True))
def test_a_yolo_box_comes_back_as_written(edges):
    x1, x2, y1, y2 = *sorted(edges[:2]), *sorted(edges[2:])
    line = f"0 {(x1 + x2) / 2000} {(y1 + y2) / 4000} {(x2 - x1) / 1000} {(y2 - y1) / 2000}"
    assert parse_line(line, 1, (1000, 2000)).box == pytest.approx((x1, y1, x2, y2), abs=1e-6)


@pytest.mark.filterwarnings("ignore:__array__")
@given(st.lists(st.tuples(st.integers(0, 8 * WIDTH), st.integers(0, 8 * HEIGHT)), min_size=3, max_size=8))
def test_an_outline_fills_the_pixels_that_pycocotools_fills(points):
    points = np.array(points) / 8
    patch, ours = Shape(0, (0, 0, 1, 1), (points,)).mask((WIDTH, HEIGHT)), np.zeros((HEIGHT, WIDTH), bool)
    ours[patch.window] = patch.pixels
    theirs = reference.decode(reference.frPyObjects([points.ravel().tolist()], HEIGHT, WIDTH))[..., 0]
    assert (ours != theirs).sum() <= 2  # an edge that passes exactly through a pixel's centre may round either way
