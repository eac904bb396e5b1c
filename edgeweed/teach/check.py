"""The check of a built model, on photos and taps that neither it nor its teacher has learnt from.

A few dozen taps cannot measure an error of 2%, and a teacher shares its student's blind spots. So each figure joins
the two: the teacher's estimate over whole photos counts for as much as some taps, and the real taps are added to those.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from edgeweed.core.settings import Settings
from edgeweed.core.vision.plants import Plants, grow_mask
from edgeweed.evaluation.cells import CellScore
from edgeweed.teach.pictures import mistakes
from edgeweed.teach.taps import MAX_TAPS, Taps
from edgeweed.teach.teacher import Teacher
from edgeweed.teach.view import View

_TEACHER_AS_TAPS = 40
_UNSEEN_MISTAKES = 0.5  # taps' worth of sprayed crop that is taken for granted, since finding none proves little
_BORDER_PX = 4  # where crop meets weed, the teacher's border is no better than this
_FINGER_PX = 3  # a weed is found if it is marked this near to its tap
_ONE_IN_20 = 1.645  # standard errors
_WORST = 4
_FOLDS = 5
_MISSED_WEED_WEIGHT = 0.2  # beside sprayed crop, in choosing the worst pictures


class Worst(Settings):
    photo: str
    x_px: int
    y_px: int


class Check(Settings):
    photos: int
    crop_taps: int
    crop_taps_sprayed: int
    weed_taps: int = Field(ge=0, le=MAX_TAPS)
    weed_taps_found: int
    crop_at_risk: float | None = Field(ge=0, lt=2)  # the share of the crop's area that it would call weed
    weeds_found: float | None = Field(ge=0, le=1)
    unseen: float  # the share of the photos that it does not trust, and would not spray
    worst: list[Worst]

    @property
    def least_weeds_found(self) -> float | None:
        """`weeds_found` rests on few taps. The true share is over this in 19 of 20 such checks, if those are fair."""
        if (share := self.weeds_found) is None:
            return None
        return share - _ONE_IN_20 * math.sqrt(share * (1 - share) / (_TEACHER_AS_TAPS + self.weed_taps))


@dataclass(frozen=True, eq=False)
class _Examined:
    crop_px: float
    sprayed_crop_px: float
    badness: float
    place: Worst
    picture: np.ndarray


def teacher_recall(taps: Taps, views: Mapping[str, View]) -> float:
    """The share of the tapped weeds that a teacher finds when it has none of the taps on their photo.

    A model can agree with its teacher everywhere, and both miss a kind of weed. This is the measure of that.
    """
    weeds = [tap for tap in taps.taps if taps.role(tap) == "weed" and not tap.radius_px]
    weedy, found = list(dict.fromkeys(tap.photo for tap in weeds)), 0
    for fold in range(min(_FOLDS, len(weedy))):
        hidden = weedy[fold::_FOLDS]
        teacher = Teacher(taps.on([name for name in views if name not in hidden]), views)
        for view in (views[name] for name in hidden):
            marked = grow_mask(teacher.codes("weed")[teacher.label(view).classes], _FINGER_PX)
            found += sum(bool(marked[view.pixel(tap)[::-1]]) for tap in weeds if tap.photo == view.name)
    return found / len(weeds) if weeds else 1.0


def check_model(
    found: Sequence[Plants], views: Sequence[View], teacher: Teacher, taps: Taps, recall: float
) -> tuple[Check, list[np.ndarray]]:
    """`found` is the model's for each of `views`. With the check come the worst pictures.

    `teacher` knows all the taps, and `recall` is its `teacher_recall`.
    """
    examined, cells = [], CellScore()
    sprayed: dict[str, list[bool]] = {"crop": [], "weed": [], "soil": []}
    for whole, view in zip(found, views, strict=True):
        plants = whole.at_size(*view.size)
        under = {"crop": plants.weed_mask, "weed": grow_mask(plants.weed_mask, _FINGER_PX), "soil": plants.weed_mask}
        wrong_taps = 0
        for tap in taps.on([view.name]).taps:
            if not tap.radius_px:
                sprayed[role := taps.role(tap)].append(bool(under[role][view.pixel(tap)[::-1]]))
                wrong_taps += role == "crop" and sprayed[role][-1]
        examined.append(_examine(plants, view, teacher, cells, wrong_taps))
    crop_px = sum(each.crop_px for each in examined)
    worst = sorted(examined, key=lambda each: -each.badness)[:_WORST]
    check = Check(
        photos=len(views),
        crop_taps=len(sprayed["crop"]),
        crop_taps_sprayed=sum(sprayed["crop"]),
        weed_taps=len(sprayed["weed"]),
        weed_taps_found=sum(sprayed["weed"]),
        crop_at_risk=_joined(
            sum(each.sprayed_crop_px for each in examined), crop_px, sprayed["crop"], _UNSEEN_MISTAKES
        ),
        weeds_found=_joined(recall * cells.both, cells.true, sprayed["weed"]),
        unseen=float(np.mean([1 - plants.seen_mask.mean() for plants in found] or 0)),
        worst=[each.place for each in worst],
    )
    return check, [each.picture for each in worst]


def _examine(plants: Plants, view: View, teacher: Teacher, cells: CellScore, wrong_taps: int) -> _Examined:
    labelling, sprayed = teacher.label(view), plants.weed_mask
    is_weed, is_crop = (teacher.codes(role)[labelling.classes] for role in ("weed", "crop"))
    crop = is_crop & ~grow_mask(is_weed, _BORDER_PX)
    cells.add(sprayed, is_weed)
    harm, missed = sprayed & crop, is_weed & ~sprayed
    badness = wrong_taps + harm.mean() + _MISSED_WEED_WEIGHT * missed.mean()
    x_px, y_px = view.thickest_place(harm if harm.sum() >= _MISSED_WEED_WEIGHT * missed.sum() else missed)
    picture = mistakes(view.image, sprayed, plants.crop_mask, crop)
    place = Worst(photo=view.name, x_px=x_px, y_px=y_px)
    return _Examined(float(crop.sum()), float(harm.sum()), float(badness), place, picture)


def _joined(part: float, whole: float, taps: list[bool], granted: float = 0) -> float | None:
    """The share by the teacher, `part` of `whole`, and the share by the taps, as one."""
    weight = _TEACHER_AS_TAPS if whole >= 1 else 0
    return (
        round((weight * part / max(whole, 1) + sum(taps) + granted) / (weight + len(taps)), 4)
        if weight or taps
        else None
    )
