"""What a run tells its user, on standard error: a bar in a terminal, and a line for each validation."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

from edgeweed.training.run import Row, Run

log = logging.getLogger(__name__)

_FEWEST_STEPS, _FEWEST_STEPS_FROM_WEIGHTS = 500, 100
_LEAST_SCORES = {"box mAP50": 0.15, "crop cell F1": 0.5, "weed cell F1": 0.25}


def announce(run: Run) -> None:
    plan, recipe = run.plan, run.plan.recipe
    train, val = plan.data.train, plan.data.val
    held = ", held out of the training photos" if plan.data.held_out else ""
    log.info(
        "%s: %d photos to learn from, and %d to check on%s", train.format, len(train.samples), len(val.samples), held
    )
    log.info("classes: %s", ", ".join(f"{name} ({plan.roles.get(name, 'no role')})" for name in train.classes))
    if train.unstated:
        log.warning("the robot will not arm until each class has a role; give --crop and --weed, here or to it")
    if plan.spec.task == "semantic" and not train.has_masks:
        log.info("the labels are boxes, so the greener part of each box is taken for its plant")
    limits = [f"{plan.steps // plan.steps_an_epoch:g} epochs"] if math.isfinite(plan.steps) else []
    limits += [f"{plan.settings.minutes:g} minutes"] if plan.settings.minutes else []
    precision = str(run.float_type).removeprefix("torch.")
    log.info(
        "%s at %dx%d for %s, in batches of %d with %s, in %s on %s; writing to %s",
        *(plan.spec.name, *plan.size, " or ".join(limits), recipe.batch, recipe.optimiser),
        *(precision, run.machine.device, run.folder),
    )


def in_words(scores: Row) -> str:
    figures = ", ".join(f"{name} {value:.3f}" for name, value in scores.items() if name not in ("epoch", "minutes"))
    return f"epoch {scores['epoch']:.0f}, {scores['minutes']:.1f} min: {figures}"


def why_undertrained(run: Run, scores: Row) -> str | None:
    """Only what is plain: a run that passes may still be far from good enough."""
    settings, steps = run.plan.settings, run.progress.step
    fewest = _FEWEST_STEPS_FROM_WEIGHTS if settings.start else _FEWEST_STEPS
    if steps < fewest:
        return f"it made {steps} steps, and needs {fewest} at the very least"
    for name, least in _LEAST_SCORES.items():
        if scores.get(name, 1) < least:
            return f"its {name} is only {scores[name]:.2f}"
    return None


@contextmanager
def watching(run: Run) -> Iterator[Callable[[Row], None]]:
    """A function to call with each batch's loss."""
    console, told = Console(stderr=True), len(run.progress.scores)
    columns = progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeRemainingColumn(), "{task.description}"
    hidden = not (console.is_terminal and run.machine.leads)
    with progress.Progress(*columns, console=console, transient=True, disable=hidden, refresh_per_second=2) as bar:
        task = bar.add_task("", total=1)

        def show(loss: Row) -> None:
            nonlocal told
            epoch = run.progress.step // run.plan.steps_an_epoch + 1
            bar.update(task, completed=run.done, description=f"epoch {epoch}, loss {sum(loss.values()):.3f}")
            for scores in run.progress.scores[told:]:
                log.info(in_words(scores))
                told += 1

        yield show
