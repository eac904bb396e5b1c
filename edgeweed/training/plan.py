"""From the user's settings to a run that can start: everything that can be refused is refused here."""

import math
from dataclasses import dataclass, replace
from statistics import median

from edgeweed.core.errors import InputError
from edgeweed.core.vision.plants import Role
from edgeweed.datasets.join import join
from edgeweed.datasets.open import ClassChoice, Splits, open_splits
from edgeweed.networks.registry import NetworkSpec, find_network
from edgeweed.networks.sizes import parse_size
from edgeweed.training.box_masks import with_box_masks
from edgeweed.training.recipes import NO_AUGMENTATION, Recipe, recipe_for
from edgeweed.training.settings import TrainSettings

_SHORT_RUN_STEPS = 10_000
_WARM_EPOCHS, _WARM_STEPS, _PLAIN_EPOCHS = 3, 100, 10
_MOST_WARM, _MOST_PLAIN = 0.1, 0.2  # of a short run
_MILD_FROM, _MILD_SHARE = 0.7, 0.65  # of the run, and of the pictures


@dataclass(frozen=True)
class Plan:
    settings: TrainSettings
    spec: NetworkSpec
    recipe: Recipe
    data: Splits
    classes: tuple[str, ...]  # the network's own
    roles: dict[str, Role]
    size: tuple[int, int]
    steps_an_epoch: int
    steps: float  # infinite where only the time budget ends the run
    batches_an_update: int

    def done(self, step: int, seconds: float) -> float:
        """The share of the run."""
        return min(1.0, max(step / self.steps, seconds / 60 / (self.settings.minutes or math.inf)))

    def warm(self, step: int, done: float) -> float:
        """The share of the warm-up."""
        return min(1.0, max((step + 1) / max(_WARM_STEPS, _WARM_EPOCHS * self.steps_an_epoch), done / _MOST_WARM))

    def makes_mosaics(self, step: int, done: float) -> bool:
        """The last epochs see plain photos, as the robot will."""
        return done < 1 - _MOST_PLAIN or step * (1 / done - 1) > _PLAIN_EPOCHS * self.steps_an_epoch


def mild_share(done: float) -> float:
    """Blur and noise teach a network to distrust thin blades of grass, so the end of a run has less of them."""
    return _MILD_SHARE if done >= _MILD_FROM else 0.0


def make_plan(settings: TrainSettings, processes: int) -> Plan:
    spec = find_network(settings.network)
    if settings.pretrained and not spec.pretrained:
        raise InputError(f"{spec.name} has no pretrained backbone; leave out --pretrained, or use --start CHECKPOINT")
    if settings.pretrained and settings.start:
        raise InputError("--pretrained and --start both give the first weights; choose one")
    if settings.auxiliary and not spec.has_auxiliary:
        raise InputError(f"{spec.name} has no auxiliary branch; leave out --auxiliary")
    recipe = recipe_for(spec.name)
    data = _open(settings, recipe)
    if spec.task == "segment" and not data.train.has_masks:
        raise InputError(f"{spec.name} learns masks, and the data has only boxes; train furrow or a detector on them")
    if spec.task == "semantic" and not data.val.has_masks:
        data = replace(data, val=with_box_masks(data.val))
    shape = median(sample.size[1] / sample.size[0] for sample in data.train.samples)
    size = parse_size(settings.size or str(recipe.long_side_px), spec, shape)

    how = recipe.augmentation if settings.augment else NO_AUGMENTATION
    how = replace(how, window_px=how.window_px and min(how.window_px, *size))
    batch = settings.batch or recipe.batch
    pictures = len(data.train.samples) * (math.prod(size) / how.window_px**2 if how.window_px else 1)
    steps_an_epoch = math.ceil(pictures / (batch * processes))
    steps = steps_an_epoch * (settings.epochs or (math.inf if settings.minutes else recipe.epochs))
    recipe = replace(recipe, batch=batch, augmentation=how, frozen_share=recipe.frozen_share * settings.pretrained)

    classes, roles = data.train.classes, dict(data.train.roles)
    if spec.task == "semantic":
        classes, roles = ("soil", *classes), roles | {"soil": "soil"}
    recipe = _with_optimiser(recipe, settings, len(classes), bool(settings.minutes) or steps < _SHORT_RUN_STEPS)
    summed = max(1, round((recipe.effective_batch or 0) / (batch * processes)))
    return Plan(settings, spec, recipe, data, classes, roles, size, steps_an_epoch, steps, summed)


def _with_optimiser(recipe: Recipe, settings: TrainSettings, classes: int, short: bool) -> Recipe:
    """SGD needs a long run. A short one takes AdamW, and a step for every batch."""
    name = settings.optimiser or ("adamw" if recipe.optimiser == "sgd" and short else recipe.optimiser)
    if name != recipe.optimiser:
        like = recipe_for("furrow" if name == "muon" else "yolo11n")
        recipe = replace(recipe, optimiser=name, momentum=like.momentum, weight_decay=like.weight_decay, rate=like.rate)
    if name == "adamw":
        recipe = replace(recipe, rate=0.01 / (4 + classes))
    summed_over = recipe.effective_batch if name == "sgd" else None
    return replace(recipe, rate=settings.rate or recipe.rate, effective_batch=summed_over)


def _open(settings: TrainSettings, recipe: Recipe) -> Splits:
    """Several sets are learnt together, and the first one's validation photos are scored."""
    keep = settings.keep or ("crop" if recipe.crop_only else "all")
    lists = settings.crop, settings.weed, settings.soil, settings.ignore
    choice = ClassChoice(*lists, merge=settings.merge, keep=() if keep == "all" else (keep,))
    first, *others = (open_splits(path, choice) for path in settings.data)
    train = first.train
    for path, other in zip(settings.data[1:], others, strict=True):
        train = join(train, other.train, settings.data[0], path)
    return replace(first, train=train, val=replace(first.val, roles=train.roles))
