"""Speed, course and position from a GNSS receiver's NMEA 0183 output."""

import math
from dataclasses import dataclass, field
from typing import Any

from pynmeagps import NMEAMessageError, NMEAParseError, NMEAReader, NMEAStreamError, NMEATypeError

_MAX_SENTENCE_BYTES = 256  # the standard allows 82
_MAX_SPEED_M_S = 50.0
_M_S_PER_KNOT, _M_S_PER_KM_H = 1852 / 3600, 1 / 3.6
_TRUST_RMC_S = 1.5
_ECHO_SHARE, _LONGEST_PERIOD_S = 0.6, 1.0
_NOT_MEASURED = ("N", "M")  # no fix, and entered by hand
_MEASURED_QUALITIES = range(1, 6)  # of GGA, from plain GPS to float RTK
_BAD_SENTENCE = (NMEAMessageError, NMEAParseError, NMEAStreamError, NMEATypeError, ValueError, IndexError)


@dataclass(frozen=True)
class Position:
    """Of the antenna, in WGS 84. It places maps, and never a shot."""

    host_s: float
    latitude_deg: float
    longitude_deg: float


@dataclass(frozen=True)
class Fix:
    host_s: float  # when its sentence began to arrive
    speed_m_s: float | None  # None for a void fix
    course_deg: float | None = None
    position: Position | None = field(default=None, compare=False)  # the last that any sentence gave


class NmeaParser:
    """Reads RMC, VTG and GGA from any talker. Several sentences that tell of one fix give one reading."""

    def __init__(self) -> None:
        self._sentence = b""
        self._began_host_s = 0.0
        self._rmc_host_s, self._rmc_valid = -math.inf, False
        self._heard_host_s: dict[bytes, float] = {}  # by talker and kind
        self._taken = [b"", b""]  # the first two fields of the sentence that gave the last reading
        self._taken_host_s = -math.inf
        self._position: Position | None = None

    def feed(self, data: bytes, arrived_host_s: float) -> list[Fix]:
        fixes = []
        for index, piece in enumerate(data.split(b"$")):
            if index:
                self._sentence, self._began_host_s = b"$", arrived_host_s
            if not self._sentence:
                continue
            self._sentence += piece
            end = self._sentence.find(b"*", 0, _MAX_SENTENCE_BYTES) + 3
            if 3 <= end <= len(self._sentence):
                fix = self._parse(self._sentence[:end])
                if fix and self._is_news(self._sentence, fix):
                    fixes.append(fix)
                self._sentence = b""
            elif len(self._sentence) > _MAX_SENTENCE_BYTES:
                self._sentence = b""
        return fixes

    def _is_news(self, sentence: bytes, fix: Fix) -> bool:
        """A fix that was counted twice would make a slow receiver look fast."""
        header, utc = sentence.split(b",", 2)[:2]
        is_rmc, valid = header.endswith(b"RMC"), fix.speed_m_s is not None
        period_s = min(fix.host_s - self._heard_host_s.get(header, -math.inf), _LONGEST_PERIOD_S)
        self._heard_host_s[header] = fix.host_s
        if is_rmc:
            self._rmc_host_s, self._rmc_valid = fix.host_s, valid
        elif fix.host_s - self._rmc_host_s < _TRUST_RMC_S and not (valid and self._rmc_valid):
            return False  # an old receiver's VTG has no field that could say that the fix is void
        taken_header, taken_utc = self._taken
        another_fix = header == taken_header or (is_rmc and taken_header.endswith(b"RMC") and utc != taken_utc)
        if valid and not another_fix and fix.host_s - self._taken_host_s < _ECHO_SHARE * period_s:
            return False
        self._taken, self._taken_host_s = [header, utc], fix.host_s
        return True

    def _parse(self, sentence: bytes) -> Fix | None:
        kind = sentence[3:7]
        if kind not in (b"RMC,", b"VTG,", b"GGA,") or not sentence[1:3].isalpha():
            return None
        try:
            fields = vars(NMEAReader.parse(sentence + b"\r\n"))  # this checks the checksum
        except _BAD_SENTENCE:
            return None
        self._take_position(fields)
        if kind == b"RMC," and "status" in fields:
            speed, unit, course, valid = fields.get("spd"), _M_S_PER_KNOT, fields.get("cog"), fields["status"] == "A"
        elif kind == b"VTG,":
            speed, unit, course, valid = fields.get("sogk"), _M_S_PER_KM_H, fields.get("cogt"), True
        else:
            return None
        if not (valid and fields.get("posMode") not in _NOT_MEASURED and isinstance(speed, float | int)):
            return Fix(self._began_host_s, None)
        if not 0 <= speed * unit <= _MAX_SPEED_M_S:
            return Fix(self._began_host_s, None)
        has_course = isinstance(course, float | int) and math.isfinite(course)
        return Fix(self._began_host_s, speed * unit, course if has_course else None, self._position)

    def _take_position(self, fields: dict[str, Any]) -> None:
        latitude, longitude = fields.get("lat"), fields.get("lon")
        valid = fields.get("status") == "A" or fields.get("quality") in _MEASURED_QUALITIES
        if valid and isinstance(latitude, float | int) and isinstance(longitude, float | int):
            in_range = abs(latitude) <= 90 and abs(longitude) <= 180
            self._position = Position(self._began_host_s, latitude, longitude) if in_range else self._position
