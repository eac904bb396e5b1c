"""What the user asked of a training run. It is kept in the checkpoint, so that a resumed run needs no options."""

from typing import Literal

from pydantic import Field

from edgeweed.config.perception import Names
from edgeweed.core.settings import Settings
from edgeweed.training.recipes import OptimiserName


class TrainSettings(Settings):
    """None leaves the choice to the network's recipe."""

    network: str
    data: list[str] = Field(min_length=1)
    epochs: int | None = Field(None, ge=1, le=1_000_000)
    minutes: float | None = Field(None, gt=0, le=1e6)
    size: str | None = None
    batch: int | None = Field(None, ge=2, le=4096)  # batch norm cannot train on one picture
    optimiser: OptimiserName | None = None
    rate: float | None = Field(None, gt=0, le=1)
    augment: bool = True
    crop: Names = ()
    weed: Names = ()
    soil: Names = ()
    ignore: Names = ()
    merge: bool = False
    keep: Literal["crop", "weed", "all"] | None = None
    start: str | None = None
    pretrained: bool = False
    auxiliary: bool = False
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    workers: int | None = Field(None, ge=0, le=256)
    seed: int = Field(0, ge=0, lt=2**32)
