"""From a lesson's taps to a checked model for the robot: label, train, export, build and check."""

import logging
import shutil
from collections.abc import Callable
from pathlib import Path

import cv2

import edgeweed
from edgeweed.compiler.build import BuildOptions, build_model
from edgeweed.config.perception import PerceptionSettings
from edgeweed.core.errors import EdgeweedError, InputError
from edgeweed.core.outputs import create_file
from edgeweed.core.settings import validate
from edgeweed.graphs.select import DEFAULT_TOP_K
from edgeweed.networks.checkpoint import Checkpoint, load_checkpoint
from edgeweed.networks.sizes import parse_size
from edgeweed.teach import verdict
from edgeweed.teach.check import Check, check_model, teacher_recall
from edgeweed.teach.coach import lacking
from edgeweed.teach.describer import Describer, plant_classes
from edgeweed.teach.labels import choose_kept_out, write_labels
from edgeweed.teach.lesson import Lesson
from edgeweed.teach.maker import RESULT_FILE, Stage, Stopped, TeachSettings, model_folders
from edgeweed.teach.taps import Taps
from edgeweed.teach.teacher import Teacher
from edgeweed.training.export import export_checkpoint
from edgeweed.training.folder import LAST
from edgeweed.training.launch import carry_out, new_run
from edgeweed.training.machine import Machine
from edgeweed.training.report import why_undertrained
from edgeweed.training.settings import TrainSettings
from edgeweed.training.start import start_file

log = logging.getLogger(__name__)

_CORRECTION_RATE = 0.002  # under a third of Furrow's own, so that a model forgets less of what it knew

Tell = Callable[[Stage, float | None], bool]  # told the stage and the share of it that is done; False stops the work


class Student:
    def __init__(self, settings: TeachSettings, machine: Machine) -> None:
        """What can be refused before a tap is made is refused here."""
        self._settings, self._machine = settings, machine
        self._start = settings.improve or settings.start
        self._first: Checkpoint = load_checkpoint(path := start_file(self._start))
        if self._first.spec.task != "semantic":
            raise InputError(f"{path} holds {self._first.network}, a detector; give a checkpoint of a Furrow")
        self.known_classes = plant_classes(self._first, path) if settings.improve else {}
        if settings.size:
            parse_size(settings.size, self._first.spec, 1)

    def describer(self, teacher: Path, lesson: Lesson) -> Describer:
        return Describer(teacher, lesson.folder / "patches", self._machine, self._first if self.known_classes else None)

    def make(self, lesson: Lesson, taps: Taps, tell: Tell) -> verdict.Result:
        """Each model has a folder of its own, so that none that a robot uses is ever replaced."""
        folder = lesson.folder.resolve() / f"model-{max(model_folders(lesson.folder), default=0) + 1}"
        try:
            return self._make(folder, lesson, taps, tell)
        except Stopped:
            shutil.rmtree(folder, ignore_errors=True)
            raise

    def _make(self, folder: Path, lesson: Lesson, taps: Taps, tell: Tell) -> verdict.Result:
        def step(stage: Stage, done: float | None = None) -> None:
            if not tell(stage, done):
                raise Stopped

        views = lesson.views()
        kept = choose_kept_out(taps, list(views))
        learnt = {name: view for name, view in views.items() if name not in kept}
        teachers = {"train": Teacher(taps.on(learnt), learnt), "val": Teacher(taps, views)}
        for done in write_labels(folder / "labels", lesson.album, views, teachers, kept, taps):
            step(Stage.LABEL, done)

        run = new_run(self._train_settings(folder / "labels"), self._machine, folder / "training")
        carry_out(run, lambda: tell(Stage.LEARN, run.done))
        if not run.progress.finished:
            raise Stopped
        step(Stage.BUILD)
        # The last weights and not the best, so that the photos that were kept out choose nothing.
        checkpoint = run.folder / LAST
        create_file(folder / "model.onnx", export_checkpoint(load_checkpoint(checkpoint)).model.SerializeToString())
        model, precision, built = _build(folder)

        step(Stage.CHECK)
        mode = "model" if "weed" in teachers["train"].classes.values() else "indirect"
        recall = teacher_recall(taps, views)

        def check(path: Path) -> tuple[Check, list]:
            see = edgeweed.load(path, mode=mode)
            found = [see(lesson.album.image(photo)) for photo in lesson.album.photos if photo.name in kept]
            kept_views = [view for name, view in views.items() if name in kept]
            return check_model(found, kept_views, teachers["val"], taps, recall)

        checked, pictures = check(model)
        before = check(start_file(self._start))[0] if self.known_classes else None
        lacks = [] if self.known_classes else lacking(taps, has_weeds=mode == "model")
        faults = verdict.faults(checked, lacks, why_undertrained(run, {}))
        result = verdict.Result(
            model=str(model),
            precision=precision,
            mode=mode,
            checkpoint=str(checkpoint),
            labels=str(folder / "labels"),
            fit=not faults,
            advice=verdict.advice(faults, checked, before, mode),
            check=checked,
            before=before,
            basis=verdict.basis(checked),
            built=built,
            config=verdict.config_lines(model, mode),
        )
        for number, picture in enumerate(pictures, 1):
            create_file(folder / f"worst-{number}.jpg", cv2.imencode(".jpg", picture)[1].tobytes())
        create_file(folder / "taps.json", taps.as_bytes())
        create_file(folder / RESULT_FILE, result.as_bytes())
        return result

    def _train_settings(self, labels: Path) -> TrainSettings:
        settings, first = self._settings, self._first
        keys: dict[str, object] = {
            "network": first.network,
            "data": [str(labels)],
            "start": self._start,
            "seed": settings.seed,
        }
        keys |= {"minutes": settings.budget_minutes, "epochs": settings.epochs, "size": settings.size}
        if self.known_classes:
            keys |= {"rate": _CORRECTION_RATE, "size": settings.size or f"{first.height_px}x{first.width_px}"}
        return validate(TrainSettings, keys | {"workers": 0})  # a fork beside the page's threads could hang


def _build(folder: Path) -> tuple[Path, str, str]:
    """The file, its precision, and words on both. One that fails INT8's gate is slower in FP32, and just as good."""
    settings = validate(PerceptionSettings, {"mode": "model", "model": folder / "model.onnx"})
    options = BuildOptions("int8", "cpu", folder / "labels/train/images", DEFAULT_TOP_K, folder / "calibration")
    try:
        built, _ = build_model(settings, options)
    except EdgeweedError as error:
        log.warning("the model stays in FP32: %s", error)
        return (
            folder / "model.onnx",
            "fp32",
            "It is in FP32, which is slower, since INT8 could not be shown to agree with it.",
        )
    create_file(folder / "model-int8.onnx", built.SerializeToString())
    return folder / "model-int8.onnx", "int8", "It is in INT8 for a CPU, and passed the gate against FP32."
