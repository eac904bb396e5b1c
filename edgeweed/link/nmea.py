"""Speed and course from a GNSS receiver's NMEA 0183 output."""

import math
from dataclasses import dataclass

from pynmeagps import NMEAMessageError, NMEAParseError, NMEAReader, NMEAStreamError, NMEATypeError

_MAX_SENTENCE_BYTES = 256  # the standard allows 82
_MAX_SPEED_M_S = 50.0
_M_S_PER_KNOT, _M_S_PER_KM_H = 1852 / 3600, 1 / 3.6
_PREFER_RMC_S = 1.5
_BAD_SENTENCE = (NMEAMessageError, NMEAParseError, NMEAStreamError, NMEATypeError, ValueError, IndexError)


@dataclass(frozen=True)
class Fix:
    host_s: float  # when its sentence began to arrive
    speed_m_s: float | None  # None for a void fix
    course_deg: float | None = None


class NmeaParser:
    """Reads RMC from any talker, or VTG where there is no RMC. A receiver that sends both says the same thing twice."""

    def __init__(self) -> None:
        self._sentence = b""
        self._began_host_s = 0.0
        self._rmc_host_s = -math.inf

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
                if fix := self._parse(self._sentence[:end]):
                    fixes.append(fix)
                self._sentence = b""
            elif len(self._sentence) > _MAX_SENTENCE_BYTES:
                self._sentence = b""
        return fixes

    def _parse(self, sentence: bytes) -> Fix | None:
        kind = sentence[3:7]
        if kind != b"RMC," and (kind != b"VTG," or self._began_host_s - self._rmc_host_s < _PREFER_RMC_S):
            return None
        try:
            fields = vars(NMEAReader.parse(sentence + b"\r\n"))  # this checks the checksum
        except _BAD_SENTENCE:
            return None
        if kind == b"RMC," and "status" in fields:
            self._rmc_host_s = self._began_host_s
            speed, unit, course, valid = fields.get("spd"), _M_S_PER_KNOT, fields.get("cog"), fields["status"] == "A"
        elif kind == b"VTG,":
            speed, unit, course, valid = fields.get("sogk"), _M_S_PER_KM_H, fields.get("cogt"), True
        else:
            return None
        if not (valid and fields.get("posMode") != "N" and isinstance(speed, float | int)):
            return Fix(self._began_host_s, None)
        if not 0 <= speed * unit <= _MAX_SPEED_M_S:
            return Fix(self._began_host_s, None)
        has_course = isinstance(course, float | int) and math.isfinite(course)
        return Fix(self._began_host_s, speed * unit, course if has_course else None)
