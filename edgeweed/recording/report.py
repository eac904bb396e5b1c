"""One run as one HTML page, which needs no other file and runs no script."""

from collections import Counter
from collections.abc import Sequence

from edgeweed.config.coverage import lanes_text
from edgeweed.recording import headline, maps, words
from edgeweed.recording.coverage import Coverage
from edgeweed.recording.facts import Facts
from edgeweed.recording.ground_rows import EXCLUSIONS
from edgeweed.recording.markup import HEAD, Number, card, picture, table, tag
from edgeweed.recording.plots import along_the_track, latency_plot
from edgeweed.recording.stretches import UntreatedStretch
from edgeweed.recording.targets import Targets
from edgeweed.recording.work import ToolWork

_LISTED = 50


def page(title: str, notice: str, works: Sequence[ToolWork], litres_ha: float | None) -> str:
    """`notice`, unless it is empty, is the first thing that the reader is warned of."""
    facts = works[0].coverage.facts
    name = "Spraying report" if all(tool.kind == "spray" for tool in facts.config.tools) else "Weeding report"
    parts = [HEAD, tag("title", title), tag("h1", name), tag("small", words.when(facts))]
    notices = notice, *headline.notices(facts), *headline.doubtful_passes([work.coverage for work in works])
    parts += [tag("p", text, "notice") for text in notices if text]
    parts += [tag("p", text, "lead") for text in headline.leads(works)]
    about, moved = [tag("p", words.model(facts)), *_field(facts)], [w for w in works if w.coverage.totals.covered_m2]
    if len(works) == 1 and moved:
        parts += _tool(works[0], litres_ha, about, "h2")
    else:
        parts += about
        for work in moved:
            parts += ["<hr>", tag("h2", headline.title(work.coverage)), *_tool(work, litres_ha, [], "h3")]
    events = [(words.time_of_day(facts, unix_s), text) for unix_s, text in sorted(facts.events)]
    parts += [tag("h2", "Diary"), table(("Time", "Event"), events)]
    if facts.events_left_out:
        parts += [tag("small", f"Later events that are not listed: {facts.events_left_out:,}. Every fault is listed.")]
    parts += ["<details>", tag("summary", "For the engineer"), *_engineering(title, works), "</details>"]
    return "\n".join(parts) + "\n"


def _field(facts: Facts) -> list[str]:
    field, error_m = facts.config.field, facts.position_error_m
    job = [tag("p", f"Job: {field.job}. This page shows this run alone.")] if field and field.job else []
    return job + ([tag("p", f"Places on the maps may be out by {error_m:g}\N{NO-BREAK SPACE}m.")] if error_m else [])


def _tool(work: ToolWork, litres_ha: float | None, about: list[str], heading: str) -> list[str]:
    """`about` goes under its cards, and `heading` is the tag of its headings."""
    coverage = work.coverage
    facts, tool = coverage.facts, coverage.tool.settings
    about = about + [tag("p", words.purpose(facts, tool))] * (not words.is_usual(facts))
    if work.targets:
        return _targets(work, work.targets, about, heading)
    top, along, is_hoe = headline.Headline(coverage, litres_ha), along_the_track(coverage), tool.kind == "hoe"
    unmeasured = "where the blades were" if is_hoe else "what left the nozzles"
    return [
        top.cards(),
        *about,
        tag(heading, "Ground" if is_hoe else "Ground and spray"),
        *top.ground_table(),
        tag(heading, words.Terms.of(coverage).weeds.capitalize()),
        *top.weed_table(),
        *maps.weed_maps(coverage, along, work.patches),
        tag(heading, "Hoeing map" if is_hoe else "Spray map"),
        *maps.spray_maps(coverage, along, work.patches),
        tag("small", f"Deeper colour is more. It shows what was ordered: nothing measures {unmeasured}."),
        tag(heading, "Unworked stretches"),
        *_stretches(coverage, coverage.unworked),
    ]


def _targets(work: ToolWork, targets: Targets, about: list[str], heading: str) -> list[str]:
    coverage, terms = work.coverage, words.Terms.of(work.coverage)
    given, left, covered_m2 = len(targets.classes), sum(targets.left_by_reason.values()), coverage.totals.covered_m2
    driven = f"in {words.amount(coverage.tool.ground.metres, 'm')} of driving"
    cards = [
        card("Ground covered", words.area(covered_m2, covered_m2), driven),
        card("Targets", f"{given:,}", f"{words.percent(given, given + left)} of the plants found"),
    ]
    lines = [(("Targets", name), count) for name, count in Counter(targets.classes).most_common()]
    lines += [(("Left alone", words.reason(why, terms)), count) for why, count in targets.left_by_reason.items()]
    rows = [(name, Number(f"{count:,}"), words.percent(count, given + left)) for name, count in lines]
    return [
        f'<div class="cards">{"".join(cards)}</div>',
        *about,
        tag(heading, "Plants"),
        table(("Plants", "Count", "Share"), rows),
        tag("small", "Plants that no camera saw are not counted. Nothing measures what the tool did with a target."),
        tag(heading, "Target map"),
        *maps.target_maps(coverage, targets, work.patches),
    ]


def _stretches(coverage: Coverage, stretches: list[UntreatedStretch]) -> list[str]:
    facts, terms = coverage.facts, words.Terms.of(coverage)
    rows, largest = [], sorted(stretches, key=lambda each: -each.area_m2)[:_LISTED]
    for each in sorted(largest, key=lambda each: each.start_m):
        lanes = "whole boom" if len(each.lanes) == coverage.tool.settings.lanes else lanes_text(each.lanes)
        where = f"{each.start_m:,.1f} to {each.end_m:,.1f}\N{NO-BREAK SPACE}m"
        time = words.time_of_day(facts, each.start_host_s + facts.unix_from_host_s)
        details = f"{time}, {where}, {lanes}".replace("-", "\N{NON-BREAKING HYPHEN}")
        rows.append(((words.reason(each.reason, terms), details), words.amount(each.area_m2, "m²")))
    count = [tag("small", f"These are the largest {_LISTED} of {len(stretches):,}.")] * (len(stretches) > _LISTED)
    return [table(("Why, when and where", "Area"), rows), *count]


def _engineering(title: str, works: Sequence[ToolWork]) -> list[str]:
    facts = works[0].coverage.facts
    parts = [tag("p", f"Run {title}" + (f", recorded by edgeweed {facts.release}." if facts.release else "."))]
    for coverage in (work.coverage for work in works if not work.targets):
        tool, whose = coverage.tool, f"{coverage.tool.settings.name}: " if len(works) > 1 else ""
        outcomes = sorted(tool.areas.area_m2.items(), key=lambda outcome: -outcome[1])
        parts += [
            tag("h3", f"{whose}Outcomes, over all passes"),
            table(("Outcome", "Area"), [(name, words.amount(m2, "m²")) for name, m2 in outcomes]),
            tag("h3", f"{whose}Unseen ground and missed weeds, from 10 cm² up"),
            *_stretches(coverage, [each for each in tool.left.stretches if each.reason not in EXCLUSIONS]),
        ]
    parts += [
        tag("h3", "Time with the tool closed" if len(works) == 1 else "Time with every tool closed"),
        table(("Reason", "Time"), [(why, words.duration(seconds)) for why, seconds in facts.closed_s.items()]),
    ]
    if facts.latency_ms:
        columns, stages = ("p50", "p95", "p99", "max"), facts.profile.summary_ms().items()
        rows = [(stage, *(Number(f"{ms[column]:.2f}") for column in columns)) for stage, ms in stages]
        parts += [tag("h3", "Latency"), picture(latency_plot(facts), "Latency over the run", "chart")]
        parts += [table(("Stage, ms", *columns), rows)]
    return parts
