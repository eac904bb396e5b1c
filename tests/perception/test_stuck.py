"""What does not move with the ground is unseen, and all that does is left alone."""

import cv2
import numpy as np
import pytest

from edgeweed.core.vision.doubt import Doubt
from edgeweed.core.vision.plants import Plants
from edgeweed.evaluation.truth import Course, TruePlant
from edgeweed.perception.stuck import StuckWatch
from edgeweed.rigs.photos import PEANUT, labelled
from edgeweed.sim.field import WEED_BGR, Field, ellipse, rosette, row_crop
from edgeweed.sim.tiles import TiledField
from tests.support import soil

SIZE, VIEW_MM = (640, 480), 480  # a pixel is a millimetre
ROWS = Field(row_crop(-500, 3000, 640, seed=0))
ALL_WEED = Plants(*SIZE, np.ones((120, 160), bool), np.zeros((120, 160), bool))
NOISE = np.random.default_rng(0).normal(0, 1, (SIZE[1] + 64, SIZE[0], 3)).astype(np.float32)


def view(field, at_mm):
    return field.photograph(at_mm, 0, SIZE[0], *SIZE)


def shape(name):
    mask = np.zeros(SIZE[::-1], np.uint8)
    if name in ("leaf", "small leaf"):
        cv2.ellipse(mask, ((300, 220), (240, 120) if name == "leaf" else (90, 60), 40), 1, cv2.FILLED)
    else:
        mask[{"corner": np.s_[360:, 520:], "side": np.s_[:, :220], "all": np.s_[:]}[name]] = 1
    return mask > 0


def covered(image, mask, fill=WEED_BGR):
    return np.where(mask[..., None], np.uint8(fill), image)


def noisy(image, index, levels=4):
    return cv2.add(image, levels * NOISE[index * 7 % 64 :][: SIZE[1]], dtype=cv2.CV_8U)


def check(watch, image, plants, at_mm):
    watch.observe(image, at_mm, VIEW_MM)
    return watch.doubting(plants)


def drive(picture, places_mm, watch=None, plants=ALL_WEED):
    watch = watch or StuckWatch()
    return [check(watch, picture(index, mm), plants, mm) for index, mm in enumerate(places_mm)]


@pytest.mark.parametrize("name", ["leaf", "small leaf", "corner", "side", "all"])
@pytest.mark.parametrize("levels", [0, 4])
def test_a_leaf_on_the_lens_is_unseen_within_half_a_view(name, levels):
    mask = shape(name)
    last = drive(lambda index, mm: noisy(covered(view(ROWS, mm), mask), index, levels), range(0, 240, 16))[-1]
    assert last.cause is Doubt.STUCK
    assert not last.weed_mask[mask].any()
    assert last.seen_mask[~cv2.dilate(mask.view(np.uint8), np.ones((257, 257))).view(bool)].all()


def test_a_part_of_the_robot_is_unseen_in_reverse_and_under_a_changing_exposure():
    frame_of_robot, mask = view(ROWS, 2000), shape("side")

    def picture(index, mm):
        return cv2.convertScaleAbs(covered(view(ROWS, mm), mask, frame_of_robot), alpha=1 + 0.05 * (index % 3))

    assert not drive(picture, range(300, 0, -32))[-1].seen_mask[mask].any()


def test_a_stuck_leaf_is_no_crop_either():
    mask, all_crop = shape("leaf"), Plants(*SIZE, ALL_WEED.crop, ALL_WEED.weed)
    last = drive(lambda _, mm: covered(view(ROWS, mm), mask), range(0, 300, 32), plants=all_crop)[-1]
    assert not last.crop_mask[mask].any()
    assert last.crop_mask[last.seen_mask].all()


def test_a_frozen_picture_is_unseen():
    assert not drive(lambda *_: view(ROWS, 0), range(0, 300, 32))[-1].seen_mask.any()


def test_the_doubt_lasts_through_a_stop_and_ends_when_the_leaf_has_gone():
    watch, mask = StuckWatch(), shape("leaf")
    drive(lambda _, mm: covered(view(ROWS, mm), mask), range(0, 400, 32), watch)
    for at_mm in (384, None, float("nan"), 384):
        assert check(watch, covered(view(ROWS, 384), mask), ALL_WEED, at_mm).cause is Doubt.STUCK
    assert drive(lambda _, mm: view(ROWS, mm), (416, 448, 480), watch)[-1].seen is None


def test_a_band_is_doubted_only_where_the_leaf_is():
    mask = shape("corner")
    for rows, cause in (((0.05, 0.4), None), ((0.5, 1.0), Doubt.STUCK)):
        last = drive(lambda _, mm: covered(view(ROWS, mm), mask), range(0, 300, 32), plants=ALL_WEED.in_rows(rows))[-1]
        assert last.cause is cause
        assert not last.weed_mask[mask].any()
        assert last.weed_mask[round(480 * rows[0]) + 5, :400].all()


def strip(width_mm, slant_rad=0.0):
    return TruePlant(False, 1100, 0, (ellipse(1100, 0, 1600, width_mm, slant_rad),))


GROUNDS = {
    "rows": lambda: ROWS,
    "a continuous crop row": lambda: Field([rosette(True, x, 0, 70, 7, x) for x in range(-400, 2400, 15)]),
    "a mat of weed": lambda: Field([rosette(False, x, y, 50, 6, x) for x in range(0, 2000, 25) for y in (-50, 0, 50)]),
    "a plain strip of weed": lambda: Field([strip(160)]),
    "a slanting strip": lambda: Field([strip(100, 0.08)]),
}


@pytest.mark.parametrize("name", GROUNDS)
def test_ground_that_moves_is_seen(name):
    field = GROUNDS[name]()
    assert not any(plants.doubt for plants in drive(lambda _, mm: view(field, mm), range(0, 2300, 33)))


def test_real_ground_is_seen(shared):
    field = TiledField(labelled(PEANUT), 1.0, 0, Course(), (0, 1500, 640))
    assert not any(plants.doubt for plants in drive(lambda _, mm: view(field, mm), range(0, 1500, 33)))


def test_a_standstill_and_plain_ground_are_seen():
    still, jitter_mm = covered(view(ROWS, 0), shape("leaf")), [0, 9, -9, 4] * 8
    assert not any(plants.doubt for plants in drive(lambda index, _: noisy(still, index), jitter_mm))
    assert not any(plants.doubt for plants in drive(lambda *_: still, [None] * 12))
    assert not any(plants.doubt for plants in drive(lambda *_: soil(), range(0, 600, 33)))


def test_a_new_frame_shape_starts_afresh():
    watch = StuckWatch()
    drive(lambda *_: view(ROWS, 0), range(0, 300, 32), watch)
    assert check(watch, view(ROWS, 0)[:200], ALL_WEED, 400).seen is None
