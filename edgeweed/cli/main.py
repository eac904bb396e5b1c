"""The `edgeweed` command."""

import logging
import os
import sys
from collections.abc import Callable

import typer

from edgeweed.cli import (
    bench,
    bridge,
    build,
    calibrate,
    demo,
    detect,
    doctor,
    export,
    init,
    models,
    replay,
    report,
    run,
    serve,
    sim,
    train,
)
from edgeweed.cli.eval import evaluate
from edgeweed.cli.output import LogHandler, complain
from edgeweed.core.errors import EdgeweedError

app = typer.Typer(
    help="Real-time weed detection and spot spraying, from camera to valve.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
# A verb's file imports the product inside its function, so that --help stays quick.
_VERBS: tuple[Callable[..., None], ...] = (
    *(demo.demo, detect.detect, serve.serve),
    *(init.init, doctor.doctor, sim.sim, run.run, bridge.bridge, replay.replay, report.report),
    *(bench.bench, models.models, train.train, export.export, build.build),
)
for verb in _VERBS:
    app.command()(verb)
app.command("eval")(evaluate)
app.add_typer(calibrate.app, name="calibrate")


def main() -> None:
    log = logging.getLogger("edgeweed")
    log.handlers = [LogHandler()]
    log.setLevel(logging.INFO)
    try:
        app(prog_name="edgeweed")
    except EdgeweedError as error:
        complain(error)
        sys.exit(error.exit_status)
    except BrokenPipeError:  # as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
