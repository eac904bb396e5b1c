"""The recordings of a wide boom's sections, joined in one page."""

import copy
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from edgeweed.core.errors import InputError
from edgeweed.recording import words
from edgeweed.recording.coverage import Coverage
from edgeweed.recording.facts import Facts
from edgeweed.recording.headline import doubtful_passes, notices
from edgeweed.recording.markup import HEAD, table, tag
from edgeweed.recording.reader import Recording
from edgeweed.recording.replay import first_config

_AREAS = {
    "covered_m2": "Covered",
    "sprayed_m2": "Treated",
    "saved_m2": "Saved",
    "unworked_m2": "Unworked",
    "excluded_m2": "Left on purpose",
}
_UNLIKE_SHARE = 0.1  # of the usual length of a section's run
_LEAST_LOST_S = 0.5


class BoomReport:
    """No computer's date is trusted, so runs are matched by what they hold, and one of another length is named."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._sections: dict[int, tuple[Path, Facts]] = {}
        booms = set()
        for path in paths:
            config = first_config(run := Recording(path))
            if not (boom := config.boom):
                raise InputError(f"{path} is not from a section of a [boom]; use edgeweed report for it")
            if known := self._sections.get(boom.section):
                raise InputError(f"{known[0]} and {path} are both from section {boom.section}; give one run of each")
            booms.add((boom.sections, boom.leader, tuple(tool.name for tool in config.tools)))
            if len(booms) > 1:
                raise InputError(f"{path} is from another boom than {paths[0]}; give the sections of one")
            self._sections[boom.section] = path, Facts(config).read(run)
        self._count, self._leader, names = booms.pop()
        self._facts = {section: facts for section, (_, facts) in sorted(self._sections.items())}
        self._tools = {
            name: {section: Coverage(facts, facts.tools[index]) for section, facts in self._facts.items()}
            for index, name in enumerate(names)
        }

    def notices(self) -> Iterator[str]:
        if missing := [str(section) for section in range(1, self._count + 1) if section not in self._facts]:
            yield f"There is no recording of section {', '.join(missing)}, so that ground is in none of the figures."
        usual_s = statistics.median_high(facts.seconds for facts in self._facts.values())
        for section, facts in self._facts.items():
            if abs(facts.seconds - usual_s) > _UNLIKE_SHARE * usual_s:
                yield (
                    f"Section {section} ran for {words.duration(facts.seconds)}, and others for "
                    f"{words.duration(usual_s)}. Either this is another run, or it was off for a time, and the ground "
                    "that it passed then is unworked and not counted."
                )
            passes = doubtful_passes([coverages[section] for coverages in self._tools.values()])
            yield from (f"Section {section}: {text}" for text in (*self._own_notices(section), *passes))

    def _own_notices(self, section: int) -> Iterator[str]:
        """A follower that has lost the leader cannot measure the ground that it passes, but the leader can."""
        facts, leaders = self._facts[section], self._facts.get(self._leader)
        if leaders and facts is not leaders:
            if (lost_s := facts.speed_unknown_s - leaders.speed_unknown_s) > _LEAST_LOST_S:
                coverages = next(iter(self._tools.values()))
                whole_m2, own_m2 = (coverages[each].totals.covered_m2 for each in (self._leader, section))
                yield (
                    f"It did not hear the leader's speed for {words.duration(lost_s)}, and could not spray. By the "
                    f"leader's distance, about {words.area(max(0.0, whole_m2 - own_m2), whole_m2)} more are unworked "
                    "than the table shows."
                )
            facts = copy.copy(facts)  # a loss of speed that all shared is told once, for the leader
            facts.speed_unknown_s = 0.0
        yield from notices(facts)

    def figures(self) -> dict[str, Any]:
        tools = [
            {"name": name, **_sums(list(coverages.values()))}
            | {"sections": [{"section": section, **_sums([each])} for section, each in coverages.items()]}
            for name, coverages in self._tools.items()
        ]
        return {"sections": self._count, "notices": list(self.notices()), "tools": tools}

    def page(self) -> str:
        parts = [HEAD, tag("title", "Boom report"), tag("h1", f"Report on a boom of {self._count} sections")]
        parts += [tag("p", text, "notice") for text in self.notices()]
        for name, coverages in self._tools.items():
            whole = _sums(list(coverages.values()))
            sums = {"All": whole} | {self._name(section): _sums([each]) for section, each in coverages.items()}
            rows = [(who, *(words.area(m2, whole["covered_m2"]) for m2 in own.values())) for who, own in sums.items()]
            by_reason_m2 = {section: each.unworked_by_reason_m2() for section, each in coverages.items()}
            reasons = list(dict.fromkeys(why for each in by_reason_m2.values() for why in each))
            unworked = [
                (self._name(section), *(words.area(each.get(why, 0.0), whole["covered_m2"]) for why in reasons))
                for section, each in by_reason_m2.items()
                if each
            ]
            parts += [tag("h2", f"Ground of {name}" if len(self._tools) > 1 else "Ground")]
            parts += [table(("Section", *_AREAS.values()), rows), tag("h3", "Why ground was unworked")]
            parts += [table(("Section", *map(str.capitalize, reasons)), unworked)]
        for section, facts in self._facts.items():
            events = [(words.time_of_day(facts, unix_s), text) for unix_s, text in sorted(facts.events)]
            parts += ["<details>", tag("summary", f"Diary of section {section}"), tag("small", words.when(facts))]
            parts += [table(("Time", "Event"), events), "</details>"]
        return "\n".join(parts) + "\n"

    def _name(self, section: int) -> str:
        return f"{section} (leader)" if section == self._leader else str(section)


def _sums(coverages: Sequence[Coverage]) -> dict[str, float]:
    return {key: round(sum(getattr(each.totals, key) for each in coverages), 4) for key in _AREAS}
