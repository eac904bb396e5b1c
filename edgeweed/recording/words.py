"""A report's figures and reasons, as a farmer would say them. A number never parts from its unit."""

import math
from dataclasses import dataclass

from edgeweed.config.perception import is_starter
from edgeweed.config.tool import CROP, WEED, ToolSettings
from edgeweed.control.area_accounts import is_unseen
from edgeweed.core.vision.roles import class_key
from edgeweed.recording.coverage import M2_A_HECTARE, Coverage
from edgeweed.recording.facts import FAULT, Facts
from edgeweed.recording.markup import Number

_REASONS = {
    "disarmed": "{machine} off (disarmed)",
    FAULT: "Stopped by a fault",
    "too slow": "Driving too slowly to {verb}",
    "waiting for crop": "No crop found yet",
    "too little crop": "Too little crop among the plants to trust the model",
    "crop missing": "Far less crop found than before, so the hoe was lifted",
    "treated earlier": "Treated earlier in the job",
    "section off": "Section switched off",
    "cancelled": "Offered, and then cancelled",
}
_OF_A_KIND = {
    "spray": ("sprayer", "spray", "sprayed"),
    "hoe": ("hoe", "hoe", "hoed"),
    "point": ("tool", "work", "given"),
}
KINDS = {"spray": "spray", "hoe": "hoe", "point": "point tool"}


@dataclass(frozen=True)
class Terms:
    """The words for one tool's work."""

    machine: str
    verb: str
    done: str
    treated: str  # as `done`, or in the conditional if nothing really was
    weed: str  # what it looks for, which for a fungicide or a feed is no weed
    weeds: str

    @classmethod
    def of(cls, coverage: Coverage) -> "Terms":
        facts, tool = coverage.facts, coverage.tool.settings
        crop = {CROP, *(class_key(name) for name, role in facts.roles.items() if role == CROP)}
        sought = ("weed", "weeds") if crop.isdisjoint(map(class_key, tool.treat)) else ("foliage", "plants")
        machine, verb, done = _OF_A_KIND[tool.kind]
        return cls(machine, verb, done, done if facts.has_sprayed else f"would be {done}", *sought)


def amount(value: float, unit: str) -> Number:
    """To three significant digits, and at most three decimals."""
    if (value := round(value, 6)) < 0.001:
        digits = "<0.001" if value else "0"
    else:
        decimals = min(3, max(0, 2 - math.floor(math.log10(value))))
        digits = f"{value:,.{decimals}f}"
    return Number(f"{digits}\N{NO-BREAK SPACE}{unit}")


def area(m2: float, covered_m2: float) -> Number:
    """A run's totals all have one unit, so that they can be compared."""
    return amount(m2 / M2_A_HECTARE, "ha") if covered_m2 >= M2_A_HECTARE else amount(m2, "m²")


def percent(part: float, whole: float) -> Number:
    """Only none is 0%, and only all is 100%."""
    share = round(100 * part / whole, 3) if whole else 0.0
    return Number("<1%" if 0 < share < 1 else ">99%" if 99 < share < 100 else f"{share:.0f}%")


def duration(seconds: float) -> Number:
    minutes, rest_s = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    text = f"{hours} h {minutes} min" if hours else f"{minutes} min {rest_s} s" if minutes else f"{seconds:.1f} s"
    return Number(text.replace(" ", "\N{NO-BREAK SPACE}"))


def time_of_day(facts: Facts, unix_s: float) -> Number:
    return Number(f"{facts.local_time(unix_s):%H:%M:%S}")


def reason(name: str, terms: Terms) -> str:
    """Of a held tool, or of an outcome."""
    if is_unseen(name):
        cause = name.partition(":")[2].strip()
        return f"Not seen: {cause}" if cause else "Not seen by a camera"
    if name in _REASONS:
        return _REASONS[name].format(machine=terms.machine.capitalize(), verb=terms.verb)
    return name[:1].upper() + name[1:]


def when(facts: Facts) -> str:
    if math.isnan(facts.first_unix_s):
        return "Nothing was recorded."
    start, end = facts.local_time(facts.first_unix_s), facts.local_time(facts.last_unix_s)
    until = f"{end:%H:%M}" if end.date() == start.date() else f"{end.day} {end:%B, %H:%M}"
    return f"{start:%A} {start.day} {start:%B %Y, %H:%M} to {until} {start:%Z} ({duration(facts.seconds)})"


def model(facts: Facts) -> str:
    """The model, what it protected and what it took for weed. Tools that choose their own classes tell them apart."""
    mode = facts.config.perception.mode
    if mode == "green":
        return "No model: every green plant was taken for weed, and no crop was protected."
    name = f"{facts.model}, whose crop is young peanut" if is_starter(facts.model) else facts.model
    if not is_usual(facts):
        return f"Model: {name}."
    protected = ", ".join(facts.protected) or "the model's own crop classes"
    treated = "every other green plant" if mode == "indirect" else ", ".join(facts.treated) or "its own weed classes"
    return f"Model: {name}. Protected: {protected}. Taken for weed: {treated}."


def is_usual(facts: Facts) -> bool:
    """One spray, for the weeds and not the crop."""
    return facts.is_plain and (facts.config.tool.treat, facts.config.tool.spare) == ((WEED,), (CROP,))


def purpose(facts: Facts, tool: ToolSettings) -> str:
    """Where the classes' names were not recorded, the config's own words stand for them."""
    classes, has_crop = facts.classes(tool), facts.config.perception.mode != "green"
    treated = "all the ground" if tool.kind == "hoe" else ", ".join(classes.treated or tool.treat)
    return f"Treats: {treated}. Spares: {', '.join(classes.spared or tool.spare * has_crop) or 'nothing'}."
