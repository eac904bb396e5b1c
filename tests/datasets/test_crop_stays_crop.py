"""Input that could turn crop into weed is read rightly, or refused by name."""

import json
import shutil

import numpy as np
import pytest

from edgeweed.core.errors import InputError
from edgeweed.datasets.open import open_dataset, open_splits
from tests.labelled import (
    LAYOUTS,
    NAMES_YAML,
    ROBOFLOW_CSV,
    YOLO_BOXES,
    YOLO_CORNERS,
    YOLO_POLYGONS,
    coco,
    labelme,
    make,
    mask,
    paletted,
    voc,
    write,
)

BLACK, RED, GREEN, BLUE = (0, 0, 0), (255, 0, 0), (0, 255, 0), (0, 0, 255)
SWAPPED = "1 0.2 0.3 0.2 0.4\n0 0.7 0.7 0.4 0.4\n"
SWAPPED_CSV = "Pixel Value, Class\n0, background\n1, weed\n2, crop\n"
SWAPPED_NOTES = {"categories": [{"id": 0, "name": "weed"}, {"id": 1, "name": "crop"}]}
SECOND_SPLIT = {"valid/a.jpg": None, "valid/a_mask.png": mask()}
UNNAMED_YOLO = {"images/a.jpg": None, "labels/a.txt": YOLO_BOXES}


def roles(path):
    """Of each photo's plants, from left to right."""
    dataset = open_dataset(path, split="all")
    return [
        [dataset.roles[dataset.classes[index]] for index in labels.classes[np.argsort(labels.boxes[:, 0])]]
        for labels in (sample.labels() for sample in dataset.samples)
    ]


def inside(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


REFUSED = [
    ("YOLO boxes", {"data.yaml": "val: images\nnames:\n  0: crop\n  1: weed\n  '0': weed"}, "line 5: the key '0'"),
    ("YOLO boxes", {"data.yaml": f"{NAMES_YAML}val: images\nnames: [weed, crop]"}, "line 3: the key 'names'"),
    (
        "COCO",
        {"_annotations.coco.json": json.dumps(coco()).replace('"crop"', '"}",\n"name": "x"')},
        "2: the key 'name'",
    ),
    ("LabelMe", {"a.json": json.dumps(labelme()).replace('"crop"', '"crop", "label": "weed"')}, "the key 'label'"),
    ("named masks", {"classes.toml": "[crop]\na = 1\na = 2"}, 'classes.toml: Key "a" already'),
    ("named masks", {"classes.toml": "[crop]\nMaize = 1\n[weed]\nmaize = 2"}, "maize is named twice"),
    ("Roboflow masks", {"train/_classes.csv": ROBOFLOW_CSV + "1, weed"}, "csv, line 5: write a pixel value of its"),
    ("LabelImg VOC", {"a.xml": voc(("weed", (1, 1, 9, 9), "<name>crop</name>"))}, "line 3: an object has two names"),
    ("LabelImg YOLO", {"classes.txt": "0 crop\n1 weed\n0 weed"}, "'weed' has the number 0"),
    ("YOLO boxes", {"labels/classes.txt": "weed\ncrop"}, "'crop' in .*data.yaml but 'weed' in .*classes.txt"),
    ("YOLO boxes", {"obj.names": "weed\ncrop"}, "data.yaml but 'weed' in .*obj.names"),
    ("YOLO boxes", {"labels.txt": "weed\ncrop"}, "data.yaml but 'weed' in .*labels.txt"),
    ("YOLO boxes", {"old.yml": "names: [weed, crop]"}, "data.yaml but 'weed' in .*old.yml"),
    ("Label Studio YOLO", {"notes.json": SWAPPED_NOTES}, "classes.txt but 'weed' in .*notes.json"),
    ("named YAML", {"fold.yaml": f"val: images\n{NAMES_YAML}"}, "fold.yaml and .*weeds.yaml both describe"),
    (
        "Roboflow masks",
        SECOND_SPLIT | {"valid/_classes.csv": SWAPPED_CSV},
        "1 is 'crop' in .*train.* 'weed' in .*valid",
    ),
    ("Roboflow masks", {"classes.toml": "[weed]\ngrass = 1"}, "'grass' in .*classes.toml but 'crop' in .*csv"),
    ("index masks", {"classes.txt": "crop\nweed\nsoil"}, "names classes of its own"),
    ("index masks", {"field.yaml": "names: [weed, crop]"}, "names classes of its own"),
    ("index masks", {"id2label.json": {"1": "weed"}}, "id2label.json names classes of its own"),
    ("index masks", {"annotations/a.png": mask(2, 1)}, "are masks of one photo, and differ"),
    ("YOLO boxes", {"images/a.txt": SWAPPED}, "both label a.jpg, and differ"),
    ("YOLO boxes", {"images/a.png": None}, "a.txt could label .*a.jpg or .*a.png"),
]


@pytest.mark.parametrize(("layout", "files", "message"), REFUSED, ids=[case[2] for case in REFUSED])
def test_two_meanings_are_refused(tmp_path, layout, files, message):
    with pytest.raises(InputError, match=message) as caught:
        open_dataset(make(tmp_path, LAYOUTS[layout] | files))
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("layout", "files"),
    [
        ("YOLO boxes", {"labels/classes.txt": "Crop"}),
        ("YOLO boxes", {"labels.txt": "__ignore__\n_background_\nweed\ncrop", "notes.json": "[]"}),
        ("YOLO boxes", {"labels.txt": "labels/a.txt", "images/a.txt": YOLO_BOXES}),
        ("YOLO boxes", {"runs/other/data.yaml": "names: [person]"}),
        ("Roboflow masks", {"train/_classes.csv": ROBOFLOW_CSV.replace("\n", ",checked\n")}),
        ("LabelImg YOLO", {"classes.txt": "1: weed\n0: crop"}),
        ("Roboflow masks", {"train/a_mask.png": mask(2, 1), "train/_classes.csv": SWAPPED_CSV.replace(", ", ";")}),
        ("Roboflow masks", {"classes.toml": "[soil]\nsoil = 0\n[crop]\nmaize = 1\n[weed]\ngrass = 2"}),
        ("index masks", {"masks/a.png": mask(2, 1), "labels.txt": "__ignore__\n_background_\nweed\ncrop"}),
        ("index masks", {"labels/a.png": LAYOUTS["colour masks"]["masks/a.png"]}),
    ],
)
def test_files_that_do_not_conflict_are_read(tmp_path, layout, files):
    assert roles(make(tmp_path, LAYOUTS[layout] | files)) == [["crop", "weed"]]


def test_a_yaml_given_by_name_outranks_other_yamls_but_not_the_list_with_the_labels(tmp_path):
    make(tmp_path, LAYOUTS["YOLO boxes"] | {"other.yaml": "val: images\nnames: [weed, crop]"})
    assert roles(tmp_path / "other.yaml") == [["weed", "crop"]]
    write(tmp_path / "labels/classes.txt", "crop\nweed")
    with pytest.raises(InputError, match=r"other\.yaml but 'crop' in .*classes\.txt"):
        open_dataset(tmp_path / "other.yaml")


def test_a_split_opened_alone_is_checked_against_its_set(tmp_path):
    make(tmp_path, LAYOUTS["Roboflow"] | {"valid/classes.txt": "weed\ncrop"})
    with pytest.raises(InputError, match=r"data\.yaml but 'weed'"):
        open_dataset(tmp_path / "valid")


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (LAYOUTS["YOLO boxes"], UNNAMED_YOLO | {"data.yaml": "names: [weed, crop]"}, "may.data.yaml"),
        (LAYOUTS["YOLO boxes"], UNNAMED_YOLO, "nothing names those of .*may"),
        (LAYOUTS["named masks"], LAYOUTS["index masks"], "nothing names those of .*may"),
    ],
)
def test_sets_gathered_in_one_folder_do_not_lend_their_names(tmp_path, first, second, message):
    with pytest.raises(InputError, match=message):
        open_dataset(make(tmp_path, inside("april", first) | inside("may", second)))


def with_palettes(root, *masks):
    for number, content in enumerate(masks):
        make(root, {f"images/{number}.jpg": None, f"masks/{number}.png": content})
    return root


def test_one_reading_of_the_palette_holds_for_the_whole_set(tmp_path):
    crop_only, both = paletted(mask(1, 0), BLACK, RED), paletted(mask(), BLACK, RED, BLUE)
    assert roles(with_palettes(tmp_path, crop_only, both)) == [["crop"], ["crop", "weed"]]


def test_a_part_of_a_set_is_read_as_the_whole_would_be(tmp_path):
    assert roles(with_palettes(tmp_path, paletted(mask(1, 0), BLACK, RED, BLUE))) == [["crop"]]


def test_palettes_that_an_optimiser_reordered_are_read_by_colour(tmp_path):
    with_palettes(tmp_path, paletted(mask(0, 1), BLACK, RED), paletted(mask(), BLACK, GREEN, RED))
    assert roles(tmp_path) == [["weed"], ["crop", "weed"]]
    write(tmp_path / "masks/1.png", paletted(mask(), BLACK, GREEN, BLUE))
    with pytest.raises(InputError, match="give index 1 different colours, and #0000ff is no class"):
        open_dataset(tmp_path)


def test_colours_that_overrule_their_indices_are_pointed_out(tmp_path, caplog):
    assert roles(with_palettes(tmp_path, paletted(mask(2, 1), BLACK, RED, GREEN))) == [["crop", "weed"]]
    assert "0.png is weed, not crop" in caplog.text


STALE = {
    "path": {"data.yaml": "path: ../old\ntrain: images\n"},
    "whole path": {"data.yaml": "path: {old}\ntrain: images\n"},
    "from above": {"data.yaml": "path: ..\ntrain: old/images\n"},
    "split": {"data.yaml": "train: {old}/images\nval: {old}/images\n"},
    "relative split": {"data.yaml": "train: ..\\old\\images\n"},
    "the set itself": {"data.yaml": "train: {old}\n"},
    "list": {"data.yaml": "train: train.txt\n", "train.txt": "{old}/images/a.jpg\n"},
    "list elsewhere": {"data.yaml": "train: {old}/train.txt\n", "train.txt": "images/a.jpg\n"},
}


@pytest.mark.parametrize("case", STALE)
def test_a_copy_never_reads_the_labels_of_its_original(tmp_path, case):
    old, new = tmp_path / "old", tmp_path / "new"
    files = {name: text.format(old=old) for name, text in STALE[case].items()}
    make(old, UNNAMED_YOLO | files | {"data.yaml": files["data.yaml"] + NAMES_YAML})
    shutil.copytree(old, new)
    write(new / "labels/a.txt", SWAPPED)
    assert roles(old) == [["crop", "weed"]]
    with pytest.raises(InputError, match=r"leads out of the set to .*old.* its own .*new"):
        open_dataset(new)
    shutil.rmtree(old)
    if case in ("from above", "the set itself"):
        with pytest.raises(InputError, match="does not exist"):
            open_dataset(new)
    else:
        assert roles(new) == [["weed", "crop"]]


def test_a_yaml_may_lead_to_other_folders_on_purpose(tmp_path):
    make(tmp_path, inside("april", UNNAMED_YOLO) | inside("may", UNNAMED_YOLO))
    write(tmp_path / "april/data.yaml", f"train: images\nval: ../may/images\n{NAMES_YAML}")
    write(tmp_path / "configs/both.yaml", f"path: ..\ntrain: april/images\nval: may/images\n{NAMES_YAML}")
    for path in ("april", "configs/both.yaml"):
        splits = open_splits(tmp_path / path)
        assert [part.samples[0].photo.parts[-3] for part in (splits.train, splits.val)] == ["april", "may"]
    write(tmp_path / "may/classes.txt", "weed\ncrop")
    with pytest.raises(InputError, match=r"but 'weed' in .*may"):
        open_splits(tmp_path / "april")


def test_a_split_that_is_gone_is_not_replaced_by_another(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        open_dataset(make(tmp_path, UNNAMED_YOLO | {"data.yaml": f"val: /gone/val/images\n{NAMES_YAML}"}))


def test_a_copied_coco_set_uses_its_own_photos(tmp_path):
    make(tmp_path / "old", {"images/a.jpg": None, "a.json": coco(str(tmp_path / "old/images/a.jpg"))})
    new = shutil.copytree(tmp_path / "old", tmp_path / "new")
    assert open_dataset(new).samples[0].photo == new / "images/a.jpg"
    write(tmp_path / "old/images/a.jpg", mask())
    with pytest.raises(InputError, match="differ, and either may be meant"):
        open_dataset(new)


BOX, OUTLINE = "0 0.25 0.25 0.2 0.2", "0 0.1 0.1 0.2 0.1 0.3 0.2 0.2 0.3 0.1 0.3"


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        *[(f"{start} {end}", "score") for start in (BOX, OUTLINE) for end in ("0.9", "7", "0.9 0", "0.9 1", "0.9 7")],
        (f"{BOX} 1 0.9", "track number"),
        (f"{BOX} 0 0.9", "track number"),
        (f"{OUTLINE}\n{BOX} 0.9 1", "line 2: .*track number"),
        (f"{BOX} 0.25 0.3 2", "keypoints"),
        (f"{BOX} 0.25 0.3 2 0.2 0.2 1", "keypoints|units"),
        (f"{BOX} 0.25 0.3\n{BOX} 0.2 0.2\n{BOX} 0 0", "a box and a point inside it"),
        ("0 0.2 0.2", "2 numbers follow"),
    ],
)
def test_a_row_with_extra_numbers_is_no_outline(tmp_path, rows, message):
    with pytest.raises(InputError, match=rf"a\.txt.*({message})"):
        open_dataset(make(tmp_path, LAYOUTS["YOLO boxes"] | {"labels/a.txt": rows}))


@pytest.mark.parametrize(
    ("rows", "has_masks"),
    [
        pytest.param("0 0.4 0.4 0.6 0.4 0.5 0.6", True, id="triangle"),
        pytest.param("0 0.5 0.8 0.7 0.8 0.6 1", True, id="triangle at the edge"),
        pytest.param("0 0.5 0.9 0.5 0.8 0.7 0.7 0.8 0.9 0.6 1", True, id="outline at the edge"),
        pytest.param("0 0.1 0.1 0.9 0.2 0.5 0.9 0.4 0.4", True, id="four uneven corners"),
        pytest.param(YOLO_POLYGONS + YOLO_CORNERS, True, id="some have four corners"),
        pytest.param("0 0.1 0.1 0.3 0.1 0.3 0.5 0.1 0.5 0.1 0.1", False, id="closed box"),
        pytest.param(YOLO_CORNERS + "0 0 0.1 0.2 0 0.3 0.3 0 0.2", False, id="one box cut to fit"),
    ],
)
def test_outlines_and_rotated_boxes_are_told_apart(tmp_path, rows, has_masks):
    assert open_dataset(make(tmp_path, LAYOUTS["YOLO boxes"] | {"labels/a.txt": rows})).has_masks == has_masks


def test_masks_are_richer_than_rotated_boxes(tmp_path):
    assert open_dataset(make(tmp_path, LAYOUTS["rotated boxes"] | LAYOUTS["index masks"])).has_masks


def test_the_shared_cases(shared):
    cases, both = shared / "cases", ["crop", "weed"]
    read = {"voc-beside": [["weed"]], "one-palette": [both, ["crop"]]}
    for name, expected in (read | {name: [both] for name in ("mask-suffix", "named-yaml", "rotated-boxes")}).items():
        assert roles(cases / name) == expected
    assert not open_dataset(cases / "rotated-boxes").has_masks
    refused = {
        "two-name-lists": r"data\.yaml .*classes\.txt",
        "repeated-key": "line 5",
        "score-and-track": "line 1: .*a score and a track number",
        "copied/new": r"path: \.\./old",
    }
    for name, message in refused.items():
        for path in (cases / name, cases / name / "data.yaml"):
            with pytest.raises(InputError, match=message):
                open_dataset(path)
