"""Small models with known outputs, and the command line as a user runs it."""

import os
import subprocess
import sys

import numpy as np
import pytest

from edgeweed.rigs.constant_model import SIDE as SIDE
from edgeweed.rigs.constant_model import constant_model as constant_model

ANCHORS = 8 * 8 + 4 * 4 + 2 * 2


def need(found, reason):
    """A test that lacks its tool is skipped at a desk and fails in CI, where a skip would go unseen."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def rows(count, width, *first):
    array = np.zeros((1, count, width), np.float32)
    for index, row in enumerate(first):
        array[0, index] = row
    return array


def raw(width, *first):
    return rows(ANCHORS, width, *first).transpose(0, 2, 1)


def soil(height=480, width=640):
    return np.full((height, width, 3), (80, 100, 120), np.uint8)


def edgeweed_command(*arguments, **options):
    command = [sys.executable, "-m", "edgeweed", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=200, check=False, **options)


def assert_refused(result, *words):
    assert result.returncode == 2, result.stderr
    errors = [line for line in result.stderr.splitlines() if not line.startswith("back end: ")]
    assert len(errors) == 1, result.stderr
    assert all(word in errors[0] for word in words), errors
