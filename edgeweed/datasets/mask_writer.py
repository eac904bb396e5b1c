"""Write class maps as colour masks, with the `classes.toml` that reads them back with their species."""

import colorsys
from collections.abc import Mapping

import cv2
import numpy as np
import tomlkit

from edgeweed.core.vision.plants import Role
from edgeweed.datasets.dataset import IGNORED, SOIL
from edgeweed.datasets.legend_files import LEGEND_VERSION, Colour

UNSURE = "unsure"  # the class of pixels that are neither learnt nor scored
_SOIL_COLOUR, _UNSURE_COLOUR = (0, 0, 0), (128, 128, 128)
# The first of each role is the usual green or red. Further species take other hues, each role within its own range.
_HUES: dict[Role, tuple[float, float]] = {"crop": (1 / 3, 0.33), "weed": (0.0, 0.16), "other": (0.7, 0.2)}
_GOLDEN_SHARE = 0.618034
_TABLES: dict[Role, str] = {"crop": "crop", "weed": "weed", "other": "ignore"}


class MaskWriter:
    def __init__(self, roles: Mapping[str, Role]) -> None:
        """`roles` has the plant classes, in the order of a class map's values from 1."""
        self._roles = dict(roles)
        self._colours: list[Colour] = []
        for at, role in enumerate(roles.values()):
            (first, span), rank = _HUES[role], list(roles.values())[:at].count(role)
            shares = colorsys.hsv_to_rgb(first + span * (rank * _GOLDEN_SHARE % 1), 1, 1)
            # Darker by a level each time, so that no two are alike however many there are.
            red, green, blue = (round(share * (255 - rank)) for share in shares)
            self._colours.append((red, green, blue))

    def legend(self) -> bytes:
        tables: dict[str, dict[str, str]] = {"soil": {"soil": _hex(_SOIL_COLOUR)}, "crop": {}, "weed": {}}
        tables["ignore"] = {UNSURE: _hex(_UNSURE_COLOUR)}
        for (name, role), colour in zip(self._roles.items(), self._colours, strict=True):
            tables[_TABLES[role]][name] = _hex(colour)
        return tomlkit.dumps({"version": LEGEND_VERSION, **tables}).encode()

    def png(self, class_map: np.ndarray) -> bytes:
        table = np.zeros((256, 1, 3), np.uint8)
        table[SOIL], table[IGNORED] = _SOIL_COLOUR, _UNSURE_COLOUR
        table[1 : len(self._colours) + 1, 0] = np.reshape(self._colours, (-1, 3))[:, ::-1]
        return cv2.imencode(".png", cv2.LUT(cv2.merge([class_map] * 3), table))[1].tobytes()


def _hex(colour: Colour) -> str:
    return f"#{bytes(colour).hex()}"
