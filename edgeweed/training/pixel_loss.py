"""The loss of a semantic network."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from edgeweed.core.vision.plants import Role
from edgeweed.evaluation.cells import MIN_COVERAGE
from edgeweed.training.recipes import Recipe

_CELL_PX = 32


def pixel_loss(logits: Tensor, class_maps: Tensor, recipe: Recipe, roles: Sequence[Role]) -> dict[str, Tensor]:
    """Logits that are coarser than the class maps learn each class's share of their pixel.

    The overlap loss adds Dice over pixels, and over cells. A nozzle fires for a seedling as for a bush, and in cells
    the two weigh alike; in pixels the seedling is next to nothing. The fear of crop is the share of the crop that is
    called weed, since that mistake kills a plant and any other only spares a weed or wastes a drop.
    """
    step = class_maps.shape[-1] // logits.shape[-1]
    values = torch.arange(logits.shape[1], device=logits.device, dtype=class_maps.dtype).view(-1, 1, 1)
    parts = (class_maps[:, None, y::step, x::step].contiguous() for y in range(step) for x in range(step))
    true = torch.stack([part == values for part in parts]).sum(0, dtype=torch.uint8).float().div_(step**2)
    known = true.sum(1, keepdim=True)  # an ignored pixel is of no class
    log_shares = logits.float().contiguous().log_softmax(1)
    terms = {"pixel": -(true * log_shares).sum() / known.sum().clamp(min=1)}
    plants, true = log_shares[:, 1:].exp() * known, true[:, 1:]
    crops, weeds = ([index for index, role in enumerate(roles[1:]) if role == wanted] for wanted in ("crop", "weed"))
    if recipe.crop_fear and crops:
        crop = _together(true, crops)
        # A network with no weed class serves `indirect` mode, in which all green that is not crop is weed.
        called_weed = _together(plants, weeds) if weeds else 1 - _together(plants, crops)
        terms["crop"] = recipe.crop_fear * (crop * called_weed).sum() / (crop.sum() + _CELL_PX**2)
    if recipe.overlap_loss:
        terms["overlap"] = _dice(plants, true)
        # Squared, since the robot takes the likeliest class: many faint pixels do not add up to a marked cell.
        terms["cell"] = _dice(*(_marked(shares.square(), _CELL_PX // step) for shares in (plants, true)))
    return terms


def _together(shares: Tensor, classes: Sequence[int]) -> Tensor:
    """Indexing by a list would copy it to the GPU at each step."""
    return torch.stack([shares[:, index] for index in classes]).sum(0)


def _marked(shares: Tensor, side: int) -> Tensor:
    """A smooth form of whether each cell is covered enough to count."""
    covered = F.avg_pool2d(shares, side)
    return covered / (covered + MIN_COVERAGE)


def _dice(found: Tensor, true: Tensor) -> Tensor:
    axes = (0, 2, 3)
    return (((found - true).square().sum(axes)) / ((found.square() + true.square()).sum(axes) + 1)).mean()
