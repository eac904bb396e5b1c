"""`edgeweed teach`."""

import contextlib
import logging
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edgeweed.cli.options import Host, Json, Port, Token, given
from edgeweed.cli.output import print_json
from edgeweed.cli.signals import until_signalled
from edgeweed.core.errors import InputError

if TYPE_CHECKING:
    from edgeweed.teach.verdict import Result

log = logging.getLogger(__name__)


def teach(
    photos: Annotated[
        Path, typer.Argument(help="A folder of photos, a video or a recording, from the robot's camera.")
    ],
    taps: Annotated[Path | None, typer.Option(help="Learn from this file of taps, and open no page.")] = None,
    minutes: Annotated[float | None, typer.Option(help="The training's budget.  [default: 4]")] = None,
    epochs: Annotated[int | None, typer.Option(help="In place of --minutes, or whichever ends first.")] = None,
    out: Annotated[Path | None, typer.Option(help="The lesson's folder.  [default: runs/teach-NAME]")] = None,
    improve: Annotated[Path | None, typer.Option(help="The checkpoint of a Furrow whose mistakes you tap.")] = None,
    start: Annotated[Path | None, typer.Option(help="The model's first weights.  [default: starter]")] = None,
    size: Annotated[str | None, typer.Option(metavar="HxW", help="The model's input, or its long side.")] = None,
    teacher: Annotated[str | None, typer.Option(help="A DINOv2: its folder, or its name on Hugging Face.")] = None,
    seed: Annotated[int | None, typer.Option(help="[default: 0]")] = None,
    host: Host = None,
    port: Port = None,
    token: Token = None,
    json: Json = False,
) -> None:
    """Make a model of your crop from taps on a few photos."""
    from edgeweed.config.services import WebSettings
    from edgeweed.core.settings import validate
    from edgeweed.teach.download import DEFAULT_TEACHER, check_installed, teacher_folder
    from edgeweed.teach.lesson import default_folder, open_lesson
    from edgeweed.teach.maker import Maker, TeachSettings, check_trainable
    from edgeweed.teach.site import TeachingSite
    from edgeweed.teach.sources import Source
    from edgeweed.teach.taps import read_taps
    from edgeweed.web.server import Server

    if start and improve:
        raise InputError("--start and --improve both give the first weights; choose one")
    if taps and (host or port is not None):
        raise InputError("--taps opens no page; leave out --host and --port")
    keys = given(minutes=minutes, epochs=epochs, size=size, seed=seed)
    settings = validate(TeachSettings, keys | given(start=start and str(start), improve=improve and str(improve)))
    web = None if taps else validate(WebSettings, given(host=host, port=port, token=token))
    source, given_taps = Source(photos), read_taps(taps) if taps else None
    if given_taps:
        check_trainable(given_taps, improves=bool(improve))
    check_installed()
    with contextlib.ExitStack() as stack:
        server = web and stack.enter_context(contextlib.closing(Server(web)))
        weights = teacher_folder(teacher or DEFAULT_TEACHER)
        lesson = stack.enter_context(open_lesson(source, out or default_folder(photos), given_taps))
        maker = Maker(lesson, settings, weights, until_signalled())
        stack.enter_context(maker.working(beside_page=bool(server)))
        if server and web and maker.is_going():
            stack.enter_context(server.serving(TeachingSite(lesson, maker).app(web)))
            log.info("open %s and tap. The taps are kept in %s; Ctrl-C ends", server.address, lesson.folder)
            if not host:
                log.info("for a phone, start it with --host 0.0.0.0 and a token in EDGEWEED_TOKEN")
            while maker.is_going():
                time.sleep(0.1)
        elif not server:
            maker.make()
    if json:
        print_json({"out": str(lesson.folder)} | (maker.result.model_dump() if maker.result else {"model": None}))
    elif maker.result:
        _tell(maker.result)


def _tell(result: "Result") -> None:
    check = result.check
    print("Fit for a trial with water." if result.fit else "NOT FIT TO SPRAY.", *result.advice, sep="\n")
    found = "unknown" if check.weeds_found is None else f"{check.weeds_found:.0%}"
    at_risk = "unknown" if check.crop_at_risk is None else f"{check.crop_at_risk:.1%}"
    print(f"\nWeeds found:  {found} (it found {check.weed_taps_found} of {check.weed_taps} weed taps)")
    print(f"Crop at risk: {at_risk} (it would spray {check.crop_taps_sprayed} of {check.crop_taps} crop taps)")
    print(result.basis)
    print(f"\nThe model, its labels and its worst pictures are in {Path(result.model).parent}. {result.built}")
    print("Put this in robot.toml:" if result.fit else "To watch it, disarmed, put this in robot.toml:")
    print(f"\n{result.config}", end="")
