"""Talk to the user on standard error, and take each answer from its option or else from the terminal."""

import re
import sys
import textwrap
from collections.abc import Callable
from typing import TypeVar

from edgeweed.core.errors import InputError

T = TypeVar("T")
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def say(text: str) -> None:
    for line in text.split("\n"):
        indent = " " * (len(line) - len(line.lstrip()))
        print(
            textwrap.fill(line, 100, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False),
            file=sys.stderr,
        )


def on_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def answer(given: str | None, option: str, question: str, read: Callable[[str], T]) -> T:
    """`read` raises InputError for a bad answer. On a terminal the question is then put again."""
    if given is not None:
        try:
            return read(given.strip())
        except InputError as error:
            raise InputError(f"{option}: {error}") from None
    if not on_terminal():
        raise InputError(f"{option} is missing; give it, or run this on a terminal. It answers: {question}")
    while True:
        try:
            return read(prompt(question))
        except InputError as error:
            say(f"  {error}")


def prompt(question: str) -> str:
    say("\n" + question)
    print("> ", end="", file=sys.stderr, flush=True)
    if not (line := sys.stdin.readline()):
        raise InputError("the input ended before an answer; run the step again")
    return line.strip()


def agreed(question: str) -> bool:
    return answer(None, "", f"{question} Type yes or no.", _yes_or_no)


def number(low: float, high: float, unit: str) -> Callable[[str], float]:
    """A reader for a number with a decimal point or comma, and perhaps its unit."""

    def read(text: str) -> float:
        text = text.lower().removesuffix(unit).strip().replace("\N{MINUS SIGN}", "-")
        if not _NUMBER.fullmatch(text):
            raise InputError(f"{text!r} is not a number; give one, in {unit}")
        value = float(text.replace(",", "."))
        if _GROUPED.fullmatch(text) and low <= value * 1000 <= high:
            raise InputError(f"{text} may be a decimal or in thousands; write {value * 1000:.0f} if you mean that")
        if not low <= value <= high:
            raise InputError(f"{text} {unit} is not from {low:.10g} to {high:.10g}; check that it is in {unit}")
        return value

    return read


def whole_number(low: int, high: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if text not in map(str, range(low, high + 1)):
            raise InputError(f"{text!r} is not a whole number from {low} to {high}; give one")
        return int(text)

    return read


def numbers(low: float, high: float, unit: str) -> Callable[[str], list[float]]:
    def read(text: str) -> list[float]:
        words = [word for word in re.split(r",?\s+|;", text.lower().replace(unit, " ").strip()) if word]
        if not words or (len(words) == 1 and "," in words[0]):
            raise InputError(f"{text!r} is not a plain list; put spaces between the numbers, as in 12 -3 8.5")
        return list(map(number(low, high, unit), words))

    return read


def _yes_or_no(text: str) -> bool:
    if text.lower() not in ("y", "yes", "n", "no"):
        raise InputError("type yes or no")
    return text.lower().startswith("y")
