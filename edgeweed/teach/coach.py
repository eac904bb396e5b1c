"""What to tap next, and when more taps have stopped helping."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from edgeweed.teach.album import Photo
from edgeweed.teach.lesson import Lesson
from edgeweed.teach.logistic import sigmoid
from edgeweed.teach.taps import TapRole, Taps
from edgeweed.teach.teacher import Teacher
from edgeweed.teach.view import View

FEWEST_TAPS: dict[TapRole, int] = {"crop": 15, "weed": 15, "soil": 8}
FEWEST_PHOTOS = 4
_PHOTOS_TO_SETTLE, _LATEST_TAPS, _LATEST_PHOTOS = 8, 20, 2
_SETTLED_SHARE = 0.03  # of the plants' patches, which the latest taps have moved between crop and weed
_COMPARED_VIEWS = 24
_SEEDLING_COVER = 0.25  # of a patch; more plant than this makes it no more worth a tap

_ASK: dict[TapRole, str] = {
    "crop": "Choose crop, and tap a few leaves of it.",
    "weed": "Now choose weed, and tap a few weeds.",
    "soil": "Now choose soil, and tap earth, stones, straw and moss.",
}


class Advice(NamedTuple):
    words: str
    can_train: bool = False
    is_enough: bool = False


def lacking(taps: Taps, has_weeds: bool = True) -> list[str]:
    """What a first model needs, and these taps have not: as in "3 more crop taps"."""
    short = {role: fewest - taps.count(role) for role, fewest in FEWEST_TAPS.items() if has_weeds or role != "weed"}
    words = [f"{count} more {role} tap{'s' * (count > 1)}" for role, count in short.items() if count > 0]
    if (photos := FEWEST_PHOTOS - len(taps.photos())) > 0:
        words.append(f"taps on {photos} more photo{'s' * (photos > 1)}")
    return words


class Coach:
    def __init__(self, lesson: Lesson, improves: bool) -> None:
        """With `improves`, the taps correct a model, and a single one may do."""
        self._lesson, self._improves = lesson, improves
        self._settled: tuple[Teacher, bool] | None = None

    def advice(self) -> Advice:
        taps = self._lesson.taps
        if not self._lesson.album.photos:
            return Advice("Choosing photos…")
        if self._improves and not taps.taps:
            return Advice("The colours are your model's. Tap what it gets wrong, and some that it gets right.")
        can_train = self._improves or bool(taps.count("crop") and taps.count("weed") + taps.count("soil"))
        if not self._improves and (unasked := [role for role in _ASK if taps.count(role) < 2]) and len(taps.taps) < 30:
            return Advice(_ASK[unasked[0]], can_train)
        if not self._improves and (lacks := lacking(taps)):
            return Advice(f"Tap what is wrong or yellow. It needs {lacks[0]}.", can_train)
        if self._has_settled():
            return Advice("Your last taps changed almost nothing. You can train now.", can_train, True)
        return Advice("More taps still help. Next leads to the plant that it is least sure of.", can_train)

    def lead(self, seen: Collection[str]) -> tuple[Photo, tuple[int, int] | None]:
        """The photo with the most doubt, of those whose numbers are not in `seen`, and its most doubtful place."""
        lesson, teacher = self._lesson, self._lesson.teacher_if_ready()
        photos, tapped = lesson.album.photos, set(lesson.taps.photos())
        unseen = [photo for photo in photos if str(photo.number) not in seen]
        choice = [photo for photo in unseen if photo.name not in tapped] or unseen
        choice = choice or [min(photos, key=lambda photo: _last_place(str(photo.number), list(seen)))]
        if not (teacher and (ready := [photo for photo in choice if lesson.is_ready(photo)])):
            return choice[len(choice) // 2], None
        doubts = [_doubt(teacher, lesson.view(photo)) for photo in ready]
        photo, doubt = max(zip(ready, doubts, strict=True), key=lambda pair: pair[1].sum())
        return photo, _ring(teacher, lesson.view(photo), doubt)

    def _has_settled(self) -> bool:
        """Whether a teacher that lacks the latest taps would say nearly the same of the other photos."""
        taps, teacher = self._lesson.taps, self._lesson.teacher_if_ready()
        if not teacher or len(taps.photos()) < _PHOTOS_TO_SETTLE:
            return False
        if not self._settled or self._settled[0] is not teacher:
            views, latest = self._lesson.views(), taps.photos()[-_LATEST_PHOTOS:]
            touches = [at for at, tap in enumerate(taps.taps) if not tap.radius_px][-_LATEST_TAPS:]
            earlier = [tap for tap in taps.taps[: min(touches, default=0)] if tap.photo not in latest]
            before = Teacher(taps.model_copy(update={"taps": earlier}), views)
            moved = plants = 0.0
            for view in list(views.values())[:: len(views) // _COMPARED_VIEWS + 1]:
                (cover, now), (_, then) = teacher.glance(view), before.glance(view)
                weights = np.minimum(cover, _SEEDLING_COVER)
                moved, plants = moved + weights[(now > 0) != (then > 0)].sum(), plants + weights.sum()
            self._settled = teacher, bool(moved < _SETTLED_SHARE * plants)
        return self._settled[1]


def _last_place(number: str, seen: list[str]) -> int:
    return len(seen) - seen[::-1].index(number)


def _doubt(teacher: Teacher, view: View) -> np.ndarray:
    """For each patch. Until it knows both crop and weed, every plant is in doubt."""
    cover, weed = teacher.glance(view)
    chance = sigmoid(weed) if len(set(teacher.classes.values())) > 1 else 0.5
    return np.minimum(cover, _SEEDLING_COVER) * chance * (1 - chance)


def _ring(teacher: Teacher, view: View, doubt: np.ndarray) -> tuple[int, int] | None:
    return view.thickest_place(teacher.label(view).plant > 0, doubt) if doubt.any() else None
