import math

import cv2
import numpy as np
import pytest

from edgeweed.config.camera import CameraSettings
from edgeweed.core.errors import InputError
from edgeweed.core.optics import CameraCalibration, Lens
from edgeweed.core.settings import validate
from edgeweed.ground.view import make_view

DOWN = np.array([[0.0, -1, 0], [-1, 0, 0], [0, 0, -1]])
BARREL = (-0.3, 0.1, 0.001, -0.002, -0.01, 0, 0, 0)


def calibration(tilt_deg=20, distortion=BARREL):
    rotation = cv2.Rodrigues(np.array([-math.radians(tilt_deg), 0, 0]))[0] @ DOWN
    lens = Lens(focal_px=(500, 500), centre_px=(319.5, 239.5), distortion=distortion)
    rotation_rad = tuple(cv2.Rodrigues(rotation)[0].ravel().tolist())
    return CameraCalibration(width_px=640, height_px=480, lens=lens, rotation_rad=rotation_rad, height_mm=500)


def camera(**keys):
    return validate(CameraSettings, {"source": "x", "ahead_mm": 700, "left_mm": 50, **keys})


def test_a_plain_lens_that_looks_down_is_the_same_view_by_either_key():
    plain = make_view(camera(view_width_mm=640), 640, 480)
    calibrated = make_view(camera(calibration=calibration(0, (0,) * 8)), 640, 480)
    for view in (plain, calibrated):
        sizes = view.width_mm, view.length_mm, view.far_mm, view.ahead_mm_at(0.75), view.reach_mm
        assert sizes == pytest.approx((640, 480, 940, 580, math.hypot(940, 370)))
        assert view.robot_from_pixels([-0.5, -0.5]) == pytest.approx([940, 370])
        assert view.pixels_from_robot([460, -270]) == pytest.approx([639.5, 479.5])
    raster = np.zeros((60, 320), bool)
    same, seen, robot_from_raster = plain.top_down(raster, (0.5, 0.75))
    assert (same is raster, seen) == (True, None)
    assert robot_from_raster @ [0, 59, 1] == pytest.approx([581, 369, 1])


def test_pixels_agree_with_opencv_both_ways():
    stored = calibration()
    view = make_view(camera(calibration=stored), 640, 480)
    points = np.random.default_rng(0).uniform([450, -350], [1100, 450], (200, 2))
    lens_mm = np.array([700 - 500 * math.tan(math.radians(20)), 50, 500])
    matrix = np.array([[500, 0, 319.5], [0, 500, 239.5], [0, 0, 1]])
    from_lens = np.column_stack([points, np.zeros(200)]) - lens_mm
    pixels = cv2.projectPoints(from_lens, np.array(stored.rotation_rad), np.zeros(3), matrix, np.array(BARREL))[0]
    assert view.pixels_from_robot(points) == pytest.approx(pixels.reshape(-1, 2), abs=0.01)
    assert view.robot_from_pixels(pixels.reshape(-1, 2)) == pytest.approx(points, abs=0.01)


@pytest.mark.parametrize(("shape", "rows"), [((480, 640), (0, 1)), ((120, 160), (0, 1)), ((48, 320), (0.8, 1))])
def test_top_down_puts_every_single_pixel_where_it_belongs(shape, rows):
    view = make_view(camera(calibration=calibration()), 640, 480)
    corners = [(0, 0), (0, shape[1] - 1), (shape[0] - 1, 0), (shape[0] - 1, shape[1] - 1)]
    for row, column in [*corners, *np.random.default_rng(0).integers(0, shape, (150, 2))]:
        raster = np.zeros(shape, bool)
        raster[row, column] = True
        above, _, robot_from_raster = view.top_down(raster, rows)
        down, right = np.divmod(np.flatnonzero(above), above.shape[1])
        share = rows[0] + (row + 0.5) / shape[0] * (rows[1] - rows[0])
        truth = view.robot_from_pixels([(column + 0.5) * 640 / shape[1] - 0.5, share * 480 - 0.5])
        assert len(down)
        assert math.dist((robot_from_raster @ [right.mean(), down.mean(), 1])[:2], truth) < -robot_from_raster[0, 1]


def test_ground_outside_the_picture_or_near_the_horizon_is_unseen():
    view = make_view(camera(calibration=calibration(60)), 640, 480)
    above, seen, robot_from_raster = view.top_down(np.ones((240, 320), bool))
    down, right = np.nonzero(seen)
    points = (robot_from_raster @ [right, down, np.ones_like(down)])[:2].T
    assert (np.abs(view.pixels_from_robot(points) - (319.5, 239.5)) < (320.5, 240.5)).all()
    assert above[seen].all()
    assert 0.3 < seen.mean() < 0.9
    assert view.far_mm == pytest.approx(700 + 500 * (math.tan(math.radians(70)) - math.tan(math.radians(60))), abs=10)
    assert not view.top_down(np.ones((24, 320), bool), (0, 0.1))[1].any()


def test_a_stored_calibration_sets_the_mode_and_refuses_another(tmp_path):
    (path := tmp_path / "c.json").write_text(calibration().model_dump_json(), encoding="utf-8-sig")
    settings = camera(calibration=str(path))
    assert (settings.calibration, settings.width_px, settings.height_px) == (calibration(), 640, 480)
    assert camera(**settings.model_dump()) == settings
    with pytest.raises(InputError, match="is for 640x480 pictures, not 1280x960"):
        make_view(settings, 1280, 960)
    with pytest.raises(InputError, match="is for 640x480 pictures, not 1280x480"):
        camera(calibration=str(path), width_px=1280)
    with pytest.raises(InputError, match="remove view_width_mm"):
        camera(calibration=str(path), view_width_mm=640)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version":1', '"version":2', "of version 2"),
        ("{", "", "not a camera calibration"),
        ('"height_mm":500.0', '"height_mm":NaN', "finite"),
        ("[500.0,", "[0,", "focal_px"),
    ],
)
def test_a_damaged_calibration_is_named(tmp_path, old, new, message):
    (path := tmp_path / "c.json").write_text(calibration().model_dump_json().replace(old, new))
    with pytest.raises(InputError, match=rf"c\.json.*{message}"):
        camera(calibration=str(path))
