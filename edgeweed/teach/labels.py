"""Choose the photos that are kept out for the check, and write the teacher's labels as an ordinary data set."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

import cv2

from edgeweed.cameras.files import is_photo
from edgeweed.core.outputs import create_file
from edgeweed.datasets.legend_files import LEGEND_FILE
from edgeweed.datasets.mask_writer import MaskWriter
from edgeweed.teach.album import Album
from edgeweed.teach.taps import Taps
from edgeweed.teach.teacher import Teacher
from edgeweed.teach.view import View

_TAPPED_SHARE, _UNTAPPED_SHARE, _UNTAPPED_RUNS = 0.2, 0.13, 6
_LEAST_LEFT = 0.55  # of each class's taps, to learn from
_NOTE = """These labels are model-labelled: `edgeweed teach` made them from {taps} taps on {photos} photos.
Grey is where its teacher was unsure, and is neither learnt nor scored. The photos in val were kept out of training.
"""


def choose_kept_out(taps: Taps, names: Sequence[str]) -> list[str]:
    """A fifth of the tapped photos, with their taps, and a few runs of untapped neighbours.

    Those tapped longest ago are tried first, so that a correction is learnt from and the check stays much the same.
    """
    by_age = list(dict.fromkeys(tap.photo for tap in reversed(taps.taps)))[::-1]
    kept: list[str] = []
    for needed in ({"crop", "weed"}, {"crop"}):
        for name in by_age[:-1]:
            has_roles = needed <= {taps.role(tap) for tap in taps.on([name]).taps if not tap.radius_px}
            if has_roles and name not in kept and len(kept) < round(_TAPPED_SHARE * len(by_age)):
                kept += [name] if _leaves_enough(taps, [*kept, name]) else []
    untapped = [name for name in names if name not in by_age]
    run = max(1, round(_UNTAPPED_SHARE * len(untapped) / _UNTAPPED_RUNS))
    runs = min(_UNTAPPED_RUNS, len(untapped) // 5)
    for number in range(runs):
        kept += untapped[(2 * number + 1) * len(untapped) // (2 * runs) :][:run]
    return kept


def _leaves_enough(taps: Taps, kept: list[str]) -> bool:
    def count(some: Taps, name: str) -> int:
        return sum(tap.name == name for tap in some.taps)

    return all(count(taps.on(kept), name) <= (1 - _LEAST_LEFT) * count(taps, name) for name in taps.classes)


def write_labels(
    folder: Path, album: Album, views: Mapping[str, View], teachers: Mapping[str, Teacher], kept: list[str], taps: Taps
) -> Iterator[float]:
    """`teachers` has one for "train" and one for "val". It yields the share that is done."""
    masks = MaskWriter(dict(teachers["train"].classes))
    create_file(folder / LEGEND_FILE, masks.legend())
    create_file(folder / "README.txt", _NOTE.format(taps=len(taps.taps), photos=len(taps.photos())).encode())
    for done, photo in enumerate(album.photos):
        yield done / len(album.photos)
        split, name = "val" if photo.name in kept else "train", PurePosixPath(photo.name)
        # A name that began with mask or ended with it would mislead a reader of the set.
        stem = re.sub(r"[^A-Za-z0-9]+", "-", str(name.with_suffix("") if is_photo(Path(name)) else name))[-60:]
        stem = f"{photo.number:04d}-{stem.strip('-')}-taught"
        class_map = teachers[split].label(views[photo.name]).class_map()
        class_map = cv2.resize(class_map, album.image(photo).shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        create_file(folder / split / "images" / f"{stem}.jpg", album.path(photo).read_bytes())
        create_file(folder / split / "masks" / f"{stem}.png", masks.png(class_map))
