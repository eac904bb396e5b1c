"""The taps as examples, and the small models that the teacher fits to them."""

from collections.abc import Callable, Mapping

import numpy as np

from edgeweed.teach.logistic import Logistic, fit_logistic
from edgeweed.teach.taps import Tap, Taps
from edgeweed.teach.view import View

_PATCH_VARIANCE, _COLOUR_VARIANCE, _CORRECTION_VARIANCE = 16.0, 0.5, 100.0
_GREENNESS = Logistic(np.array([1.0, 0.5, 0], np.float32), -2.0)  # what colour says before there is a tap
_DAB_SHARE, _MOST_DABS = 0.3, 400  # a dab of the brush counts for less than a tap
_SAMPLED_VIEWS = 24
_GUESSES, _GUESS_SHARE, _TAPS_TO_TRUST_GUESSES = 600, 0.5, 100
_GUESS_CROP, _GUESS_WEED = -0.2, 1.2  # it must be surer of a weed, since that mistake kills crop
_ANCHORS = 300


class Fitter:
    def __init__(self, taps: Taps, views: Mapping[str, View]) -> None:
        self._views, self.sampled = views, list(views.values())[:: -(-len(views) // _SAMPLED_VIEWS)]
        dabs = [tap for tap in taps.taps if tap.radius_px]
        examples = [tap for tap in taps.taps if not tap.radius_px] + dabs[:: len(dabs) // _MOST_DABS + 1]
        self._by_photo: dict[str, list[Tap]] = {}
        for tap in examples:
            self._by_photo.setdefault(tap.photo, []).append(tap)
        examples = [tap for own in self._by_photo.values() for tap in own]
        self._names = np.array([tap.name for tap in examples], str)
        self._roles = np.array([taps.role(tap) for tap in examples], str)
        self._patches = self._read(lambda view, own: view.at(view.patches, own), self.sampled[0].patches.shape[2])
        self._centre = np.mean([view.patches[::3, ::3].mean(axis=(0, 1)) for view in self.sampled], axis=0)
        self._anchors = _anchors(self.sampled) if self.sampled[0].opinion else None

        colours, is_dab = self._read(View.colours_at, 3), np.array([tap.radius_px > 0 for tap in examples], bool)
        self._colours = _fit_colours(colours[~is_dab], self._roles[~is_dab])
        is_off_the_leaf = (self._roles != "soil") & (self.plant_by_colour(colours) < 0)
        self._shares = np.where(is_dab, _DAB_SHARE * ~is_off_the_leaf, 1.0)

    def plant_by_colour(self, colours: np.ndarray) -> np.ndarray:
        return np.max([model(colours) for model in self._colours], axis=0)

    def fit(self, yes: list[str], no: list[str] | None) -> Logistic:
        """Of patches, for some classes against others, or against soil. It adds to the opinion of a model, if any."""
        used, is_yes = self._sides(yes, no)
        features, shares = self._patches[used], self._shares[used]
        if self._anchors is None:
            return fit_logistic(features, is_yes, shares * _balanced(is_yes), _PATCH_VARIANCE, centre=self._centre)

        def opinions(view: View, own: list[Tap]) -> np.ndarray:
            assert view.opinion
            return view.at(view.opinion.logit(yes, no)[..., None], own)

        # Each anchor asks for no change, or a few corrections of one kind would be taken to hold for the whole field.
        count = len(self._anchors)
        answers, shares = np.r_[is_yes, np.full(count, 0.5)], np.r_[shares, np.ones(count)]
        features, offsets = np.r_[features, self._anchors], np.r_[self._read(opinions, 1)[used, 0], np.zeros(count)]
        return fit_logistic(features, answers, shares, _CORRECTION_VARIANCE, offsets, self._centre)

    def fit_with_guesses(self, weeds: list[str], crops: list[str], cover: np.ndarray, weed: np.ndarray) -> Logistic:
        """Taps fall in the middle of leaves. The teacher's own surer answers teach it their edges, stems and shade.

        `cover` and `weed` are those answers, for each patch of the `sampled` views.
        """
        chances = cover**0.7 * ((weed < _GUESS_CROP) | (weed > _GUESS_WEED))
        if not chances.any():
            return self.fit(weeds, crops)
        (chosen, patches), (used, is_weed) = _sample(self.sampled, chances, _GUESSES), self._sides(weeds, crops)
        share = _GUESS_SHARE * min(1, len(is_weed) / _TAPS_TO_TRUST_GUESSES)
        answers, shares = np.r_[is_weed, weed[chosen] > 0], np.r_[self._shares[used], np.full(len(chosen), share)]
        return fit_logistic(np.r_[self._patches[used], patches], answers, shares, _PATCH_VARIANCE, centre=self._centre)

    def _sides(self, yes: list[str], no: list[str] | None) -> tuple[np.ndarray, np.ndarray]:
        """The examples that are on either side, and which of those are `yes`."""
        is_yes = np.isin(self._names, yes)
        used = (is_yes | (self._roles == "soil" if no is None else np.isin(self._names, no))) & (self._shares > 0)
        return used, is_yes[used]

    def _read(self, read: Callable[[View, list[Tap]], np.ndarray], width: int) -> np.ndarray:
        rows = [read(self._views[name], own) for name, own in self._by_photo.items()]
        return np.vstack([np.zeros((0, width), np.float32), *rows])


def _fit_colours(colours: np.ndarray, roles: np.ndarray) -> list[Logistic]:
    """Crop and weed each against soil, since a red crop and a green weed lie on two sides of it."""
    models = []
    for role in ("crop", "weed"):
        if role in roles and "soil" in roles:
            used = np.isin(roles, (role, "soil"))
            own, is_plant = colours[used], roles[used] == role
            learnt = fit_logistic(own, is_plant, _balanced(is_plant), _COLOUR_VARIANCE, _GREENNESS(own))
            models.append(Logistic(learnt.weights + _GREENNESS.weights, learnt.bias + _GREENNESS.bias))
    return models or [_GREENNESS]


def _sample(views: list[View], chances: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Some of the views' patches, with their places in `chances`. Not at random, so that one tap changes few."""
    summed = np.cumsum(chances)
    chosen = np.unique(np.searchsorted(summed, (np.arange(count) + 0.5) / count * summed[-1]))
    patches = [row for view in views for row in view.patches.reshape(-1, view.patches.shape[2])]
    return chosen, np.array([patches[at] for at in chosen])


def _anchors(views: list[View]) -> np.ndarray:
    """Typical patches, with as many of each class that the model finds as of any other."""
    covers = np.hstack([view.opinion.covers(view.grid_size) for view in views if view.opinion])
    return _sample(views, (covers / (covers.sum(axis=1, keepdims=True) + 1)).sum(axis=0), _ANCHORS)[1]


def _balanced(is_yes: np.ndarray) -> np.ndarray:
    """Shares by which the two sides weigh alike, since how often a user taps each says nothing of the field."""
    share = (is_yes.sum() + 5) / (len(is_yes) + 10)
    return np.where(is_yes, 0.5 / share, 0.5 / (1 - share))
