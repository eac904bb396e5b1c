"""Why a folder's photos and labels did not pair up, in words for the user."""

from pathlib import Path

from edgeweed.cameras.files import is_photo
from edgeweed.datasets.layout import LABELME, MASKS, VOC, YOLO, folder_word, label_key, photo_keys
from edgeweed.datasets.names import is_name_list
from edgeweed.datasets.reading import read_bytes
from edgeweed.datasets.tree import Tree

_SEE_DOCS = "docs/data.md shows the layouts that can be read"
_TEXT_SUFFIXES = (*YOLO.suffixes, *VOC.suffixes, *LABELME.suffixes, ".csv")


def why_unpaired(tree: Tree) -> str:
    """The end of a sentence that begins "it holds no labelled photos"."""
    photos = set(tree.photos)
    others = [path for path in tree.files if path not in photos and _may_be_labels(path)]
    if not photos:
        if others:
            return f": it has {others[0]} but no photos; export the set with its images, or give the folder above"
        return f"; {_SEE_DOCS}"
    if empty := next((path for path in others if path.suffix.lower() == ".json" and not read_bytes(path)), None):
        return f": {empty} is empty; export it again"
    owners: dict[str, Path] = {}
    for photo in sorted(tree.photos, key=lambda path: (path.suffix.lower() in MASKS.suffixes, _names_masks(path))):
        for key in photo_keys(photo):
            owners.setdefault(key, photo)
    for path in (*others, *tree.photos):
        if (photo := owners.get(label_key(path), path)) != path and (path not in photos or _may_be_mask(path, photo)):
            return f": {path} is named like {photo}, {_mend(path)}"
    if others:
        return (
            f": no photo has the name of {others[0]}; "
            f"name each label file as its photo, or export the set as COCO, YOLO or Pascal VOC"
        )
    return f": no label file lies with photos such as {tree.photos[0]}; {_SEE_DOCS}"


def _may_be_labels(path: Path) -> bool:
    is_text = path.suffix.lower() in _TEXT_SUFFIXES and not path.name.lower().startswith(("readme", "licen"))
    return is_photo(path) or (is_text and not is_name_list(path))


def _names_masks(path: Path) -> bool:
    return any("mask" in folder_word(name) for name in path.parts[-3:])


def _may_be_mask(path: Path, photo: Path) -> bool:
    """Two folders of photos may well repeat a name."""
    return _names_masks(path) or path.suffix.lower() != photo.suffix.lower()


def _mend(path: Path) -> str:
    suffix = path.suffix.lower()
    if suffix in MASKS.suffixes:
        return "but is not where masks are looked for; if it marks soil, crop and weed, put it in masks beside images"
    if is_photo(path):
        return "but a mask must be PNG, BMP or TIFF, which keep every value exact; export the masks as PNG"
    if suffix in (*YOLO.suffixes, *VOC.suffixes):
        return "but is not where labels are looked for; put it beside the photo, or in labels beside images"
    return f"but its format or its folder is not one that is read; {_SEE_DOCS}"
