"""Install the last commit as a wheel and from git, each in a fresh venv, and run the demo outside the checkout.

It needs the package index, takes some minutes, and exits with 1 if either demo fails.
Usage: python -m benchmarks.installs
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.report import report

ROOT = Path(__file__).resolve().parents[1]
_LARGEST_SHOWN = 10
# With either of these, Python could find the checkout's package in place of the installed one.
_ENVIRONMENT = {key: value for key, value in os.environ.items() if key not in ("PYTHONPATH", "PYTHONHOME")}


def run(folder: Path, *command: object) -> str:
    return subprocess.check_output(list(map(str, command)), cwd=folder, env=_ENVIRONMENT, text=True)


def build_wheel(folder: Path, source: str) -> Path:
    """From git, so that a file that was never committed cannot make it pass."""
    run(folder, sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", "wheels", source)
    (wheel,) = (folder / "wheels").glob("edgeweed-*.whl")
    return wheel


def files_left_out(package: Path) -> list[str]:
    """The demo opens few of the bundled files, so each is looked for."""
    committed = run(ROOT / "edgeweed", "git", "ls-tree", "-r", "--name-only", "HEAD").splitlines()
    return [name for name in committed if not name.startswith("rigs/") and not (package / name).is_file()]


def print_sizes(packages: Path) -> None:
    mb, bytecode_mb = Counter[str](), 0.0
    for path in filter(Path.is_file, packages.rglob("*")):
        mb[path.relative_to(packages).parts[0]] += (size_mb := path.stat().st_size / 1e6)
        bytecode_mb += size_mb * (path.suffix == ".pyc")
    largest = ", ".join(f"{name} {size_mb:.0f}" for name, size_mb in mb.most_common(_LARGEST_SHOWN))
    print(f"{mb.total():.0f} MB, of which {bytecode_mb:.0f} MB are bytecode; the largest: {largest}")


def check(name: str, folder: Path, *requirement: object) -> bool:
    folder.mkdir()
    run(folder, sys.executable, "-m", "venv", "venv")
    run(folder, folder / "venv/bin/pip", "install", "--quiet", *requirement)
    (packages,) = (folder / "venv/lib").glob("python3*/site-packages")
    print_sizes(packages)
    missing = files_left_out(packages / "edgeweed")
    demo = json.loads(run(folder, folder / "venv/bin/edgeweed", "demo", "--json"))
    works = demo["weeds_hit"] > 0 and (folder / demo["picture"]).is_file()
    is_whole = report(f"{name}: committed files left out", ", ".join(missing) or "none", "none", not missing)
    return (
        report(f"{name}: weeds that the demo hit", f"{demo['weeds_hit']} of {demo['weeds']}", "some", works)
        and is_whole
    )


def main(folder: Path) -> bool:
    source = f"git+{ROOT.as_uri()}@{run(ROOT, 'git', 'rev-parse', 'HEAD').strip()}"
    from_wheel = check("wheel", folder / "wheel", build_wheel(folder, source))
    return check("git, with --no-compile", folder / "git", "--no-compile", source) and from_wheel


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if main(Path(scratch)) else 1)
