"""The `[board]` table."""

import os
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field, model_validator

from edgeweed.core.errors import InputError
from edgeweed.core.settings import Settings
from edgeweed.link.boards import DEFAULT_BAUD, PIN_BAUD, BoardLink

_MIN_EDGEWEED_BAUD = 57_600  # below this, pings leave pulses too little of the wire
_HEADER_PINS = range(2, 28)  # 0 and 1 are kept for a HAT's memory
_MOST_PINS = 64  # in one request to the kernel
MAX_BOARD_OUTPUTS, _MOST_BOARDS = 64, 16
_SERIAL_KEYS = ("port", "baud", "pause_ms", "address", "parity", "stop_bits")
Pin = Annotated[int, Field(ge=0, le=65535)]


class BoardSettings(Settings):
    kind: Literal["edgeweed", "modbus", "lcus", "text", "gpio", "none"] = Field(
        description='"edgeweed", "modbus", "lcus", "text", "gpio", or "none" for a dry run'
    )
    port: str = ""
    ports: list[str] = Field(default_factory=list, max_length=_MOST_BOARDS)
    outputs: list[Annotated[int, Field(ge=1, le=MAX_BOARD_OUTPUTS)]] = Field(default_factory=list)
    baud: int | None = Field(None, ge=1200, le=4_000_000)
    pause_ms: float = Field(0, ge=0, le=100)
    address: int = Field(1, ge=1, le=255)
    parity: Literal["none", "even", "odd"] = "none"
    stop_bits: Literal[1, 2] = 1
    pins: list[Pin] = Field(default_factory=list, max_length=_MOST_PINS)
    active_low: bool | None = None
    switch_pin: Pin | None = None
    chip: str = ""

    @model_validator(mode="after")
    def _has_a_port(self) -> "BoardSettings":
        if self.kind not in ("none", "gpio") and not self.all_ports:
            raise ValueError(f'kind "{self.kind}" needs a port; add the board\'s, such as port = "/dev/ttyUSB0"')
        if self.kind == "edgeweed" and self.baud and self.baud < _MIN_EDGEWEED_BAUD:
            raise ValueError(f'baud = {self.baud} is too slow for kind "edgeweed"; use {_MIN_EDGEWEED_BAUD} or more')
        if self.kind == "edgeweed" and (self.parity, self.stop_bits) != ("none", 1):
            raise ValueError('kind "edgeweed" has no parity and one stop bit; remove parity and stop_bits')
        return self

    @model_validator(mode="after")
    def _lists_its_boards_whole(self) -> "BoardSettings":
        if self.ports and (self.port or self.kind == "gpio"):
            raise ValueError(f"has ports, which does not go with {'port' if self.port else 'pins'}; remove one of them")
        if len(self.outputs) != len(self.ports):
            raise ValueError(
                f"has {len(self.ports)} ports and {len(self.outputs)} numbers in outputs; "
                'give one for each board, as in ports = ["/dev/a", "/dev/b"] and outputs = [32, 16]'
            )
        if relative := [port for port in self.ports if not os.path.isabs(port)]:
            raise ValueError(f"ports has {relative[0]!r}; give its whole path, such as one under /dev/serial/by-id/")
        if len(set(map(os.path.realpath, self.ports))) < len(self.ports):
            raise ValueError("ports names one device twice; give each board its own port")
        return self

    @model_validator(mode="after")
    def _has_sound_pins(self) -> "BoardSettings":
        if self.kind == "gpio":
            if not self.pins:
                raise ValueError('kind "gpio" needs its pins; add their BCM numbers, such as pins = [27, 22, 23, 24]')
            if self.active_low is None:
                raise ValueError(
                    'kind "gpio" needs active_low, since the wrong value opens every valve; add active_low = true '
                    "if a low pin opens a valve, as on most relay modules, or false if a high one does"
                )
            if keys := [key for key in _SERIAL_KEYS if getattr(self, key) != type(self).model_fields[key].default]:
                raise ValueError(f'kind "gpio" has no serial port; remove {" and ".join(keys)}')
        elif self.kind != "none" and (self.pins or self.active_low is not None):
            raise ValueError(f'pins and active_low have no effect on kind "{self.kind}"; remove them')
        pins = self.used_pins
        if twice := [pin for pin in pins if pins.count(pin) > 1]:
            raise ValueError(f"names pin {twice[0]} twice; give each valve and the switch its own")
        if not self.chip and (absent := [pin for pin in pins if pin not in _HEADER_PINS]):
            raise ValueError(
                f"pin {absent[0]} is not on a Raspberry Pi's header; give BCM numbers from 2 to 27, "
                "and not places on the header"
            )
        return self

    @property
    def all_ports(self) -> list[str]:
        """The serial ports that a run opens."""
        return [] if self.kind == "none" else self.ports or ([self.port] if self.port else [])

    @property
    def used_pins(self) -> list[int]:
        """A dry run leaves the valves' pins alone, and still reads the switch."""
        return (self.pins if self.kind == "gpio" else []) + ([] if self.switch_pin is None else [self.switch_pin])

    def link(self, lanes: int) -> BoardLink:
        """For that many outputs in all. With none, it is the first board's, which counts any encoder."""
        if self.kind == "gpio":
            if len(self.pins) < lanes:
                raise InputError(f"[board] has {len(self.pins)} pins for {lanes} outputs; give a pin for each")
            return BoardLink(
                "gpio", self.chip, PIN_BAUD, lanes, pins=tuple(self.pins), active_low=bool(self.active_low)
            )
        port, baud = next(iter(self.all_ports), ""), self.baud or DEFAULT_BAUD[self.kind]
        first = BoardLink(self.kind, port, baud, lanes, self.pause_ms / 1000, self.address, self.parity, self.stop_bits)
        if self.kind == "none" or not lanes:
            return first
        if self.ports and sum(self.outputs) != lanes:
            raise InputError(f"[board] outputs add up to {sum(self.outputs)}, and the tools need {lanes}; correct one")
        if len(self.ports) > 1:
            parts = [replace(first, port=port, lanes=n) for port, n in zip(self.ports, self.outputs, strict=True)]
            return replace(first, lanes=max(self.outputs), parts=tuple(parts))
        if lanes > MAX_BOARD_OUTPUTS:
            raise InputError(
                f"the tools need {lanes} outputs, and one board has at most {MAX_BOARD_OUTPUTS}; "
                "list several in [board], with ports and outputs"
            )
        return first
