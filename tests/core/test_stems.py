import cv2
import numpy as np
import pytest

from edgeweed.core.masks.stems import find_stems
from edgeweed.rigs.seedlings import FORMS, seedling, silhouette

MIDDLE = 60.3 + 59.6j


def stems_of(outlines):
    """At 1 mm a pixel: each stem with its bound, and the centroid, all from the first plant's true stem."""
    mask = silhouette([each + MIDDLE for each in outlines], 150, 150).view(np.uint8)
    x, y, width, height = cv2.boundingRect(mask)
    found = find_stems(255 * mask[y - 2 : y + height + 2, x - 2 : x + width + 2])
    rows, columns = np.nonzero(mask)
    stems = [(complex(stem.x_px + x - 2, stem.y_px + y - 2) - MIDDLE, stem.error_px) for stem in found]
    return stems, complex(columns.mean(), rows.mean()) - MIDDLE


@pytest.mark.parametrize("form", FORMS)
def test_a_stem_is_found_within_its_bound_and_better_than_by_the_centroid(form):
    random = np.random.default_rng(3)
    results = [stems_of(seedling(form, random.uniform(10, 30), random)) for _ in range(60)]
    assert sum(len(stems) != 1 for stems, _ in results) <= 1
    misses, bounds = np.abs([stems[0] for stems, _ in results]).T
    assert np.percentile(misses, 90) <= 3
    assert np.mean(misses > bounds) <= 0.02
    assert np.median(bounds) <= 7
    assert misses.mean() < (0.25 if form == "lopsided" else 0.8) * np.mean([abs(centroid) for _, centroid in results])


def test_a_lone_leaf_has_a_bound_that_holds_both_of_its_ends():
    random = np.random.default_rng(0)
    for _ in range(30):
        leaf = seedling("rosette", 25, random)[0]
        ((stem, bound),), _ = stems_of([leaf])
        assert np.abs(leaf - stem).max() <= bound + 1


def test_two_plants_that_touch_are_told_apart_or_share_a_bound():
    random, apart, told = np.random.default_rng(0), 26 + 9j, 0
    for _ in range(30):
        stems, _ = stems_of(
            seedling("rosette", 20, random) + [each + apart for each in seedling("rosette", 20, random)]
        )
        misses = [min(abs(stem), abs(stem - apart)) for stem, _ in stems]
        assert all(miss <= bound for miss, (_, bound) in zip(misses, stems, strict=True))
        told += len(stems) == 2 and max(misses) < 3
    assert told >= 20


def test_any_mask_gives_a_finite_stem():
    random = np.random.default_rng(0)
    for _ in range(150):
        mask = random.random(random.integers(1, 30, 2)) < random.random()
        mask.flat[0] = True
        assert np.isfinite(find_stems(255 * np.pad(mask, 2).view(np.uint8))).all()
