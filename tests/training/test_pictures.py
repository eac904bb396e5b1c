from dataclasses import replace

import cv2
import numpy as np
import pytest

from edgeweed.datasets.dataset import IGNORED
from edgeweed.datasets.open import open_splits
from edgeweed.training.augment import compose, paste_weeds
from edgeweed.training.batches import NO_PLANT, Batches
from edgeweed.training.box_masks import class_map_from_boxes
from edgeweed.training.daylight import relight
from edgeweed.training.examples import Example, Examples
from edgeweed.training.recipes import NO_AUGMENTATION, Augmentation, recipe_for

TURNING = Augmentation(turn_degrees=30, upside_down=True, daylight=False)


def batches(plots, task, how, size=(64, 96), cache_bytes=1 << 30):
    examples = Examples(open_splits(plots).train.samples, task, size, cache_bytes)
    return Batches(examples, how, 4, np.arange(256) == 2, seed=0)


def classes_by_colour(image):
    """0 for soil and padding, 1 for crop, 2 for weed. The image is RGB."""
    green = image[..., 1].astype(int)
    return (green > image[..., 0] + 20) * (1 + (green > 160))


@pytest.mark.parametrize("size", [(64, 96), (32, 32), (128, 128)])
def test_without_augmentation_a_photo_is_fitted_as_the_runtime_fits_it(plots, size):
    sample = open_splits(plots).train.samples[0]
    picture = compose(
        [Examples([sample], "detect", size, 0)[0]], "detect", size, NO_AUGMENTATION, np.random.default_rng()
    )
    scale = min(size[0] / 64, size[1] / 96)
    corner = ((size[1] - 96 * scale) / 2, (size[0] - 64 * scale) / 2) * 2
    np.testing.assert_allclose(picture.boxes, sample.labels().boxes * scale + corner, atol=0.01)
    if scale == 1:
        np.testing.assert_array_equal(picture.image, sample.image())


@pytest.mark.parametrize("how", [TURNING, replace(recipe_for("furrow").augmentation, daylight=False, window_px=64)])
def test_class_maps_follow_the_pixels(plots, how):
    for number in range(6):
        batch = batches(plots, "semantic", how)[number, True]
        seen, labelled = classes_by_colour(batch.images.numpy()), batch.rasters.numpy()
        assert ((seen == labelled) & (labelled > 0)).sum() > 0.85 * ((seen > 0) | (labelled > 0)).sum()


@pytest.mark.parametrize("task", ["detect", "segment"])
def test_boxes_and_instances_follow_their_plants_through_a_mosaic(plots, task):
    checked = 0
    for number in range(6):
        batch = batches(plots, task, TURNING if task == "segment" else replace(TURNING, turn_degrees=0))[number, True]
        for picture, plant in (batch.classes != NO_PLANT).nonzero().tolist():
            left, top, right, bottom = batch.boxes[picture, plant].round().int().tolist()
            own = classes_by_colour(batch.images[picture].numpy()) == batch.classes[picture, plant].item() + 1
            if min(right - left, bottom - top) >= 8:
                assert own[top:bottom, left:right].mean() > 0.5
                assert task == "detect" or own[2::4, 2::4][batch.rasters[picture].numpy() == plant + 1].mean() > 0.6
                checked += 1
    assert checked > 20


def test_a_batch_follows_from_its_number_whatever_is_cached(plots):
    first, again = (batches(plots, "detect", Augmentation(), cache_bytes=room)[3, True] for room in (0, 1 << 30))
    assert (first.images == again.images).all()
    assert (first.images != batches(plots, "detect", Augmentation())[4, True].images).any()


def test_random_light_goes_past_the_ordinary_conditions_and_leaves_the_photo_alone():
    grey, random = np.full((32, 32, 3), 100, np.uint8), np.random.default_rng(0)
    blue, green, red = np.array([relight(grey, None, random).mean(axis=(0, 1)) for _ in range(400)]).T
    assert (grey == 100).all()
    for values, low, high in ((green, 50, 138), (red / green, 0.75, 1.25), (blue / green, 0.75, 1.25)):
        assert (values < low).mean() > 0.02
        assert (values > high).mean() > 0.02


def test_pasted_weeds_never_cover_crop():
    def example(level, *classes):
        return Example(np.full((1, 4, 3), level, np.uint8), np.zeros((0, 4)), np.zeros(0), np.uint8([classes]))

    picture = example(10, 0, 1, 0, IGNORED)
    paste_weeds(picture, example(200, 2, 2, 1, 2), np.arange(256) == 2)
    assert picture.raster.tolist() == [[2, 1, 0, IGNORED]]
    assert picture.image[0, :, 0].tolist() == [200, 10, 10, 10]


def test_a_box_gives_its_green_pixels_and_no_others():
    image = np.full((100, 100, 3), (70, 95, 125), np.uint8)
    for centre, radius in (((30, 30), 25), ((53, 53), 4), ((85, 85), 8)):  # crop, a weed in its box, and moss
        cv2.circle(image, centre, radius, (50, 160, 60), -1)
    boxes = np.float32([[48, 48, 58, 58], [4, 4, 58, 58], [70, 5, 70, 5]])
    class_map = class_map_from_boxes(image, boxes, np.array([1, 0, 0]))
    assert [class_map[at, at] for at in (30, 53, 85, 6)] == [1, 2, 0, 0]


def test_a_plant_that_two_like_boxes_claim_is_not_learnt():
    image = np.full((40, 60, 3), (70, 95, 125), np.uint8)
    image[15:25, 5:55] = (50, 160, 60)
    class_map = class_map_from_boxes(image, np.float32([[5, 5, 40, 35], [25, 5, 55, 35]]), np.array([0, 1]))
    assert class_map[20, [10, 30, 50]].tolist() == [1, IGNORED, 2]
