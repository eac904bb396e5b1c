"""Perception on a camera's JPEG, of which it decodes only the band."""

import itertools

import cv2
import numpy as np
import pytest

import edgeweed
from edgeweed.cameras.jpeg import read_jpeg
from edgeweed.cameras.sources import make_camera
from edgeweed.core.motion import Motion, Pose
from edgeweed.core.vision.doubt import Doubt
from edgeweed.core.vision.frame import Frame
from edgeweed.ground.band_hint import BandHint
from edgeweed.ground.view import make_view
from edgeweed.perception.live import LivePerception, PerceiverDetector
from edgeweed.rigs.outside import mjpeg_server
from edgeweed.rigs.photos import MODELS, PEANUT, photos
from edgeweed.rigs.sim_robots import config_of
from edgeweed.runtime.pipeline import shrink_frames

CONFIG = config_of({"camera": {"view_width_mm": 850}, "perception": {"mode": "model", "model": "starter"}})


@pytest.fixture(scope="module")
def see():
    return edgeweed.load("starter", threads=1)


@pytest.fixture(scope="module")
def photo(shared):
    return cv2.resize(next(photos(PEANUT))[1], (1920, 1440))[:1080]


def jpeg_of(image):
    return read_jpeg(cv2.imencode(".jpg", image)[1].tobytes(), "camera", (461, 346))


def test_each_band_gives_what_it_would_of_the_whole_picture(see, photo):
    whole = jpeg_of(photo).whole()
    bands = see.prepare_bands(whole)
    assert [band.height_px for band in bands] == [96, 128, 192, 256]
    for band in bands:
        plants, expected = see.in_jpeg(jpeg := jpeg_of(photo), band), see(whole, band)
        assert not jpeg.is_decoded
        assert (plants.rows, plants.doubt) == (band.rows, None)
        assert np.mean((plants.weed != expected.weed) | (plants.crop != expected.crop)) < 0.001
    assert expected.crop.any()


@pytest.mark.parametrize("covered", [np.s_[:400], np.s_[:300, :500]], ids=["all of the band", "a corner"])
def test_a_covered_band_is_judged_by_the_whole_picture(see, photo, covered):
    (image := photo.copy())[covered] = (60, 70, 80)
    plants = see.in_jpeg(jpeg_of(image), see.prepare_bands(jpeg_of(photo).whole())[0])
    assert plants.cause is Doubt.COVERED
    assert not plants.seen[:, :50].any()


def test_a_result_has_the_cameras_size_and_the_stuck_watch_is_never_starved(see, photo):
    perception = LivePerception(PerceiverDetector(see, CONFIG), CONFIG)
    view, data, decoded = make_view(CONFIG.camera[0], 1920, 1080), jpeg_of(photo).data, []
    perception.prepare(Frame(jpeg_of(photo), 0, 0.0, 0.0))
    for number in range(1, 70):
        at_s, frame = number / 60, Frame(read_jpeg(data, "camera", (461, 346)), number, number / 60, number / 60)
        now, since = (Motion(s, Pose(2000 * s), 2000 * s, 2000) for s in (at_s, at_s - 0.05))
        plants = perception.perceive(frame, BandHint(view, now, since, spare_s=1.0), CONFIG.perception)
        decoded.append(frame.is_decoded)
    assert (plants.width, plants.height) == (1920, 1080)
    assert decoded[:17] == [True, *7 * [False], True, *7 * [False], True]
    assert plants.cause is Doubt.STUCK  # the picture never moved


@pytest.mark.parametrize(
    ("keys", "width_px"),
    [({"model": "starter"}, 480), ({"model": MODELS / "yolo11n-peanut.onnx"}, 960), ({"mode": "green"}, 1920)],
    ids=["starter", "yolo", "green"],
)
def test_a_stream_is_decoded_at_the_detail_that_its_model_needs(photo, keys, width_px, slow_clock):
    data = jpeg_of(photo).data
    config = config_of({"perception": {"mode": "model"} | keys, "camera": {"fps": 30}})
    with mjpeg_server(lambda: itertools.repeat(data)) as url:
        camera = make_camera(config.camera[0].model_copy(update={"source": url}))
        shrink_frames(camera, config, edgeweed.load(**keys, **({"backend": "onnxruntime"} if "model" in keys else {})))
        camera.open()
        picture = camera.read()
        camera.close()
    assert (picture.size_px, picture.image.shape[1]) == ((1920, 1080), width_px)
