"""The gate's verdicts on drawn masks, where the true loss is known."""

import numpy as np
import pytest

from edgeweed.compiler.scores import Masks, compare

SHAPE = (96, 128)


def boxes(*corners):
    mask = np.zeros(SHAPE, bool)
    for top, left, side in corners:
        mask[top : top + side, left : left + side] = True
    return mask


CROP = boxes((48, 0, 40))
LARGE_WEED = (48, 64, 40)
SEEDLINGS = [(2, 2 + 8 * column, 4) for column in range(3)]


def verdicts(pictures):
    return {score.name: score for score in compare(pictures, "int8")}


def failed(pictures):
    return {name for name, score in verdicts(pictures).items() if score.fails}


def losing_seedlings(share, pictures, seed):
    fp32, random = Masks(boxes(LARGE_WEED, *SEEDLINGS), CROP), np.random.default_rng(seed)
    kept = ([each for each in SEEDLINGS if random.random() >= share] for _ in range(pictures))
    return [(Masks(boxes(LARGE_WEED, *each), CROP), fp32, None) for each in kept]


@pytest.mark.parametrize("pictures", [2, 8, 30])
def test_a_build_that_keeps_97_percent_is_not_refused_by_chance_on_few_plants(pictures):
    trials = [verdicts(losing_seedlings(0.03, pictures, seed))["small weed found"] for seed in range(40)]
    assert sum(score.value < 0.96 for score in trials) >= 4
    assert sum(score.fails for score in trials) <= 1


@pytest.mark.parametrize("seed", range(3))
def test_a_build_that_keeps_91_percent_is_refused(seed):
    assert failed(losing_seedlings(0.09, 240, seed)) == {"small weed found"}


def test_one_large_box_at_the_threshold_is_chance_but_one_in_every_third_picture_is_not():
    fp32, without = Masks(boxes(LARGE_WEED, *SEEDLINGS), CROP), Masks(boxes(*SEEDLINGS), CROP)
    once = [(without, fp32, None)] + [(fp32, fp32, None)] * 7
    assert verdicts(once)["weed cell F1"].value < 0.97
    assert failed(once) == set()
    assert failed([(without, fp32, None), *[(fp32, fp32, None)] * 2] * 8) == {"weed cell F1", "large weed found"}


def test_a_leaf_of_crop_called_weed_fails_though_the_cells_agree():
    fp32, leaf = Masks(boxes(LARGE_WEED), CROP), boxes((58, 10, 4))
    assert failed([(Masks(fp32.weed | leaf, CROP & ~leaf), fp32, None)] * 8) == {"crop called weed"}
    assert failed([(Masks(fp32.weed | leaf, CROP), fp32, None)] * 8) == set()


def test_labels_tell_a_loss_from_a_gain_where_agreement_cannot():
    more, fewer = (Masks(boxes(LARGE_WEED, *extra), CROP) for extra in ([(0, 0, 1), (1, 1, 1)], []))
    assert failed([(fewer, more, more)] * 8) == {"weed cell F1 lost on labels"}
    assert failed([(fewer, more, fewer)] * 8) == set()
    assert failed([(fewer, more, Masks(more.weed, CROP, ignored=boxes((0, 0, 8))))] * 8) == set()


def test_labelled_crop_that_fp32_left_alone_must_not_become_weed():
    leaf = boxes((58, 66, 4))
    ours, fp32 = Masks(boxes(LARGE_WEED), CROP), Masks(boxes(LARGE_WEED) & ~leaf, CROP)
    assert failed([(ours, fp32, Masks(fp32.weed, CROP | leaf))] * 8) == {"more crop called weed on labels"}
