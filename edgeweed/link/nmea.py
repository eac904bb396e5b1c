"""Speed, course and position from a GNSS receiver's NMEA 0183 output."""

import datetime
import functools
import math
import operator
import re
from dataclasses import dataclass, field, replace
from typing import Any

from pynmeagps import NMEAMessageError, NMEAParseError, NMEAReader, NMEAStreamError, NMEATypeError

from edgeweed.link.nmea_accuracy import BY_GGA_QUALITY, BY_MODE, TRUST_S, UNSTATED_ERROR_M, FixAccuracy, FixQuality
from edgeweed.link.nmea_clock import ReceiverClock

_MAX_SENTENCE_BYTES = 256  # the standard allows 82
_MAX_SPEED_M_S = 50.0
_M_S_PER_KNOT, _M_S_PER_KM_H = 1852 / 3600, 1 / 3.6
_ECHO_SHARE, _LONGEST_PERIOD_S = 0.6, 1.0
_LONGEST_UNTIMED_S = 0.1
_ADAPTER_S = 0.02  # a USB adapter may hold the end of a sentence this long
NO_FIX = "the receiver has no fix"
_VOID_MODES = {
    "N": NO_FIX,
    "E": "the receiver has lost its satellites, and only estimates its speed (mode E); check its view of the sky",
    "M": "the receiver gives values that were entered by hand (mode M); set it to navigate",
    "S": "the receiver is simulating (mode S); turn its simulator off",
}
_GGA_MODES = {0: "N", 6: "E", 7: "M", 8: "S"}  # by quality
_LATITUDE_DECIMALS = re.compile(rb"\.(\d*),[NS],")
_AGOPENGPS = (b"$PANDA,", b"$PAOGI,")
_BAD_SENTENCE = (NMEAMessageError, NMEAParseError, NMEAStreamError, NMEATypeError, ValueError, IndexError)


@dataclass(frozen=True)
class Position:
    """Of the antenna, in WGS 84. It places maps and a field's limits, and shows the direction, but aims no shot."""

    host_s: float  # as a `Fix` has it, so the receiver's own delay is still in it
    latitude_deg: float
    longitude_deg: float
    quality: FixQuality = FixQuality.PLAIN
    error_m: float = UNSTATED_ERROR_M  # the truth lies within this radius
    late_doubt_s: float = 0.0  # it may have waited this much longer for its line


@dataclass(frozen=True)
class Fix:
    host_s: float  # when its sentence would have begun to arrive on an empty line
    speed_m_s: float | None  # None for a void fix
    course_deg: float | None = None
    position: Position | None = field(default=None, compare=False)  # the last that any sentence gave
    why_void: str = field(default=NO_FIX, compare=False)
    queued_s: float = field(default=0.0, compare=False)  # from `host_s` until it did begin to arrive
    doubt_s: float = field(default=0.0, compare=False)  # it may have waited this much longer
    line_is_full: bool = field(default=False, compare=False)
    course_is_heading: bool = field(default=False, compare=False)  # the way that it faces, and not the way that it goes


class NmeaParser:
    """Reads RMC, VTG, GGA and GST from any talker, and AgOpenGPS's two. Sentences of one fix give one reading."""

    def __init__(self, baud: int = 9600) -> None:
        self._sentence = b""
        self._began_host_s, self._bytes_read, self._began_bytes = 0.0, 0, 0
        self._byte_s = 10 / baud
        self._clock = ReceiverClock(self._byte_s)
        self._times: dict[bytes, datetime.time] = {}  # the last of each talker and kind
        self._time: datetime.time | None = None
        self._timed_host_s, self._queued_s = -math.inf, 0.0  # of the last sentence that stated a time
        self._rmc_host_s, self._rmc_valid = -math.inf, False
        self._gga_host_s, self._gga_mode = -math.inf, ""
        self._heard_host_s: dict[bytes, float] = {}  # by talker and kind
        self._taken = [b"", b""]  # the first two fields of the sentence that gave the last reading
        self._taken_host_s = -math.inf
        self._accuracy = FixAccuracy()
        self._place: tuple[object, ...] = ()  # the time, latitude and longitude of `position`, as they were sent
        self.position: Position | None = None  # the last that any sentence gave

    def feed(self, data: bytes, arrived_host_s: float) -> list[Fix]:
        fixes = []
        self._bytes_read += len(data)
        for index, piece in enumerate(data.split(b"$")):
            if index:
                self._sentence, self._began_host_s, self._began_bytes = b"$", arrived_host_s, self._bytes_read
            if not self._sentence:
                continue
            self._sentence += piece
            end = self._sentence.find(b"*", 0, _MAX_SENTENCE_BYTES) + 3
            if 3 <= end <= len(self._sentence):
                # After a break in the line, the start of one sentence may join the rest of a much later one.
                self._began_host_s = max(self._began_host_s, arrived_host_s - end * self._byte_s - _ADAPTER_S)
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
        is_rmc, valid, now_s = header.endswith(b"RMC"), fix.speed_m_s is not None, self._began_host_s
        before_s, self._heard_host_s[header] = self._heard_host_s.get(header, -math.inf), now_s
        taken_header, taken_utc = self._taken
        if is_rmc:
            self._rmc_host_s, self._rmc_valid = now_s, valid
        elif now_s - self._rmc_host_s < TRUST_S:
            if not (valid and self._rmc_valid):
                return False  # an old receiver's VTG has no field that could say that the fix is void
            if taken_header.endswith(b"RMC") and self._taken_host_s > before_s:
                return False  # on a slow line it comes too long after its RMC to be known by its time
        another_fix = header == taken_header or (is_rmc and taken_header.endswith(b"RMC") and utc != taken_utc)
        is_echo = now_s - self._taken_host_s < _ECHO_SHARE * min(now_s - before_s, _LONGEST_PERIOD_S)
        if valid and is_echo and not another_fix:
            return False
        self._taken, self._taken_host_s = [header, utc], now_s
        return True

    def _parse(self, sentence: bytes) -> Fix | None:
        if sentence.startswith(_AGOPENGPS):
            return self._parse_agopengps(sentence)
        kind = sentence[3:7]
        if kind not in (b"RMC,", b"VTG,", b"GGA,", b"GST,") or not sentence[1:3].isalpha():
            return None
        if (fields := _fields(sentence)) is None:
            return None
        if kind == b"GST,":
            for axes in (("stdMajor", "stdMinor"), ("stdLat", "stdLong")):  # some receivers leave either pair empty
                self._accuracy.add_sigmas(self._began_host_s, *(_number(fields.get(axis)) for axis in axes))
            return None
        stamped = self._stamp(sentence[:6], fields.get("time"))
        if kind == b"GGA,":
            self._take_gga(fields, stamped, sentence)
            return None
        if kind == b"RMC," and "status" not in fields:
            return None
        if why_void := self._why_void(fields):
            return replace(stamped, why_void=why_void)
        if kind == b"RMC," and not self._is_placed(fields):  # a GGA of the same fix has told more
            quality = BY_MODE.get(fields.get("posMode", ""), FixQuality.PLAIN)
            self._take_position(fields, stamped, quality, sentence)
        speed_m_s = _speed_m_s(fields, is_bare_vtg=kind == b"VTG," and sentence.count(b",") == 4)
        return self._moving(stamped, speed_m_s, _number(fields.get("cog", fields.get("cogt"))))

    def _parse_agopengps(self, sentence: bytes) -> Fix | None:
        """These begin as a GGA does, up to its height. Then come the corrections' age, knots and the heading."""
        parts = sentence[:-3].split(b",")
        if len(parts) < 13 or sentence[-2:].upper() != _checksum(sentence[1:-3]):
            return None
        body = b",".join([b"GPGGA", *parts[1:10], b"M,,M", parts[10], b""])
        if (fields := _fields(gga := b"$%s*%s" % (body, _checksum(body)))) is None:
            return None
        stamped = self._stamp(sentence[:6], fields.get("time"))
        self._take_gga(fields, stamped, gga)
        if fields.get("quality") not in BY_GGA_QUALITY:
            return replace(stamped, why_void=_VOID_MODES.get(self._gga_mode, NO_FIX))
        knots, heading_deg = _number(parts[11]), _number(parts[12])
        if heading_deg and parts[0] == b"$PANDA" and b"." not in parts[12]:
            heading_deg /= 10
        if heading_deg and not 0 <= heading_deg <= 360:  # 65535 stands for no sensor
            heading_deg = None
        return self._moving(replace(stamped, course_is_heading=True), knots and knots * _M_S_PER_KNOT, heading_deg)

    def _moving(self, stamped: Fix, speed_m_s: float | None, course_deg: float | None) -> Fix:
        if speed_m_s is None or not 0 <= speed_m_s <= _MAX_SPEED_M_S:
            return stamped
        return replace(stamped, speed_m_s=speed_m_s, course_deg=course_deg, position=self.position)

    def _stamp(self, header: bytes, time: object) -> Fix:
        """A void fix with this sentence's stamp. One that has no time has waited as long as the last that had."""
        arrived_host_s, clock = self._began_host_s, self._clock
        if isinstance(time, datetime.time) and time != self._times.get(header):
            if time != self._time:
                day_s = time.hour * 3600 + time.minute * 60 + time.second + time.microsecond / 1e6
                clock.add(day_s, arrived_host_s, self._began_bytes)
            self._time = self._times[header] = time
            self._timed_host_s, self._queued_s = arrived_host_s, clock.queued_s(arrived_host_s)
        if (untimed_s := arrived_host_s - self._timed_host_s) > TRUST_S:
            return Fix(arrived_host_s, None)
        queued_s, doubt_s = self._queued_s, clock.doubt_s + min(untimed_s, _LONGEST_UNTIMED_S)
        return Fix(arrived_host_s - queued_s, None, queued_s=queued_s, doubt_s=doubt_s, line_is_full=clock.line_is_full)

    def _why_void(self, fields: dict[str, Any]) -> str | None:
        """Sentences from before NMEA 2.3 have no mode, but the GGA beside them tells the same."""
        mode = fields.get("posMode") or (self._gga_mode if self._began_host_s - self._gga_host_s < TRUST_S else "")
        if mode and mode not in BY_MODE:
            return _VOID_MODES.get(mode, "the receiver's fix has a mode that NMEA 0183 lacks; check its settings")
        return NO_FIX if fields.get("status", "A") != "A" or fields.get("navStatus") == "U" else None

    def _take_gga(self, fields: dict[str, Any], stamped: Fix, sentence: bytes) -> None:
        self._gga_host_s, self._gga_mode = self._began_host_s, _GGA_MODES.get(fields.get("quality", ""), "")
        self._accuracy.add_hdop(self._began_host_s, _number(fields.get("HDOP")))
        if quality := BY_GGA_QUALITY.get(fields.get("quality", "")):
            self._take_position(fields, stamped, quality, sentence)

    def _is_placed(self, fields: dict[str, Any]) -> bool:
        """Whether the last position was of the same fix as this sentence."""
        place = fields.get("time"), fields.get("lat"), fields.get("lon")
        return self.position is not None and bool(place[0]) and place == self._place

    def _take_position(self, fields: dict[str, Any], stamped: Fix, quality: FixQuality, sentence: bytes) -> None:
        north, east = _number(fields.get("lat")), _number(fields.get("lon"))
        if north is None or east is None or abs(north) > 90 or abs(east) > 180:
            return
        decimals = len(found[1]) if (found := _LATITUDE_DECIMALS.search(sentence)) else 0
        rating = self._accuracy.rate(self._began_host_s, quality, decimals, _number(fields.get("diffAge")))
        if not (self.position and self._is_placed(fields) and rating == (self.position.quality, self.position.error_m)):
            self.position = Position(stamped.host_s, north, east, *rating, stamped.doubt_s)
            self._place = fields.get("time"), north, east


def _fields(sentence: bytes) -> dict[str, Any] | None:
    try:
        message = NMEAReader.parse(sentence + b"\r\n")  # this checks the checksum
    except _BAD_SENTENCE:
        return None
    return None if message is None else vars(message)  # it gives None for some noise, such as bytes that are not text


def _checksum(body: bytes) -> bytes:
    return b"%02X" % functools.reduce(operator.xor, body)


def _speed_m_s(fields: dict[str, Any], is_bare_vtg: bool) -> float | None:
    """VTG may give km/h, knots or both. Its oldest form is four numbers with no units: two courses, knots and km/h."""
    km_h, knots = ("cogmUnit", "cogm") if is_bare_vtg else ("sogk", "sogn")
    for key, unit_m_s in (("spd", _M_S_PER_KNOT), (km_h, _M_S_PER_KM_H), (knots, _M_S_PER_KNOT)):
        if (value := _number(fields.get(key))) is not None:
            return value * unit_m_s
    return None


def _number(value: Any) -> float | None:
    try:
        return number if math.isfinite(number := float(value)) else None
    except (TypeError, ValueError):
        return None
