"""Does what deploy/jetson/install.sh asks for resolve to wheels for a Jetson? Exits with 1 if not.

It needs the package index, and installs nothing. pip judges markers by the machine that it runs on, so ours are judged
here first.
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


def requirements(python: str, kernel: str) -> list[str]:
    project = tomlkit.parse((ROOT / "pyproject.toml").read_text()).unwrap()["project"]
    jetson = {"python_version": python, "platform_machine": "aarch64", "platform_release": kernel}
    asked = map(Requirement, project["dependencies"] + project["optional-dependencies"]["gpu"])
    return [f"{each.name}{each.specifier}" for each in asked if not each.marker or each.marker.evaluate(jetson)]


def resolves(jetpack: str) -> bool:
    python, kernel, glibc = JETPACKS[jetpack]
    platforms = ["manylinux2014_aarch64", *(f"manylinux_2_{minor}_aarch64" for minor in range(17, glibc + 1))]
    with tempfile.TemporaryDirectory() as folder:
        command = [
            sys.executable,
            "-m",
            "pip",
            "install",
            "--quiet",
            "--dry-run",
            "--ignore-installed",
            "--report",
            "-",
        ]
        command += ["--target", folder, "--only-binary", ":all:", "--python-version", python]
        command += ["--constraint", ROOT / "deploy/jetson/constraints.txt", *(f"--platform={p}" for p in platforms)]
        done = subprocess.run([*command, *requirements(python, kernel)], capture_output=True, text=True, check=False)
    if done.returncode:
        print(done.stderr[-2000:])
    installs = [] if done.returncode else json.loads(done.stdout)["install"]
    wheels = {each["metadata"]["name"].lower(): each["metadata"]["version"] for each in installs}
    keeps_the_systems = not any(name.startswith(("opencv", "tensorrt")) for name in wheels)
    numpy = wheels.get("numpy", "none")
    figure = f"{len(wheels)}, numpy {numpy}"
    return report(f"JetPack {jetpack}: wheels", figure, "numpy 1.26", keeps_the_systems and numpy.startswith("1.26"))


if __name__ == "__main__":
    results = [resolves(jetpack) for jetpack in JETPACKS]
    sys.exit(0 if all(results) else 1)
