import dataclasses
import json
import re
import shutil

import cv2
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from edgeweed.calibrate import camera_step, shoot
from edgeweed.calibrate.board import board_pdf, corners_mm
from edgeweed.calibrate.corners import PoorPhoto, find_corners
from edgeweed.calibrate.plane import Placing
from edgeweed.calibrate.survey import survey
from edgeweed.cameras.camera import CameraLost, Picture
from edgeweed.config.file import load_config
from edgeweed.config.robot import Config
from edgeweed.core.errors import InputError
from edgeweed.core.settings import validate
from edgeweed.ground.view import make_view
from edgeweed.rigs.board_photos import save_photos, turned
from edgeweed.sim.field import Field, row_crop
from edgeweed.sim.robot import robot_tables
from edgeweed.sim.virtual import VirtualRun
from edgeweed.sim.world import Drive, World
from tests.control.test_driving import by_colour, scored, start, steady


@pytest.fixture(scope="module")
def corners(photos):
    return [find_corners(str(index), photo) for index, photo in enumerate(photos)]


def measures(studio, side="left"):
    ahead_mm, left_mm = studio.mark_mm()
    return "--board-mm", "252,0", "--thickness-mm", 5, "--ahead-mm", ahead_mm, "--side", f"{left_mm} {side}"


def worst_mm(studio, config, index=0):
    return studio.errors_mm(make_view(load_config(config).camera[index], *studio.size_px).robot_from_pixels).max()


def test_the_whole_view_lands_within_2_mm_through_a_tilted_distorted_lens(calibrate, config, studio, photos, tmp_path):
    folder = save_photos(tmp_path / "mes photos é", [*photos, photos[3], cv2.GaussianBlur(photos[4], (0, 0), 4)])
    (folder / "ground.jpg").rename(folder / "Ground.JPG")
    (folder / "._1.jpg").write_bytes(b"junk")
    status, out, errors = calibrate("camera", config, "--photos", folder, *measures(studio), "--json")
    result = json.loads(out)
    assert (status, result["photos"], result["flat_photos"]) == (0, 15, 9)
    assert re.findall(r"(\S+) is left out: (.*)", errors) == [
        ("15.jpg", "the board lies as in an earlier photo"),
        ("16.jpg", "it is blurred"),
    ]
    assert (result["height_mm"], result["tilt_deg"]) == (pytest.approx(600, abs=2), pytest.approx(20, abs=0.5))
    assert 0 < result["residual_mm"] < 0.3
    assert cv2.imread(result["check_picture"]).std() > 20
    moved = shutil.copytree(tmp_path, tmp_path / "moved", ignore=shutil.ignore_patterns("mes*", "moved"))
    shutil.rmtree(tmp_path / "calibration")
    assert worst_mm(studio, moved / "robot.toml") < 2


def test_a_newcomer_is_led_through_with_the_robots_own_camera(calibrate, config, studio, photos, monkeypatch):
    # The camera drops out once, one photo is blurred, and the tilted ones are skipped until they are demanded.
    frames = [None, photos[0], cv2.GaussianBlur(photos[1], (0, 0), 4), *photos[1:]]

    class Camera:
        name, recorded, open, close = "the camera", False, lambda _: None, lambda _: None

        def read(self):
            if (frame := frames.pop(0)) is None:
                raise CameraLost("it stopped sending frames")
            return Picture(frame, 0.0)

    monkeypatch.setattr(camera_step, "make_camera", lambda _: Camera())
    monkeypatch.setattr(shoot, "_SETTLE_S", 0)
    ahead_mm, left_mm = studio.mark_mm()
    answers = [config, "no", "Letter", "yes", "25.2", "252 mm", "5", ahead_mm, left_mm, f"{left_mm} LEFT"]
    answers += [""] * 11 + ["skip"] * 6 + [""] * 3 + ["no"] * 4
    monkeypatch.setattr("edgeweed.config.editing.calibration_folder", lambda folder: folder / "calibration")
    status, out, said = calibrate(answers=answers)
    assert status == 0, said
    for words in ("check that it is in mm", "say which side", "No photo from", "Not kept: it is blurred", "one angle"):
        assert words in said
    assert "board-letter.pdf" in out
    assert len(list(config.parent.glob("calibration/robot-camera1-photos1/[!.]*.png"))) == 12
    assert worst_mm(studio, config) < 2


def test_the_second_camera_is_set_and_a_swapped_side_is_caught(calibrate, config, studio, photos, tmp_path):
    first = "view_width_mm = 400\nahead_mm = 500\nleft_mm = -150\n\n[[camera]]\nsource = 1\nleft_mm = 200\n"
    config.write_text(before := config.read_text().replace("\n\n", f"\n{first}\n", 1))
    options = "camera", config, "--photos", save_photos(tmp_path / "photos", photos), *measures(studio)[:-1]
    assert "--camera is missing" in calibrate(*options, "0")[2]
    status, _, errors = calibrate(*options, "152 right", "--camera", 2)
    assert (status, config.read_text()) == (2, before)
    assert "right, and the config has it at 200 left" in errors
    assert calibrate(*options, f"{studio.mark_mm()[1]}left", "--camera", 2)[0] == 0
    assert worst_mm(studio, config, 1) < 2
    assert load_config(config).camera[0].view_width_mm == 400


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda photos: photos[:4], "only 4 photos are usable, and 10 are needed"),
        (lambda photos: [photos[0], photos[1][:, :720]], "1.jpg is 720x540 and ground.jpg is 960x540"),
        (lambda photos: [photos[0], cv2.blur(photos[5], (15, 1))], "in 1, it is blurred"),
        (lambda photos: [photos[0][:, ::-1]], "the picture is mirrored"),
        (lambda photos: [photos[0][:100]], "no board is found"),
    ],
)
def test_poor_photos_are_refused_with_the_cause(calibrate, config, studio, photos, tmp_path, spoil, cause):
    before = config.read_text()
    status, _, errors = calibrate(
        "camera", config, "--photos", save_photos(tmp_path / "p", spoil(photos)), *measures(studio)
    )
    assert (status, config.read_text()) == (2, before)
    assert cause in errors.splitlines()[-1]


def test_a_set_that_cannot_fix_the_view_is_refused_with_the_cause(studio, corners):
    random, placing = np.random.default_rng(2), Placing(*studio.mark_mm(), 5)

    def found(photo):
        return find_corners("more", photo)

    def within(photo, low, high):
        inside = (
            (photo.pixels > np.multiply(studio.size_px, low)) & (photo.pixels < np.multiply(studio.size_px, high))
        ).all(axis=1)
        return dataclasses.replace(photo, ids=photo.ids[inside], pixels=photo.pixels[inside])

    shaky = [dataclasses.replace(c, pixels=c.pixels + random.normal(0, 1, c.pixels.shape)) for c in corners]
    for cause, spoilt in {
        "from one angle": [*corners[:9], found(studio.ground_photo(random, 30))],
        "never covers the picture's top right, right, bottom right": [within(c, 0, (0.66, 1)) for c in corners],
        r"covers only \d+% of the picture": [within(c, 0.14, 0.86) for c in corners],
        "arrows point down the picture": [found(studio.ground_photo(random, 180)), *corners[1:]],
        "arrows point to the left of the picture": [found(studio.ground_photo(random, 90)), *corners[1:]],
        "does not lie level": [corners[-1], *corners[:-1]],
        "the photos disagree by 1.": shaky,
    }.items():
        with pytest.raises(InputError, match=cause):
            survey(spoilt, 28, placing)


def test_the_runtime_hits_weeds_and_spares_crop_through_the_calibration(studio, corners):
    plane = survey(corners, 28, Placing(*studio.mark_mm(), 5)).plane
    tables = robot_tables()
    ahead_mm, left_mm = plane.centre_mm
    tables["camera"] = [{"source": "x", "calibration": plane.calibration, "ahead_mm": ahead_mm, "left_mm": left_mm}]
    world = World(validate(Config, tables), Field(row_crop(2000, 5000, 640, seed=0)), Drive(steady(1.5), 4))
    # The traced camera looks at a picture of the field at 2 mm a pixel, centred 750 mm ahead.
    ground_mm = studio.ground_mm(np.stack(np.meshgrid(np.arange(960), np.arange(540)), -1))
    row, column = cv2.split((((750, 0) - ground_mm) / 2 + (199.5, 349.5)).astype(np.float32))

    def photograph(at_s, *_):
        above = world.field.photograph(world.drive.x_mm(at_s) + 750, 0, 1400, 700, 400)
        return cv2.remap(above, column, row, cv2.INTER_NEAREST)

    world.photograph = photograph
    VirtualRun(world, lambda image: dataclasses.replace(by_colour(image), width=960, height=540), fps=15).run_until(4)
    score = world.score(4).summary()
    assert score["weeds_hit"] == score["weeds"] > 20
    assert (score["crops_hit"], score["crops"] > 10) == (0, True)
    straight_down = scored(start(world.field.plants, steady(1.5), fps=15), 4)
    assert score["centring_p95_mm"] == pytest.approx(straight_down["centring_p95_mm"], abs=5)


def test_a_hidden_corner_and_a_bent_board_do_not_move_the_ground(studio, corners):
    dirty, bent = corners[0].pixels.copy(), corners[9].pixels.copy()
    dirty[0] += 5
    bent[:, 1] += 4 * np.sin(corners_mm(corners[9].ids, 1)[:, 1])
    spoilt = [dataclasses.replace(c, pixels={0: dirty, 9: bent}.get(n, c.pixels)) for n, c in enumerate(corners)]
    result = survey(spoilt, 28, Placing(*studio.mark_mm(), 5))
    assert result.photos == 14
    assert studio.errors_mm(result.plane.robot_from_pixels).max() < 2


def test_a_sliver_of_the_board_is_too_little(studio):
    photo = studio.photograph((*studio.ground_mm([480, 560]), 0), turned(2, 0), np.random.default_rng(0))
    with pytest.raises(PoorPhoto, match="too little of the board"):
        find_corners("sliver", photo)


@pytest.mark.parametrize(("paper", "page_mm", "square_mm"), [("a4", (297, 210), 28), ("a3", (420, 297), 40)])
def test_the_page_holds_the_board_at_true_size_with_forward_up(monkeypatch, paper, page_mm, square_mm):
    figures, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda self, *a, **k: (figures.append(self), save(self, *a, **k)))
    pdf = board_pdf(paper)
    box = re.search(rb"MediaBox \[ 0 0 (\S+) (\S+)", pdf).groups()
    assert [float(points) * 25.4 / 72 for points in box] == pytest.approx(page_mm)
    figures[0].set_dpi(4 * 25.4)
    (canvas := FigureCanvasAgg(figures[0])).draw()
    found = find_corners(paper, cv2.cvtColor(np.asarray(canvas.buffer_rgba()), cv2.COLOR_RGBA2BGR))
    up_and_left_mm, board_mm = -found.pixels[:, ::-1] / 4, corners_mm(found.ids, square_mm)
    assert len(found.ids) == 40
    assert up_and_left_mm - up_and_left_mm[0] == pytest.approx(board_mm - board_mm[0], abs=0.2)
