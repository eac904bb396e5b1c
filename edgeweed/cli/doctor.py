"""`edgeweed doctor`."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edgeweed.cli.options import Json
from edgeweed.cli.output import print_json
from edgeweed.core.errors import InputError
from edgeweed.core.outputs import OutFile

if TYPE_CHECKING:
    from edgeweed.doctor.finding import Finding

log = logging.getLogger(__name__)

_REPORT = Path("edgeweed-backends.txt")


def doctor(
    config: Annotated[Path | None, typer.Argument(help="The robot's TOML file.  [default: robot.toml]")] = None,
    speed_m_s: Annotated[float, typer.Option(min=0.01, max=20, help="How fast you mean to drive.")] = 1.5,
    exposure_ms: Annotated[
        float | None, typer.Option(min=0.001, max=1000, help="The shutter time, if the camera does not tell it.")
    ] = None,
    backends: Annotated[
        bool, typer.Option("--backends", help="Instead, check and time every back end and precision. It needs no file.")
    ] = False,
    model: Annotated[
        list[Path] | None, typer.Option(help="With --backends: a model, once for each.  [default: starter]")
    ] = None,
    photos: Annotated[Path | None, typer.Option(help="With --backends: a folder.  [default: drawn plants]")] = None,
    out: Annotated[Path | None, typer.Option(help=f"With --backends: the report.  [default: {_REPORT}]")] = None,
    json: Json = False,
) -> None:
    """Check the cameras, the model, the ports and the computer, and say how to mend each. No valve moves."""
    if backends and config:
        raise InputError(f"--backends reads no config; leave {config} out, and name a model with --model")
    if backends:
        findings = _prove_the_machine(model or [], photos, out or _REPORT, json)
    elif model or photos or out:
        raise InputError("--model, --photos and --out go with --backends; add that, or name the model in the config")
    else:
        findings = _show(_robots_findings(config or Path("robot.toml"), speed_m_s, exposure_ms), json)
    raise typer.Exit(1 if any(finding.level == "failed" for finding in findings) else 0)


def _robots_findings(path: Path, speed_m_s: float, exposure_ms: float | None) -> "Iterator[Finding]":
    from edgeweed.backends.host import ROOT
    from edgeweed.cameras.camera import Camera
    from edgeweed.config.file import load_config
    from edgeweed.doctor import boom, machine, network, pins, sight
    from edgeweed.doctor.finding import Finding
    from edgeweed.perception.perceiver import Perceiver
    from edgeweed.runtime.inputs.equipment import unsafe_wiring
    from edgeweed.runtime.pipeline import shrink_frames

    config = load_config(path)
    yield from (sight.gstreamer(config), sight.coverage(config))
    see = sight.load_model(config)

    def adjust(source: Camera) -> None:
        if isinstance(see, Perceiver):
            shrink_frames(source, config, see)

    samples: list[sight.CameraSample] = []
    for number, camera in enumerate(config.camera, 1):
        name = f"camera {number}" if len(config.camera) > 1 else "camera"
        yield from sight.camera(name, camera, sight.PlannedDrive(speed_m_s, exposure_ms), samples, adjust)
    yield from sight.model(see, samples, ROOT)
    yield from machine.ports(config)
    if (cause := unsafe_wiring(config)) and not (config.safety.bench_test or config.board.kind == "none"):
        yield Finding.of_error("wiring", InputError(str(cause)))
    yield from network.check(config)
    yield from boom.check(config.boom)
    yield from pins.check(config.board, ROOT)
    yield from (machine.brltty(ROOT), machine.priority(), machine.power(ROOT), machine.temperature(ROOT))
    yield machine.disk(config, path.absolute().parent)


def _prove_the_machine(models: list[Path], photos: Path | None, out: Path, json: bool) -> "list[Finding]":
    from edgeweed.config.perception import STARTER
    from edgeweed.doctor import proof

    proof.check_models(models)
    report = OutFile(out, "report", proof.is_report)
    logging.getLogger("edgeweed.perception").setLevel(logging.WARNING)  # each line names its back end
    findings = _show(proof.prove(models or [Path(STARTER)], proof.pictures(photos)), json)
    text = "".join(f"{line}\n" for line in (proof.TITLE, *findings))
    log.info("report: %s", report.write(text.encode(errors="replace")))
    return findings


def _show(checks: "Iterable[Finding]", json: bool) -> "list[Finding]":
    findings = []
    for finding in checks:
        findings.append(finding)
        if not json:
            print(finding, flush=True)
    if json:
        print_json([asdict(finding) for finding in findings])
    return findings
