"""`edgeweed run`."""

import signal
import sys
from collections import deque
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from edgeweed.cli.options import Json
from edgeweed.cli.output import print_json, print_latency
from edgeweed.cli.tool_summary import tool_lines


def run(
    config: Annotated[Path, typer.Argument(help="The robot's TOML file.")],
    arm: Annotated[
        bool, typer.Option("--arm", help="Clear a latched fault, and arm as soon as the inputs are healthy.")
    ] = False,
    seconds: Annotated[float | None, typer.Option(min=0, help="Stop after this long.")] = None,
    targets: Annotated[
        Path | None,
        typer.Option(help="A named pipe or file for a point tool's JSON lines, in place of standard output."),
    ] = None,
    json: Json = False,
) -> None:
    """Run the robot. SIGUSR1 arms it, also after a fault, and SIGUSR2 disarms it."""
    requests: deque[int] = deque()
    for number in (signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, lambda number, _: requests.append(number))

    from edgeweed.cli.daemon import run_robot

    summary = run_robot(config, arm, seconds, requests, targets)
    if json:
        print_json(summary)
    else:
        with redirect_stdout(sys.stderr if "targets_written" in summary and not targets else sys.stdout):
            _print_summary(summary)
    raise typer.Exit(1 if summary["fault"] else 0)


def _print_summary(summary: dict[str, Any]) -> None:
    print(
        f"{summary['seconds']:.1f} s, {summary['frames']} frames ({summary['frames_dropped']} dropped), "
        f"{summary['pulses']} pulses ({summary['pulses_dropped']} too late)"
    )
    if summary["frames_in_bands"]:
        print(f"inferred on a band: {summary['frames_in_bands']} frames")
    for number, camera in enumerate(summary["cameras"] if len(summary["cameras"]) > 1 else (), 1):
        state = camera["trouble"] or f"top speed {camera['top_speed_m_s'] or 0} m/s"
        counts = f"{camera['frames']} frames ({camera['frames_dropped']} dropped)"
        print(f"camera {number} ({camera['name']}): {counts}, {state}")
    if summary["top_speed_m_s"] is not None:
        print(f"top speed: {summary['top_speed_m_s']} m/s")
    for line in tool_lines(summary):
        print(line)
    if "targets_written" in summary:
        print(f"targets written: {summary['targets_written']}")
    if summary["latency_ms"]:
        print_latency(summary["latency_ms"])
    if summary["fault"]:
        print(f"fault: {summary['fault']}")
