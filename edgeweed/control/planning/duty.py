"""The duty cycle at which a nozzle of fixed flow gives the rate, as nearly as its valve and the link allow."""

from dataclasses import dataclass
from typing import NamedTuple

from edgeweed.config.tool import ToolSettings

LONGEST_DRY_MM = 100.0  # between two pulses; beyond this the ground would be striped, and not dosed
_FULL_DUTY = 0.95  # above this, the valve just stays open
_HELD_WITHIN = 0.15
_LEAST_S = 0.002  # of liquid, and of a gap in it


class Cycle(NamedTuple):
    """Times on the ground, with the valve's lags allowed for."""

    wet_s: float
    dry_s: float

    @property
    def duty(self) -> float:
        return self.wet_s / (self.wet_s + self.dry_s)


@dataclass(frozen=True)
class Dose:
    """What a stretch of weeds would get at the present speed, or what the last small weeds got if that is worse."""

    l_ha: float  # in the working lane that is farthest from the rate
    rate_held: bool | None  # None where no rate is set
    on_small_weeds: bool = False

    def or_on_small_weeds(self, l_ha: float, rate_l_ha: float) -> "Dose":
        is_worse = l_ha - rate_l_ha > max(_HELD_WITHIN * rate_l_ha, abs(self.l_ha - rate_l_ha))
        return Dose(l_ha, False, self.rate_held is True) if is_worse else self


def open_dose_l_ha(tool: ToolSettings, speed_mm_s: float) -> float:
    """Of a nozzle that stays open. Nozzles that overlap share their ground, so each is counted over its own lane."""
    assert tool.flow_l_min
    return tool.flow_l_min / 60 / (speed_mm_s * tool.lane_width_mm / 1e10)


def rate_speed_m_s(tool: ToolSettings) -> float:
    """The speed at which a nozzle that stays open gives the rate."""
    assert tool.rate_l_ha
    return open_dose_l_ha(tool, 1000.0) / tool.rate_l_ha


def dose_trouble(tool: ToolSettings, dose: Dose) -> str | None:
    if dose.rate_held or not tool.rate_l_ha:
        return None
    side, parts = ("under", "larger nozzles") if dose.l_ha < tool.rate_l_ha else ("over", "smaller nozzles")
    subject = "the dose on small weeds, which take only a pulse or two," if dose.on_small_weeds else "the dose"
    return (
        f"at this speed {subject} is well {side} the rate of {tool.rate_l_ha:g} L/ha; "
        f"drive at {rate_speed_m_s(tool):.2g} m/s ({3.6 * rate_speed_m_s(tool):.1f} km/h), or fit {parts}"
    )


@dataclass(frozen=True)
class DutyLimits:
    wet_s: float  # the shortest of each
    dry_s: float
    period_s: float

    @classmethod
    def of(cls, tool: ToolSettings, slot_s: float, period_s: float) -> "DutyLimits":
        """`slot_s` is the link's least time between two edges, and `period_s` the shortest cycle that it carries."""
        lag_s = (tool.close_ms - tool.open_ms) / 1000
        wet_s, dry_s = max(tool.min_on_ms / 1000, slot_s) + lag_s, max(tool.min_off_ms / 1000, slot_s) - lag_s
        return cls(max(wet_s, _LEAST_S), max(dry_s, _LEAST_S), period_s)

    def cycle(self, tool: ToolSettings, speed_mm_s: float) -> Cycle | None:
        """The shortest one for a lane at this speed. None where the valve should stay open."""
        if not tool.rate_l_ha or (duty := tool.rate_l_ha / open_dose_l_ha(tool, speed_mm_s)) > _FULL_DUTY:
            return None
        period_s = max(self.wet_s / duty, self.dry_s / (1 - duty), self.period_s)
        longest_dry_s = (LONGEST_DRY_MM + tool.nozzle_length_mm) / speed_mm_s
        if (1 - duty) * period_s <= longest_dry_s:
            return Cycle(duty * period_s, (1 - duty) * period_s)
        if longest_dry_s < self.dry_s:
            return None
        return Cycle(max(self.wet_s, self.period_s - longest_dry_s), longest_dry_s)

    def dose(self, tool: ToolSettings, lane_speeds_mm_s: tuple[float, ...]) -> Dose:
        doses_l_ha = [
            open_dose_l_ha(tool, speed_mm_s) * (cycle.duty if (cycle := self.cycle(tool, speed_mm_s)) else 1.0)
            for speed_mm_s in lane_speeds_mm_s
        ]
        if not (rate_l_ha := tool.rate_l_ha):
            return Dose(max(doses_l_ha), None)
        l_ha = float(max(doses_l_ha, key=lambda l_ha: abs(l_ha - rate_l_ha)))
        return Dose(l_ha, abs(l_ha / rate_l_ha - 1) <= _HELD_WITHIN)
