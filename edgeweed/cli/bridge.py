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
    prime: Annotated[
        bool, typer.Option("--prime", help="Fill or flush a spray line while the space bar is held, and exit.")
    ] = False,
    tool: Annotated[str | None, typer.Option(help="The tool to prime, where there are several.")] = None,
    lane: Annotated[list[int] | None, typer.Option(help="A lane to prime, from 0. Repeat it. Default: all.")] = None,
) -> None:
    """Drive the valves from your own program, with JSON lines on standard input.

    \b
      {"cmd": "arm"}
      {"cmd": "pulse", "lane": 0, "in_ms": 50, "length_ms": 30}
      {"cmd": "beat"}    {"cmd": "cancel"}    {"cmd": "disarm"}

    Once it is armed, 200 ms without a command is a fault. The end of the input switches every lane off.
    """
    from edgeweed.actuation.bridge.process import start_boards
    from edgeweed.config.file import load_bridge_config
    from edgeweed.runtime.standalone.command_server import BridgeCommandServer

    if sys.stdin is None:
        raise InputError("standard input is closed; pipe the commands in")
    if prime and test_lanes:
        raise InputError("--prime and --test-lanes are separate jobs; give one of them")
    if (tool is not None or lane) and not prime:
        raise InputError("--tool and --lane choose what to prime; add --prime")
    settings = load_bridge_config(config)
    if test_lanes:
        return _test_lanes(settings)
    if prime:
        return _prime(settings, tool, tuple(lane) if lane else None)
    keep_going = until_signalled()
    server = BridgeCommandServer(start_boards(settings.link(), settings.shortest_pulse_s), settings, print_json)
    server.serve(sys.stdin.fileno(), keep_going)
    if server.safety.fault:
        raise EdgeweedError(str(server.safety.fault))
    if server.mistake:
        raise InputError(server.mistake)


def _test_lanes(settings: "BridgeConfig") -> None:
    from edgeweed.control.lane_test import each_valve
    from edgeweed.runtime.standalone.lane_test import StandaloneLaneTest

    if not (clicks := each_valve(settings.tools)):
        raise InputError('a tool of kind "point" has no valves, so there is no lane to test')
    lanes, longest_ms = len(clicks), max(click.open_s for click in clicks) * 1000
    hoes = "The hoe's blades will move. " if any(tool.kind == "hoe" for tool in settings.tools) else ""
    print(
        f"Each of {lanes} valves will open for {longest_ms:g} ms, from left to right.\n"
        f"{hoes}Is the robot standing still, with only water in the tank and nobody at the tool? Type yes: ",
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


def _prime(settings: "BridgeConfig", tool: str | None, lanes: tuple[int, ...] | None) -> None:
    from edgeweed.control.prime import LONGEST_PRIME_S, prime_outputs
    from edgeweed.runtime.standalone.prime import StandalonePrime, space_bar

    count = len(prime_outputs(settings.tools, tool, lanes))
    if not sys.stdin.isatty():
        raise InputError("--prime opens the valves only while a key is held; run it in a terminal, or with ssh -t")
    prompt = (
        f"With the robot standing still and nobody at the tool, hold the space bar to open {count} "
        f"valve{'s' if count > 1 else ''}, for up to {LONGEST_PRIME_S:g} s. Any other key ends it."
    )
    with space_bar(sys.stdin.fileno()) as key:
        seconds = StandalonePrime(settings, until_signalled()).run(key, tool, lanes, lambda: print(prompt, flush=True))
    print(f"The valves were open for {seconds:.1f} s." if seconds else "No valve was opened.")
