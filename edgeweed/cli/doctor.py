"""`edgeweed doctor`."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from edgeweed.cli.options import Json
from edgeweed.cli.output import print_json


def doctor(
    config: Annotated[Path, typer.Argument(help="The robot's TOML file.")] = Path("robot.toml"),
    speed_m_s: Annotated[float, typer.Option(min=0.01, max=20, help="How fast you mean to drive.")] = 1.5,
    exposure_ms: Annotated[
        float | None, typer.Option(min=0.001, max=1000, help="The shutter time, if the camera does not tell it.")
    ] = None,
    json: Json = False,
) -> None:
    """Check the cameras, the model, the ports and the computer, and say how to mend each. No valve moves."""
    from edgeweed.config.file import load_config
    from edgeweed.doctor import machine, sight
    from edgeweed.doctor.finding import Finding

    settings, root = load_config(config), Path("/")

    def checks() -> Iterator[Finding]:
        samples: list[sight.CameraSample] = []
        yield from (sight.gstreamer(settings), sight.coverage(settings))
        for number, camera in enumerate(settings.camera, 1):
            name = f"camera {number}" if len(settings.camera) > 1 else "camera"
            yield from sight.camera(name, camera, sight.PlannedDrive(speed_m_s, exposure_ms), samples)
        yield from sight.model(settings, samples, root)
        yield from machine.ports(settings)
        yield from (machine.brltty(root), machine.priority(), machine.power(root), machine.temperature(root))
        yield machine.disk(settings, config.absolute().parent)

    findings = []
    for finding in checks():
        findings.append(finding)
        if not json:
            level = finding.level if finding.level in ("ok", "unknown") else finding.level.upper()
            mend = f"\n{'':<9}mend: {finding.mend}" if finding.mend else ""
            print(f"{level:<9}{finding.check}: {finding.found}{mend}", flush=True)
    if json:
        print_json([asdict(finding) for finding in findings])
    raise typer.Exit(1 if any(finding.level == "failed" for finding in findings) else 0)
