"""What the verbs print and write. Results go to standard output, and all else to standard error."""

import contextlib
import json
import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgeweed.core.errors import InputError, ManyInputErrors, first_line

if TYPE_CHECKING:
    import numpy as np


class LogFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return ("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()


class LogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # sys.stderr is looked up each time, because a live view replaces it.
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr, flush=True)


def complain(error: Exception) -> None:
    message = str(error) if isinstance(error, ManyInputErrors) else " ".join(str(error).splitlines())
    print(f"error: {message}", file=sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(value), flush=True)


def print_latency(stages: dict[str, dict[str, float]]) -> None:
    columns = ("p50", "p95", "p99", "max")
    print(f"{'stage, ms':<12}" + "".join(f"{column:>9}" for column in columns))
    for stage, figures in stages.items():
        print(f"{stage:<12}" + "".join(f"{figures[column]:>9.2f}" for column in columns))


def check_model_out(out: Path, source: Path, verb: str) -> None:
    """Only what the same verb wrote earlier may be replaced, since that can be made again."""
    from edgeweed.graphs.built import may_replace
    from edgeweed.graphs.read import read_model

    if out.suffix.lower() != ".onnx" or out.is_dir():
        raise InputError(f"--out {out} is not the name of an ONNX file; give one that ends in .onnx")
    if not (out.exists() and out.stat().st_size):
        return
    with contextlib.suppress(InputError):
        if out.resolve() != source.resolve() and may_replace(read_model(out), verb):
            return
    raise InputError(f"{out} exists and is not an earlier {verb}; choose another name with --out")


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {first_line(error)}; choose another with --out") from None


def write_file(path: Path, data: bytes) -> None:
    try:
        path.write_bytes(data)
    except OSError as error:
        raise InputError(f"cannot write {path}: {first_line(error)}; choose another folder with --out") from None


def write_picture(path: Path, image: "np.ndarray") -> None:
    import cv2

    write_file(path, cv2.imencode(path.suffix, image)[1].tobytes())
