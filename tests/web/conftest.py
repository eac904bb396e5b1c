import contextlib
import re
import subprocess
import sys

import pytest

from tests.support import constant_model, raw
from tests.web.operating import operate  # noqa: F401  (a fixture)
from tests.web.phone import finger, link, phone  # noqa: F401  (fixtures)

SIZES = {"phone": {"width": 360, "height": 740}, "desktop": {"width": 1400, "height": 900}}


@pytest.fixture(params=SIZES)
def page(browser, request):
    """A script's error, a refused resource or a page that is wider than the screen fails the test."""
    with browser.new_context(viewport=SIZES[request.param]) as context:
        page, errors = context.new_page(), []
        page.on("pageerror", errors.append)
        page.on("console", lambda line: errors.append(line.text) if "Content Security" in line.text else None)
        yield page
        assert errors == []
        assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


@pytest.fixture(scope="session")
def start_service(tmp_path_factory):
    """Its model finds one crop plant and two weeds, whose class has markup and a formula for a name."""
    folder, weed = tmp_path_factory.mktemp("service"), "=<img src=x onerror=alert(1)>"
    boxes = raw(6, [10, 20, 8, 8, 0.9, 0], [30, 30, 8, 8, 0, 0.8], [50, 40, 8, 8, 0, 0.7])
    model = constant_model(folder / "m.onnx", [boxes], names=repr(["crop", weed]))

    @contextlib.contextmanager
    def start(history, *options):
        command = [sys.executable, "-m", "edgeweed", "serve", "--model", model, "--weed", weed, "--port", "0"]
        command += ["--backend", "onnxruntime", "--history", history, *options]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                yield re.search(r"http://\S+/", process.stderr.readline())[0]
            finally:
                process.terminate()
            assert (process.stderr.read(), process.wait()) == ("", 0)

    start.weed = weed
    return start
