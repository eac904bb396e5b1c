"""The pins of a gpio board and of a cab switch. No valve's pin is requested, so none changes."""

import re
from collections.abc import Iterator
from pathlib import Path

from edgeweed.backends.host import read_text
from edgeweed.config.board import BoardSettings
from edgeweed.core.errors import InputError
from edgeweed.doctor.finding import Finding
from edgeweed.link import pins

_LAST_PULLED_UP = 8  # at power-on, a Pi pulls its pins up to this one high, and the others low
_BOOT_CONFIG, _BOOT_OPTIONS = "boot/firmware/config.txt", "boot/firmware/cmdline.txt"


def check(board: BoardSettings, root: Path) -> Iterator[Finding]:
    if not board.used_pins:
        return
    try:
        pins.check_free(chip := pins.find_chip(board.chip), board.used_pins)
        yield Finding("pins", "ok", f"{_listed(board.used_pins)} can be had on {chip}")
        if board.switch_pin is not None:
            with pins.request_switch(board.chip, board.switch_pin) as request:
                state = "on" if request.get_value(board.switch_pin).value else "off, or not wired"
            yield Finding("cab switch", "ok", f"it is {state}")
    except InputError as error:
        yield Finding.of_error("pins", error)
    if board.kind == "gpio" and not board.chip:
        yield from (at_power_on(board, root), after_a_kill(root))


def at_power_on(board: BoardSettings, root: Path) -> Finding:
    """Until edgeweed starts, only the pulls and the firmware's config keep the valves closed."""
    is_high = {pin: pin <= _LAST_PULLED_UP for pin in board.pins}
    for numbers, words in re.findall(r"(?m)^\s*gpio=([\d,-]+)=([\w,]+)", read_text(root / _BOOT_CONFIG)):
        words = words.split(",")
        high, low = ("dh", "dl") if "op" in words else ("pu", "pd")
        for first, last in re.findall(r"(\d+)(?:-(\d+))?", numbers) if high in words or low in words else ():
            is_high |= {pin: high in words for pin in board.pins if int(first) <= pin <= int(last or first)}
    if not (opened := [pin for pin in board.pins if is_high[pin] != board.active_low]):
        return Finding("pins at power-on", "ok", "each rests at its off level")
    line = f"gpio={','.join(map(str, board.pins))}=op,{'dh' if board.active_low else 'dl'}"
    return Finding(
        "pins at power-on",
        "warning",
        f"{_listed(opened)} rest at the level that opens a valve, until edgeweed starts",
        f"check active_low; if it is right, add the line {line} to /{_BOOT_CONFIG}, and restart",
    )


def after_a_kill(root: Path) -> Finding:
    """What becomes of an open valve when the pipeline and the bridge die together."""
    paths = sorted(root.glob("sys/module/pinctrl_*/parameters/persist_gpio_outputs"))
    if paths and all(read_text(path) == "N" for path in paths):
        return Finding("pins after a kill", "ok", "the kernel lets go of them, and their pulls close the valves")
    found = "if both of edgeweed's processes are killed, they keep their levels until the service's last command"
    if not paths:
        return Finding("pins after a kill", "unknown", "this kernel does not tell whether they keep their levels")
    options = " ".join(f"{path.parents[1].name}.persist_gpio_outputs=n" for path in paths)
    return Finding("pins after a kill", "warning", found, f"add {options} to the line in /{_BOOT_OPTIONS}, and restart")


def _listed(numbers: list[int]) -> str:
    return ", ".join(map(str, numbers))
