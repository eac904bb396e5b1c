import cv2
import numpy as np
import pytest

from edgeweed.core.vision.balance import balance
from edgeweed.core.vision.light import CONDITIONS, Light, Relighter

GREY = np.full((96, 128, 3), 118, np.uint8)  # 18% of white's light
GROUND = cv2.blur(np.random.default_rng(0).integers(40, 140, (192, 256, 3), np.uint8), (3, 3))


def relit(name, image=GREY, mm_per_px=0.5, seed=0):
    return Relighter(CONDITIONS[name], mm_per_px, seed)(image)


def balanced(image, *size):
    balance(image := image.copy(), *size)
    return image.astype(int)


def test_clean_light_changes_no_value():
    ramp = np.arange(256, dtype=np.uint8).reshape(16, 16, 1).repeat(3, axis=2)
    np.testing.assert_array_equal(relit("clean", ramp), ramp)


@pytest.mark.parametrize(
    ("name", "bgr"), [("over-1", [162] * 3), ("under-2", [60] * 3), ("over-3", [255] * 3), ("warm", [88, 118, 148])]
)
def test_a_stop_doubles_the_light_and_white_balance_scales_the_values(name, bgr):
    np.testing.assert_allclose(relit(name)[0, 0], bgr, atol=2)


@pytest.mark.parametrize(("mm_per_px", "length_px"), [(0.5, 20), (2, 5)])
def test_blur_is_in_millimetres_along_the_travel_and_keeps_its_place(mm_per_px, length_px):
    dot = np.zeros((65, 65, 3), np.uint8)
    dot[32, 32] = 255
    rows, columns = np.nonzero(relit("blur-10", dot, mm_per_px)[..., 0])
    assert set(columns) == {32}
    assert len(rows) == pytest.approx(length_px, abs=1)
    assert rows.mean() == 32


def test_a_shadow_is_blue_and_covers_half():
    shaded = (image := relit("shadow"))[..., 1] < 100
    assert shaded.mean() == pytest.approx(0.5, abs=0.06)
    assert (image[shaded, 0] > image[shaded, 2]).all()


@pytest.mark.parametrize("name", ["dust", "mud", "leaf", "shadow"])
def test_the_seed_places_what_does_not_move(name):
    light = Relighter(CONDITIONS[name], 0.5, seed=1)
    np.testing.assert_array_equal(light(GROUND), light(GROUND))
    assert (light(GROUND) != relit(name, GROUND, seed=2)).any()


def test_noise_is_new_in_each_frame_and_the_same_in_each_run():
    light = Relighter(CONDITIONS["noise"], 0.5)
    first, second = light(GREY), light(GREY)
    np.testing.assert_array_equal(first, relit("noise"))
    assert first.std() == pytest.approx(8, abs=1)
    assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.05


@pytest.mark.parametrize("name", CONDITIONS)
def test_any_size_of_picture_at_any_scale(name):
    assert relit(name, GREY[:1, :3], mm_per_px=0.002).shape == (1, 3, 3)


def test_balance_undoes_exposure_and_white_balance():
    evening = Relighter(Light(stops=-1, red=1.25, blue=0.75), 1)(GROUND)
    assert np.abs(evening.astype(int) - GROUND).mean() > 15
    assert np.abs(balanced(evening) - balanced(GROUND)).mean() < 4


def test_balance_looks_only_nearby_so_a_band_gets_what_the_frame_gets():
    image = relit("shadow", GROUND)
    np.testing.assert_array_equal(balanced(image[:128])[:80], balanced(image)[:80])


def test_balance_is_the_same_before_a_resize_as_after():
    image = relit("shadow", GROUND)
    large = balanced(cv2.resize(image, None, fx=3, fy=3, interpolation=cv2.INTER_NEAREST), image.shape[:2])
    assert np.abs(large[1::3, 1::3] - balanced(image)).mean() < 0.5


def test_balance_leaves_the_padding_around_a_view_alone():
    padded = np.full((192, 300, 3), 114, np.uint8)
    padded[:, 20:276] = GROUND
    balance(padded[:, 20:276])
    np.testing.assert_array_equal(padded[:, 20:276], balanced(GROUND))
    assert (padded[:, :20] == 114).all()
