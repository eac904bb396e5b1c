"""The top of a report: what a farmer must know of a run. Every share of ground or spray is of the ground covered."""

from collections.abc import Iterator, Sequence

from edgeweed.control.reasons import Reason
from edgeweed.recording import words
from edgeweed.recording.coverage import M2_A_HECTARE, Coverage
from edgeweed.recording.facts import Facts
from edgeweed.recording.markup import Cell, Number, card, table, tag
from edgeweed.recording.work import ToolWork

_TROUBLE_SHARE = 0.05
_ROUNDING_SHARE = 1e-4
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


def doubtful_passes(coverages: Sequence[Coverage]) -> Iterator[str]:
    """A fix that may be out by half of a tool can lay a pass on the one beside it."""
    error_m = coverages[0].facts.position_error_m or 0.0
    if any(each.totals.passed_again_m2 and error_m > each.tool.settings.width_mm / 2000 for each in coverages):
        yield (
            f"Positions may be out by {error_m:g}\N{NO-BREAK SPACE}m, so ground that is shown as passed twice may lie "
            "beside the earlier pass, and more ground may have been covered. An RTK fix would tell them apart."
        )


def lead(work: ToolWork) -> str:
    """A tool's run in a sentence or two."""
    coverage, targets = work.coverage, work.targets
    totals, facts, terms = coverage.totals, coverage.facts, words.Terms.of(coverage)
    who = "The robot" if len(facts.tools) == 1 else title(coverage)
    if not totals.covered_m2:
        return "The robot did not move, or never knew its speed, so there are no figures and no map."
    if targets:
        given, left = len(targets.classes), sum(targets.left_by_reason.values())
        verb = "would have been" if facts.is_replay else "was"
        return f"{who} found {given + left:,} plants, and {verb} given {given:,} of them as targets."
    if (open_m2 := totals.covered_m2 - totals.excluded_m2) < _ROUNDING_SHARE * totals.covered_m2:
        why = words.reason(next(iter(coverage.excluded_by_reason_m2())), terms)
        return f"{who} had no ground to work. {why}: {words.area(totals.covered_m2, totals.covered_m2)}."
    ground = (
        f"{who} {'worked' if facts.has_sprayed else 'would have worked'} "
        f"{words.percent(open_m2 - totals.unworked_m2, open_m2)} of the {words.area(open_m2, totals.covered_m2)} that "
        + ("it could measure" if facts.speed_unknown_s else "was open to it" if totals.excluded_m2 else "it covered")
    )
    litres = coverage.metered_litres
    used = f" It {'used' if facts.has_sprayed else 'would have used'} {words.amount(litres, 'L')}." if litres else ""
    if totals.weed_found_m2:
        treated = words.percent(totals.weed_treated_m2, totals.weed_found_m2)
        return f"{ground}, and {terms.done} {treated} of the {terms.weed} that it found.{used}"
    return f"{ground}. " + (f"It found no {terms.weed}." if totals.saw_any else "It saw none of that ground.") + used


def leads(works: Sequence[ToolWork]) -> list[str]:
    """What holds for every tool is said once."""
    return list(dict.fromkeys(map(lead, works)))


def title(coverage: Coverage) -> str:
    tool = coverage.tool.settings
    return f"{tool.name} ({words.KINDS[tool.kind]})"


class Headline:
    """Of a tool with lanes."""

    def __init__(self, coverage: Coverage, litres_ha: float | None) -> None:
        self._coverage, self._totals, self._litres_ha = coverage, coverage.totals, coverage.blanket_l_ha(litres_ha)
        self._terms, self._is_hoe = words.Terms.of(coverage), coverage.tool.settings.kind == "hoe"
        tense = "" if coverage.facts.has_sprayed else "would be "
        self._treated, self._used, self._saved = self._terms.treated.capitalize(), f"{tense}used", f"{tense}saved"

    def cards(self) -> str:
        totals, lost_s = self._totals, self._coverage.facts.speed_unknown_s
        passes = f"in {words.amount(self._coverage.tool.ground.metres, 'm')} of driving"
        passes += f". {self._area(totals.passed_again_m2)} was passed twice" if totals.passed_again_m2 else ""
        passes += f". {self._area(totals.excluded_m2)} was left on purpose" if totals.excluded_m2 else ""
        why = f"{self._share(totals.unworked_m2)} of it"
        if lost_s:
            why += f", and more in the {words.duration(lost_s)} with no speed"
        elif reasons := [words.reason(name, self._terms) for name in self._coverage.unworked_by_reason_m2()]:
            why += f". Main cause: {reasons[0][0].lower()}{reasons[0][1:]}"
        cards = [
            card("Ground covered", self._area(totals.covered_m2), passes),
            card("Left unworked", self._area(totals.unworked_m2), why, bool(lost_s) or self._is_much_unworked()),
            self._weed_card(),
            self._hoe_card() if self._is_hoe else self._liquid_card(),
        ]
        return f'<div class="cards">{"".join(cards)}</div>'

    def ground_table(self) -> list[str]:
        coverage, totals, litres_ha = self._coverage, self._totals, self._litres_ha
        treated: Cell = (self._treated, f"Spray {self._used}")
        left: Cell = ("Worked, and left dry", f"Spray {self._saved}")
        covered: Cell = ("Ground covered", "As a blanket spray")
        if self._is_hoe:
            treated, left, covered = self._treated, ("Blade out", "Around crop, and while it moves"), "Ground covered"
        by_reason = {"Unworked": coverage.unworked_by_reason_m2(), "Left on purpose": coverage.excluded_by_reason_m2()}
        lines: list[tuple[Cell, float]] = [(treated, totals.sprayed_m2), (left, totals.saved_m2)]
        for kind, areas_m2 in by_reason.items():
            lines += [((kind, words.reason(name, self._terms)), m2) for name, m2 in areas_m2.items()]
        lines += [(covered, totals.covered_m2)]
        heads = ["Ground", "Area", "Share", *([] if litres_ha is None else ["Spray"])]
        rows = [(name, self._area(m2), self._share(m2), self._liquid(m2))[: len(heads)] for name, m2 in lines]
        return [table(heads, rows), tag("small", " ".join(self._ground_notes()))]

    def weed_table(self) -> list[str]:
        totals, terms = self._totals, self._terms
        lines = {
            self._treated: totals.weed_treated_m2,
            **({"Spared on purpose, beside crop": totals.weed_spared_m2} if self._coverage.tool.settings.spare else {}),
            "Missed": totals.weed_missed_m2,
            "Found": totals.weed_found_m2,
        }
        rows = [(name, self._area(m2), words.percent(m2, totals.weed_found_m2)) for name, m2 in lines.items()]
        note = f"A {terms.weeds[:-1]} counts for its lane's whole width, which is more than its leaves."
        note += "" if self._is_hoe else " A shot wets more again."
        if unknown_m2 := totals.unseen_m2 + totals.blind_m2:
            note += f" Nothing is known of the {terms.weeds} on the {self._area(unknown_m2)} that was not seen."
        if totals.excluded_m2:
            note += (
                f" The {terms.weeds} on ground that was left on purpose are on the map, and in none of these figures."
            )
        head = "Weedy ground" if terms.weed == "weed" else "Ground with plants"
        return [table((head, "Area", "Share"), rows)] * bool(totals.weed_found_m2) + [tag("small", note)]

    def _ground_notes(self) -> Iterator[str]:
        coverage, totals, litres_ha = self._coverage, self._totals, self._litres_ha
        if self._is_hoe:
            yield "Unworked ground was not seen, or passed with the hoe held out."
        else:
            yield "Worked ground was seen, with the sprayer free to fire."
            yield f"Unworked ground is no saving: its {self._terms.weeds} remain."
        if totals.blind_m2:
            yield f"{self._area(totals.blind_m2)} {self._terms.treated} blind, as when_blind asks, counts as worked."
        if totals.passed_again_m2:
            spray = "work" if self._is_hoe else "spray"
            yield f"Ground that was passed twice counts once, and the {spray} of every pass counts."
            if earlier_m2 := coverage.tool.areas.area_m2.get(Reason.TREATED_EARLIER.value):
                yield f"Over all passes, {self._area(earlier_m2)} was left because the job had treated it."
        if litres_ha is not None:
            yield f"Litres are at {litres_ha:g} L/ha."
        elif not self._is_hoe:
            yield f"For litres{'' if coverage.metered_litres is None else ' saved'}, give --litres-ha."
        if coverage.metered_litres is not None:
            yield "The litres above the table are from flow_l_min and the time that the valves were open."
        if totals.excluded_m2 and coverage.facts.config.field:
            yield "The boundary and the zones count with their margins."

    def _weed_card(self) -> str:
        totals, found_m2, name = self._totals, self._totals.weed_found_m2, f"{self._terms.weed.capitalize()} found"
        if not totals.saw_any:
            return card(name, "Unknown", "No ground was seen", is_trouble=True)
        if not found_m2:
            return card(name, "None", "on the ground that was seen")
        shares = [
            f"{words.percent(totals.weed_treated_m2, found_m2)} {self._terms.treated}",
            *[f"{words.percent(totals.weed_spared_m2, found_m2)} spared beside crop"]
            * bool(self._coverage.tool.settings.spare),
            f"{words.percent(totals.weed_missed_m2, found_m2)} missed",
        ]
        return card(name, self._area(found_m2), ", ".join(shares), totals.weed_missed_m2 > _TROUBLE_SHARE * found_m2)

    def _hoe_card(self) -> str:
        hoed_m2 = self._totals.sprayed_m2
        return card(
            f"Ground {self._terms.treated}", self._area(hoed_m2), f"{self._share(hoed_m2)} of the ground covered"
        )

    def _liquid_card(self) -> str:
        totals, name, saved = self._totals, f"Spray {self._used}", self._saved
        if self._litres_ha is None:
            figure, note = self._share(totals.sprayed_m2), f"of a blanket spray. {self._share(totals.saved_m2)} {saved}"
        else:
            figure = self._liquid(totals.sprayed_m2)
            note = f"{self._liquid(totals.saved_m2)} {saved}, {self._share(totals.saved_m2)} of a blanket spray"
        if (litres := self._coverage.metered_litres) is not None:
            return card(name, words.amount(litres, "L"), f"{figure} {note}" if self._litres_ha is None else note)
        return card(name, figure, note)

    def _is_much_unworked(self) -> bool:
        return self._totals.unworked_m2 > _TROUBLE_SHARE * self._totals.covered_m2

    def _area(self, m2: float) -> Number:
        return words.area(m2, self._totals.covered_m2)

    def _share(self, m2: float) -> Number:
        return words.percent(m2, self._totals.covered_m2)

    def _liquid(self, m2: float) -> Number:
        return words.amount(m2 / M2_A_HECTARE * (self._litres_ha or 0), "L")
