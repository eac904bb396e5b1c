"""Batches. Each follows from the seed and its number alone, so a resumed run goes on with the very same pictures."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from edgeweed.core.vision.balance import balance
from edgeweed.training.augment import compose, paste_weeds
from edgeweed.training.daylight import relight
from edgeweed.training.examples import Example, Examples
from edgeweed.training.recipes import Augmentation

NO_PLANT = -1
_MASK_STRIDE_PX = 4


class Order(NamedTuple):
    number: int
    mosaic: bool
    mild_share: float = 0.0  # of the pictures, as `relight` takes it


class Batch(NamedTuple):
    images: Tensor  # [B, H, W, 3] uint8 RGB
    boxes: Tensor  # [B, plants, 4]
    classes: Tensor  # [B, plants], filled up with NO_PLANT
    rasters: Tensor  # class maps, or instances at the prototypes' stride, or empty


@dataclass
class Batches(Dataset[Batch]):
    examples: Examples
    how: Augmentation
    batch: int
    is_weed: np.ndarray  # by the values of a class map
    seed: int
    balanced: bool = False

    def __getitem__(self, order: Order) -> Batch:
        number, mosaic, mild_share = Order(*order)
        random = np.random.default_rng([self.seed, 0, number])
        places = range(number * self.batch, (number + 1) * self.batch)
        pictures = [self._picture(place, mosaic and self.how.mosaic, random) for place in places]
        images = [each.image for each in pictures]
        if self.how.daylight:
            images = [relight(each.image, each.raster, random, mild_share) for each in pictures]
        images = [cv2.cvtColor(image, cv2.COLOR_BGR2RGB) for image in images]
        if self.balanced:
            for image in images:
                balance(image)
        plants = 0 if self.examples.task == "semantic" else max(1, *(len(each.boxes) for each in pictures))
        boxes, classes = np.zeros((self.batch, plants, 4), np.float32), np.full((self.batch, plants), NO_PLANT)
        for row, each in enumerate(pictures if plants else ()):
            boxes[row, : len(each.boxes)], classes[row, : len(each.boxes)] = each.boxes, each.classes
        rasters = np.array([each.raster for each in pictures if each.raster is not None])
        if self.examples.task == "segment":
            centres = np.s_[_MASK_STRIDE_PX // 2 :: _MASK_STRIDE_PX]
            rasters = rasters[:, centres, centres].astype(np.int32)
        return Batch(*map(torch.from_numpy, (np.stack(images), boxes, classes, rasters)))

    def stream(self, orders: Iterator[Order], workers: int, pin: bool) -> Iterator[Batch]:
        # Its own generator, or starting it would move the one that dropout draws from.
        loader = DataLoader(
            self, None, sampler=orders, num_workers=workers, pin_memory=pin, generator=torch.Generator()
        )
        return iter(loader)

    def _picture(self, place: int, mosaic: bool, random: np.random.Generator) -> Example:
        examples, how = self.examples, self.how
        size = (how.window_px, how.window_px) if how.window_px else examples.size
        turn, index = divmod(place, len(examples))
        photos = [examples[_shuffled(self.seed, turn, len(examples))[index]]]
        if mosaic:
            photos += [examples[other] for other in random.integers(len(examples), size=3).tolist()]
        picture = compose(photos, examples.task, size, how, random)
        if random.random() < how.paste_weeds:
            donor = examples[int(random.integers(len(examples)))]
            paste_weeds(picture, compose([donor], examples.task, size, how, random), self.is_weed)
        return picture


@functools.lru_cache(2)
def _shuffled(seed: int, turn: int, count: int) -> list[int]:
    return np.random.default_rng([seed, 1, turn]).permutation(count).tolist()
