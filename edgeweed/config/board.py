"""The `[board]` table."""

from typing import Literal

from pydantic import Field, model_validator

from edgeweed.core.settings import Settings
from edgeweed.link.boards import DEFAULT_BAUD, BoardLink

_MIN_EDGEWEED_BAUD = 57_600  # below this, pings leave pulses too little of the wire


class BoardSettings(Settings):
    kind: Literal["edgeweed", "modbus", "lcus", "text", "none"] = Field(
        description='"edgeweed", "modbus", "lcus", "text", or "none" for a dry run'
    )
    port: str = ""
    baud: int | None = Field(None, ge=1200, le=4_000_000)
    pause_ms: float = Field(0, ge=0, le=100)
    address: int = Field(1, ge=1, le=255)
    parity: Literal["none", "even", "odd"] = "none"
    stop_bits: Literal[1, 2] = 1

    @model_validator(mode="after")
    def _has_a_port(self) -> "BoardSettings":
        if self.kind != "none" and not self.port:
            raise ValueError(f'kind "{self.kind}" needs a port; add the board\'s, such as port = "/dev/ttyUSB0"')
        if self.kind == "edgeweed" and self.baud and self.baud < _MIN_EDGEWEED_BAUD:
            raise ValueError(f'baud = {self.baud} is too slow for kind "edgeweed"; use {_MIN_EDGEWEED_BAUD} or more')
        if self.kind == "edgeweed" and (self.parity, self.stop_bits) != ("none", 1):
            raise ValueError('kind "edgeweed" has no parity and one stop bit; remove parity and stop_bits')
        return self

    def link(self, lanes: int) -> BoardLink:
        port = "" if self.kind == "none" else self.port
        baud = self.baud or DEFAULT_BAUD[self.kind]
        return BoardLink(self.kind, port, baud, lanes, self.pause_ms / 1000, self.address, self.parity, self.stop_bits)
