"""The errors that edgeweed raises on purpose. Each message names the cause and, where there is one, the mend."""

import difflib
import re
from collections.abc import Iterable

# ONNX Runtime puts a C++ file, its line and a whole signature in front of the cause.
_SOURCE_PLACE = re.compile(r"(?<!\S)/\S+\.(?:cc|cpp|h):\d+ [^()]{0,200}::[^()]{0,100}\([^()]{0,1000}\)(?: const)? ")
_MOST_WORDS = 120
_MOST_LETTERS = 200  # of a word


class EdgeweedError(Exception):
    """A failure that needs no traceback. The command line exits with `exit_status`."""

    exit_status = 1


class InputError(EdgeweedError, ValueError):
    """Bad input or config."""

    exit_status = 2


class DeviceAbsent(InputError):
    """A device is not plugged in. The daemon waits for it, and every other command refuses to run."""


class ManyInputErrors(InputError):
    """Several faults in one input. The message has a line for each."""


class ModelOutputError(EdgeweedError):
    """A network gave values that mean nothing, such as NaN. They must never read as a clean field."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """The mend for a word that is not one of `choices`."""
    choices = list(choices)
    near = difflib.get_close_matches(word.lower(), choices, n=1, cutoff=0.7)
    return f"did you mean {near[0]}?" if near else f"choose from {', '.join(choices)}"


def first_line(error: BaseException) -> str:
    """A library's error, cut down to fit in a one-line message. A long one keeps its end, where the cause often is."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    words = [word[:_MOST_LETTERS] for word in _SOURCE_PLACE.sub("", str(error)).split()]
    if len(words) > _MOST_WORDS:
        words[_MOST_WORDS // 2 : -_MOST_WORDS // 2] = ["..."]
    return " ".join(words) or type(error).__name__
