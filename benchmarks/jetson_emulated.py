"""A Jetson's first hour under qemu: JetPack 6's Python and wheels, with 8 of 12 cores online as an AGX Orin ships.

python -m benchmarks.jetson_emulated FOLDER. It needs qemu-user-static, micromamba and the package index, and takes
minutes. Nothing stands in for the GPU, so this is also a Jetson whose driver has not loaded. Exits with 1 on a miss.
"""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import cv2

from benchmarks.jetson_wheels import JETPACKS, ROOT, for_jetson
from benchmarks.report import report
from edgeweed.perception.reference import drawn_plants

PYTHON, KERNEL, _ = JETPACKS["6"]
SYSTEM_WHEELS = ("numpy==1.21.5", "opencv-python-headless==4.8.0.76")  # JetPack's versions, from PyPI
UNSOUND_WHEEL = "onnxruntime==1.23.2"  # the newest for this Python
CORE = "processor\t: {}\nCPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: 0xd42\n\n"
ORIN_FILES = {
    "proc/cpuinfo": "".join(map(CORE.format, range(8))),
    "sys/devices/system/cpu/online": "0-7\n",
    "sys/devices/system/cpu/present": "0-11\n",
    "sys/devices/system/cpu/possible": "0-11\n",
    "sys/devices/system/cpu/kernel_max": "255\n",
    "etc/nv_tegra_release": "# R36 (release), REVISION: 4.3\n",
    "etc/nvpmodel.conf": "< POWER_MODEL ID=0 NAME=MAXN >\n< POWER_MODEL ID=2 NAME=MODE_30W >\n",
}


def script(path: Path, line: str) -> None:
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)


def fetch(target: Path, *wheels: str) -> None:
    options = [*for_jetson("6", target), "--no-deps", "--no-compile", "--ignore-requires-python"]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, *wheels], check=True)


def flash(folder: Path) -> None:
    """Its Python is a script that starts qemu, so that the processes which it starts are emulated too."""
    system, root = folder / "system", folder / "root"
    packages = [f"python={PYTHON}", "sysroot_linux-aarch64=2.34", "libstdcxx"]
    options = ["--quiet", "--yes", "--prefix", system, "--platform", "linux-aarch64", "--channel", "conda-forge"]
    subprocess.run(["micromamba", "create", *options, *packages], check=True)
    for name, text in ORIN_FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    for name in ("lib", "lib64"):
        (root / name).symlink_to(system / "aarch64-conda-linux-gnu/sysroot/lib64")
    binary = (python := system / f"bin/python{PYTHON}").rename(system / "bin/python.aarch64")
    qemu = f'qemu-aarch64-static -cpu cortex-a76 -r {KERNEL} -L "{root}" -E LD_LIBRARY_PATH="{system}/lib"'
    script(python, f'exec {qemu} -0 "$0" "{binary}" "$@"')
    script(system / "bin/nvpmodel", "echo 'NV Power Mode: MODE_30W'")
    fetch(packages_folder := system / f"lib/python{PYTHON}/site-packages", *SYSTEM_WHEELS)
    shutil.rmtree(next(packages_folder.glob("opencv*.dist-info")))  # pip does not know of JetPack's
    fetch(folder / "unsound", UNSOUND_WHEEL)
    (folder / "photos").mkdir()
    for seed in range(30):
        cv2.imwrite(str(folder / f"photos/{seed}.png"), drawn_plants(seed, 240, 320))


class Jetson:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def run(self, line: str) -> subprocess.CompletedProcess[str]:
        variables = os.environ | {"PATH": f"{self.folder}/system/bin:{os.environ['PATH']}", "PYTHONPATH": ""}
        return subprocess.run(line, shell=True, cwd=self.folder, env=variables, capture_output=True, text=True)

    def expect(self, name: str, line: str, status: int, *words: str) -> bool:
        done = self.run(line)
        said = done.stdout + done.stderr
        (self.folder / f"{name.replace(' ', '-')}.log").write_text(said)
        is_right = done.returncode == status and all(word in said for word in words) and "Traceback" not in said
        if not is_right:
            print(said[-3000:])
        return report(name, f"exit {done.returncode}", f"exit {status}", is_right)

    def install(self) -> bool:
        """As docs/gpu.md has it. Python compiles what it imports later, which is quicker here."""
        shutil.rmtree(source := self.folder / "source", ignore_errors=True)
        shutil.copytree(ROOT / "edgeweed", source / "edgeweed", ignore=shutil.ignore_patterns("__pycache__"))
        for name in ("pyproject.toml", "README.md"):
            shutil.copy(ROOT / name, source)
        lines = "python3 -m venv --system-site-packages .venv", ".venv/bin/pip install --upgrade pip"
        first = "" if (self.folder / ".venv").exists() else " && ".join((*lines, ""))
        return self.expect("install", f"{first}.venv/bin/pip install --no-compile ./source", 0)


def first_hour(jetson: Jetson) -> list[bool]:
    edgeweed, unsound, hidden = ".venv/bin/edgeweed", "PYTHONPATH=unsound", "CUDA_VISIBLE_DEVICES="
    (config := jetson.folder / "robot.toml").unlink(missing_ok=True)
    results = [jetson.install(), jetson.expect("init", f"{edgeweed} init", 0)]
    text = config.read_text().replace('"/dev/video0"', '"photos"').replace('"weeds.onnx"', '"starter"')
    config.write_text(text)
    (jetson.folder / "cpu.toml").write_text(text.replace("[perception]\n", '[perception]\nbackend = "cpu"\n'))
    versions = '.venv/bin/python -c "import cv2, numpy; print(cv2.__file__, numpy.__version__)"'
    detect = f"{edgeweed} detect photos/0.png --model starter"
    bare_import, aborted = f"{unsound} .venv/bin/python -c 'import onnxruntime'", 128 + signal.SIGABRT
    results += [
        jetson.expect("the system's OpenCV loads", versions, 0, "system/lib", " 1.26."),
        jetson.expect("doctor names each mend", f"{edgeweed} doctor", 1, "no usable NVIDIA GPU", "sudo nvpmodel -m 0"),
        jetson.expect("detect names the missing driver", detect, 2, "no usable NVIDIA GPU", "back end cpu"),
        jetson.expect("detect on the CPU", f"{detect} --backend cpu", 0, "cells hold weed"),
        jetson.expect("sim on the CPU", f"{edgeweed} sim cpu.toml --metres 1 --fps 10 --json", 0),
        jetson.expect("each precision on the CPU", f"{hidden} {edgeweed} doctor --backends", 0, "starter-fp16 on onnx"),
        jetson.expect("control: onnxruntime 1.23 aborts", bare_import, aborted),
        jetson.expect(
            "with it, detect names the mend", f"{unsound} {detect} --backend cpu", 2, "8 of the 12", "nvpmodel"
        ),
    ]
    return results


if __name__ == "__main__":
    place = Path(sys.argv[1]).absolute()
    if not (place / "photos").exists():
        flash(place)
    sys.exit(0 if all(first_hour(Jetson(place))) else 1)
