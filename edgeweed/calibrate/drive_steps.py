"""The two steps that are measured by driving: the encoder's scale, and the timing of shots."""

import dataclasses
import json
import logging
from typing import Any

from edgeweed.calibrate.dialogue import answer, number, numbers, on_terminal, prompt, say
from edgeweed.calibrate.encoder import Counter, counts_per_m
from edgeweed.calibrate.timing import Shots, corrections, fit_offset, later_tool_corrections
from edgeweed.config.board import BoardSettings
from edgeweed.config.camera import CameraSettings
from edgeweed.config.editing import Change, ConfigFile
from edgeweed.config.odometry import OdometrySettings
from edgeweed.config.ports import check_ports, counter_link
from edgeweed.config.tool import ToolSettings
from edgeweed.core.errors import InputError, suggest

log = logging.getLogger(__name__)

_RUN = """
Mark out a straight run of 10 m or more with a tape, on the soil that you will work, and load the robot as for work. \
No valve opens in this step."""
_SHOTS = """
With only water in the tank, and away from crop, lay five green cards of about 30 mm on dry ground, a metre apart, \
in this camera's view. Copy {config} to {copy}. In the copy, leave only mode = "green" under [perception], \
and remove any treat and spare. That mode sprays crop too, so keep it out of the real config. \
In another terminal, start edgeweed run {copy} --arm, and drive over the cards at a steady, slow speed. \
Measure from the middle of each card to the middle of its wet patch. Then do it again at least twice as fast."""


def calibrate_encoder(config: ConfigFile, distance_m: str | None, counts: str | None) -> dict[str, Any]:
    keys = config.keys("odometry")
    if keys.get("source") != "encoder":
        raise InputError(f'{config.path} does not use an encoder; set source = "encoder" under [odometry] first')
    odometry = config.settings(OdometrySettings, "odometry", keys | {"counts_per_m": 1000})
    if on_terminal() and counts is None:
        say(_RUN)
    distance = answer(distance_m, "--distance-m", "How long is the run, in metres?", number(2, 500, "m"))
    if on_terminal() and counts is None:
        counted = float(_count_live(config, odometry))
    else:
        question = "By how much did the board's count change over the run, driving forward?"
        counted = answer(counts, "--counts", question, number(-(2**31), 2**31, "counts"))
    scale, was = counts_per_m(counted, distance), keys.get("counts_per_m")
    if isinstance(was, int | float) and was and abs(scale / was - 1) > 0.1:
        log.warning("the scale was %g; if that was about right, check the distance and that you drove forward", was)
    measured = {"distance_m": distance, "counts": counted, "counts_per_m": scale}
    path = config.saved_path("encoder", json.dumps(measured))
    return config.record(path, measured, [Change("odometry", "counts_per_m", scale)])


def calibrate_timing(config: ConfigFile, index: int, given: dict[str, str | None], name: str | None) -> dict[str, Any]:
    """`name` is the tool's. `given` has the text of those of the runs' four options that were typed."""
    camera = config.settings(CameraSettings, "camera", config.keys("camera", index))
    at, tool = _choose_tool(config, name)
    if on_terminal() and not all(given.get(option) for option in ("--slow-mm", "--fast-mm")):
        say(_SHOTS.format(config=config.path, copy=config.path.with_name("cards.toml")))
    runs = [_ask_shots(pace, given) for pace in ("slow", "fast")]
    shots = [dataclasses.asdict(run) for run in runs]
    path = config.saved_path(
        f"timing{index + 1}" + (f"-tool{at + 1}" if at else ""), json.dumps([str(config.path.resolve()), shots])
    )
    if path.is_file() and _stands(config, path.read_bytes()):
        raise InputError(f"these shots have already corrected {config.path}, and would move it twice; measure new ones")
    offset = fit_offset(*runs)
    changes = later_tool_corrections(offset, tool, at) if at else corrections(offset, camera, index, tool)
    if config.cameras > 1 and not at and any(change.table == "tool" for change in changes):
        log.warning("open_ms and close_ms move every camera's shots, so shoot afresh before timing the next camera")
    return config.record(path, {"shots": shots, **dataclasses.asdict(offset)}, changes)


def _choose_tool(config: ConfigFile, name: str | None) -> tuple[int, ToolSettings]:
    tools = config.tools()
    names = [tool.name for tool in tools]
    if len(tools) > 1 or name:
        name = answer(
            name, "--tool", f"Whose shots are these: {', '.join(names)}? Time the first tool first.", str.strip
        )
        if name not in names:
            raise InputError(f"{config.path} has no tool {name!r}; {suggest(name, names)}")
    at = names.index(name) if name else 0
    if tools[at].kind != "spray":
        raise InputError(f"{names[at]!r} leaves no wet patch to measure; tape its place, and time it on the bench")
    return at, tools[at]


def _count_live(config: ConfigFile, odometry: OdometrySettings) -> int:
    board = config.settings(BoardSettings, "board")
    try:
        check_ports(odometry, board)
    except ValueError as error:
        raise InputError(f"{config.path}: {error}") from None
    link = counter_link(odometry, board)
    with Counter(link or board.link(lanes=0), "[odometry]" if link else "[board]") as counter:
        prompt("Roll forward to the start mark, and stop. Then press Enter.")
        start = counter.total()
        prompt("Drive forward to the end mark, and stop with the same point of the robot on it. Then press Enter.")
        return counter.total() - start


def _ask_shots(pace: str, given: dict[str, str | None]) -> Shots:
    speed, errors = f"--{pace}-m-s", f"--{pace}-mm"
    question = (
        f"In the {pace} run, how far past its card did each shot land, in mm? Past, the way you drove, is positive, "
        "and short of it is negative. Such as: 12 15 -3"
    )
    return Shots(
        answer(
            given.get(speed), speed, f"How fast was the {pace} run, in m/s (km/h over 3.6)?", number(0.05, 20, "m/s")
        ),
        answer(given.get(errors), errors, question, numbers(-3000, 3000, "mm")),
    )


def _stands(config: ConfigFile, record: bytes) -> bool:
    """Whether the config holds the values that a saved record put there."""
    try:
        changes = json.loads(record)["changes"]
        return all(config.keys(c["table"], c["index"]).get(c["key"], 0) == c["value"] for c in changes)
    except (ValueError, LookupError, TypeError):
        return False
