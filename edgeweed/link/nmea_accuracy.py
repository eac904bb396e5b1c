"""How far a receiver's position may be from the truth, by what its sentences say of it."""

import math
from enum import Enum

TRUST_S = 1.5  # what one sentence says holds this long for the sentences beside it
_UNSTATED_HDOP = 2.0
_SIGMAS = 3.0  # of the north and east errors together, which about one fix in 8,000 exceeds
_M_A_MINUTE = 1855.0
_STALE_CORRECTIONS_S = 20.0  # a receiver may go on calling its fix RTK for a minute without them


class FixQuality(str, Enum):
    RTK = "RTK"
    FLOAT = "float RTK"
    DIFFERENTIAL = "differential"
    PLAIN = "plain"
    STATED = "stated"  # by a user's own program, which gives the error too


BY_GGA_QUALITY = {
    1: FixQuality.PLAIN,
    2: FixQuality.DIFFERENTIAL,
    3: FixQuality.PLAIN,
    4: FixQuality.RTK,
    5: FixQuality.FLOAT,
    9: FixQuality.DIFFERENTIAL,  # some makers' number for SBAS
}
BY_MODE = {
    "A": FixQuality.PLAIN,
    "D": FixQuality.DIFFERENTIAL,
    "F": FixQuality.FLOAT,
    "P": FixQuality.PLAIN,
    "R": FixQuality.RTK,
}
# Both are assumptions. A receiver's own estimate is often too hopeful, so it is believed only down to the second.
_USUAL_AND_LEAST_M = {
    FixQuality.RTK: (0.05, 0.03),
    FixQuality.FLOAT: (1.0, 0.5),
    FixQuality.DIFFERENTIAL: (3.0, 1.0),
    FixQuality.PLAIN: (8.0, 3.0),
}
UNSTATED_ERROR_M = _USUAL_AND_LEAST_M[FixQuality.PLAIN][0] * _UNSTATED_HDOP


class FixAccuracy:
    """It keeps the last HDOP and the last GST, which come in other sentences than some of the positions."""

    def __init__(self) -> None:
        self._hdop, self._hdop_host_s = _UNSTATED_HDOP, -math.inf
        self._stated_m, self._stated_host_s = 0.0, -math.inf
        self._quality = self._stated_quality = FixQuality.PLAIN

    def add_hdop(self, host_s: float, hdop: float | None) -> None:
        self._hdop, self._hdop_host_s = hdop if hdop and hdop > 0 else _UNSTATED_HDOP, host_s

    def add_sigmas(self, host_s: float, first_m: float | None, second_m: float | None) -> None:
        """A GST's standard deviations along two axes. Zero is what a receiver gives when it has none."""
        if first_m and second_m:
            self._stated_m, self._stated_host_s = _SIGMAS * math.hypot(first_m, second_m), host_s
            self._stated_quality = self._quality

    def rate(
        self, host_s: float, quality: FixQuality, decimals: int, corrections_s: float | None
    ) -> tuple[FixQuality, float]:
        """The quality and the error in metres, of a position whose minutes have this many decimals."""
        if quality == FixQuality.RTK and (corrections_s or 0.0) > _STALE_CORRECTIONS_S:
            quality = FixQuality.FLOAT
        self._quality = quality
        usual_m, least_m = _USUAL_AND_LEAST_M[quality]
        error_m = usual_m * max(1.0, self._hdop if host_s - self._hdop_host_s < TRUST_S else _UNSTATED_HDOP)
        if host_s - self._stated_host_s < TRUST_S:
            # A GST from before the quality changed may widen the error, but not narrow it.
            error_m = max(self._stated_m, least_m if quality == self._stated_quality else error_m)
        return quality, error_m + _M_A_MINUTE * 10.0**-decimals / math.sqrt(2)
