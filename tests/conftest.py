import os

import pytest
from hypothesis import settings

from benchmarks.photos import SHARED

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs the real photos and models in ../shared")
    return SHARED
