import os
import shutil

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


@pytest.fixture(scope="session")
def browser():
    """There can be only one Playwright in a process, so every page's tests share this."""
    from playwright.sync_api import sync_playwright

    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    need(path, "needs Chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path) as browser:
        yield browser


@pytest.fixture
def slow_clock():
    """For a test of real processes, which must pass however busy the machine is."""
    with clock_settings.slow_clock():
        yield
