import json
import lzma
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from edgeweed.cli.main import app


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """The working folder: an unpacked copy of the 0.2.0 files, with those of 0.1.0 beside it."""
    for release in ("0.1.0", "0.2.0"):
        shutil.copytree(Path(__file__).parent / release, tmp_path / release)
    for packed in list(tmp_path.rglob("*.xz")):
        packed.with_suffix("").write_bytes(lzma.decompress(packed.read_bytes()))
    monkeypatch.chdir(tmp_path / "0.2.0")
    return tmp_path / "0.2.0"


@pytest.fixture
def edgeweed_json(stored):
    """Runs a command in this process, which saves importing torch and OpenCV again."""

    def run(*arguments):
        result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    return run
