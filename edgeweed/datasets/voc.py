"""Pascal VOC's XML, as LabelImg writes it."""

from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from edgeweed.core.errors import InputError
from edgeweed.datasets.layout import VOC
from edgeweed.datasets.pairing import Pairing
from edgeweed.datasets.per_photo import NamedShape, read_per_photo
from edgeweed.datasets.reading import Faults, Listing, Richness, place, read_bytes
from edgeweed.datasets.shapes import Shape, checked_box, numbers
from edgeweed.datasets.tree import Tree

_SIDES = ("width", "height")
_LINE = "edgeweed line"  # an attribute that no XML file can hold


def offers(tree: Tree) -> Richness:
    return Richness.BOXES if any(map(Pairing(tree, VOC).candidates, tree.photos)) else Richness.NONE


def read(tree: Tree, faults: Faults) -> Listing:
    return read_per_photo(tree, VOC, "Pascal VOC", _read_file, faults)


def _read_file(path: Path) -> tuple[int, int, list[NamedShape]]:
    root = _parse(path)
    with place(path):
        width, height = (round(side) for side in numbers([root.findtext(f"size/{side}") or 0 for side in _SIDES]))
    objects = root.findall("object")
    return width, height, [NamedShape(f"line {one.get(_LINE)}", _name(one), partial(_shape, one)) for one in objects]


def _name(element: Element) -> str:
    return (element.findtext("name") or "").strip()


def _shape(element: Element, number: int, size: tuple[int, int]) -> Shape:
    corners = [element.findtext(f"bndbox/{corner}") for corner in ("xmin", "ymin", "xmax", "ymax")]
    if not _name(element) or None in corners:
        raise InputError("an object needs a name, and a bndbox with xmin, ymin, xmax and ymax; mend or remove it")
    if len(element.findall("name")) > 1 or len(element.findall("bndbox")) > 1:
        raise InputError("an object has two names or two boxes; keep the one that is right")
    difficult = (element.findtext("difficult") or "").strip().lower() in ("1", "true")
    return Shape(number, checked_box(numbers(corners), size), crowd=difficult)


def _parse(path: Path) -> Element:
    """ElementTree's own parser keeps no line numbers."""
    builder, parser = TreeBuilder(), expat.ParserCreate()

    def refuse(*_: object) -> None:
        raise InputError(f"{path}, line {parser.CurrentLineNumber}: XML entities are not read; write their text out")

    parser.StartElementHandler = lambda tag, _: builder.start(tag, {_LINE: str(parser.CurrentLineNumber)})
    parser.EndElementHandler, parser.CharacterDataHandler, parser.EntityDeclHandler = builder.end, builder.data, refuse
    try:
        parser.Parse(read_bytes(path), True)
    except expat.ExpatError as error:
        raise InputError(f"{path}, line {error.lineno}: {expat.ErrorString(error.code)}; mend the XML") from None
    except InputError:
        raise
    except (ValueError, LookupError):
        raise InputError(f"{path} declares an encoding that cannot be read; save it as UTF-8") from None
    root = builder.close()
    if root.tag != "annotation":
        raise InputError(f"{path} is not Pascal VOC, which begins with <annotation>; export it in that format")
    return root
