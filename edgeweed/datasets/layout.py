"""What the names of a set's folders and files mean, as labelling tools and published sets spell them."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from edgeweed.cameras.files import PHOTO_SUFFIXES


@dataclass(frozen=True)
class LabelKind:
    """Where one format keeps the label file of a photo."""

    suffixes: tuple[str, ...]
    folders: tuple[str, ...]  # as `folder_word` spells them


_ANY_LABELS = ("annotations", "annotation", "labels", "label", "ann", "anns", "annot", "anndir", "gt", "groundtruth")
_MASKS_ONLY = (
    *("masks", "mask", "segmentationclass", "segmentationclasspng", "semantics", "semantic"),
    *("segmentation", "segmentations", "segmentationmasks", "seg", "lbl", "dlp", "colorcleaned"),
)
MASKS = LabelKind((".png", ".bmp", ".tif", ".tiff"), (*_MASKS_ONLY, *_ANY_LABELS))
YOLO = LabelKind((".txt",), (*_ANY_LABELS, "yolo", "yololabels", "labelsyolo", "txt"))
VOC = LabelKind((".xml",), (*_ANY_LABELS, "voc", "pascalvoc", "xml", "xmls"))
LABELME = LabelKind((".json",), (*_ANY_LABELS, "labelme", "json", "jsons"))

PHOTO_FOLDERS = ("images", "image", "imgs", "img", "imgdir", "jpegimages", "photos", "rgb", "rgbimages", "objdata")
# No picture in these is a photo, wherever they stand.
NEVER_PHOTO_FOLDERS = (
    *("masks", "mask", "segmentationclass", "semantics", "annotations", "labels", "labelids", "macosx"),
    *("segmentationobject", "segmentationobjectpng", "segmentationclassvisualization"),
    *("segmentationobjectvisualization", "annotationsvisualization"),
    *("plantinstances", "leafinstances", "plantvisibility", "leafvisibility"),
)
# These hold no photos where they stand beside a folder of photos. Elsewhere the name may be that of a whole set.
BESIDE_PHOTO_FOLDERS = (*MASKS.folders, "nir")

_KNOWN_FOLDERS = {*PHOTO_FOLDERS, *MASKS.folders, *YOLO.folders, *VOC.folders, *LABELME.folders}
_SPLIT = re.compile(r"(train|val|test)(?:ing|id|idation)?\d*", re.IGNORECASE)
_PHOTO_PREFIX = re.compile(r"^(?:image|img|rgb)[-_]")
_PHOTO_ENDING = re.compile(r"[-_.](?:image|img|rgb)$")
_LABEL_PREFIX = re.compile(r"^(?:mask|label|annotation|gt)[-_]")
_LABEL_ENDING = re.compile(r"[-_.](?:masks?|labels?|annotation|gt|seg|segmentation|semantic|groundtruth(?:_color)?)$")
_PREFIXED = "/"  # stands for any label prefix in a key, so that img_7.jpg matches mask_7.png but not 7.png


def split_named(words: Iterable[str]) -> str | None:
    """Train, val or test, by the first word that is a spelling of one."""
    return next((match[1].lower() for word in words if (match := _SPLIT.fullmatch(word))), None)


@cache
def folder_word(name: str) -> str:
    """What a folder holds, without its split: "images" for Train_Images, and nothing for train."""
    return "".join(word for word in re.split(r"[\W_]+", name.lower()) if not _SPLIT.fullmatch(word))


@cache
def folder_split(name: str) -> str | None:
    """The split of train or train_images. A name such as "test plot" is a place, and gives none."""
    splits = list(filter(_SPLIT.fullmatch, re.split(r"[\W_]+", name)))
    return split_named(splits) if len(splits) == 1 and is_usual_folder(name) else None


def is_photo_folder(name: str) -> bool:
    return folder_word(name) in PHOTO_FOLDERS


def is_part_of_set(name: str) -> bool:
    """Whether a folder of this name is only a split or the photos of a larger set."""
    return is_photo_folder(name) or folder_split(name) is not None


def is_usual_folder(name: str) -> bool:
    """Whether tools give this name to a split, or to a folder of photos or labels."""
    return not folder_word(name) or folder_word(name) in _KNOWN_FOLDERS


def one_spelling(name: str) -> str:
    """macOS and Linux spell the same accented name with different bytes."""
    return unicodedata.normalize("NFC", name)


def photo_keys(photo: Path) -> set[str]:
    """The values of `label_key` that fit a photo: 001_image.png gives 001_image and 001, among others."""
    stem = one_spelling(photo.stem).casefold()
    return {stem, _PHOTO_ENDING.sub("", stem), _PREFIXED + stem, _PHOTO_PREFIX.sub(_PREFIXED, stem)}


def label_key(label: Path) -> str:
    """The name that a label file is built on: a_mask.png and a.jpg.txt both give a."""
    stem, endings = _LABEL_ENDING.subn("", one_spelling(label.stem).casefold())
    stem = stem if endings else _LABEL_PREFIX.sub(_PREFIXED, stem)
    bare, dot, suffix = stem.rpartition(".")
    return bare if dot + suffix in PHOTO_SUFFIXES else stem


def is_marked_mask(path: Path) -> bool:
    if path.suffix.lower() not in MASKS.suffixes:
        return False
    return any(mark.search(path.stem.casefold()) for mark in (_LABEL_PREFIX, _LABEL_ENDING))
