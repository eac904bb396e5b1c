import numpy as np
import pytest

from edgeweed.core.vision.doubt import Doubt
from edgeweed.core.vision.plants import Plants
from edgeweed.teach.check import Check, check_model, teacher_recall
from edgeweed.teach.taps import parse_taps
from edgeweed.teach.verdict import faults

KEPT = ["0.png", "1.png", "12.png", "13.png"]


@pytest.fixture
def check(plot, begin):
    """Checks a model that makes this of each photo's true mask: its weed, and its crop."""
    lesson = begin(plot.photos)
    lesson.change_taps({}, parse_taps(plot.taps["taps"]), [])

    def check(see, kept=KEPT, doubt=False, recall=1.0):
        found = [Plants(256, 192, *see(name, plot.masks[name])).doubting(doubt, next(iter(Doubt))) for name in kept]
        views = [lesson.views()[name] for name in kept]
        return check_model(found, views, lesson.teacher_if_ready(), lesson.taps, recall)[0]

    return check


def right(_, mask):
    return mask == 2, mask == 1


def test_a_right_model_is_fit_unless_it_could_not_be_checked(check):
    checked = check(right)
    assert (checked.crop_taps, checked.crop_taps_sprayed, checked.weed_taps_found) == (10, 0, 12)
    assert faults(checked, [], None) == []
    assert "Too few crop taps" in faults(check(right, kept=KEPT[2:]), [], None)[0]
    assert "Too few crop taps" in faults(check(right, kept=[]), [], None)[0]


def test_sprayed_crop_is_seen_even_on_a_photo_with_no_tap(plot, check):
    checked = check(lambda name, mask: (mask > 0, mask < 0) if name == "13.png" else right(name, mask))
    truth = (plot.masks["13.png"] == 1).sum() / sum((plot.masks[name] == 1).sum() for name in KEPT)
    assert truth / 2 < checked.crop_at_risk < truth * 2
    worst = checked.worst[0]
    assert (worst.photo, plot.masks["13.png"][worst.y_px, worst.x_px]) == ("13.png", 1)
    assert "Begin with 13.png" in faults(checked, [], None)[0]


def test_a_model_that_sprays_nothing_is_not_fit_and_says_why(check):
    assert "misses most weeds" in faults(check(lambda _, mask: (np.zeros_like(mask, bool), mask > 0)), [], None)[0]
    assert "cannot trust 100%" in faults(check(right, doubt=True), [], None)[0]


def test_agreeing_with_a_teacher_that_misses_most_weeds_is_not_fit(check):
    assert "misses most weeds" in faults(check(right, recall=0.3), [], None)[0]


def test_the_teachers_recall_is_of_weeds_that_it_was_not_told_of(plot, begin):
    lesson = begin(plot.photos)
    lesson.change_taps({}, parse_taps(plot.taps["taps"]), [])
    taps, views = lesson.taps, lesson.views()
    assert teacher_recall(taps, views) > 0.9
    # Here the only weeds are one photo's crop plants. A teacher obeys those taps, but could never have guessed them.
    odd = [
        tap.model_copy(update={"name": "weed"}) if tap.photo == "0.png" else tap
        for tap in taps.taps
        if tap.name != "weed"
    ]
    assert teacher_recall(taps.model_copy(update={"taps": odd}), views) == 0


@pytest.mark.parametrize(("weeds_found", "is_fit"), [(0.52, False), (0.6, False), (0.66, True)])
def test_a_share_of_weeds_that_chance_may_have_lifted_over_a_half_is_not_fit(weeds_found, is_fit):
    taps = {"crop_taps": 10, "crop_taps_sprayed": 0, "weed_taps": 12, "weed_taps_found": 6}
    checked = Check(photos=14, **taps, crop_at_risk=0.018, weeds_found=weeds_found, unseen=0, worst=[])
    assert ["too close to call" in words for words in faults(checked, [], None)] == [True] * (not is_fit)
