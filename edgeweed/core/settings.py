"""The base of every settings table, and the one-line errors for a bad one."""

import typing
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.fields import FieldInfo

from edgeweed.core.errors import InputError, suggest


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


S = TypeVar("S", bound=Settings)


def validate(kind: type[S], values: Mapping[str, Any], origin: str = "") -> S:
    """Check `values`. `origin` is the name of the file that they came from."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        # A misspelt key also shows as a missing one, and the misspelling is the cause.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise InputError((f"{origin}: " if origin else "") + _which(values, fault) + _explain(kind, fault)) from None


def keys_of(kind: type[Settings]) -> dict[str, FieldInfo]:
    """By their names in the file."""
    return {known.alias or name: known for name, known in kind.model_fields.items()}


def _which(values: Mapping[str, Any], fault: Mapping[str, Any]) -> str:
    """Which of several tables of one name is at fault, counted from 1."""
    match fault["loc"]:
        case [name, int(index), *_] if isinstance(values.get(name), list) and len(values[name]) > 1:
            return f"{name} {index + 1}: " if isinstance(values[name][index], dict) else ""
    return ""


def _explain(kind: type[Settings], fault: Mapping[str, Any]) -> str:
    path = [part for part in fault["loc"] if isinstance(part, str)]
    prefix = ""
    if path and (table := _table_of(kind, path[0])):
        kind, prefix = table, f"[{path.pop(0)}] "
    subject = prefix + (f"{path[0]} " if path else "")
    match fault["type"]:
        case "extra_forbidden":
            return f"{subject}is not a key; {suggest(path[0], keys_of(kind))}"
        case "missing":
            hint = keys_of(kind)[path[0]].description if path else None
            return f"{subject}is missing; add it" + (f" ({hint})" if hint else "")
        case "value_error":
            return f"{subject}{fault['ctx']['error']}"
        case "model_type":
            return f"{subject}must be a table of keys; write {subject.strip()}, with single brackets, above them"
        case "list_type" if not path:
            return f"{subject}is a list of tables; write [{subject.strip()}], with double brackets"
        case _:
            return f"{subject}= {fault['input']!r}: {fault['msg'].replace('Input', 'it', 1)}"


def _table_of(kind: type[Settings], key: str) -> type[Settings] | None:
    annotation = keys_of(kind)[key].annotation if key in keys_of(kind) else None
    for option in typing.get_args(annotation) or (annotation,):
        if isinstance(option, type) and issubclass(option, Settings):
            return option
    return None
