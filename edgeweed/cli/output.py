"""What the verbs print and write. Results go to standard output, and all else to standard error."""

import contextlib
import json
import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgeweed.core.errors import InputError, ManyInputErrors
from edgeweed.core.outputs import OutFile

if TYPE_CHECKING:
    import numpy as np


class LogFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return ("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()


class LogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # sys.stderr is looked up each time, because a live view replaces it.
        _say(LogFormatter().format(record))


def complain(error: Exception) -> None:
    message = str(error) if isinstance(error, ManyInputErrors) else " ".join(str(error).splitlines())
    _say(f"error: {message}")


def _say(line: str) -> None:
    with contextlib.suppress(OSError):  # a log on a full disk must not end the work
        print(line, file=sys.stderr, flush=True)


def print_json(value: Any) -> None:
    print(json.dumps(value), flush=True)


def print_latency(stages: dict[str, dict[str, float]]) -> None:
    columns = ("p50", "p95", "p99", "max")
    print(f"{'stage, ms':<12}" + "".join(f"{column:>9}" for column in columns))
    for stage, figures in stages.items():
        print(f"{stage:<12}" + "".join(f"{figures[column]:>9.2f}" for column in columns))


def model_out(out: Path, source: Path, verb: str) -> OutFile:
    """Only what the same verb wrote earlier may be replaced, since that can be made again."""
    from edgeweed.graphs.built import may_replace
    from edgeweed.graphs.read import read_model

    def is_earlier(path: Path) -> bool:
        with contextlib.suppress(InputError):
            return path.resolve() != source.resolve() and may_replace(read_model(path), verb)
        return False

    if out.suffix.lower() != ".onnx" or out.is_dir():
        raise InputError(f"--out {out} is not the name of an ONNX file; give one that ends in .onnx")
    return OutFile(out, verb, is_earlier)


def png(image: "np.ndarray") -> bytes:
    import cv2

    return cv2.imencode(".png", image)[1].tobytes()
