import re
from pathlib import Path

import numba
import numpy as np

from edgeweed.core.memory import release_start_up_memory


def compiler_mb() -> float:
    sizes_kb = re.findall(r"libllvmlite.*\n(?:.*\n)*?Rss: +(\d+)", Path("/proc/self/smaps").read_text())
    return sum(map(int, sizes_kb)) / 1000


def test_the_compiler_leaves_memory_and_still_compiles_afterwards():
    total = numba.njit(lambda values: values[0] + values[1])
    assert total(np.array([1, 2])) == 3
    assert compiler_mb() > 20

    release_start_up_memory()

    assert compiler_mb() < 10
    assert total(np.array([3, 4])) == 7
    assert total(np.array([0.5, 0.25])) == 0.75
