"""An Arm computer under qemu, for the benchmarks of a first hour on one."""

import os
import shutil
import subprocess
from pathlib import Path

import cv2

from benchmarks.jetson_wheels import ROOT
from benchmarks.report import report
from edgeweed.perception.reference import drawn_plants


def script(path: Path, line: str) -> None:
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)


def cpu_files(part: int, online: int, present: int) -> dict[str, str]:
    """What the kernel says of its cores. ONNX Runtime crashes as it loads if it reads the host's."""
    core = "processor\t: {}\nCPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: {:#x}\n\n"
    return {
        "proc/cpuinfo": "".join(core.format(number, part) for number in range(online)),
        "sys/devices/system/cpu/online": f"0-{online - 1}\n",
        "sys/devices/system/cpu/present": f"0-{present - 1}\n",
        "sys/devices/system/cpu/possible": f"0-{present - 1}\n",
        "sys/devices/system/cpu/kernel_max": "255\n",
    }


def write_files(root: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def emulate(python: Path, cpu: str, kernel: str, root: Path, libraries: str) -> None:
    """Put a script that starts qemu in this Python's place, so that the processes which it starts are emulated too."""
    binary = python.rename(python.with_name("python.aarch64"))
    qemu = f'qemu-aarch64-static -cpu {cpu} -r {kernel} -L "{root}" -E LD_LIBRARY_PATH="{libraries}"'
    script(python, f'exec {qemu} -0 "$0" "{binary}" "$@"')


def draw_photos(folder: Path) -> None:
    (folder / "photos").mkdir()
    for seed in range(30):
        cv2.imwrite(str(folder / f"photos/{seed}.png"), drawn_plants(seed, 240, 320))


class Emulated:
    """`programs` is the folder that has its Python."""

    def __init__(self, folder: Path, programs: Path) -> None:
        self.folder, self._programs = folder, programs

    def run(self, line: str) -> subprocess.CompletedProcess[str]:
        """pip compiles nothing ahead. Python compiles what it imports later, which is quicker here."""
        variables = os.environ | {
            "PATH": f"{self._programs}:{os.environ['PATH']}",
            "PYTHONPATH": "",
            "PIP_COMPILE": "0",
        }
        return subprocess.run(line, shell=True, cwd=self.folder, env=variables, capture_output=True, text=True)

    def expect(self, name: str, line: str, status: int, *words: str) -> bool:
        done = self.run(line)
        said = done.stdout + done.stderr
        (self.folder / f"{name.replace(' ', '-')}.log").write_text(said)
        is_right = done.returncode == status and all(word in said for word in words) and "Traceback" not in said
        if not is_right:
            print(said[-3000:])
        return report(name, f"exit {done.returncode}", f"exit {status}", is_right)

    def check_out(self) -> None:
        """Copy this checkout to `source`, so that pip builds there."""
        shutil.rmtree(source := self.folder / "source", ignore_errors=True)
        for name in ("edgeweed", "deploy"):
            shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
        for name in ("pyproject.toml", "README.md"):
            shutil.copy(ROOT / name, source)
