"""`edgeweed replay`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgeweed import __version__
from edgeweed.cli.options import Crop, Json, Recorded, Unused, Weed, given
from edgeweed.cli.output import print_json
from edgeweed.core.errors import InputError

if TYPE_CHECKING:
    from edgeweed.config.robot import Config

log = logging.getLogger(__name__)

# These do not change what is found. Models are told by their names.
_NO_EFFECT = {"backend", "threads", "engines", "bands", "model", "crop_share"}


def replay(
    recording: Recorded,
    config: Annotated[Path | None, typer.Option(help="Show what this config would have done.")] = None,
    model: Annotated[Path | None, typer.Option(help="Run this model on the recorded frames.")] = None,
    crop: Crop = None,
    weed: Weed = None,
    ignore: Unused = None,
    report: Annotated[Path | None, typer.Option(help="Write the replay's maps to this HTML page.")] = None,
    export: Annotated[Path | None, typer.Option(help="Write the frames here as a data set, model-labelled.")] = None,
    json: Json = False,
) -> None:
    """Reproduce a recorded run's pulses, or try another model or config on it. No port is opened."""
    from edgeweed.perception.perceiver import make_perceiver
    from edgeweed.recording.reader import Recording
    from edgeweed.recording.replay import Replay, first_config

    run, changes = Recording(recording), given(model=model, crop=crop, weed=weed, ignore=ignore)
    other, anew = _other_config(first_config(run), config, changes) if config or changes else (None, False)
    if export:
        from edgeweed.recording.export import export_frames

        settings = other or first_config(run)
        frames = export_frames(run, settings, make_perceiver(settings.perception.without_idle_keys()), export)
        text = f"Wrote {frames} frames to {export}. Their labels are the model's: correct them before you train."
        return print_json({"run": run.name, "frames": frames, "out": str(export)}) if json else print(text)

    see = make_perceiver(other.perception) if other and anew else None
    if see:
        see.check_roles()
    again = Replay(run, other, see)
    if report:
        from edgeweed.cli.report import check_page_out, write_report
        from edgeweed.recording.facts import Facts

        check_page_out(report)
        facts = Facts(other or first_config(run)).read(run, with_ground=False)
        again.journal = facts.note
    result = again.run() | {"perceived_anew": anew}
    if report:
        result |= write_report(f"{run.name}, replayed", "This is a replay, not what was sprayed.", facts, report, None)
    print_json(result) if json else _print_result(result, what_if=other is not None)
    raise typer.Exit(0 if other or result["exact"] else 1)


def _other_config(recorded: "Config", path: Path | None, changes: dict[str, Any]) -> tuple["Config", bool]:
    """With it comes whether the frames must be perceived anew."""
    from edgeweed.config.file import load_config
    from edgeweed.config.perception import PerceptionSettings
    from edgeweed.core.settings import validate

    other = load_config(path) if path else recorded
    if len(other.camera) != len(recorded.camera):
        raise InputError(f"{path} has {len(other.camera)} cameras, and the run had {len(recorded.camera)}")
    if _what_poses_need(other) != _what_poses_need(recorded):
        log.warning("poses are replayed as recorded, so changes to [odometry] and to latency_ms have no effect")
    keys = other.perception.model_dump()
    if "model" in changes and not path:  # the recorded names were another model's
        mode = "model" if keys["mode"] == "green" else keys["mode"]
        keys = {key: keys[key] for key in keys if key not in ("crop", "weed", "soil", "ignore", "classes", "layout")}
        keys |= {"mode": mode, "backend": "auto", "engines": None}
    new, old = validate(PerceptionSettings, keys | changes), recorded.perception
    same = new.model_dump(exclude=_NO_EFFECT) == old.model_dump(exclude=_NO_EFFECT)
    same_model = (new.model and new.model.name) == (old.model and old.model.name)
    return other.model_copy(update={"perception": new}), bool(changes) or not (same and same_model)


def _what_poses_need(config: "Config") -> object:
    odometry = config.odometry.model_dump(exclude={"port", "right_port", "heading_port"})
    return odometry, [camera.latency_ms for camera in config.camera]


def _print_tools(sides: list[list[dict[str, Any]]]) -> None:
    """Tools are paired by name, but a lone one on each side is the same tool whatever it is called."""
    is_alone = all(len(tools) <= 1 for tools in sides)
    by_name = [{"" if is_alone else tool["name"]: tool for tool in tools} for tools in sides]
    for name in by_name[0] | by_name[1]:
        pair = [tools.get(name, {"pulses": 0, "targets": 0, "ground_m2": {}}) for tools in by_name]
        has_targets = any(tool["targets"] for tool in pair)
        counts = ["pulses"] * (any(tool["pulses"] for tool in pair) or not has_targets) + ["targets"] * has_targets
        rows = {key: [f"{tool[key]}" for tool in pair] for key in counts}
        for outcome in pair[0]["ground_m2"] | pair[1]["ground_m2"]:
            rows[f"{outcome}, m2"] = [f"{tool['ground_m2'].get(outcome, 0):.3f}" for tool in pair]
        if name:
            print(f"{name}:")
        for label, cells in rows.items():
            print(f"{'  ' * bool(name) + label:<46}" + "".join(f"{cell:>10}" for cell in cells))


def _print_result(result: dict[str, Any], what_if: bool) -> None:
    sides = result["recorded"], result["replayed"]
    print(f"{result['run']}: {result['seconds']:.1f} s, {result['sightings']} frames perceived")
    print(f"{'':<46}{'recorded':>10}{'replayed':>10}")
    _print_tools([side["tools"] for side in sides])
    if result["perceived_anew"]:
        print(f"The model ran on the {result['frames']} frames that were kept.")
        if result["frames"] < 0.9 * result["sightings"]:
            print("With fewer frames, ground goes unseen or has fewer votes. Raise [record] frames_per_s to keep all.")
    if result["gaps"]:
        print(f"Stretches missing from the recording: {result['gaps']}. The first metres after each are not compared.")
    if result["exact"]:
        print("The pulses are the same as those recorded.")
    else:
        first = ", ".join(f"{at_s:g}" for at_s in result["differences_at_s"])
        print(f"The pulses differ in {result['differences']} of {result['steps']} control steps, first at {first} s.")
        if not what_if and result["recorded_with"] != __version__:
            release = result["recorded_with"] or "0.2.0"
            print(
                f"The run was recorded with edgeweed {release}, and this is {__version__}, which may decide otherwise."
            )
    if "page" in result:
        print(f"Maps: {result['page']}")
