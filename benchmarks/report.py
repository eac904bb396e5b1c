"""One line of a benchmark's result."""

import re

from benchmarks.floors import FLOORS


def report(name: str, figure: str, target: str, met: bool, under: str = "") -> bool:
    """Returns whether the figure holds its floor or, if it has none, meets its target.

    A floor is compared with the first number in `figure`. `under` is the heading of a line whose name recurs.
    """
    verdict, holds = "" if met else "MISSED", bool(met)
    if floor := FLOORS.get(f"{under}: {name.strip()}" if under else name.strip()):
        number = re.search(r"-?\d+\.?\d*", figure)
        holds = number is not None and floor.least <= float(number[0]) <= floor.most
        verdict = f"{'' if met else 'missed; '}{'holds' if holds else 'WORSE THAN'} its floor of {floor}"
    print(f"{name:<52}{figure:>22}   target {target:<14}{verdict}", flush=True)
    return holds


def report_ratio(name: str, ratio: float, least: float) -> bool:
    return report(name, f"{ratio:.2f} times", f"{least} times", ratio >= least)
