"""Start a run, or take one up again."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from edgeweed.core.errors import InputError
from edgeweed.core.settings import validate
from edgeweed.networks.checkpoint import Checkpoint, load_checkpoint
from edgeweed.training.folder import LAST, check_same_run, claim_folder, held_for_run
from edgeweed.training.machine import Machine
from edgeweed.training.plan import make_plan
from edgeweed.training.report import announce, watching
from edgeweed.training.run import Run
from edgeweed.training.settings import TrainSettings
from edgeweed.training.start import first_network, new_network


def new_run(settings: TrainSettings, machine: Machine, out: Path | None) -> Run:
    """The folder is made last, so that a refusal leaves nothing behind."""
    plan = make_plan(settings, machine.processes)
    machine.float_type(settings.precision)
    network = first_network(plan)
    return Run(plan, machine, machine.agree(claim_folder(out, plan.spec.name) if machine.leads else Path()), network)


def resumed_run(path: Path, machine: Machine) -> Run:
    """`path` is the run's folder, or its last checkpoint."""
    path = path / LAST if path.is_dir() else path
    # Held while it is read, so that a run that is still going there is not taken up from a stale checkpoint.
    with _held(path.parent, machine, is_new=False) if path.is_file() else contextlib.nullcontext():
        saved = load_checkpoint(path)
        plan = make_plan(_settings(path, saved), machine.processes)
        check_same_run(path, saved)
    if (plan.classes, plan.size) != (saved.classes, (saved.height_px, saved.width_px)):
        raise InputError(f"the data's classes or shape have changed since {path}; begin a new run, with --start {path}")
    run = Run(plan, machine, path.parent, new_network(plan))
    run.restore(saved)
    return run


def carry_out(run: Run, keep_going: Callable[[], bool]) -> None:
    with _held(run.folder, run.machine, is_new=not run.progress.step):
        if run.machine.leads:
            announce(run)
        with watching(run) as show:
            run.train(show, keep_going)


def _held(folder: Path, machine: Machine, is_new: bool) -> contextlib.AbstractContextManager[None]:
    return held_for_run(folder, is_new) if machine.leads else contextlib.nullcontext()


def _settings(path: Path, saved: Checkpoint) -> TrainSettings:
    if not saved.training:
        raise InputError(f"{path} holds only weights; resume from {LAST}, or begin a new run with --start {path}")
    if saved.training["progress"]["finished"]:
        raise InputError(f"the run in {path.parent} is finished; to train more, begin a new run with --start {path}")
    lists = {"crop", "weed", "soil", "ignore"}
    values = {key: tuple(value) if key in lists else value for key, value in saved.training["settings"].items()}
    return validate(TrainSettings, values, str(path))
