"""Configs, camera calibrations and class legends that earlier releases wrote."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import tomlkit

from edgeweed.config.file import load_config
from edgeweed.datasets.dataset import IGNORED, SOIL
from edgeweed.datasets.open import open_dataset
from edgeweed.ground.view import make_view

PATH_KEYS = {"model", "engines", "folder", "calibration"}


def as_list(tables):
    return tables if isinstance(tables, list) else [tables]


@pytest.mark.parametrize("name", ["init", "every-table", "can", "calibrated"])
def test_every_stated_key_keeps_its_value(stored, name):
    path = stored / f"config/{name}.toml"
    config, tables = load_config(path), tomlkit.parse(path.read_text()).unwrap()
    tables.pop("version", None)
    for title in tables:
        for stated, settings in zip(as_list(tables[title]), as_list(getattr(config, title)), strict=True):
            for key, value in stated.items():
                found = getattr(settings, key)
                if key == "calibration":
                    assert (found.width_px, found.height_px) == (640, 480)
                elif (key, value) == ("source", 0):
                    assert found == "/dev/video0"
                elif key in PATH_KEYS or value == "usb":
                    assert Path(found) == path.parent / value, (title, key)
                else:
                    assert (list(found) if isinstance(found, tuple) else found) == value, (title, key)


def test_a_camera_calibration_puts_pixels_on_the_same_ground(stored):
    view = make_view(load_config(stored / "config/calibrated.toml").camera[0], 640, 480)
    pixels = np.array([(0, 0), (639, 0), (320, 240), (0, 479), (639, 479)], float)
    ground_mm = [(1132.37, 664.71), (1145.09, -420.22), (710.3, 77.28), (392.28, 442.84), (436.64, -300.04)]
    np.testing.assert_allclose(view.robot_from_pixels(pixels), ground_mm, atol=0.01)


def pixels_by_class(dataset):
    counts = sum(np.bincount(sample.labels().class_map.ravel(), minlength=256) for sample in dataset.samples)
    named = {name: counts[index + 1] for index, name in enumerate(dataset.classes)}
    return named | {"soil": counts[SOIL], "ignored": counts[IGNORED]}


def test_a_legend_of_indices_gives_each_pixel_its_class(stored):
    dataset = open_dataset(stored / "field")
    assert dataset.roles == {"maize": "crop", "grass": "weed"}
    assert pixels_by_class(dataset) == {"soil": 26752, "maize": 3016, "grass": 2768, "ignored": 232}


def test_the_legend_of_exported_frames_gives_each_colour_its_class(stored):
    shutil.copy(stored / "exported-classes.toml", stored / "field/classes.toml")
    for path in (stored / "field/masks").iterdir():
        indices = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        blue_green_red = np.dstack([np.zeros_like(indices), indices == 2, np.isin(indices, (1, 3))])
        cv2.imwrite(str(path), blue_green_red * 255)
    dataset = open_dataset(stored / "field")
    assert dataset.roles == {"crop": "crop", "weed": "weed"}
    assert pixels_by_class(dataset) == {"soil": 26752 + 232, "crop": 3016, "weed": 2768, "ignored": 0}
