"""The top of a report: what a farmer must know of a run. Every share of ground or spray is of the ground covered."""

from collections.abc import Iterator

from edgeweed.recording import words
from edgeweed.recording.coverage import M2_A_HECTARE, Coverage
from edgeweed.recording.facts import Facts
from edgeweed.recording.markup import Cell, Number, card, table, tag

_TROUBLE_SHARE = 0.05
_MOST_FAULTS = 3


def notices(facts: Facts) -> Iterator[str]:
    """What changes the meaning of the figures, and so comes before them."""
    if facts.is_dry_run:
        yield "Dry run: no valve opened, and nothing was sprayed. The figures say what would have been."
    for unix_s, fault in facts.faults[:_MOST_FAULTS]:
        yield f"A fault stopped the spraying at {words.time_of_day(facts, unix_s)}: {fault}"
    if len(facts.faults) > _MOST_FAULTS:
        yield f"There were {len(facts.faults)} faults in all. The diary below lists them."
    if facts.speed_unknown_s:
        yield (
            f"The robot did not know its speed for {words.duration(facts.speed_unknown_s)}, and could not spray. "
            "The ground that it passed then is unworked too, but could not be measured."
        )
    if (odometry := facts.config.odometry).source == "fixed":
        yield f"The speed was not measured. Distances and areas assume {odometry.speed_m_s:g}\N{NO-BREAK SPACE}m/s."
    if facts.late_pulses:
        yield f"Shots that came too late and were dropped: {facts.late_pulses:,}. The figures count them as sprayed."
    if facts.gaps or facts.cut_short:
        yield "Part of the recording is missing, so the robot may have covered more ground than is shown."


def lead(coverage: Coverage) -> str:
    """The run in one sentence."""
    totals, facts = coverage.totals, coverage.facts
    if not totals.covered_m2:
        return "The robot did not move, or never knew its speed, so there are no figures and no map."
    worked = words.percent(totals.covered_m2 - totals.unworked_m2, totals.covered_m2)
    ground = (
        f"The robot {'worked' if facts.has_sprayed else 'would have worked'} {worked} of the "
        f"{words.area(totals.covered_m2, totals.covered_m2)} that it "
        + ("could measure" if facts.speed_unknown_s else "covered")
    )
    if totals.weed_found_m2:
        treated = words.percent(totals.weed_treated_m2, totals.weed_found_m2)
        return f"{ground}, and sprayed {treated} of the weed that it found."
    return f"{ground}. " + ("It found no weed." if totals.saw_any else "It saw none of that ground.")


class Headline:
    def __init__(self, coverage: Coverage, litres_ha: float | None) -> None:
        self._coverage, self._totals, self._litres_ha = coverage, coverage.totals, litres_ha
        tense = "" if coverage.facts.has_sprayed else "would be "
        self.sprayed, self._used, self._saved = f"{tense}sprayed".capitalize(), f"{tense}used", f"{tense}saved"

    def cards(self) -> str:
        totals, lost_s = self._totals, self._coverage.facts.speed_unknown_s
        passes = f"in {words.amount(self._coverage.facts.ground.metres, 'm')} of driving"
        passes += f". {self._area(totals.passed_again_m2)} was passed twice" if totals.passed_again_m2 else ""
        why = f"{self._share(totals.unworked_m2)} of it"
        if lost_s:
            why += f", and more in the {words.duration(lost_s)} with no speed"
        elif reasons := [words.reason(name) for name in self._coverage.unworked_by_reason_m2()]:
            why += f". Main cause: {reasons[0][0].lower()}{reasons[0][1:]}"
        cards = [
            card("Ground covered", self._area(totals.covered_m2), passes),
            card("Left unworked", self._area(totals.unworked_m2), why, bool(lost_s) or self._is_much_unworked()),
            self._weed_card(),
            self._liquid_card(),
        ]
        return f'<div class="cards">{"".join(cards)}</div>'

    def ground_table(self) -> list[str]:
        totals, litres_ha = self._totals, self._litres_ha
        reasons_m2 = self._coverage.unworked_by_reason_m2()
        lines: list[tuple[Cell, float]] = [
            ((self.sprayed, f"Spray {self._used}"), totals.sprayed_m2),
            (("Worked, and left dry", f"Spray {self._saved}"), totals.saved_m2),
            *((("Unworked", words.reason(name)), m2) for name, m2 in reasons_m2.items()),
            (("Ground covered", "As a blanket spray"), totals.covered_m2),
        ]
        heads = ["Ground", "Area", "Share", *([] if litres_ha is None else ["Spray"])]
        rows = [(name, self._area(m2), self._share(m2), self._liquid(m2))[: len(heads)] for name, m2 in lines]
        note = "Worked ground was seen, with the sprayer free to fire. Unworked ground is no saving: its weeds remain. "
        if totals.passed_again_m2:
            note += "Ground that was passed twice counts once, and the spray of every pass counts. "
        rate = "For litres, give --litres-ha." if litres_ha is None else f"Litres are at {litres_ha:g} L/ha."
        return [table(heads, rows), tag("small", note + rate)]

    def weed_table(self) -> list[str]:
        totals = self._totals
        lines = {
            self.sprayed: totals.weed_treated_m2,
            "Spared on purpose, beside crop": totals.weed_spared_m2,
            "Missed": totals.weed_missed_m2,
            "Found": totals.weed_found_m2,
        }
        rows = [(name, self._area(m2), words.percent(m2, totals.weed_found_m2)) for name, m2 in lines.items()]
        note = "A weed counts for its lane's whole width, which is more than its leaves. A shot wets more again."
        if totals.unseen_m2:
            note += f" Nothing is known of the weeds on the {self._area(totals.unseen_m2)} that was not seen."
        return [table(("Weedy ground", "Area", "Share"), rows)] * bool(totals.weed_found_m2) + [tag("small", note)]

    def _weed_card(self) -> str:
        totals, found_m2 = self._totals, self._totals.weed_found_m2
        if not totals.saw_any:
            return card("Weed found", "Unknown", "No ground was seen", is_trouble=True)
        if not found_m2:
            return card("Weed found", "None", "on the ground that was seen")
        note = (
            f"{words.percent(totals.weed_treated_m2, found_m2)} {self.sprayed.lower()}, "
            f"{words.percent(totals.weed_spared_m2, found_m2)} spared beside crop, "
            f"{words.percent(totals.weed_missed_m2, found_m2)} missed"
        )
        return card("Weed found", self._area(found_m2), note, totals.weed_missed_m2 > _TROUBLE_SHARE * found_m2)

    def _liquid_card(self) -> str:
        totals, title, saved = self._totals, f"Spray {self._used}", self._saved
        if self._litres_ha is None:
            return card(
                title, self._share(totals.sprayed_m2), f"of a blanket spray. {self._share(totals.saved_m2)} {saved}"
            )
        note = f"{self._liquid(totals.saved_m2)} {saved}, {self._share(totals.saved_m2)} of a blanket spray"
        return card(title, self._liquid(totals.sprayed_m2), note)

    def _is_much_unworked(self) -> bool:
        return self._totals.unworked_m2 > _TROUBLE_SHARE * self._totals.covered_m2

    def _area(self, m2: float) -> Number:
        return words.area(m2, self._totals.covered_m2)

    def _share(self, m2: float) -> Number:
        return words.percent(m2, self._totals.covered_m2)

    def _liquid(self, m2: float) -> Number:
        return words.amount(m2 / M2_A_HECTARE * (self._litres_ha or 0), "L")
