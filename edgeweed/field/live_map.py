"""The field as JSON for the dashboard's map. Lengths are in metres east and north on the field's plane."""

import base64
import cmath
import itertools
import math
import secrets
from typing import Any

import cv2
import numpy as np
import shapely

from edgeweed.config.robot import Config
from edgeweed.field.gate import FieldGate
from edgeweed.field.job_store import SHEET_TILES, JobStore
from edgeweed.field.limits import Area
from edgeweed.field.treated import CELL_MM, TILE_MM

TOOL_COLOURS = ("#0037c4", "#8a00b8", "#007a7a", "#b85c00")
_CLOSE_UP_CELLS = 512
_SHEETS_AN_ANSWER = 64


class LiveMap:
    """It only reads, and is for any one thread but the control thread."""

    def __init__(self, config: Config, gate: FieldGate, store: JobStore | None) -> None:
        self._tools, self._gate, self._store = config.tools, gate, store
        self._run = secrets.token_hex(4)
        self._colours = dict(zip(store.windows if store else (), itertools.cycle(TOOL_COLOURS)))

    def data(self, since: str = "", close_up: bool = False) -> dict[str, Any]:
        """`since` is the `edition` of an earlier answer, and what has not changed since then is left out."""
        plane, (run, _, number) = self._gate.plane, since.partition("/")
        this_run = f"{self._run}{plane.meridian_deg if plane else ''}"
        is_first = run != this_run or not (number.isdecimal() and len(number) < 16)
        edition, sheets = self._sheets(0 if is_first else int(number))
        answer = {"edition": f"{this_run}/{edition}", "first": is_first, "sheets": sheets, "robot": self._robot()}
        if is_first:
            field, zones = self._gate.areas
            tools = [{"name": name, "colour": colour} for name, colour in self._colours.items()]
            answer |= {"boundary": _rings(field), "zones": _rings(zones), "tools": tools}
        return answer | {"close_up": self._close_up() if close_up else []}

    def _robot(self) -> dict[str, Any] | None:
        gate = self._gate
        if (antenna := gate.antenna) is None:
            return None
        if not (where := gate.location):
            return {"antenna": _metres(antenna), "heading_rad": None, "tools": []}
        tools = [
            [_metres(antenna + where.forward * (side * tool.width_mm / 2 - path.antenna_mm)) for side in (1j, -1j)]
            for tool, path in zip(self._tools, gate.paths, strict=True)
        ]
        return {"antenna": _metres(antenna), "heading_rad": round(cmath.phase(where.forward), 3), "tools": tools}

    def _sheets(self, since: int) -> tuple[int, list[dict[str, Any]]]:
        """A large job comes over several answers."""
        if not self._store:
            return 0, []
        overview, size_mm = self._store.overview, SHEET_TILES * TILE_MM
        changes = sorted((edition, key) for key, edition in overview.changed.copy().items() if edition > since)
        sheets = []
        for edition, key in changes[:_SHEETS_AN_ANSWER]:
            if key.tool in self._colours:
                counts = overview.sheets[key]
                opacity = np.where(counts > 0, 100 + counts * 0.55, 0)  # so that one shot shows
                sheets.append(self._picture(key.tool, complex(key.east, key.north) * size_mm, size_mm, opacity))
            since = edition
        return since, sheets

    def _close_up(self) -> list[dict[str, Any]]:
        if not self._store or (antenna := self._gate.antenna) is None:
            return []
        east, north = (math.floor(mm / CELL_MM) - _CLOSE_UP_CELLS // 2 for mm in (antenna.real, antenna.imag))
        corner, size_mm = complex(east, north) * CELL_MM, _CLOSE_UP_CELLS * CELL_MM
        return [
            self._picture(tool, corner, size_mm, window.around(east, north, _CLOSE_UP_CELLS) * np.uint8(220))
            for tool, window in self._store.windows.items()
        ]

    def _picture(self, tool: str, corner: complex, size_mm: float, opacity: np.ndarray) -> dict[str, Any]:
        """`corner` is the south-west one, and `opacity` is by [east, north]."""
        image = np.empty((*opacity.shape, 4), np.uint8)
        image[..., :3], image[..., 3] = tuple(bytes.fromhex(self._colours[tool][1:]))[::-1], opacity.T[::-1]
        png = base64.b64encode(cv2.imencode(".png", image)[1].tobytes()).decode()
        return {"tool": tool, "corner": _metres(corner), "size_m": size_mm / 1000, "png": png}


def _metres(place_mm: complex) -> list[float]:
    return [round(place_mm.real / 1000, 2), round(place_mm.imag / 1000, 2)]


def _rings(area: Area | None) -> list[list[list[float]]]:
    if area is None:
        return []
    rings = shapely.get_rings(shapely.get_parts(area.simplified()))
    return [(shapely.get_coordinates(ring) / 1000).round(2).tolist() for ring in rings]
