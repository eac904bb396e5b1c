"""The records of a COCO file, checked one by one so that a fault has its own line."""

import json
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, ValidationError

from edgeweed.core.errors import InputError
from edgeweed.datasets.reading import Faults, read_json, read_text

_PUNCTUATION = re.compile(r"[\s,:]*")

Id = Annotated[int | str, Field(union_mode="left_to_right")]  # so 7 and "7" are one


class Category(BaseModel):
    id: Id
    name: str = Field(pattern=r"\S")
    supercategory: Any = None


class Photo(BaseModel):
    id: Id
    file_name: str = Field(pattern=r"^[^\x00]+$", max_length=4096)
    width: int | None = None
    height: int | None = None


class Runs(BaseModel):
    size: tuple[int, int]
    counts: str | list[Annotated[int, Field(ge=0)]]


class Annotation(BaseModel):
    image_id: Id
    category_id: Id
    bbox: list[Any] | None = None
    segmentation: list[Any] | Runs | None = None
    iscrowd: bool | None = False


R = TypeVar("R", bound=BaseModel)


class CocoFile:
    def __init__(self, path: Path, faults: Faults) -> None:
        self.path, self._faults = path, faults
        self._document = read_json(path)
        for key in ("images", "categories", "annotations"):
            if not isinstance(self._document, dict) or not isinstance(self._document.get(key), list):
                raise InputError(f"{path} has no list of {key}, so it is not a COCO file; export it as COCO JSON")
        self.spoilt: set[str] = set()  # the lists that have a bad record
        self.is_weedcoco = "agcontexts" in self._document
        self._lines = cache(lambda: _record_lines(read_text(path)))

    def records(self, key: str, kind: type[R]) -> Iterator[tuple["Place", R]]:
        for index, values in enumerate(self._document[key]):
            place = Place(self, key, index)
            try:
                yield place, kind.model_validate(values)
            except ValidationError as error:
                self.spoilt.add(key)
                fault = error.errors()[0]
                subject = fault["loc"][0] if fault["loc"] else "it"
                self._faults.add(f"{place}: {subject}: {fault['msg']}; mend or remove it")

    def line(self, key: str, index: int) -> int:
        return self._lines()[key][index]


class Place:
    """Finding a record's line takes a second pass, so it waits until a fault needs it."""

    def __init__(self, file: CocoFile, key: str, index: int) -> None:
        self._file, self._key, self._index = file, key, index

    def __str__(self) -> str:
        return f"{self._file.path}, line {self._file.line(self._key, self._index)}, {self._key}[{self._index}]"


def _record_lines(text: str) -> dict[str, list[int]]:
    """The line of each item of each list in a valid JSON object."""
    decode = json.JSONDecoder().raw_decode
    lines: dict[str, list[int]] = {}

    def next_token(at: int) -> int:
        return _PUNCTUATION.match(text, at).end()  # type: ignore[union-attr]

    at = next_token(text.index("{") + 1)
    while text[at] != "}":
        key, at = decode(text, at)
        if text[at := next_token(at)] != "[":
            at = next_token(decode(text, at)[1])
            continue
        lines[key], line, counted = [], 1, 0
        at = next_token(at + 1)
        while text[at] != "]":
            line, counted = line + text.count("\n", counted, at), at
            lines[key].append(line)
            at = next_token(decode(text, at)[1])
        at = next_token(at + 1)
    return lines
