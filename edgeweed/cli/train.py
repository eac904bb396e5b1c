"""`edgeweed train`."""

import logging
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edgeweed.cli.options import Crop, Ignore, Json, Soil, Weed, given
from edgeweed.cli.output import print_json
from edgeweed.cli.signals import until_signalled
from edgeweed.core.errors import EdgeweedError, InputError
from edgeweed.core.extras import need_torch

if TYPE_CHECKING:
    from edgeweed.training.run import Run

log = logging.getLogger(__name__)


def train(
    network: Annotated[str | None, typer.Argument(help="furrow, or another from `edgeweed models`.")] = None,
    data: Annotated[
        list[Path] | None, typer.Argument(help="Labelled photos: a folder, data.yaml or COCO file.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The run's folder.  [default: runs/NETWORK]")] = None,
    minutes: Annotated[float | None, typer.Option(help="A time budget, which the schedule is fitted to.")] = None,
    epochs: Annotated[int | None, typer.Option(help="[default: the network's own, without --minutes]")] = None,
    size: Annotated[str | None, typer.Option(metavar="HxW", help="The input, or only its long side.")] = None,
    batch: Annotated[int | None, typer.Option(help="Pictures in a batch, for each process.")] = None,
    crop: Crop = None,
    weed: Weed = None,
    soil: Soil = None,
    ignore: Ignore = None,
    merge: Annotated[bool, typer.Option("--merge", help="Learn one class for each role.")] = False,
    keep: Annotated[str | None, typer.Option(help="Learn only crop, only weed, or all.")] = None,
    start: Annotated[
        Path | None, typer.Option(help="A checkpoint to fine-tune, or starter. Its classes may differ.")
    ] = None,
    resume: Annotated[Path | None, typer.Option(help="A stopped run's folder. Give nothing else.")] = None,
    pretrained: Annotated[bool, typer.Option("--pretrained", help="Download an ImageNet backbone.")] = False,
    auxiliary: Annotated[bool, typer.Option("--auxiliary", help="Train with YOLOv9's auxiliary branch.")] = False,
    no_augment: Annotated[bool, typer.Option("--no-augment", help="Show the photos as they are.")] = False,
    optimiser: Annotated[str | None, typer.Option(help="sgd, adamw or muon.")] = None,
    rate: Annotated[float | None, typer.Option(help="The highest learning rate.")] = None,
    precision: Annotated[str | None, typer.Option(help="auto (the default), fp32, bf16 or fp16.")] = None,
    workers: Annotated[int | None, typer.Option(help="Processes that make batches.")] = None,
    seed: Annotated[int | None, typer.Option(help="[default: 0]")] = None,
    json: Json = False,
) -> None:
    """Train a network on labelled photos."""
    keys = given(network=network, data=data and [str(path.absolute()) for path in data], start=start and str(start))
    keys |= given(minutes=minutes, epochs=epochs, size=size, batch=batch, optimiser=optimiser, rate=rate, seed=seed)
    keys |= given(crop=crop, weed=weed, soil=soil, ignore=ignore, keep=keep, precision=precision, workers=workers)
    keys |= given(merge=merge or None, pretrained=pretrained or None, auxiliary=auxiliary or None)
    keys |= {"augment": False} if no_augment else {}
    if resume and (keys or out):
        raise InputError("--resume goes on with the run's own settings; give nothing else with it")
    if not (resume or data):
        raise InputError("name a network and its data, as in: edgeweed train furrow photos/ --minutes 10")
    need_torch()
    from edgeweed.core.settings import validate
    from edgeweed.training.launch import carry_out, new_run, resumed_run
    from edgeweed.training.machine import join_machine
    from edgeweed.training.settings import TrainSettings

    with join_machine() as machine:
        run = resumed_run(resume, machine) if resume else new_run(validate(TrainSettings, keys), machine, out)
        carry_out(run, until_signalled())
    if machine.leads:
        _tell(run, json)


def _tell(run: "Run", json: bool) -> None:
    from edgeweed.training.folder import BEST, CURVES
    from edgeweed.training.report import in_words, why_undertrained
    from edgeweed.training.validate import fitness

    if not run.progress.finished:
        folder = shlex.quote(str(run.folder))
        raise EdgeweedError(f"stopped at {run.done:.0%}, and saved; go on with: edgeweed train --resume {folder}")
    best, scores = run.folder / BEST, max(reversed(run.progress.scores), key=fitness)
    if undertrained := why_undertrained(run, scores):
        log.warning("this model is undertrained, and not fit to spray: %s", undertrained)
    if json:
        last = run.progress.scores[-1]
        summary = {"best": str(best), "scores": scores, "epochs": last["epoch"], "minutes": last["minutes"]}
        print_json(summary | {"undertrained": undertrained})
        return
    print(f"Best at {in_words(scores)}")
    path = shlex.quote(str(best))
    step = (
        f"train again with more --minutes or --epochs, and --start {path}"
        if undertrained
        else f"edgeweed export {path}"
    )
    print(f"The curves are in {run.folder / CURVES}. Next: {step}")
