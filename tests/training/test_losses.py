import math

import numpy as np
import pytest
import torch

from edgeweed.datasets.dataset import IGNORED
from edgeweed.networks.outputs import BINS, HeadOutput
from edgeweed.training.assign import assign, complete_iou
from edgeweed.training.batches import NO_PLANT, Batch
from edgeweed.training.box_loss import box_loss
from edgeweed.training.pixel_loss import pixel_loss
from edgeweed.training.recipes import recipe_for

CELLS = torch.cartesian_prod(torch.arange(8.0), torch.arange(8.0)).flip(1) + 0.5
POINTS = CELLS * 8


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        ((0, 0, 10, 10), 1),
        ((5, 0, 15, 10), 1 / 3 - 25 / 325),
        ((20, 0, 30, 10), -400 / 1000),
        ((0, 0, 20, 10), 0.5 - 25 / 500 - (v := 4 / math.pi**2 * (math.atan(2) - math.pi / 4) ** 2) * v / (0.5 + v)),
    ],
)
def test_complete_iou(other, expected):
    assert complete_iou(torch.tensor([0.0, 0, 10, 10]), torch.tensor(other).float()) == pytest.approx(
        expected, abs=1e-5
    )


def assigned_one_by_one(scores, found, boxes, classes, top_k):
    claims = {}
    for plant, (box, kind) in enumerate(zip(boxes, classes.tolist(), strict=True)):
        near = ((POINTS - (box[:2] + box[2:]) / 2).abs() < (box[2:] - box[:2]).clamp(min=16) / 2).all(1)
        overlaps = complete_iou(found, box).clamp(min=0).tolist()
        merits = {a: scores[kind, a].item() ** 0.5 * overlaps[a] ** 6 for a in near.nonzero()[:, 0].tolist()}
        for anchor in sorted(merits, key=merits.get, reverse=True)[: top_k if kind != NO_PLANT else 0]:
            claims[anchor] = max(claims.get(anchor, (-1,)), (overlaps[anchor], merits[anchor], plant))
    targets = {}
    for anchor, (overlap, merit, plant) in claims.items():
        own = [claim for claim in claims.values() if claim[2] == plant]
        if overlap > 0:
            targets[anchor, plant] = merit * max(c[0] for c in own) / max(c[1] for c in own)
    return targets


@pytest.mark.parametrize("top_k", [1, 10])
@pytest.mark.parametrize("seed", range(4))
def test_assignment_is_that_of_the_plain_rule(seed, top_k):
    torch.manual_seed(seed)
    corners = torch.rand(2, 6, 2) * 40
    boxes, classes = torch.cat([corners, corners + 3 + torch.rand(2, 6, 2) * 30], 2), torch.randint(-1, 3, (2, 6))
    found = torch.cat([POINTS - 2 - torch.rand(2, 64, 2) * 14, POINTS + 2 + torch.rand(2, 64, 2) * 14], 2)
    scores = torch.rand(2, 3, 64)
    rows = list(zip(*(each.tolist() for each in assign(scores, found, POINTS, boxes, classes, top_k)), strict=True))
    for picture in (0, 1):
        ours = {(anchor, plant): target for at, anchor, plant, target in rows if at == picture and target > 0}
        expected = assigned_one_by_one(scores[picture], found[picture], boxes[picture], classes[picture], top_k)
        assert expected
        assert ours == pytest.approx(expected, abs=1e-5)


def test_a_seedling_between_anchors_is_still_learnt():
    found = torch.cat([POINTS - 10, POINTS + 10], 1)[None]
    seedling, kind = torch.tensor([[[13.0, 13, 19, 19]]]), torch.tensor([[0]])
    assigned = assign(torch.full((1, 1, 64), 0.01), found, POINTS, seedling, kind, 10)
    assert sorted(assigned.anchor.tolist()) == [9, 10, 17, 18]
    assert assigned.target.min() > 0


def exact_head(box, **more):
    """Every anchor whose distances to the box are whole cells gives them exactly."""
    reaches = (torch.cat([POINTS - box[:2], box[2:] - POINTS], 1) / 8).round().clamp(0, BINS - 1).long()
    bins = 30.0 * torch.nn.functional.one_hot(reaches, BINS).flatten(1).T[None]
    return HeadOutput(bins, torch.zeros(1, 2, 64, requires_grad=True), CELLS.T, torch.full((64,), 8.0), **more)


def batch_of(box, kind, rasters=None):
    return Batch(torch.zeros(1, 64, 64, 3), box.view(1, 1, 4), torch.tensor([[kind]]), rasters)


def test_an_exact_box_costs_nothing_and_heads_are_weighted():
    box = torch.tensor([12.0, 12, 44, 36])
    terms = box_loss([exact_head(box)], batch_of(box, 1))
    assert terms["box"].item() == pytest.approx(0, abs=1e-4)
    assert terms["distance"].item() == pytest.approx(0, abs=1e-4)
    assert terms["class"].item() == pytest.approx(0.5 * 128 * math.log(2) / 6, rel=1e-4)  # six anchors are inside
    both = box_loss([exact_head(box), exact_head(box, weight=0.25)], batch_of(box, 1))
    assert both["class"].item() == pytest.approx(1.25 * terms["class"].item())
    assert box_loss([exact_head(box + 8)], batch_of(box, 1))["box"] > 1


def test_a_mask_is_judged_inside_its_box_only():
    box, instances = torch.tensor([12.0, 12, 44, 36]), torch.zeros(1, 16, 16, dtype=torch.int32)
    instances[0, 3:9, 3:7] = 1
    planes = torch.full((1, 1, 16, 16), 20.0)
    planes[..., 3:9, 7:11] = -20

    def mask_loss(prototypes):
        head = exact_head(box, coefficients=torch.ones(1, 1, 64), prototypes=prototypes)
        return box_loss([head], batch_of(box, 0, instances))["mask"].item()

    assert mask_loss(planes) == pytest.approx(0, abs=1e-4)
    assert mask_loss(planes * 0) == pytest.approx(7.5 * math.log(2))


def test_a_picture_with_no_plants_teaches_only_that():
    head = exact_head(torch.zeros(4), coefficients=torch.ones(1, 1, 64), prototypes=torch.ones(1, 1, 16, 16))
    terms = box_loss([head], batch_of(torch.zeros(4), NO_PLANT, torch.zeros(1, 16, 16)))
    assert [name for name, value in terms.items() if value != 0] == ["class"]
    sum(terms.values()).backward()
    assert (head.logits.grad > 0).all()


ROLES = ("soil", "crop", "weed")


def test_calling_crop_a_weed_costs_more_than_the_reverse():
    def loss(left, right):
        class_maps = torch.tensor([1, 2], dtype=torch.uint8).repeat_interleave(32).expand(1, 64, 64)
        logits = torch.eye(3)[[left, right]].T.repeat_interleave(16, 1)[None, :, None].expand(1, 3, 32, 32)
        return sum(pixel_loss(3 * logits, class_maps, recipe_for("furrow"), ROLES).values())

    assert loss(2, 2) > loss(1, 1) + 0.1


def test_ignored_pixels_teach_nothing():
    class_maps = torch.from_numpy(np.random.default_rng(0).integers(0, 3, (1, 64, 64), np.uint8))
    class_maps[:, :, :20] = IGNORED
    logits = torch.randn(1, 3, 32, 32, requires_grad=True)
    sum(pixel_loss(logits, class_maps, recipe_for("furrow"), ROLES).values()).backward()
    assert not logits.grad[..., :10].any()
    assert logits.grad[..., 10:].all()
