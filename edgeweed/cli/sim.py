"""`edgeweed sim`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgeweed.cli.options import Json, given
from edgeweed.cli.output import png, print_json
from edgeweed.core.errors import InputError
from edgeweed.core.outputs import OutFolder

if TYPE_CHECKING:
    from edgeweed.config.robot import Config
    from edgeweed.datasets.dataset import Dataset

log = logging.getLogger(__name__)

Number = float | None
_SWEEP_OVER_TOP, _SWEEP_M_S = 1.6, (1.0, 15.0)


def _help(text: str, default: object = None) -> Any:
    return typer.Option(help=text + (f"  [default: {default}]" if default is not None else ""), metavar="N")


def _flag(name: str, text: str) -> Any:
    return typer.Option(name, help=text)


def sim(
    config: Annotated[Path, typer.Argument(help="The robot's TOML file. No camera or port of it is opened.")],
    metres: Annotated[Number, _help("How far to drive.", 30)] = None,
    speed_m_s: Annotated[Number, _help("How fast; with --sweep, the highest speed.", 1.5)] = None,
    seed: Annotated[int | None, _help("Another seed gives another field and other noise.", 0)] = None,
    sweep: Annotated[bool, typer.Option("--sweep", help="Drive at 8 speeds, and plot hits against km/h.")] = False,
    true_masks: Annotated[bool, typer.Option("--true-masks", help="Use the truth in place of the model.")] = False,
    light: Annotated[
        str | None,
        typer.Option(metavar="NAMES", help="Drive through these conditions in turn, such as clean,dusk or ordinary."),
    ] = None,
    data: Annotated[Path | None, typer.Option(help="Pave the field with this labelled data set's photos.")] = None,
    crop: Annotated[str, typer.Option(metavar="NAMES", help="The data set's crop classes.")] = "",
    weed: Annotated[str, typer.Option(metavar="NAMES", help="The data set's weed classes.")] = "",
    ignore: Annotated[str, typer.Option(metavar="NAMES", help="Its classes that are neither.")] = "",
    mm_per_px: Annotated[Number, _help("The ground under a pixel of those photos.", 0.5)] = None,
    weeds_m2: Annotated[Number, _help("Weeds a square metre, in a drawn field.", 22)] = None,
    weed_mm: Annotated[Number, _help("Their diameter.", "16 to 36")] = None,
    min_weed_mm2: Annotated[Number, _help("Count only weeds with this much leaf.")] = None,
    spacing_mm: Annotated[Number, _help("From one crop plant to the next, along a drawn row.", 280)] = None,
    crop_mm: Annotated[Number, _help("Their diameter.", "60 to 90")] = None,
    lopsided_percent: Annotated[Number, _help("Drawn weeds with unequal leaves.", "30 for a point tool")] = None,
    soil: Annotated[Path | None, typer.Option(help="Give a drawn field's soil the texture of these photos.")] = None,
    from_rest: Annotated[bool, _flag("--from-rest", "Start standing, as a drive with a delay does anyway.")] = False,
    swing_percent: Annotated[Number, _help("Slow down by this much and recover, every 6 s.")] = None,
    stop_every_m: Annotated[Number, _help("Stop and go.")] = None,
    reverse_m: Annotated[Number, _help("Back up this far at each stop.")] = None,
    accel_m_s2: Annotated[Number, _help("The hardest braking and pulling away.", 0.5)] = None,
    turn_radius_m: Annotated[Number, _help("Drive bends to left and right.")] = None,
    ring_radius_m: Annotated[Number, _help("Drive round a ring, and score the ground treated twice.")] = None,
    laps: Annotated[Number, _help("How often round.", 2.4)] = None,
    weave_mm: Annotated[Number, _help("How far a lap may run beside the one before.", 100)] = None,
    axle_error_mm: Annotated[Number, _help("How far ahead of axle_ahead_mm the axle truly is.")] = None,
    side_slip_deg: Annotated[Number, _help("The most that the robot crabs, to each side in turn.")] = None,
    slip_percent: Annotated[Number, _help("By how much the wheels overstate the distance.")] = None,
    speed_noise_m_s: Annotated[Number, _help("The standard deviation of the odometry's speed.")] = None,
    odometry_delay_ms: Annotated[Number, _help("A delay that the config does not state.")] = None,
    gga: Annotated[bool, _flag("--gga", "The receiver sends GGA too, which queues at 9600 baud.")] = False,
    smoothing_s: Annotated[Number, _help("The receiver's speed is the mean over this long.")] = None,
    wild_fix_m_s: Annotated[Number, _help("One fix in every 5 s is out by this much.")] = None,
    step_knots: Annotated[Number, _help("The receiver rounds its speed to this.", 0.001)] = None,
    estimated_s: Annotated[Number, _help("From halfway, it is in mode E with a frozen speed for this long.")] = None,
    course: Annotated[str | None, typer.Option(metavar="KIND", help="Its course: empty, smoothed or heading.")] = None,
    start: Annotated[
        str | None,
        typer.Option(metavar="LAT,LON", help="Where to start.  [default: so as to cross the field's limits]"),
    ] = None,
    heading_deg: Annotated[Number, _help("The compass heading there.", 90)] = None,
    fix: Annotated[
        str | None, typer.Option(metavar="KIND", help="Its positions: rtk, float, dgps or plain.  [default: rtk]")
    ] = None,
    no_gst: Annotated[bool, _flag("--no-gst", "It does not state their error.")] = False,
    fix_error_times: Annotated[Number, _help("Their true error, over what it states.", 1)] = None,
    outage_s: Annotated[Number, _help("From halfway, it loses that fix for this long.")] = None,
    outage_fix: Annotated[
        str | None, typer.Option(metavar="KIND", help="What is left meanwhile: none, silent, float, dgps or plain.")
    ] = None,
    antenna_ahead_error_mm: Annotated[Number, _help("How far ahead of the config's place the antenna is.")] = None,
    antenna_left_error_mm: Annotated[Number, _help("How far to the left of it.")] = None,
    fps: Annotated[Number, _help("Frames a second.", "the config's, or 30")] = None,
    camera_ms: Annotated[Number, _help("From exposure to arrival; the robot knows only latency_ms of it.")] = None,
    jitter_ms: Annotated[Number, _help("Each frame arrives up to this much later again.")] = None,
    held_up_ms: Annotated[Number, _help("Frames are this much later for one second in five.")] = None,
    inference_ms: Annotated[Number, _help("For a whole frame; edgeweed bench measures it.", 10)] = None,
    exposure_ms: Annotated[Number, _help("The shutter time, for motion blur.")] = None,
    drop_percent: Annotated[Number, _help("Frames that never arrive.")] = None,
    tilt_deg: Annotated[Number, _help("Forward tilt of the cameras that the config does not state.")] = None,
    distortion: Annotated[Number, _help("Unstated lens distortion, as k1; a wide lens has about -0.2.")] = None,
    lose_camera: Annotated[int | None, _help("This camera, counted from 1, fails halfway.")] = None,
    turn_camera_deg: Annotated[Number, _help("The first camera is turned to the left; 180 is upside down.")] = None,
    mirror_camera: Annotated[bool, _flag("--mirror-camera", "Its picture is mirrored.")] = False,
    swap_cameras: Annotated[bool, _flag("--swap-cameras", "It is swapped with the second.")] = False,
    view_error_percent: Annotated[Number, _help("Its view is this much wider than stated.")] = None,
    cropped_mode_percent: Annotated[Number, _help("Halfway, its view becomes this much narrower.")] = None,
    boom_swing_mm: Annotated[Number, _help("The cameras rise and fall by this much in all.")] = None,
    valve_lag_ms: Annotated[Number, _help("Lag beyond the config's open_ms and close_ms.")] = None,
    close_lag_ms: Annotated[Number, _help("More of it, in closing or in a blade's way out alone.")] = None,
    shortest_pulse_ms: Annotated[Number, _help("The valves' true shortest pulse.", "min_on_ms")] = None,
    nozzle_width_mm: Annotated[Number, _help("The nozzles' true footprint.", "the config's")] = None,
    reply_held_ms: Annotated[Number, _help("A USB adapter holds the board's replies this long.")] = None,
    lost_commands_percent: Annotated[Number, _help("Commands that never reach the board.")] = None,
    out: Annotated[Path, typer.Option(help="A folder for the pictures.")] = Path("edgeweed-sim"),
    json: Json = False,
) -> None:
    """Score your config and model on a field with known truth, in virtual time."""
    options = given(**locals())
    from rich.console import Console
    from rich.progress import Progress

    from edgeweed.config.file import load_config
    from edgeweed.perception.perceiver import make_perceiver
    from edgeweed.sim.report import describe, describe_sweep
    from edgeweed.sim.scenario import Scenario, make_scenario
    from edgeweed.sim.trial import Trial

    scenario = make_scenario(**{name: value for name, value in options.items() if name in Scenario.model_fields})
    if (settings := load_config(config)).sections:
        log.info("AgOpenGPS is not simulated, so every one of [sections] is taken to be on, and no port is opened")
        settings = settings.model_copy(update={"sections": None})
    if boom := settings.boom:
        if not boom.leads:
            raise InputError(
                f"{config} is a follower, with no speed of its own; simulate section {boom.leader} instead"
            )
        log.info("this section of the [boom] is simulated alone, as if it were in the middle of the vehicle")
        settings = settings.model_copy(update={"boom": None})
    dataset = _open_data(data, settings, crop=crop, weed=weed, ignore=ignore)
    see = None if true_masks else make_perceiver(settings.scaled_perception())
    if see:
        see.check_roles()
    trial = Trial(settings, scenario, see, dataset)
    folder = OutFolder(out)
    _warn(settings, green_on_crop=bool(see) and settings.perception.mode == "green")
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:

        def drive(trial: Trial) -> dict[str, Any]:
            task = progress.add_task(f"{trial.scenario.speed_m_s:g} m/s", total=1)
            return trial.drive(lambda share: progress.update(task, completed=share)).summary()

        if sweep:
            from edgeweed.sim.sweep import plot_sweep, sweep_speeds

            highest_m_s = speed_m_s or min(max(_SWEEP_OVER_TOP * trial.top_speed_m_s(), _SWEEP_M_S[0]), _SWEEP_M_S[1])
            scenarios = (scenario.model_copy(update={"speed_m_s": m_s}) for m_s in sweep_speeds(highest_m_s))
            runs = [drive(Trial(settings, each, see, dataset)) for each in scenarios]
            picture = folder.write("sweep.png", plot_sweep(runs))
            result, text = {"sweep": runs}, describe_sweep(runs)
        else:
            runs = [result := drive(trial)]
            picture = folder.write("field.png", png(trial.picture()))
            text = describe(result)
    print_json(result | {"picture": str(picture)}) if json else print(f"{text}\nPicture: {picture}")
    raise typer.Exit(1 if any(run["fault"] for run in runs) else 0)


def _open_data(path: Path | None, config: "Config", **lists: str) -> "Dataset | None":
    from edgeweed.datasets.open import ClassChoice, open_dataset
    from edgeweed.sim.species import classes_of_tools

    names = {role: tuple(filter(None, map(str.strip, text.split(",")))) for role, text in lists.items()}
    if path is None:
        if any(names.values()):
            raise InputError("--crop, --weed and --ignore name a data set's classes; add --data, or leave them out")
        return None
    merge = not classes_of_tools(config) and all(tool.kind != "point" for tool in config.tools)
    choice = ClassChoice(names["crop"], names["weed"], ignore=names["ignore"], merge=merge, keep=("crop", "weed"))
    return open_dataset(path, choice)


def _warn(config: "Config", green_on_crop: bool) -> None:
    from edgeweed.config.coverage import tools_out_of_view

    odometry = config.odometry
    if words := tools_out_of_view(config.camera, config.tools, config.perception.mode):
        log.warning("%s", words)
    if config.board.kind == "none" and any(tool.outputs for tool in config.tools):
        log.info("the config has no board, so an edgeweed board is simulated")
    if odometry.source == "fixed":
        log.warning("odometry is fixed at %g m/s, however the robot truly moves", odometry.speed_m_s)
    if green_on_crop:
        log.warning('mode "green" takes all vegetation for weed, and so it sprays the crop')
