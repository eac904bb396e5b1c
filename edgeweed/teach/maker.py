"""The slow work behind a lesson, on threads of its own: gather the photos, describe them, and make models.

Torch is first imported here, on one of those threads, so that the page can be tapped while it loads.
"""

import contextlib
import enum
import json
import logging
import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

from edgeweed.cameras.files import read_photo
from edgeweed.config.perception import STARTER
from edgeweed.core.errors import EdgeweedError, InputError
from edgeweed.core.settings import Settings
from edgeweed.teach.lesson import TAPS_FILE, Lesson
from edgeweed.teach.taps import Taps, read_taps
from edgeweed.teach.verdict import Result

if TYPE_CHECKING:
    from edgeweed.teach.student import Student

log = logging.getLogger(__name__)

RESULT_FILE = "check.json"
DEFAULT_MINUTES = 4.0
_BEHIND_TAPS = 10  # a niceness, so that the colours follow a tap while photos are still being described
_AFTER_LEARNING_S = 40.0  # roughly, on two cores


class TeachSettings(Settings):
    minutes: float | None = Field(None, gt=0, le=1e6)
    epochs: int | None = Field(None, ge=1, le=1_000_000)
    size: str | None = None
    start: str = STARTER
    improve: str | None = None
    seed: int = Field(0, ge=0, lt=2**32)

    @property
    def budget_minutes(self) -> float | None:
        return self.minutes or (None if self.epochs else DEFAULT_MINUTES)


class Stage(enum.Enum):
    LOOK = "Looking at every photo"
    LABEL = "Labelling them"
    LEARN = "Training the model"
    BUILD = "Building it for the robot"
    CHECK = "Checking it"


class Stopped(EdgeweedError):
    def __init__(self) -> None:
        super().__init__("stopped before the model was made; the photos and taps are kept, so run it again")


def check_trainable(taps: Taps, improves: bool) -> None:
    if improves and not taps.taps:
        raise InputError("there are no taps; tap what the model gets wrong")
    if not improves and not taps.count("crop"):
        raise InputError('no crop is tapped; tap some, or on fallow ground use mode = "green", which needs no model')
    if not improves and not taps.count("weed") + taps.count("soil"):
        raise InputError("only crop is tapped; tap some weeds and some soil too")


def model_folders(lesson: Path) -> dict[int, Path]:
    numbered = ((path.name.removeprefix("model-"), path) for path in lesson.glob("model-*"))
    return dict(sorted((int(number), path) for number, path in numbered if number.isdecimal()))


class Maker:
    def __init__(self, lesson: Lesson, settings: TeachSettings, teacher: Path, keep_going: Callable[[], bool]) -> None:
        self._lesson, self._settings, self._teacher, self._keep_going = lesson, settings, teacher, keep_going
        self.improves = settings.improve is not None
        self.failure: str | None = None  # of the last model that was asked for
        self._last = _last_result(lesson.folder)
        self._student: Student | None = None
        self._threads: list[threading.Thread] = []
        self._fatal: BaseException | None = None
        self._doing: tuple[Stage, float | None] | None = None
        self._is_ending, self._is_stopping, self._beginning = False, False, threading.Lock()

    @contextlib.contextmanager
    def working(self, beside_page: bool) -> Iterator[None]:
        self._spawn(lambda: self._lesson.gather(self.is_going))
        self._spawn(lambda: self._look(beside_page))
        try:
            while self.improves and not self._student and self.is_going():  # no tap may come before its classes
                self._lesson.wait()
            yield
        finally:
            self._is_ending = True
            for thread in self._threads:
                thread.join()
        if self._fatal:
            raise self._fatal

    def is_going(self) -> bool:
        return self._keep_going() and not (self._is_ending or self._fatal)

    def make(self) -> Result:
        """In the caller's thread."""
        lesson, taps = self._lesson, self._lesson.taps
        check_trainable(taps, self.improves)
        while not lesson.is_looked_at:
            if not self._tell(Stage.LOOK, len(lesson.views()) / max(1, len(lesson.album.photos))):
                raise self._fatal or Stopped
            lesson.wait()
        if len(lesson.album.photos) < 2:
            raise InputError("there is only one usable photo; give at least ten different ones of the field")
        assert self._student
        result = self._student.make(lesson, taps, self._tell)
        self._last = result, Path(result.model).parent, taps
        return result

    def begin(self) -> None:
        """Make a model on a thread, unless one is being made."""
        with self._beginning:
            if not self._doing:
                check_trainable(self._lesson.taps, self.improves)
                self._doing, self._is_stopping, self.failure = (Stage.LOOK, None), False, None
                self._spawn(self._make_for_page)

    def stop(self) -> None:
        self._is_stopping = True

    def progress(self) -> dict[str, Any] | None:
        if not (doing := self._doing):
            return None
        (stage, done), stages = doing, list(Stage)
        unlearnt = {Stage.LOOK: 1, Stage.LABEL: 1, Stage.LEARN: 1 - (done or 0)}.get(stage, 0)
        minutes = self._settings.budget_minutes
        seconds_left = minutes and round(unlearnt * minutes * 60 + _AFTER_LEARNING_S)
        return {
            "stages": [each.value for each in stages],
            "stage": stages.index(stage),
            "done": done,
            "seconds_left": seconds_left,
        }

    @property
    def result(self) -> Result | None:
        return self._last[0] if self._last else None

    def result_is_current(self) -> bool:
        return self._last is not None and self._last[2].taps == self._lesson.taps.taps

    def worst_picture(self, number: int) -> np.ndarray:
        assert self._last
        return read_photo(self._last[1] / f"worst-{number + 1}.jpg")

    def _tell(self, stage: Stage, done: float | None) -> bool:
        if not self._doing or self._doing[0] is not stage:
            log.info("%s", stage.value.lower())
        self._doing = stage, done
        return self.is_going() and not self._is_stopping

    def _look(self, beside_page: bool) -> None:
        from edgeweed.teach.student import Student
        from edgeweed.training.machine import join_machine

        with join_machine() as machine:
            student = Student(self._settings, machine)
        if self.improves:
            self._lesson.adopt(student.known_classes)
        self._student = student
        describer = student.describer(self._teacher, self._lesson)
        if beside_page:
            os.nice(_BEHIND_TAPS)  # on Linux, of this thread and of those that it starts
        self._lesson.look(describer, self.is_going)

    def _make_for_page(self) -> None:
        try:
            result = self.make()
            log.info("made %s, which is %s", result.model, "fit for a trial" if result.fit else "not fit to spray")
        except Stopped:
            log.info("stopped making the model")
        except EdgeweedError as error:
            self.failure = str(error)
            log.warning("no model was made: %s", error)
        finally:
            self._doing = None

    def _spawn(self, work: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                work()
            except BaseException as error:  # `working` raises it, on the main thread
                self._fatal = self._fatal or error

        self._threads.append(thread := threading.Thread(target=guarded, name="teach"))
        thread.start()


def _last_result(lesson: Path) -> tuple[Result, Path, Taps] | None:
    for folder in reversed(model_folders(lesson).values()):
        with contextlib.suppress(OSError, ValueError):
            result = Result.model_validate(json.loads((folder / RESULT_FILE).read_bytes()))
            if Path(result.model).is_file():  # or the lesson was moved, and its config lines are wrong
                return result, folder, read_taps(folder / TAPS_FILE)
    return None
