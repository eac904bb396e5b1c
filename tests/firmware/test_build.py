"""Building and flashing as docs/boards.md shows, with a stand-in for avrdude that keeps the image it is given."""

import os
import shutil
import subprocess

import pytest

from edgeweed.rigs.firmware import SOURCE, missing_for_uno
from tests.support import need

AVRDUDE = '#!/bin/sh\nfor last; do :; done\nimage="${last#flash:w:}"\ncp "${image%:i}" flashed.hex\n'
HOW_TO_CHOOSE = ("low input opens", "OPTIONS=ACTIVE_LOW=1", "Arduino IDE", "options.h")


class Checkout:
    def __init__(self, folder):
        self.folder = shutil.copytree(SOURCE, folder, ignore=shutil.ignore_patterns("build"))
        self.image = folder / "build/edgeweed_board.hex"
        (folder / "avrdude").write_text(AVRDUDE)
        (folder / "avrdude").chmod(0o755)

    def flash(self, *arguments):
        """The image that was flashed, or None, and the errors."""
        flashed = self.folder / "flashed.hex"
        flashed.unlink(missing_ok=True)
        environment = os.environ | {"PATH": f"{self.folder}:{os.environ['PATH']}", "MAKEFLAGS": ""}
        command = ["make", "flash", *arguments]
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)
        assert flashed.exists() == (done.returncode == 0), done.stderr
        return flashed.read_text() if flashed.exists() else None, done.stderr


@pytest.fixture
def checkout(tmp_path):
    need(not missing_for_uno(), missing_for_uno())
    return Checkout(tmp_path / "firmware")


def test_nothing_is_flashed_until_the_polarity_is_stated(checkout):
    image, errors = checkout.flash()
    assert image is None
    assert all(words in errors for words in HOW_TO_CHOOSE), errors


def test_a_value_that_the_compiler_would_misread_is_refused(checkout):
    for argument, words in (
        ("OPTIONS=ACTIVE_LOW=", "State ACTIVE_LOW"),
        ("OPTIONS=ACTIVE_LOW=2", "State ACTIVE_LOW"),
        ("OPTIONS=ACTIVE_LOW=LOW", "State ACTIVE_LOW"),  # Arduino defines it as 0
        ("OPTIONS=ACTIVE_LOW=1 SHIFT_REGISTERS=yes", "SHIFT_REGISTERS must be 0 or 1"),
        ("OPTIONS=ACTIVE_LOW=1 ESTOP=LOW", "ESTOP must be 0 or 1"),
        ("OPTIONS=ACTIVE_LOW=1 ENCODER_CHANNELS=0", "ENCODER_CHANNELS must be 1 or 2"),
        ("ACTIVE_LOW=1", 'write OPTIONS="ACTIVE_LOW=1"'),
    ):
        image, errors = checkout.flash(argument)
        assert image is None, argument
        assert words in errors


def test_an_image_built_with_other_options_is_never_flashed(checkout):
    active_high, _ = checkout.flash("OPTIONS=ACTIVE_LOW=0")
    for path in checkout.image.parent.iterdir():  # as when the clock has gone back since that build
        os.utime(path, (2**32, 2**32))
    active_low, _ = checkout.flash("OPTIONS=ACTIVE_LOW=1")
    assert len({active_high, active_low} - {None}) == 2

    assert checkout.flash("OPTIONS=LANES=4")[0] is None
    assert not checkout.image.exists()

    # The Arduino IDE passes no options, so its user chooses in options.h.
    options = checkout.folder / "edgeweed_board/options.h"
    options.write_text(options.read_text().replace("// #define EW_ACTIVE_LOW 1", "#define EW_ACTIVE_LOW 1"))
    assert checkout.flash()[0] == active_low
