"""The teacher: from a few taps, a class for every pixel of any photo.

Three questions are answered apart. Colour says to the pixel whether there is a plant, and the patches may overrule it,
as for moss. The patches say whether that plant is crop or weed, and then which species. Where a model is being
improved, each answer starts from that model's, and the taps teach only what it gets wrong.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from edgeweed.datasets.dataset import IGNORED, SOIL
from edgeweed.teach.edges import edge_logits
from edgeweed.teach.logistic import Logistic, fit_logistic
from edgeweed.teach.overrides import TAP_LOGIT, brushed_classes, obey_taps
from edgeweed.teach.taps import Tap, TapRole, Taps
from edgeweed.teach.view import View

_PATCH_VARIANCE, _COLOUR_VARIANCE = 16.0, 3.0
_GREENNESS = Logistic(np.array([1.0, 0.5, 0], np.float32), -2.0)  # what colour says before there is a tap
# The most that colour and patches may each say for a plant, so that either can say no; and what they must say together.
_MOST_COLOUR, _MOST_PATCH, _PATCH_WEIGHT, _PLANT_FROM = 3.0, 2.0, 1.5, 2.0
_SMOOTHING_PATCHES = 0.8
_WEED_EDGE_WEIGHT = 2.0
_LEAN_TO_CROP = 0.8  # what the patches do between two plants that touch, which the colours there need not follow
_SURE_WEED, _SURE_CROP, _SURE_PLANT = 0.5, -0.5, 0.3
_SAMPLED_VIEWS = 24
_GUESSES, _GUESS_SHARE, _GUESS_CROP, _GUESS_WEED = 600, 0.5, -0.2, 1.2
_ANCHORS, _ANCHOR_SHARE, _CORRECTION_VARIANCE = 300, 1.0, 100.0
_DAB_SHARE, _MOST_DABS = 0.3, 400  # a dab of the brush counts for less than a tap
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
        self._taps, self._views = taps, views
        some = list(views.values())[:: -(-len(views) // _SAMPLED_VIEWS)]
        opinion, tapped = some[0].opinion, {tap.name for tap in taps.taps}
        known = {name: role for name, role in taps.classes.items() if name in tapped and role != "soil"}
        self.classes: dict[str, TapRole] = (opinion.classes if opinion else {}) | known
        self._crops, self._weeds = (
            [name for name, r in self.classes.items() if r == role] for role in ("crop", "weed")
        )

        dabs = [tap for tap in taps.taps if tap.radius_px]
        examples = [tap for tap in taps.taps if not tap.radius_px] + dabs[:: len(dabs) // _MOST_DABS + 1]
        self._examples = sorted(examples, key=lambda tap: tap.photo)
        self._roles = np.array([taps.role(tap) for tap in self._examples], str)
        self._shares = np.array([_DAB_SHARE if tap.radius_px else 1.0 for tap in self._examples])
        self._patches = self._at_examples(lambda view, own: view.at(view.patches, own), some[0].patches.shape[2])
        self._centre = np.mean([view.patches[::3, ::3].mean(axis=(0, 1)) for view in some], axis=0)
        self._anchors = _anchors(some) if opinion else None

        colours = self._at_examples(View.colours_at, 3)
        self._colours = self._fit_colours(colours)
        has_strayed = (self._shares < 1) & (self._roles != "soil") & (self._by_colour(colours) < 0)  # off the leaf
        self._shares[has_strayed] = 0
        self._plant = self._fit(self._shares > 0, self._roles != "soil", list(self.classes), None)
        self._weed = self._fit(self._roles != "soil", self._roles == "weed", self._weeds, self._crops)
        if self._crops and self._weeds and not opinion:
            self._weed = self._fit_with_guesses(some)
        self._species = {name: self._fit_species(name) for name in self.classes if self._rivals(name)}

    def label(self, view: View) -> Labelling:
        own = [tap for tap in self._taps.taps if tap.photo == view.name]
        colours = view.colours()
        by_pixel, plant = self._find_plants(view, colours)
        plant += 0 if view.opinion else edge_logits(view, colours, plant, True)
        obey_taps(plant, view, {tap: self._taps.role(tap) != "soil" for tap in own}, reach_patches=0.3)
        brushed = brushed_classes(view, own, list(self.classes))
        is_brushed_plant = (brushed != IGNORED) & (brushed != SOIL) & ((by_pixel > _PLAINLY_SOIL) | (plant > 0))
        plant[brushed == SOIL], plant[is_brushed_plant] = -TAP_LOGIT, TAP_LOGIT
        cover = _cover(view, plant)

        own = [tap for tap in own if self._taps.role(tap) != "soil"]
        weed = self._answer(view, self._weed, cover, view.size, self._weeds, self._crops)
        if self._crops and self._weeds:
            weed += (
                0 if view.opinion else _WEED_EDGE_WEIGHT * edge_logits(view, colours, weed + _LEAN_TO_CROP, plant > 0)
            )
            obey_taps(weed, view, {tap: self._taps.role(tap) == "weed" for tap in own})
            weed[is_brushed_plant] = np.where(self.codes("weed")[brushed[is_brushed_plant]], 3, -3) * TAP_LOGIT
        crops, weeds = (self._name_species(view, names, cover, own) for names in (self._crops, self._weeds))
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
        by_pixel, by_patch = self._by_colour(colours), cv2.resize(self._plant(view.patches), size)
        if view.opinion:
            # A patch cannot draw a leaf's edge, so it makes a new plant only of what has a plant's colour.
            allowed = np.where(by_pixel > 0, by_patch, np.minimum(by_patch, 0))
            return by_pixel, cv2.resize(view.opinion.logit(list(self.classes), None), size) + allowed
        together = np.minimum(by_pixel, _MOST_COLOUR) + _PATCH_WEIGHT * np.minimum(by_patch, _MOST_PATCH)
        return by_pixel, together - _PLANT_FROM

    def _by_colour(self, colours: np.ndarray) -> np.ndarray:
        return np.max([model(colours) for model in self._colours], axis=0)

    def _answer(
        self, view: View, model: Logistic, cover: np.ndarray, size: tuple[int, int], yes: list[str], no: list[str]
    ) -> np.ndarray:
        """The logit of `yes` against `no`. A patch at a leaf's edge is mostly soil, and takes the word of the leaf."""
        if not (yes and no):
            return np.full(size[::-1], 10.0 if yes else -10.0, np.float32)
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

    def _at_examples(self, read: Callable[[View, list[Tap]], np.ndarray], width: int) -> np.ndarray:
        by_photo: dict[str, list[Tap]] = {}
        for tap in self._examples:
            by_photo.setdefault(tap.photo, []).append(tap)
        return np.vstack(
            [np.zeros((0, width), np.float32), *(read(self._views[n], own) for n, own in by_photo.items())]
        )

    def _fit_colours(self, colours: np.ndarray) -> list[Logistic]:
        """Crop and weed each against soil, since a red crop and a green weed lie on two sides of it."""
        models = []
        for role in {"crop", "weed"} & set(self._roles) if "soil" in self._roles else ():
            used = np.isin(self._roles, (role, "soil")) & (self._shares == 1)  # a brush strays over edges
            is_plant = self._roles[used] == role
            learnt = fit_logistic(
                colours[used], is_plant, _balanced(is_plant), _COLOUR_VARIANCE, _GREENNESS(colours[used])
            )
            models.append(Logistic(learnt.weights + _GREENNESS.weights, learnt.bias + _GREENNESS.bias))
        return models or [_GREENNESS]

    def _fit(self, used: np.ndarray, is_true: np.ndarray, yes: list[str], no: list[str] | None) -> Logistic:
        """`yes` and `no` are the classes on each side, where None is soil."""
        features, is_true, shares = self._patches[used], is_true[used], self._shares[used]
        if self._anchors is None:
            return fit_logistic(features, is_true, shares * _balanced(is_true), _PATCH_VARIANCE, centre=self._centre)

        def opinions(view: View, own: list[Tap]) -> np.ndarray:
            assert view.opinion
            return view.at(view.opinion.logit(yes, no)[..., None], own)

        # Each anchor asks for no change, or a few corrections of one kind would be taken to hold for the whole field.
        each = np.ones(len(self._anchors))
        answers, shares = np.r_[is_true, 0.5 * each], np.r_[shares, _ANCHOR_SHARE * each]
        offsets = np.r_[self._at_examples(opinions, 1)[used, 0], 0 * each]
        features = np.vstack([features, self._anchors])
        return fit_logistic(features, answers, shares, _CORRECTION_VARIANCE, offsets, self._centre)

    def _fit_with_guesses(self, views: list[View]) -> Logistic:
        """Taps fall in the middle of leaves. Its own surer answers elsewhere teach it their edges, stems and shade."""
        cover, weed = np.hstack([np.reshape(self.glance(view), (2, -1)) for view in views])
        chances = cover**0.7 * ((weed < _GUESS_CROP) | (weed > _GUESS_WEED))
        if not chances.any():
            return self._weed
        chosen, patches = _sample(views, chances, _GUESSES)
        used = self._roles != "soil"
        features = np.vstack([self._patches[used], patches])
        is_weed = np.concatenate([self._roles[used] == "weed", weed[chosen] > _GUESS_CROP])
        shares = np.concatenate([self._shares[used], np.full(len(chosen), _GUESS_SHARE * min(1, used.sum() / 100))])
        return fit_logistic(features, is_weed, shares, _PATCH_VARIANCE, centre=self._centre)

    def _fit_species(self, name: str) -> Logistic:
        is_it = np.array([tap.name == name for tap in self._examples], bool)
        return self._fit(self._roles == self.classes[name], is_it, [name], self._rivals(name))

    def _rivals(self, name: str) -> list[str]:
        return [other for other, role in self.classes.items() if role == self.classes[name] and other != name]


def _cover(view: View, plant: np.ndarray) -> np.ndarray:
    return cv2.resize((plant > 0).astype(np.float32), view.grid_size, interpolation=cv2.INTER_AREA)


def _sample(views: list[View], chances: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Some of the views' patches, with their places in `chances`. Not at random, so that one tap changes few."""
    chosen = np.unique(np.searchsorted(np.cumsum(chances), (np.arange(count) + 0.5) / count * chances.sum()))
    patches = [row for view in views for row in view.patches.reshape(-1, view.patches.shape[2])]
    return chosen, np.array([patches[at] for at in chosen])


def _anchors(views: list[View]) -> np.ndarray:
    """Typical patches, with as many of each class that the model finds as of any other."""
    covers = np.hstack([view.opinion.covers(view.grid_size) for view in views if view.opinion])
    return _sample(views, (covers / (covers.sum(axis=1, keepdims=True) + 1)).sum(axis=0), _ANCHORS)[1]


def _balanced(is_true: np.ndarray) -> np.ndarray:
    """Shares by which the two sides weigh alike, since how often a user taps each says nothing of the field."""
    share = (is_true.sum() + 5) / (len(is_true) + 10)
    return np.where(is_true, 0.5 / share, 0.5 / (1 - share))
