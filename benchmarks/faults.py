"""The fault matrix on real processes. Exits with 1 on a miss. The tests run the same cases in virtual time.

`python -m benchmarks.faults [WORD...]` runs the cases whose names hold any of the words.
"""

import sys

from benchmarks.report import report
from edgeweed.rigs.breakable import real_robot
from edgeweed.rigs.faults import CASES, OWL_CASES, Case, title


def measure(case: Case) -> bool:
    outcome = case.run(real_robot)
    met = report(title(case), outcome.figure, outcome.target, not outcome.misses)
    for line in filter(None, (outcome.reason, *outcome.misses)):
        print(f"    {line}")
    return met


if __name__ == "__main__":
    results = [measure(case) for case in CASES + OWL_CASES if any(word in title(case) for word in sys.argv[1:] or [""])]
    sys.exit(0 if results and all(results) else 1)
