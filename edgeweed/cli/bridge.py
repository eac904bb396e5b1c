"""`edgeweed bridge`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edgeweed.cli.output import print_json
from edgeweed.cli.signals import until_signalled
from edgeweed.core.errors import EdgeweedError, InputError

if TYPE_CHECKING:
    from edgeweed.config.robot import BridgeConfig


def bridge(
    config: Annotated[Path, typer.Argument(help="A TOML file with [board], and lanes under [tool].")],
    test_lanes: Annotated[bool, typer.Option("--test-lanes", help="Click each valve in turn, and exit.")] = False,
) -> None:
    """Drive the valves from your own program, with JSON lines on standard input.

    \b
      {"cmd": "arm"}
      {"cmd": "pulse", "lane": 0, "in_ms": 50, "length_ms": 30}
      {"cmd": "beat"}    {"cmd": "cancel"}    {"cmd": "disarm"}

    Once it is armed, 200 ms without a command is a fault. The end of the input switches every lane off.
    """
    from edgeweed.actuation.bridge.process import start_bridge
    from edgeweed.config.file import load_bridge_config
    from edgeweed.runtime.standalone.command_server import BridgeCommandServer

    if sys.stdin is None:
        raise InputError("standard input is closed; pipe the commands in")
    settings = load_bridge_config(config)
    if test_lanes:
        return _test_lanes(settings)
    keep_going, tool = until_signalled(), settings.tool
    server = BridgeCommandServer(start_bridge(settings.board.link(tool.lanes), tool.min_on_ms / 1000), tool, print_json)
    server.serve(sys.stdin.fileno(), keep_going)
    if server.safety.fault:
        raise EdgeweedError(str(server.safety.fault))
    if server.mistake:
        raise InputError(server.mistake)


def _test_lanes(settings: "BridgeConfig") -> None:
    from edgeweed.control.lane_test import click_ms
    from edgeweed.runtime.standalone.lane_test import StandaloneLaneTest

    lanes = settings.tool.lanes
    print(
        f"Each of {lanes} valves will open for {click_ms(settings.tool.min_on_ms):g} ms, from left to right.\n"
        "Is the robot standing still, with only water in the tank and nobody at the tool? Type yes: ",
        end="",
        file=sys.stderr,
        flush=True,
    )
    answer = sys.stdin.buffer.readline(100)
    if not sys.stdin.isatty():
        print(file=sys.stderr)
    if answer.strip().lower() != b"yes":
        raise InputError("the lane test was not confirmed, so no valve was opened; answer yes to run it")
    StandaloneLaneTest(settings, until_signalled()).run(
        lambda lane: print(f"lane {lane} (relay {lane + 1})", flush=True)
    )
    print(f"All {lanes} lanes were switched. They should have clicked from left to right, facing forward.")
