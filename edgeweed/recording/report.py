"""One run as one HTML page, which needs no other file and runs no script."""

from edgeweed.config.coverage import lanes_text
from edgeweed.recording import maps, words
from edgeweed.recording.coverage import Coverage
from edgeweed.recording.facts import Facts
from edgeweed.recording.geo import Patches
from edgeweed.recording.headline import Headline, lead, notices
from edgeweed.recording.markup import HEAD, Number, picture, table, tag
from edgeweed.recording.plots import along_the_track, latency_plot
from edgeweed.recording.stretches import UntreatedStretch

_LISTED = 50


def page(title: str, notice: str, coverage: Coverage, patches: Patches | None, litres_ha: float | None) -> str:
    """`notice`, unless it is empty, is the first thing that the reader is warned of."""
    facts = coverage.facts
    parts = [HEAD, tag("title", title), tag("h1", "Spraying report"), tag("small", words.when(facts))]
    parts += [tag("p", text, "notice") for text in (notice, *notices(facts)) if text]
    parts += [tag("p", lead(coverage), "lead")]
    if coverage.totals.covered_m2:
        parts += _ground(coverage, patches, litres_ha)
    else:
        parts += [tag("p", words.model(facts))]
    events = [(words.time_of_day(facts, unix_s), text) for unix_s, text in sorted(facts.events)]
    parts += [tag("h2", "Diary"), table(("Time", "Event"), events)]
    if facts.events_left_out:
        parts += [tag("small", f"Later events that are not listed: {facts.events_left_out:,}. Every fault is listed.")]
    parts += ["<details>", tag("summary", "For the engineer"), *_engineering(title, facts), "</details>"]
    return "\n".join(parts) + "\n"


def _ground(coverage: Coverage, patches: Patches | None, litres_ha: float | None) -> list[str]:
    facts, headline, along = coverage.facts, Headline(coverage, litres_ha), along_the_track(coverage)
    return [
        headline.cards(),
        tag("p", words.model(facts)),
        tag("h2", "Ground and spray"),
        *headline.ground_table(),
        tag("h2", "Weeds"),
        *headline.weed_table(),
        *maps.weed_maps(coverage, along, patches),
        tag("h2", "Spray map"),
        *maps.spray_maps(coverage, along, patches, headline.sprayed),
        tag("small", "Deeper colour is more. It shows what was ordered: nothing measures what left the nozzles."),
        tag("h2", "Unworked stretches"),
        *_stretches(facts, coverage.unworked),
    ]


def _stretches(facts: Facts, stretches: list[UntreatedStretch]) -> list[str]:
    rows, largest = [], sorted(stretches, key=lambda each: -each.area_m2)[:_LISTED]
    for each in sorted(largest, key=lambda each: each.start_m):
        lanes = "whole boom" if len(each.lanes) == facts.config.tool.lanes else lanes_text(each.lanes)
        where = f"{each.start_m:,.1f} to {each.end_m:,.1f}\N{NO-BREAK SPACE}m"
        time = words.time_of_day(facts, each.start_host_s + facts.unix_from_host_s)
        details = f"{time}, {where}, {lanes}".replace("-", "\N{NON-BREAKING HYPHEN}")
        rows.append(((words.reason(each.reason), details), words.amount(each.area_m2, "m²")))
    count = [tag("small", f"These are the largest {_LISTED} of {len(stretches):,}.")] * (len(stretches) > _LISTED)
    return [table(("Why, when and where", "Area"), rows), *count]


def _engineering(title: str, facts: Facts) -> list[str]:
    outcomes = sorted(facts.areas.area_m2.items(), key=lambda outcome: -outcome[1])
    parts = [
        tag("p", f"Run {title}" + (f", recorded by edgeweed {facts.release}." if facts.release else ".")),
        tag("h3", "Outcomes, over all passes"),
        table(("Outcome", "Area"), [(name, words.amount(m2, "m²")) for name, m2 in outcomes]),
        tag("h3", "Unseen ground and missed weeds, from 10 cm² up"),
        *_stretches(facts, facts.left.stretches),
        tag("h3", "Time with the tool closed"),
        table(("Reason", "Time"), [(why, words.duration(seconds)) for why, seconds in facts.closed_s.items()]),
    ]
    if facts.latency_ms:
        columns, stages = ("p50", "p95", "p99", "max"), facts.profile.summary_ms().items()
        rows = [(stage, *(Number(f"{ms[column]:.2f}") for column in columns)) for stage, ms in stages]
        parts += [tag("h3", "Latency"), picture(latency_plot(facts), "Latency over the run", "chart")]
        parts += [table(("Stage, ms", *columns), rows)]
    return parts
