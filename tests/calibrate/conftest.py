import sys

import pytest

from edgeweed.cli.main import main
from edgeweed.rigs.board_photos import CONFIG, Studio


@pytest.fixture(scope="session")
def studio():
    return Studio(size_px=(960, 540))


@pytest.fixture(scope="session")
def photos(studio):
    """The ground photo, eight flat ones and six tilted."""
    return studio.photos(seed=1)


@pytest.fixture
def config(tmp_path):
    (tmp_path / "robot.toml").write_text(CONFIG)
    return tmp_path / "robot.toml"


class Terminal:
    """Each answer is a line, or a function that acts and then gives the line."""

    def __init__(self, answers):
        self._answers = iter(answers or ())
        self.isatty = lambda: answers is not None

    def readline(self):
        answer = next(self._answers, None)
        return "" if answer is None else f"{answer() if callable(answer) else answer}\n"


@pytest.fixture
def calibrate(monkeypatch, capsys, tmp_path):
    """Runs the command in this process, and gives its exit status, output and errors."""

    def run(*arguments, answers=None):
        out = ["--out", tmp_path / "calibration"] if arguments else []
        monkeypatch.setattr(sys, "argv", ["edgeweed", "calibrate", *map(str, [*arguments, *out])])
        monkeypatch.setattr(sys, "stdin", Terminal(answers))
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return run
