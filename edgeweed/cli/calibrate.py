"""`edgeweed calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup

from edgeweed.cli.options import Json
from edgeweed.cli.output import print_json
from edgeweed.core.errors import EdgeweedError, InputError

if TYPE_CHECKING:
    from edgeweed.config.editing import ConfigFile

_STEPS = """\
Calibration has six steps, in this order. Each asks for what it needs, and updates the config.

  edgeweed calibrate board             makes the board to print
  edgeweed calibrate camera CONFIG     measures the lens and the ground, from photos of the board
  edgeweed calibrate encoder CONFIG    measures a wheel encoder's scale, if you have one
  edgeweed calibrate lanes CONFIG      finds a turned, mirrored or swapped camera and swapped valves, with a card
  edgeweed calibrate delay CONFIG      measures how late the camera is, with a lamp on one of the outputs
  edgeweed calibrate timing CONFIG     puts shots on their targets, from test shots at two speeds

On a terminal, edgeweed calibrate CONFIG leads you through all six. Each step's --help has its options for scripts."""


class _GuideByDefault(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        # A step's name has no dot or slash, so a misspelt one is not taken for a config.
        guided = not args or (not args[0].startswith("-") and bool({".", "/"} & set(args[0])))
        return super().parse_args(ctx, ["guide", *args] if guided else args)


app = typer.Typer(
    cls=_GuideByDefault,
    help="Set a rig up: lens and ground, encoder, lanes, delay and timing. Run it bare for a guide.",
)


def _text(metavar: str, meaning: str) -> Any:
    return typer.Option(metavar=metavar, help=meaning)


ConfigPath = Annotated[Path | None, typer.Argument(help="The robot's TOML file, which is updated.")]
CameraNumber = Annotated[str | None, _text("N", "Which [[camera]], from 1, if there are several.")]
Folder = Annotated[Path | None, typer.Option(help="The folder for results, in place of calibration/.")]


@app.command()
def guide(config: ConfigPath = None, out: Folder = None) -> None:
    """Go through every step, with prompts."""
    from edgeweed.calibrate.dialogue import agreed, on_terminal

    print(_STEPS, flush=True)
    if not on_terminal():
        return
    file = _open(config, out)
    if not agreed("Have you printed edgeweed's board?"):
        board(out=file.folder)
    for number in range(1, file.cameras + 1):
        if agreed(f"Calibrate the lens and ground of camera {number} now?"):
            camera(file.path, str(number), out=out)
    if file.keys("odometry").get("source") == "encoder" and agreed("Measure the encoder's scale now?"):
        encoder(file.path, out=out)
    if agreed("Check the cameras and the valves with a card now?"):
        lanes(file.path, out=out)
    for number in range(1, file.cameras + 1):
        if agreed(f"Measure the delay of camera {number} now? This needs a lamp on one of the board's outputs."):
            delay(file.path, str(number), out=out)
    for number in range(1, file.cameras + 1):
        if agreed(f"Time the shots of camera {number} now? This needs water in the tank and room to drive."):
            timing(file.path, str(number), out=out)


@app.command()
def board(
    paper: Annotated[str | None, _text("SIZE", "a4 (the default), letter or a3.")] = None,
    out: Annotated[Path | None, typer.Option(help="A PDF file or a folder, in place of calibration/.")] = None,
) -> None:
    """Make the board's PDF."""
    from edgeweed.calibrate.board import board_pdf, paper_name
    from edgeweed.calibrate.dialogue import answer, on_terminal
    from edgeweed.core.folders import calibration_folder
    from edgeweed.core.outputs import OutFile, OutFolder, has_bytes
    from edgeweed.core.seal import is_sealed

    question = "Which paper: a4, letter or a3? Choose a3 if the camera sees more than a metre across."
    paper = answer(paper or (None if on_terminal() else "a4"), "--paper", question, paper_name)
    place, pdf = out or calibration_folder(Path()), board_pdf(paper)
    if place.suffix.lower() == ".pdf":
        path = OutFile(place, "board", lambda file: is_sealed(file) or has_bytes(file, pdf)).write(pdf)
    else:
        path = OutFolder(place).write(f"board-{paper}.pdf", pdf)
    print(f"Print {path} at 100%, on matt paper, and glue it to something flat and stiff.")


@app.command()
def camera(
    config: ConfigPath = None,
    camera: CameraNumber = None,
    photos: Annotated[
        Path | None, typer.Option(help="A folder of the board's photos. Without it, they are taken now.")
    ] = None,
    ground: Annotated[
        Path | None, typer.Option(help="The ground photo, unless it is named ground.jpg or .png.")
    ] = None,
    board_mm: Annotated[str | None, _text("MM", "The print's measured width across all nine squares.")] = None,
    square_mm: Annotated[str | None, _text("MM", "Or the measured side of one square.")] = None,
    thickness_mm: Annotated[str | None, _text("MM", "The board's thickness.")] = None,
    ahead_mm: Annotated[
        str | None, _text("MM", "From the tool forward to the board's mark in the ground photo.")
    ] = None,
    side: Annotated[
        str | None, _text("TEXT", "From the tool's middle line to the mark: 0, 120left or 35right.")
    ] = None,
    out: Folder = None,
    json: Json = False,
) -> None:
    """Measure the lens and the ground, from photos of the board."""
    from edgeweed.calibrate.camera_step import CameraOptions, calibrate_camera
    from edgeweed.calibrate.report import camera_text

    file = _open(config, out)
    options = CameraOptions(photos, ground, square_mm, board_mm, ahead_mm, side, thickness_mm)
    _show(calibrate_camera(file, _index(file, camera), options), camera_text, json)


@app.command()
def encoder(
    config: ConfigPath = None,
    distance_m: Annotated[str | None, _text("M", "The length of the run.")] = None,
    counts: Annotated[str | None, _text("N", "The count's change over it. Without it, the board is read now.")] = None,
    out: Folder = None,
    json: Json = False,
) -> None:
    """Measure the encoder's scale over a taped run."""
    from edgeweed.calibrate.drive_steps import calibrate_encoder
    from edgeweed.calibrate.report import encoder_text

    _show(calibrate_encoder(_open(config, out), distance_m, counts), encoder_text, json)


@app.command()
def lanes(config: ConfigPath = None, out: Folder = None, json: Json = False) -> None:
    """Check at rest, with a card, that each camera and valve is where the config says."""
    from edgeweed.calibrate.lanes_step import check_lanes
    from edgeweed.calibrate.report import lanes_text

    _show(result := check_lanes(_open(config, out)), lanes_text, json)
    if result["faults"]:
        raise EdgeweedError("as it is, this robot would spray the wrong ground; mend it, and check again")


@app.command()
def delay(
    config: ConfigPath = None,
    camera: CameraNumber = None,
    lane: Annotated[str | None, _text("N", "The lane, from 0, whose output the lamp is on.")] = None,
    yes: Annotated[
        bool, typer.Option("--yes", help="The robot stands still, with nothing but water, and nobody is at the tool.")
    ] = False,
    save: Annotated[bool, typer.Option("--save", help="Save the result as latency_ms without asking.")] = False,
    out: Folder = None,
    json: Json = False,
) -> None:
    """Measure how late the camera is, with a lamp in its view on one of the board's outputs."""
    from edgeweed.calibrate.delay_step import calibrate_delay
    from edgeweed.calibrate.report import delay_text

    file = _open(config, out)
    _show(calibrate_delay(file, _index(file, camera), lane, yes, save), delay_text, json)


@app.command()
def timing(
    config: ConfigPath = None,
    camera: CameraNumber = None,
    slow_m_s: Annotated[str | None, _text("M/S", "The speed of the slow run.")] = None,
    slow_mm: Annotated[str | None, _text("LIST", 'How far past its card each shot landed: "12 15 -3".')] = None,
    fast_m_s: Annotated[str | None, _text("M/S", "The speed of the fast run.")] = None,
    fast_mm: Annotated[str | None, _text("LIST", "The same for its shots. Short of the card is negative.")] = None,
    tool: Annotated[str | None, _text("NAME", "Whose shots they are, where there are several tools.")] = None,
    out: Folder = None,
    json: Json = False,
) -> None:
    """Put shots on their targets, from test shots at two speeds."""
    from edgeweed.calibrate.drive_steps import calibrate_timing
    from edgeweed.calibrate.report import timing_text

    file = _open(config, out)
    given = {"--slow-m-s": slow_m_s, "--slow-mm": slow_mm, "--fast-m-s": fast_m_s, "--fast-mm": fast_mm}
    _show(calibrate_timing(file, _index(file, camera), given, tool), timing_text, json)


def _open(config: Path | None, out: Path | None) -> "ConfigFile":
    from edgeweed.calibrate.dialogue import answer
    from edgeweed.config.editing import ConfigFile

    question = "Which file is the robot's config? Such as robot.toml."
    if config:
        return ConfigFile(config, out)
    return answer(None, "CONFIG", question, lambda text: ConfigFile(Path(text.strip("'\"")).expanduser(), out))


def _index(file: "ConfigFile", number: str | None) -> int:
    from edgeweed.calibrate.dialogue import answer

    def read(text: str) -> int:
        if text not in map(str, range(1, file.cameras + 1)):
            raise InputError(f"there is no camera {text!r}; give a number from 1 to {file.cameras}")
        return int(text) - 1

    question = f"Which of the {file.cameras} cameras, from 1 in the config's order?"
    return answer(number or ("1" if file.cameras == 1 else None), "--camera", question, read)


def _show(result: dict[str, Any], text: Any, json: bool) -> None:
    if json:
        return print_json(result)
    print(text(result), flush=True)
