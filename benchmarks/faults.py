"""The fault matrix on real processes. Exits with 1 on a miss. The tests run the same cases in virtual time.

`python -m benchmarks.faults [--virtual] [WORD...]` runs the cases whose names hold any of the words. With `--virtual`
they run in virtual time, where a busy machine changes nothing.
With `slow` or `slow=TIMES`, real processes have slowed clocks.
"""

import sys

from benchmarks.report import report
from edgeweed.rigs.breakable import real_robot, virtual_robot
from edgeweed.rigs.clock_settings import paced
from edgeweed.rigs.faults import CASES, OWL_CASES, Case, title


def measure(case: Case, virtual: bool) -> bool:
    outcome = case.run(virtual_robot if virtual else real_robot)
    met = report(title(case), outcome.figure, outcome.target, not outcome.misses)
    for line in filter(None, (outcome.reason, *outcome.misses)):
        print(f"    {line}")
    return met


if __name__ == "__main__":
    with paced(sys.argv[1:]) as given:
        virtual, words = "--virtual" in given, [word for word in given if word != "--virtual"] or [""]
        cases = [case for case in CASES + OWL_CASES if any(word in title(case) for word in words)]
        results = [measure(case, virtual) for case in cases if not (virtual and case.needs_processes)]
    sys.exit(0 if results and all(results) else 1)
