"""Do our requirements resolve to wheels for a Jetson? Exits with 1 if not.

It needs the package index, and installs nothing. pip judges markers by the machine that it runs on, so ours are judged
here first. With --list, it only prints those for JetPack 6.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import tomlkit
from packaging.requirements import Requirement

from benchmarks.report import report

ROOT = Path(__file__).resolve().parents[1]
JETPACKS = {"6": ("3.10", "5.15.148-tegra", 35), "7": ("3.12", "6.8.12-tegra", 39)}  # Python, kernel and glibc


def requirements(jetpack: str) -> list[str]:
    python, kernel, _ = JETPACKS[jetpack]
    project = tomlkit.parse((ROOT / "pyproject.toml").read_text()).unwrap()["project"]
    jetson = {"python_version": python, "platform_machine": "aarch64", "platform_release": kernel}
    asked = map(Requirement, project["dependencies"])
    return [f"{each.name}{each.specifier}" for each in asked if not each.marker or each.marker.evaluate(jetson)]


def for_jetson(jetpack: str, target: Path | str) -> list[str]:
    """The options that make `pip install` take a Jetson's wheels."""
    python, _, glibc = JETPACKS[jetpack]
    return for_arm(python, glibc, target)


def for_arm(python: str, glibc: int, target: Path | str) -> list[str]:
    platforms = ["manylinux2014_aarch64", *(f"manylinux_2_{minor}_aarch64" for minor in range(17, glibc + 1))]
    options = ["--quiet", f"--target={target}", "--only-binary=:all:", f"--python-version={python}"]
    return options + [f"--platform={platform}" for platform in platforms]


def resolves(jetpack: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pip", "install", "--dry-run", "--ignore-installed", "--report", "-"]
        command += [*for_jetson(jetpack, folder), *requirements(jetpack)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        print(done.stderr[-2000:])
    installs = [] if done.returncode else json.loads(done.stdout)["install"]
    wheels = {each["metadata"]["name"].lower(): each["metadata"]["version"] for each in installs}
    keeps_the_systems = not any(name.startswith(("opencv", "tensorrt")) for name in wheels)
    numpy = wheels.get("numpy", "none")
    figure = f"{len(wheels)}, numpy {numpy}, onnxruntime {wheels.get('onnxruntime')}"
    return report(f"JetPack {jetpack}: wheels", figure, "numpy 1.26", keeps_the_systems and numpy.startswith("1.26"))


if __name__ == "__main__":
    if sys.argv[1:] == ["--list"]:
        print(*requirements("6"), sep="\n")
        sys.exit()
    results = [resolves(jetpack) for jetpack in JETPACKS]
    sys.exit(0 if all(results) else 1)
