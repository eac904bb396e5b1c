"""The teacher: from a few taps, a class for every pixel of any photo.

Three questions are answered apart. Colour says to the pixel whether there is a plant, and the patches may overrule it,
as for moss. The patches say whether that plant is crop or weed, and then which species. Where a model is being
improved, each answer starts from that model's, and the taps teach only what it gets wrong.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from edgeweed.datasets.dataset import IGNORED, SOIL
from edgeweed.teach.edges import edge_logits
from edgeweed.teach.fitting import Fitter
from edgeweed.teach.logistic import Logistic
from edgeweed.teach.overrides import brushed_classes, obey_taps
from edgeweed.teach.taps import Tap, TapRole, Taps
from edgeweed.teach.view import View

# The most that colour and patches may each say for a plant, so that either can say no; and what they must say together.
_MOST_COLOUR, _MOST_PATCH, _PATCH_WEIGHT, _PLANT_FROM = 3.0, 2.0, 1.5, 2.3
_SMOOTHING_PATCHES = 0.8
_WEED_EDGE_WEIGHT = 2.0
_LEAN_TO_CROP = 0.8  # what the patches do between two plants that touch, which the colours there need not follow
_SURE_WEED, _SURE_CROP, _SURE_PLANT = 0.5, -0.5, 0.8
_CERTAIN = 10.0
_PLAINLY_SOIL = -1.0  # by colour; the brush leaves it


@dataclass(frozen=True, eq=False)
class Labelling:
    classes: np.ndarray  # uint8: SOIL, or 1 + an index into the teacher's classes
    plant: np.ndarray  # the logit that a pixel is of a plant
    weed: np.ndarray  # the logit that a plant there is a weed

    def unsure(self) -> np.ndarray:
        return (self.classes != SOIL) & (self.weed > _SURE_CROP) & (self.weed < _SURE_WEED)

    def class_map(self) -> np.ndarray:
        """To learn from. What is in doubt is left for the student to settle from the rest."""
        return np.where(self.unsure() | (np.abs(self.plant) < _SURE_PLANT), np.uint8(IGNORED), self.classes)


class Teacher:
    def __init__(self, taps: Taps, views: Mapping[str, View]) -> None:
        """`views` has each tapped photo's, and those of others that it may learn from without taps."""
        self._taps, self._fitter = taps, Fitter(taps, views)
        fitter, tapped = self._fitter, {tap.name for tap in taps.taps}
        opinion = fitter.sampled[0].opinion
        known = {name: role for name, role in taps.classes.items() if name in tapped and role != "soil"}
        self.classes: dict[str, TapRole] = (opinion.classes if opinion else {}) | known
        self._crops, self._weeds = self._of_role("crop"), self._of_role("weed")
        self._plant, self._weed = fitter.fit(list(self.classes), None), fitter.fit(self._weeds, self._crops)
        if self._crops and self._weeds and not opinion:
            cover, weed = np.hstack([np.reshape(self.glance(view), (2, -1)) for view in fitter.sampled])
            self._weed = fitter.fit_with_guesses(self._weeds, self._crops, cover, weed)
        self._species = {name: fitter.fit([name], self._rivals(name)) for name in self.classes if self._rivals(name)}

    def label(self, view: View) -> Labelling:
        roles = {tap: self._taps.role(tap) for tap in self._taps.taps if tap.photo == view.name}
        colours = view.colours()
        by_pixel, plant = self._find_plants(view, colours)
        if not view.opinion:  # a model draws its own edges
            plant += edge_logits(view, colours, plant, True)
        obey_taps(plant, view, {tap: role != "soil" for tap, role in roles.items()}, reach_patches=0.3)
        brushed = brushed_classes(view, list(roles), list(self.classes))
        is_brushed_plant = (brushed != IGNORED) & (brushed != SOIL) & ((by_pixel > _PLAINLY_SOIL) | (plant > 0))
        plant[brushed == SOIL], plant[is_brushed_plant] = -_CERTAIN, _CERTAIN

        cover, on_plants = _cover(view, plant), [tap for tap, role in roles.items() if role != "soil"]
        weed = self._answer(view, self._weed, cover, view.size, self._weeds, self._crops)
        if self._crops and self._weeds:
            if not view.opinion:
                weed += _WEED_EDGE_WEIGHT * edge_logits(view, colours, weed + _LEAN_TO_CROP, plant > 0)
            obey_taps(weed, view, {tap: roles[tap] == "weed" for tap in on_plants})
            weed[is_brushed_plant] = np.where(self.codes("weed")[brushed[is_brushed_plant]], _CERTAIN, -_CERTAIN)
        crops, weeds = (self._name_species(view, names, cover, on_plants) for names in (self._crops, self._weeds))
        classes = np.where(is_brushed_plant, brushed, np.where(weed > 0, weeds, crops) * (plant > 0))
        return Labelling(classes.astype(np.uint8), plant, weed)

    def glance(self, view: View) -> tuple[np.ndarray, np.ndarray]:
        """For each patch, quickly: the share of it that is plant, and the logit that this is weed."""
        cover = _cover(view, self._find_plants(view, view.coarse_colours)[1])
        return cover, self._answer(view, self._weed, cover, view.grid_size, self._weeds, self._crops)

    def codes(self, role: TapRole) -> np.ndarray:
        """Whether each value of a class map is of this role."""
        has_role = np.zeros(256, bool)
        has_role[1 : len(self.classes) + 1] = [own == role for own in self.classes.values()]
        return has_role

    def _find_plants(self, view: View, colours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What the pixels say alone, and what they say with the patches."""
        size = colours.shape[1], colours.shape[0]
        by_pixel, by_patch = self._fitter.plant_by_colour(colours), cv2.resize(self._plant(view.patches), size)
        if view.opinion:
            # A patch cannot draw a leaf's edge, so it makes a new plant only of what has a plant's colour.
            allowed = np.where(by_pixel > 0, by_patch, np.minimum(by_patch, 0))
            return by_pixel, cv2.resize(view.opinion.logit(list(self.classes), None), size) + allowed
        together = np.minimum(by_pixel, _MOST_COLOUR) + _PATCH_WEIGHT * np.minimum(by_patch, _MOST_PATCH)
        return by_pixel, together - _PLANT_FROM

    def _answer(
        self, view: View, model: Logistic, cover: np.ndarray, size: tuple[int, int], yes: list[str], no: list[str]
    ) -> np.ndarray:
        """The logit of `yes` against `no`. A patch at a leaf's edge is mostly soil, and takes the word of the leaf."""
        if not (yes and no):
            return np.full(size[::-1], _CERTAIN if yes else -_CERTAIN, np.float32)
        weighted, weight = (
            cv2.GaussianBlur(each, (0, 0), _SMOOTHING_PATCHES) for each in (model(view.patches) * cover, cover)
        )
        logits = cv2.resize(weighted, size) / (cv2.resize(weight, size) + 1e-4)
        return logits + cv2.resize(view.opinion.logit(yes, no), size) if view.opinion else logits

    def _name_species(self, view: View, names: list[str], cover: np.ndarray, own: list[Tap]) -> np.ndarray | np.uint8:
        """The code that each pixel would have, were it of this role."""
        codes = np.array([list(self.classes).index(name) + 1 for name in names] or [SOIL], np.uint8)
        if len(names) < 2:
            return codes[0]
        logits = [self._answer(view, self._species[n], cover, view.size, [n], self._rivals(n)) for n in names]
        for name, each in zip(names, logits, strict=True):
            obey_taps(each, view, {tap: tap.name == name for tap in own if tap.name in names})
        return codes[np.argmax(logits, axis=0)]

    def _of_role(self, role: TapRole) -> list[str]:
        return [name for name, own in self.classes.items() if own == role]

    def _rivals(self, name: str) -> list[str]:
        return [other for other in self._of_role(self.classes[name]) if other != name]


def _cover(view: View, plant: np.ndarray) -> np.ndarray:
    return cv2.resize((plant > 0).astype(np.float32), view.grid_size, interpolation=cv2.INTER_AREA)
