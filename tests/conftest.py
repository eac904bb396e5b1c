import os

import pytest
from hypothesis import settings

from edgeweed.rigs import clock_settings
from edgeweed.rigs.photos import SHARED
from tests.support import need

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=int(os.environ.get("FUZZ_EXAMPLES", 100)), database=None
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    need(SHARED.is_dir(), "needs the real photos and models in ../shared")
    return SHARED


@pytest.fixture
def slow_clock():
    """For a test of real processes, which must pass however busy the machine is."""
    with clock_settings.slow_clock():
        yield
