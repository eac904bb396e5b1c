"""Find a GPIO chip and request its lines through libgpiod, or say why that cannot be done."""

import errno
import fcntl
import struct
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from edgeweed.core.errors import DeviceAbsent, InputError, first_line

if TYPE_CHECKING:
    from gpiod import LineRequest

DEVICES = Path("/dev")
# The chip behind the 40-pin header of a Pi 5, a Pi 4 and older ones. Its lines have the BCM numbers. It is found by
# its label, because its number depends on the kernel: a Pi 5's has been both 4 and 0.
HEADER_LABELS = ("pinctrl-rp1", "pinctrl-bcm2711", "pinctrl-bcm2835")
CONSUMER = "edgeweed"
_SET_VALUES = 0xC010B40F  # GPIO_V2_LINE_SET_VALUES_IOCTL, in linux/gpio.h
_INSTALL = "in edgeweed's folder, run: pip install -e '.[gpio]'"


def load_gpiod() -> ModuleType:
    try:
        import gpiod
    except ImportError as error:
        raise InputError(f"pins need gpiod ({first_line(error)}); {_INSTALL}") from None
    if not hasattr(gpiod, "request_lines"):
        raise InputError(f"pins need gpiod 2, and this is the system's gpiod 1; {_INSTALL}")
    return gpiod


def find_chip(chip: str) -> str:
    """The path of `chip`, or where that is empty, of the one behind a Raspberry Pi's header."""
    gpiod, refusal = load_gpiod(), None
    for path in [chip] if chip else sorted(map(str, DEVICES.glob("gpiochip*"))):
        try:
            with gpiod.Chip(path) as found:
                if chip or found.get_info().label in HEADER_LABELS:
                    return path
        except PermissionError:
            refusal = InputError(f"{path} may not be opened by this user; add the user to the gpio group")
        except FileNotFoundError:
            pass
        except OSError as error:
            refusal = refusal or InputError(f"{path} is not a GPIO chip ({first_line(error)}); check [board] chip")
    if chip:
        raise refusal or DeviceAbsent(f"the GPIO chip {chip} does not exist; gpiodetect lists the chips")
    raise refusal or DeviceAbsent(
        "no Raspberry Pi's header was found among the GPIO chips; on another computer, name one as [board] chip"
    )


def check_free(path: str, pins: Iterable[int]) -> None:
    """Raises InputError for a pin that the chip lacks, or that is taken. It changes no pin."""
    with load_gpiod().Chip(path) as chip:
        for pin in pins:
            if pin >= (lines := chip.get_info().num_lines):
                raise InputError(f"pin {pin} is not on {path}, which has {lines} lines; gpioinfo lists them")
            if (line := chip.get_line_info(pin)).used:
                raise InputError(
                    f"pin {pin} is in use by {line.consumer or 'the kernel'}; stop that program (another edgeweed, or "
                    "owl.py), or turn off the interface that has the pin in raspi-config"
                )


def request_outputs(chip: str, pins: Sequence[int], active_low: bool) -> "LineRequest":
    """The off level is part of the request, so the kernel sets it before it makes a pin an output.

    The pull is towards that level too. It stays after a release, and holds a pin that the kernel makes an input again.
    """
    line = load_gpiod().line
    bias = line.Bias.PULL_UP if active_low else line.Bias.PULL_DOWN
    off = line.Value.INACTIVE
    return _request(chip, pins, direction=line.Direction.OUTPUT, active_low=active_low, output_value=off, bias=bias)


def request_switch(chip: str, pin: int) -> "LineRequest":
    """It is active while a contact joins it to ground, so an open circuit reads as off."""
    line = load_gpiod().line
    return _request(chip, [pin], direction=line.Direction.INPUT, active_low=True, bias=line.Bias.PULL_UP)


def switch_off(request_fd: int, outputs: Iterable[int]) -> None:
    """Through another process's request, which gpiod has no way to take up. `outputs` are places in that request."""
    if mask := sum(1 << output for output in set(outputs)):
        fcntl.ioctl(request_fd, _SET_VALUES, struct.pack("=QQ", 0, mask))


def _request(chip: str, pins: Sequence[int], **settings: object) -> "LineRequest":
    gpiod, path = load_gpiod(), find_chip(chip)
    try:
        check_free(path, pins)
        return gpiod.request_lines(path, {tuple(pins): gpiod.LineSettings(**settings)}, consumer=CONSUMER)
    except OSError as error:
        kind = DeviceAbsent if error.errno in (errno.ENOENT, errno.ENODEV) else InputError
        raise kind(f"the pins of {path} cannot be had ({first_line(error)}); gpioinfo shows their state") from None
