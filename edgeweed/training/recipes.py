"""How each network is trained unless the user says otherwise. The published networks follow their papers."""

from dataclasses import dataclass, replace
from typing import Literal

OptimiserName = Literal["sgd", "adamw", "muon"]


@dataclass(frozen=True)
class Augmentation:
    mosaic: bool = True
    scale: float = 0.5  # either way, as a share
    shift: float = 0.1
    turn_degrees: float = 0.0
    mirror: bool = True
    upside_down: bool = False
    daylight: bool = True  # a random light, lens and camera
    paste_weeds: float = 0.0  # the share of pictures that get another's weeds
    window_px: int | None = None  # train on square pieces of the input, not on all of it


NO_AUGMENTATION = Augmentation(mosaic=False, scale=0, shift=0, mirror=False, daylight=False)


@dataclass(frozen=True)
class Recipe:
    epochs: int = 300
    batch: int = 16
    long_side_px: int = 640
    optimiser: OptimiserName = "sgd"
    rate: float = 0.01
    last_rate_share: float = 0.01
    cosine: bool = False
    momentum: float = 0.937
    weight_decay: float = 0.0005
    mean_decay: float = 0.9999  # for each update, of the running mean of the weights
    effective_batch: int | None = 64  # SGD's gradients are summed over this many pictures
    frozen_share: float = 0.0  # of the run, during which a pretrained backbone stays as it is
    overlap_loss: bool = False  # Dice, beside a semantic network's cross-entropy
    crop_fear: float = 0.0  # the weight of a semantic network's loss for calling crop a weed
    balanced: bool = False  # colours are normalised before the network gets them, here and on the robot
    crop_only: bool = False
    augmentation: Augmentation = Augmentation()


_YOLO = Recipe()
_FURROW = Recipe(
    epochs=200,
    long_side_px=512,
    optimiser="muon",
    rate=0.007,
    momentum=0.95,
    weight_decay=0.05,
    mean_decay=0.999,
    effective_batch=None,
    overlap_loss=True,
    crop_fear=0.6,
    balanced=True,
    augmentation=Augmentation(mosaic=False, scale=0.3, turn_degrees=180, paste_weeds=0.25, window_px=160),
)
_RECIPES = {
    "cpd-weednet": Recipe(epochs=600, augmentation=Augmentation(turn_degrees=30, upside_down=True)),
    "br-yolov9": Recipe(augmentation=Augmentation(turn_degrees=10, upside_down=True)),
    "rcw-yolov10": Recipe(
        epochs=100, cosine=True, last_rate_share=0.001, crop_only=True, augmentation=Augmentation(turn_degrees=10)
    ),
    "dsc-deeplabv3plus": Recipe(
        batch=8,
        long_side_px=512,
        rate=0.007,
        cosine=True,
        momentum=0.9,
        weight_decay=0.0001,
        effective_batch=None,
        frozen_share=1 / 3,
        augmentation=Augmentation(mosaic=False, upside_down=True),
    ),
    "furrow-small": _FURROW,
    "furrow": _FURROW,
    "furrow-large": replace(_FURROW, epochs=400),
}
# A base is trained as the network made from it is, so that comparing them tests the change of network alone.
BASES = {
    "yolo11s-seg": "cpd-weednet",
    "yolo11n": "hdms-yolo",
    "yolov9s": "br-yolov9",
    "yolov10n": "rcw-yolov10",
    "deeplabv3plus": "dsc-deeplabv3plus",
}


def recipe_for(network: str) -> Recipe:
    return _RECIPES.get(BASES.get(network, network), _YOLO)
