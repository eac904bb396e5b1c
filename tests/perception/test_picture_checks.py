"""A picture that cannot be trusted is unseen, with its cause, in every mode."""

import cv2
import numpy as np
import pytest

import edgeweed
from edgeweed.core.errors import InputError
from edgeweed.core.motion import Pose
from edgeweed.core.vision.doubt import Doubt
from edgeweed.core.vision.light import CONDITIONS, ORDINARY, Light, Relighter
from edgeweed.ground.map import CROP, SEEN, GroundMap
from edgeweed.ground.view import View
from edgeweed.rigs.photos import BEET, MODELS, PEANUT, SHARED, photos
from edgeweed.sim.field import Field, row_crop
from tests.perception.test_bands import local_model
from tests.support import constant_model, rows, soil

DRAWN = Field(row_crop(0, 1000, 640, seed=0)).photograph(500, 0, 640, 640, 480)
CROP_ROW, WEED_ROW = (4, 12, 20, 28, 0.9, 0), (24, 12, 60, 52, 0.8, 1)


def under(light, image=DRAWN, seed=0):
    return Relighter(light, 0.5, seed)(image)


def detector(tmp_path, *found, count=8, **keys):
    return edgeweed.load(
        constant_model(tmp_path / "m.onnx", [rows(count, 6, *found)]), layout="final", threads=1, **keys
    )


@pytest.fixture(scope="module", params=["model", "indirect", "green"])
def see(request, tmp_path_factory):
    if request.param == "green":
        return edgeweed.load(mode="green")
    return detector(tmp_path_factory.mktemp("model"), CROP_ROW, WEED_ROW, mode=request.param)


SPOILT = {
    "glare": (lambda: under(Light(stops=4)), Doubt.BURNT_OUT),
    "night": (lambda: under(Light(stops=-6)), Doubt.TOO_DARK),
    "gain": (lambda: under(Light(white_electrons=30)), Doubt.NOISY),
    "travel": (lambda: under(Light(blur_mm=20)), Doubt.BLURRED),
    "sway": (lambda: under(Light(blur_mm=20, blur_degrees=90)), Doubt.BLURRED),
    "defocus": (lambda: under(Light(defocus_mm=14)), Doubt.BLURRED),
    "green screen": (lambda: np.full_like(DRAWN, (3, 135, 3)), Doubt.WRONG_COLOUR),
    "blue screen": (lambda: np.full_like(DRAWN, (220, 60, 10)), Doubt.WRONG_COLOUR),
    "night mode": (lambda: DRAWN[..., [1, 1, 1]], Doubt.WRONG_COLOUR),
}


@pytest.mark.parametrize("name", SPOILT)
def test_a_spoilt_picture_is_unseen_and_the_next_is_seen(see, name):
    image, cause = SPOILT[name][0](), SPOILT[name][1]
    for plants in (see(image), see.survey(image).plants(0.25)):
        assert plants.cause is cause
        assert cause.value in plants.doubt
        assert not plants.seen_mask.any()
        assert not plants.weed_mask.any()
        assert plants.crop_mask.any() == (see.settings.mode != "green")
    assert see(DRAWN).weed_mask.any()


@pytest.mark.parametrize(
    ("fill", "cause"),
    [((255, 255, 255), Doubt.BURNT_OUT), ((45, 60, 75), Doubt.COVERED), ((0, 135, 0), Doubt.WRONG_COLOUR)],
)
def test_only_the_spoilt_part_is_unseen(fill, cause):
    image = DRAWN.copy()
    image[:, 430:] = fill
    plants = edgeweed.load(mode="green")(cv2.resize(image, (1296, 966))).at_size(640, 480)
    assert plants.cause is cause
    assert not plants.seen_mask[:, 440:].any()
    assert plants.seen_mask[:, :340].all()
    assert plants.weed_mask[:, :340].any()


def test_a_smear_on_part_of_the_lens_is_unseen(peanuts):
    image = peanuts[0].copy()
    image[:, :280] = under(Light(defocus_mm=14), image)[:, :280]
    plants = edgeweed.load(mode="green")(image)
    assert plants.seen_mask[:, :280].mean() < 0.1
    assert plants.seen_mask[:, 360:].all()


def test_a_band_is_judged_as_its_rows_of_the_whole_frame_are(tmp_path):
    see = edgeweed.load(local_model(tmp_path / "m.onnx"), backend="onnxruntime", threads=1)
    band, image = see.prepare_bands(DRAWN)[0], DRAWN.copy()
    image[360:] = 30
    assert (see(image).cause, see(image, band).cause) == (Doubt.COVERED, None)
    image[:, :160] = 30
    top, bottom = (round(480 * share) for share in band.rows)
    assert np.array_equal(see(image, band).seen_mask[top:bottom], see(image).seen_mask[top:bottom])
    assert not see(image, band).seen_mask[:, :160].any()


@pytest.mark.parametrize("size", [(1, 1), (7, 3), (2000, 5), (96, 128), (640, 480), (1920, 1080)])
def test_plain_and_drawn_pictures_of_any_size_are_seen(see, size):
    plain = soil(*size[::-1])
    assert see(plain).doubt is None
    cv2.circle(plain, (size[0] // 2, size[1] // 2), min(size) // 5, (40, 170, 60), cv2.FILLED)
    assert see(plain).doubt is None
    assert see(cv2.imdecode(cv2.imencode(".jpg", plain)[1], cv2.IMREAD_COLOR)).doubt is None
    if min(size) > 90:
        assert see(Field(row_crop(0, 1000, 640, seed=1)).photograph(500, 0, 640, *size)).doubt is None


def test_the_limits_follow_the_model_unless_they_are_stated(tmp_path):
    dim = under(Light(stops=-3))
    assert edgeweed.load("starter", threads=1)(dim).doubt is None
    assert 'picture_checks = "lenient"' in detector(tmp_path, WEED_ROW)(dim).doubt
    assert detector(tmp_path, WEED_ROW, picture_checks="lenient")(dim).doubt is None
    assert detector(tmp_path, WEED_ROW, picture_checks="off")(dim * 0).weed_mask.any()


def test_a_frame_that_fills_the_rows_is_unseen_on_the_map_and_keeps_its_crop(tmp_path):
    for count, is_seen in ((3, True), (2, False)):
        see = detector(tmp_path, CROP_ROW, WEED_ROW, count=count)
        for plants in (see(DRAWN), see.survey(DRAWN).plants(0.25)):
            assert plants.cause is (None if is_seen else Doubt.TOO_MANY_PLANTS)
            assert plants.weed_mask.any() == is_seen
            ground = GroundMap(5, 1000, 0.4)
            ground.follow(Pose(0.0))
            ground.add(plants, View(640, 480, 700), Pose(0.0))
            assert (ground.flags & SEEN).any() == is_seen
            assert (ground.flags & CROP).any()
    assert "max_det" in plants.doubt
    assert see.survey(DRAWN).plants(0.85).doubt is None  # the plants that were cut off are under this threshold


@pytest.fixture(scope="module")
def peanuts(shared):
    return [image for _, image in photos(PEANUT)][::7]


def seen_share(see, light, images):
    return np.mean([see(under(light, image, seed)).seen_mask.mean() for seed, image in enumerate(images)])


def test_real_photos_are_seen_in_ordinary_light_and_not_in_harsh(peanuts):
    see = edgeweed.load(mode="green")
    for name in ("clean", *ORDINARY):
        assert seen_share(see, CONDITIONS[name], peanuts) > (0.8 if name == "over-1" else 0.98), name
    for name in ("dusk", "blur-10", "defocus", "no-ir-filter"):
        assert seen_share(see, CONDITIONS[name], peanuts) < 0.05, name
    assert 0.35 < seen_share(see, CONDITIONS["half-covered"], peanuts) <= 0.5
    assert see(next(photos(BEET))[1]).seen_mask.mean() > 0.95
    assert see(cv2.imread(str(SHARED / "cases/green-screen.png"))).cause is Doubt.WRONG_COLOUR


def test_strict_limits_doubt_a_wrong_white_balance(peanuts):
    see = edgeweed.load(mode="green", picture_checks="strict")
    assert seen_share(see, CONDITIONS["clean"], peanuts) > 0.98
    for name in ("warm", "cool", "magenta", "greenish", "red-up"):
        assert seen_share(see, CONDITIONS[name], peanuts) < 0.4, name


def test_a_model_that_knows_one_light_calls_no_crop_weed_one_stop_over(peanuts):
    keys, over = {"model": MODELS / "yolo11n-seg-peanut.onnx", "threads": 1}, CONDITIONS["over-1"]
    checked, unchecked = edgeweed.load(**keys), edgeweed.load(**keys, picture_checks="off")
    crops = [checked(image).crop_mask for image in peanuts[:4]]
    for see, least, most in ((unchecked, 0.1, 1), (checked, 0, 0.01)):
        wrong = sum(
            (see(under(over, image)).weed_mask & crop).sum() for image, crop in zip(peanuts, crops, strict=False)
        )
        assert least <= wrong / np.sum(crops) <= most


def test_each_class_has_a_mask(tmp_path):
    found = rows(8, 6, CROP_ROW, WEED_ROW, (4, 36, 20, 52, 0.7, 2))
    model = constant_model(tmp_path / "m.onnx", [found], names="{0: 'soy', 1: 'grass', 2: 'dock', 3: 'stone'}")
    keys = {"layout": "final", "crop": ["soy"], "weed": ["grass", "dock"], "ignore": ["stone"], "threads": 1}
    see, image = edgeweed.load(model, **keys), DRAWN.copy()
    plants = see(image)
    grass, dock = plants.class_mask("grass"), plants.class_mask("dock")
    assert grass[200, 400]
    assert dock[380, 100]
    assert not (grass & dock).any()
    assert np.array_equal(grass | dock, plants.weed_mask)
    assert np.array_equal(plants.class_mask("soy"), plants.crop_mask)
    assert not plants.class_mask("stone").any()
    assert np.array_equal(plants.in_rows((0.5, 1)).class_mask("grass")[240:], grass[240:])
    with pytest.raises(InputError, match="did you mean grass"):
        plants.class_mask("gras")
    image[:, :200] = 30
    assert see(image).class_mask("grass").any()
    assert not see(image).class_mask("dock").any()
    assert np.array_equal(plants.class_mask("dock"), dock)
    indirect = edgeweed.load(model, mode="indirect", **keys)(DRAWN)
    assert np.array_equal(indirect.class_mask("soy"), indirect.crop_mask)
    assert np.array_equal(indirect.class_mask("weed"), indirect.weed_mask)
