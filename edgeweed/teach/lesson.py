"""A lesson: a folder of photos and taps, and the teacher that follows them. It can be left and taken up again."""

import contextlib
import hashlib
import itertools
import logging
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgeweed.core.errors import InputError
from edgeweed.core.folders import write_whole
from edgeweed.core.outputs import OutFolder
from edgeweed.teach.album import ALBUM_FILE, Album, Photo, first_source
from edgeweed.teach.sources import Source
from edgeweed.teach.taps import Tap, TapRole, Taps, read_taps
from edgeweed.teach.teacher import Teacher
from edgeweed.teach.view import View

if TYPE_CHECKING:
    from edgeweed.teach.describer import Describer

log = logging.getLogger(__name__)

TAPS_FILE = "taps.json"


def default_folder(source: Path) -> Path:
    """runs/teach-NAME, so that the same command returns to it. Another source of that name gets another folder."""
    whole = source.resolve()
    folders = (Path("runs", f"teach-{whole.stem}" + (f"-{count}" if count > 1 else "")) for count in itertools.count(1))
    return next(folder for folder in folders if not folder.exists() or first_source(folder) == str(whole))


@contextlib.contextmanager
def open_lesson(source: Source, folder: Path, given: Taps | None) -> Iterator["Lesson"]:
    """`given` taps are used in place of the folder's own, which stay as they are."""
    with OutFolder(folder).held():
        taken = [name for name in ("photos", "patches") if (folder / name).exists()]
        if taken and not (folder / ALBUM_FILE).exists():
            raise InputError(f"{folder / taken[0]} exists, and is not of a lesson; choose another folder with --out")
        taps = given or (read_taps(folder / TAPS_FILE) if (folder / TAPS_FILE).exists() else Taps())
        yield Lesson(source, folder, taps, is_given=given is not None)


class Lesson:
    """`gather` and `look` may each have a thread, while others tap."""

    def __init__(self, source: Source, folder: Path, taps: Taps, is_given: bool) -> None:
        self.folder, self.taps, self.album = folder, taps, Album(folder, source.path)
        self.id = hashlib.sha256(bytes(folder.resolve())).hexdigest()[:16]
        self.is_gathered = False
        self._source, self._is_given = source, is_given
        self._views: dict[str, View] = {}
        self._hurried: Photo | None = None
        self._teacher: tuple[Taps, Teacher] | None = None
        self._saving, self._fitting, self._changed = threading.Lock(), threading.Lock(), threading.Condition()

    def gather(self, keep_going: Callable[[], bool]) -> None:
        """Add the source's new photos to the album."""
        tapped = set(self.taps.photos())
        for picture in self._source.pictures(tapped | {photo.name for photo in self.album.photos}):
            if not keep_going():
                return
            if not self.album.add(picture, tapped) and self._is_given and picture.name in tapped:
                raise InputError(f"{self.folder} has another photo named {picture.name}; choose another --out")
            self._tell_waiters()
        if not self.album.photos:
            raise InputError(f"{self._source.path} has only blank or unreadable pictures; give some of the field")
        for tap in self.taps.taps:
            self._check(tap)
        self.is_gathered = True
        self._tell_waiters()

    def look(self, describer: "Describer", keep_going: Callable[[], bool]) -> None:
        """Describe every photo: first the one on the screen, then those that are tapped."""
        while keep_going() and not self.is_looked_at:
            wanted = [self._hurried, *map(self.album.named, self.taps.photos()), *self.album.photos]
            if photo := next((photo for photo in wanted if photo and not self.is_ready(photo)), None):
                self._views[photo.name] = describer.view(photo, self.album.image(photo))
                self._tell_waiters()
            else:
                self.wait()

    def wait(self) -> None:
        """Until a photo is added or described, or a moment has passed."""
        with self._changed:
            self._changed.wait(0.2)

    @property
    def is_looked_at(self) -> bool:
        return self.is_gathered and len(self._views) == len(self.album.photos)

    def hurry(self, photo: Photo) -> None:
        self._hurried = photo

    def is_ready(self, photo: Photo) -> bool:
        return photo.name in self._views

    def view(self, photo: Photo) -> View:
        return self._views[photo.name]

    def views(self) -> dict[str, View]:
        """Of the photos that are described so far, in the album's order."""
        return {photo.name: self._views[photo.name] for photo in self.album.photos if self.is_ready(photo)}

    def change_taps(self, classes: Mapping[str, Any], add: Sequence[Tap], remove: Sequence[Tap]) -> None:
        """They are on the disk before this returns."""
        for tap in add:
            self._check(tap)
        with self._saving:
            taps = self.taps.changed(classes, add, remove)
            write_whole(self.folder / TAPS_FILE, taps.as_bytes())
            self.taps = taps

    def adopt(self, known: Mapping[str, TapRole]) -> None:
        """Take the classes of a model that is being improved, in place of any of their roles that have no tap."""
        with self._saving:
            tapped = {tap.name for tap in self.taps.taps}
            own = {
                name: role for name, role in self.taps.classes.items() if name in tapped or role not in known.values()
            }
            self.taps = Taps(classes=dict(known)).changed(own, self.taps.taps, ())

    def teacher_if_ready(self) -> Teacher | None:
        """None until each tapped photo is described."""
        with self._fitting:
            taps, views = self.taps, self.views()
            if not views.keys() >= set(taps.photos()) or not views:
                return None
            if not self._teacher or self._teacher[0] is not taps:
                self._teacher = taps, Teacher(taps, views)
            return self._teacher[1]

    def _check(self, tap: Tap) -> None:
        if not (photo := self.album.named(tap.photo)):
            raise InputError(
                f"a tap is on {tap.photo}, which is not a readable photo in {self._source.path}; "
                "name each photo by its path from there"
            )
        if tap.x_px >= photo.width_px or tap.y_px >= photo.height_px:
            raise InputError(
                f"a tap at x {tap.x_px:g}, y {tap.y_px:g} is outside {tap.photo}, which is "
                f"{photo.width_px}x{photo.height_px} pixels; count from the top left of the upright photo"
            )

    def _tell_waiters(self) -> None:
        with self._changed:
            self._changed.notify_all()
