"""The errors that edgeweed raises on purpose. Each message names the cause and, where there is one, the mend."""

import difflib
from collections.abc import Iterable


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
    """A library's error, cut down to fit in a one-line message."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return " ".join(str(error).split())[:300] or type(error).__name__
