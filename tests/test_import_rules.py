"""What tests and benchmarks may import, and that the benchmarks, which CI does not run, still can."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FILES = ("edgeweed/__init__.py", "edgeweed/rigs/__init__.py", "benchmarks/__init__.py", "benchmarks/speed.py")
FILES += ("tests/support.py", "tests/sim/test_trial.py")


@pytest.mark.parametrize(
    ("importer", "imported", "verdict"),
    [
        ("tests/sim/test_trial.py", "edgeweed.rigs", "KEPT"),
        ("tests/sim/test_trial.py", "benchmarks.speed", "BROKEN"),
        ("benchmarks/speed.py", "tests.support", "BROKEN"),
        ("edgeweed/rigs/__init__.py", "benchmarks.speed", "BROKEN"),
    ],
)
def test_tests_and_benchmarks_may_import_only_the_product(tmp_path, importer, imported, verdict):
    """The test folders have no __init__.py. If import-linter passed over them, its contract could never fail."""
    for name in FILES:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"import {imported}\n" if name == importer else "")
    command = [Path(sys.executable).with_name("lint-imports"), "--config", ROOT / "pyproject.toml"]
    command += ["--contract", "tests-and-benchmarks", "--no-cache"]
    done = subprocess.run(command, cwd=tmp_path, env={}, capture_output=True, text=True)
    assert verdict in done.stdout, done.stdout + done.stderr
    assert done.returncode == (verdict == "BROKEN")


def test_every_benchmark_finds_its_imports():
    """A peer runs in an environment of its own."""
    names = [
        path.stem for path in sorted((ROOT / "benchmarks").glob("*.py")) if not path.stem.startswith(("peer_", "_"))
    ]
    command = [sys.executable, "-c", f"from benchmarks import {', '.join(names)}"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
