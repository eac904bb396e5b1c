"""The `edgeweed` command."""

import logging
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from edgeweed import __version__
from edgeweed.cli import (
    bench,
    boom,
    bridge,
    build,
    calibrate,
    demo,
    detect,
    doctor,
    export,
    init,
    job,
    models,
    replay,
    report,
    run,
    serve,
    sim,
    teach,
    train,
)
from edgeweed.cli.eval import evaluate
from edgeweed.cli.output import LogHandler, complain
from edgeweed.core.errors import EdgeweedError, first_line
from edgeweed.core.folders import FULL_DISK

app = typer.Typer(
    help="Real-time weed detection and spot spraying, from camera to valve.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
# A verb's file imports the product inside its function, so that --help stays quick.
_VERBS: tuple[Callable[..., None], ...] = (
    *(demo.demo, teach.teach, detect.detect, serve.serve),
    *(init.init, doctor.doctor, sim.sim, run.run, job.job, bridge.bridge, replay.replay, report.report),
    *(bench.bench, models.models, train.train, export.export, build.build),
)
for verb in _VERBS:
    app.command()(verb)
app.command("eval")(evaluate)
app.add_typer(calibrate.app, name="calibrate")
app.add_typer(boom.app, name="boom")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"edgeweed {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_verb(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    log = logging.getLogger("edgeweed")
    log.handlers = [LogHandler()]
    log.setLevel(logging.INFO)
    try:
        try:
            app(prog_name="edgeweed")
        finally:
            print(end="", flush=True)  # here, where a failure can still be explained
    except EdgeweedError as error:
        complain(error)
        sys.exit(error.exit_status)
    except OSError as error:
        # A broken pipe, as with `| head`, needs no message.
        if error.errno in FULL_DISK:
            where = error.filename or "the output"
            complain(EdgeweedError(f"cannot write {where}: {first_line(error)}; free some space, or send it elsewhere"))
        elif not isinstance(error, BrokenPipeError):
            raise
        sys.exit(1)
    finally:
        _drop_unwritable_output()


def _drop_unwritable_output() -> None:
    """Python would try once more as it exits, and end with its own message and status."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
