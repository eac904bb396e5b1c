"""`edgeweed eval`."""

import contextlib
import logging
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import edgeweed
from edgeweed.cli import options
from edgeweed.cli.options import given
from edgeweed.cli.output import print_json
from edgeweed.core.errors import InputError, suggest

if TYPE_CHECKING:
    from edgeweed.datasets.dataset import Dataset
    from edgeweed.perception.perceiver import Perceiver

log = logging.getLogger(__name__)


def evaluate(
    data: Annotated[Path, typer.Argument(help="A folder of labelled photos, a data.yaml or a COCO .json.")],
    model: options.Model = None,
    mode: options.Mode = None,
    crop: options.Crop = None,
    weed: options.Weed = None,
    soil: options.Soil = None,
    ignore: options.Ignore = None,
    split: Annotated[str | None, typer.Option(help="train, val, test or all.  [default: val, if there is one]")] = None,
    conf: options.Conf = None,
    weed_conf: Annotated[
        float | None, typer.Option(help="The least confidence for a weed, as in the config's [perception].")
    ] = None,
    iou: options.Iou = None,
    backend: options.Backend = None,
    classes: options.Classes = None,
    layout: options.Layout = None,
    view_width_mm: options.ViewWidth = None,
    light: Annotated[
        str | None,
        typer.Option(help="Score under changed light too: ordinary, harsh, all, or conditions such as warm,shadow."),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="A folder for the charts, the worst photos and report.json.")] = None,
    json: options.Json = False,
) -> None:
    """Score a model, or a mode, on labelled photos."""
    import cv2

    from edgeweed.compiler.progress import progress
    from edgeweed.core.memory import keep_freed_memory
    from edgeweed.core.vision.light import condition_names
    from edgeweed.evaluation.lighting import study_light
    from edgeweed.evaluation.photo import Examiner
    from edgeweed.evaluation.saving import open_folder, save_study
    from edgeweed.evaluation.score import MAP_CONF, ROBOT_CONF
    from edgeweed.evaluation.study import THRESHOLDS, make_study
    from edgeweed.evaluation.tables import as_json, as_text, light_as_text

    conf = ROBOT_CONF if conf is None else conf
    if not 0 < conf < 1:
        raise InputError(f"--conf {conf} is not a confidence; give one between 0 and 1")
    keep_freed_memory(64 << 20)
    cv2.setNumThreads(1)  # the photos are spread over the cores already
    keys = given(mode=mode, iou=iou, backend=backend, classes=classes, layout=layout, view_width_mm=view_width_mm)
    keys |= given(weed_conf=weed_conf)
    conditions = [] if light is None else condition_names(light)
    lists = given(crop=crop, weed=weed, soil=soil, ignore=ignore)
    see, dataset = _open(data, split, lists, model, keys if mode == "green" else keys | {"conf": min(conf, MAP_CONF)})
    examiner = Examiner(see, dataset, conf, THRESHOLDS)
    options.warn_of_unstated(see)
    if out:
        _check_out(out, data, dataset)
    folder = open_folder(out) if out else None
    with folder.held() if folder else contextlib.nullcontext():
        log.info("%s: %s", data, dataset.format)
        study = make_study(examiner.examine_all(progress(dataset.samples, "scoring")), examiner)
        record = {"data": str(data), "format": dataset.format, **as_json(study)}
        relit = study_light(examiner, progress(dataset.samples, "relighting"), conditions) if conditions else None
        record["light"] = asdict(relit) if relit else None
        if json:
            print_json(record)
        else:
            at = f", at conf {conf:g}" if study.trials else ""
            title = f"{len(dataset.samples)} photos, in mode {see.settings.mode}{at}\n"
            print(title, *as_text(study), sep="\n", flush=True)
            if relit:
                print(*light_as_text(relit), sep="\n", flush=True)
        if folder:
            log.info("wrote the charts and %s to %s", save_study(folder, study, record).name, out)


def _open(
    data: Path, split: str | None, lists: dict[str, str], model: Path | None, keys: dict[str, Any]
) -> tuple["Perceiver", "Dataset"]:
    """A name in --crop and its like goes to whichever has it: the data, the model, or both."""
    from edgeweed.core.vision.roles import class_key, split_names
    from edgeweed.datasets.open import ClassChoice, read_listing, select

    listing = read_listing(data)
    named = {role: split_names(text) for role, text in lists.items()}
    if any(named.values()) and keys.get("mode") != "green":
        model_classes = edgeweed.load(model, **keys | {"mode": "model", "weed_conf": None}).classes
    else:
        model_classes = ()

    def known_to(classes: tuple[str, ...]) -> dict[str, Any]:
        known = set(map(class_key, classes))
        return {role: tuple(name for name in names if class_key(name) in known) for role, names in named.items()}

    both = tuple(dict.fromkeys(listing.names + model_classes))
    for role, names in known_to(both).items():
        if unknown := [name for name in named[role] if name not in names]:
            raise InputError(f"--{role}: there is no class {unknown[0]!r}; {suggest(unknown[0], both)}")
    dataset = select(data, listing, ClassChoice(**known_to(listing.names)), split)
    return edgeweed.load(model, **keys, **known_to(model_classes)), dataset


def _check_out(out: Path, data: Path, dataset: "Dataset") -> None:
    from edgeweed.evaluation.saving import REPORT

    folders = {folder.resolve() for folder in {sample.photo.parent for sample in dataset.samples}}
    if folders.intersection([out.resolve(), *out.resolve().parents]) or (out / REPORT).resolve() == data.resolve():
        raise InputError(f"--out {out} would put the results among the data; choose a folder outside it")
