"""All the ground that a job has treated. It serves tiles and saves patches, off the control thread."""

import itertools
import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from edgeweed.core.errors import first_line
from edgeweed.field.job_file import AFRESH, FILE_ERRORS, THUMBNAIL_CELLS, JobFile, StoredTile
from edgeweed.field.treated import CELL_MM, TILE_CELLS, TILE_MM, TileKey, TreatedWindow, Treatment, paint

SAVE_EVERY_S = 0.5
_RETRY_S = 3.0
SHEET_TILES = 16  # each way, in one picture of the overview


class Overview:
    """The job at a glance. Other threads may read it."""

    def __init__(self) -> None:
        self.sheets: dict[TileKey, np.ndarray] = {}  # thumbnails side by side, and keyed by the sheet's own place
        self.changed: dict[TileKey, int] = {}  # the edition in which each last did
        self.edition = 0
        self._cells: dict[str, int] = {}

    @property
    def treated_m2(self) -> dict[str, float]:
        return {tool: round(count * CELL_MM**2 / 1e6, 2) for tool, count in self._cells.copy().items()}

    def add(self, key: TileKey, more_cells: int, thumbnail: bytes) -> None:
        sheet, size = TileKey(key.tool, key.east // SHEET_TILES, key.north // SHEET_TILES), THUMBNAIL_CELLS
        if sheet not in self.sheets:
            self.sheets[sheet] = np.zeros((SHEET_TILES * size,) * 2, np.uint8)
        east, north = key.east % SHEET_TILES * size, key.north % SHEET_TILES * size
        counts = np.frombuffer(thumbnail, np.uint8).reshape(size, size)
        self.sheets[sheet][east : east + size, north : north + size] = counts
        self._cells[key.tool] = self._cells.get(key.tool, 0) + more_cells
        self.changed[sheet] = self.edition + 1
        self.edition += 1

    def read(self, file: JobFile) -> None:
        with file.reading():
            for summary in file.summaries():
                self.add(*summary)


class JobStore:
    """Until it has a file that it may write, it keeps everything in memory."""

    def __init__(self, tools: Sequence[str]) -> None:
        self._asked: deque[TileKey | Treatment] = deque()
        self.windows = {tool: TreatedWindow(tool, self._asked) for tool in tools}
        self.overview = Overview()
        self.file: JobFile | None = None
        self.meridian_deg: int | None = None  # of the plane, which is chosen before anything is treated
        self._patches: dict[TileKey, list[np.ndarray]] = {}  # not yet painted
        self._unsorted: dict[str, list[np.ndarray]] = {}  # by tool
        self._wanted: dict[TileKey, None] = {}
        self._unsaved: dict[TileKey, StoredTile] = {}
        self._due_host_s = -math.inf
        self._cannot_read: str | None = None
        self._cannot_write: str | None = None

    @property
    def trouble(self) -> str | None:
        return self._cannot_read or self._cannot_write

    def attach(self, file: JobFile) -> None:
        self.overview.read(file)
        self.file = file
        self._save(is_trial=True)

    def work(self, now_s: float) -> None:
        """Call it often, on one thread. It may wait for the disk."""
        is_new = False
        for _ in range(len(self._asked)):
            if isinstance(asked := self._asked.popleft(), TileKey):
                self._wanted[asked], is_new = None, True
            else:
                self._unsorted.setdefault(asked.tool, []).append(asked.patches)
        if not (is_new or now_s >= self._due_host_s):
            return
        self._sort()
        self._cannot_read = None
        for key in [*self._wanted, *(self._patches.keys() - self._wanted.keys())]:
            try:
                self._update(key)
            except FILE_ERRORS as error:
                self._cannot_read = f"a part of it cannot be read ({first_line(error)}), so lanes close there; {AFRESH}"
        if now_s >= self._due_host_s:
            self._save()
            self._due_host_s = now_s + (_RETRY_S if self.trouble else SAVE_EVERY_S)

    def close(self) -> None:
        self.work(math.inf)
        if self.file:
            self.file.close()

    def _sort(self) -> None:
        """Hand each tile the patches that may reach it."""
        for tool, batches in self._unsorted.items():
            patches = np.concatenate(batches)
            middles, reaches = patches[:, 0] / TILE_MM, np.abs(patches[:, 2]) / TILE_MM
            west, east, south, north = (
                np.floor(part + way * reaches).astype(int) for part in (middles.real, middles.imag) for way in (-1, 1)
            )
            for box in set(zip(west.tolist(), east.tolist(), south.tolist(), north.tolist(), strict=True)):
                alike = patches[(west == box[0]) & (east == box[1]) & (south == box[2]) & (north == box[3])]
                for place in itertools.product(range(box[0], box[1] + 1), range(box[2], box[3] + 1)):
                    self._patches.setdefault(TileKey(tool, *place), []).append(alike)
        self._unsorted = {}

    def _update(self, key: TileKey) -> None:
        old = self._unsaved.get(key) or (self.file.load(key) if self.file else None)
        cells = old.cells() if old else np.zeros((TILE_CELLS, TILE_CELLS), np.bool_)
        if patches := self._patches.pop(key, None):
            east, north = key.east * TILE_CELLS, key.north * TILE_CELLS
            paint(cells, np.concatenate(patches), (east, east + TILE_CELLS), (north, north + TILE_CELLS))
            self._unsaved[key] = new = StoredTile.of(cells)
            self.overview.add(key, new.treated - (old.treated if old else 0), new.thumbnail)
        if key in self._wanted:
            del self._wanted[key]
            self.windows[key.tool].from_store.append((key, cells))

    def _save(self, is_trial: bool = False) -> None:
        """A trial at the start shows a disk that cannot be written before any ground depends on it."""
        file = self.file
        if not (file and file.writes and (self._unsaved or is_trial or self._cannot_write)):
            return
        try:
            if (meridian_deg := self.meridian_deg if self._unsaved else file.meridian_deg) is None:
                file.create()
            else:
                file.save(meridian_deg, self._unsaved)
        except FILE_ERRORS as error:
            self._cannot_write = (
                f"{file.path} cannot be written ({first_line(error)}), so a restart would forget what is treated now; "
                "free some space, or set [field] jobs_folder to a disk that can be written"
            )
        else:
            self._unsaved, self._cannot_write = {}, None
