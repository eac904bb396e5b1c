"""A Jetson's first hour under qemu: JetPack 6's Python and wheels, with 8 of 12 cores online as an AGX Orin ships.

python -m benchmarks.jetson_emulated FOLDER. It needs qemu-user-static, micromamba and the package index, and takes
minutes. Nothing stands in for the GPU, so this is also a Jetson whose driver has not loaded. Exits with 1 on a miss.
"""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

from benchmarks.emulated import Emulated, cpu_files, draw_photos, emulate, script, write_files
from benchmarks.jetson_wheels import JETPACKS, for_jetson

PYTHON, KERNEL, _ = JETPACKS["6"]
SYSTEM_WHEELS = ("numpy==1.21.5", "opencv-python-headless==4.8.0.76")  # JetPack's versions, from PyPI
UNSOUND_WHEEL = "onnxruntime==1.23.2"  # the newest for this Python
ORIN_FILES = cpu_files(0xD42, online=8, present=12) | {
    "etc/nv_tegra_release": "# R36 (release), REVISION: 4.3\n",
    "etc/nvpmodel.conf": "< POWER_MODEL ID=0 NAME=MAXN >\n< POWER_MODEL ID=2 NAME=MODE_30W >\n",
}


def fetch(target: Path, *wheels: str) -> None:
    options = [*for_jetson("6", target), "--no-deps", "--no-compile", "--ignore-requires-python"]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, *wheels], check=True)


def flash(folder: Path) -> None:
    system, root = folder / "system", folder / "root"
    packages = [f"python={PYTHON}", "sysroot_linux-aarch64=2.34", "libstdcxx"]
    options = ["--quiet", "--yes", "--prefix", system, "--platform", "linux-aarch64", "--channel", "conda-forge"]
    subprocess.run(["micromamba", "create", *options, *packages], check=True)
    write_files(root, ORIN_FILES)
    for name in ("lib", "lib64"):
        (root / name).symlink_to(system / "aarch64-conda-linux-gnu/sysroot/lib64")
    emulate(system / f"bin/python{PYTHON}", "cortex-a76", KERNEL, root, f"{system}/lib")
    script(system / "bin/nvpmodel", "echo 'NV Power Mode: MODE_30W'")
    fetch(packages_folder := system / f"lib/python{PYTHON}/site-packages", *SYSTEM_WHEELS)
    shutil.rmtree(next(packages_folder.glob("opencv*.dist-info")))  # pip does not know of JetPack's
    fetch(folder / "unsound", UNSOUND_WHEEL)
    draw_photos(folder)


def install(jetson: Emulated) -> bool:
    """As docs/gpu.md has it."""
    jetson.check_out()
    lines = "python3 -m venv --system-site-packages .venv", ".venv/bin/pip install --upgrade pip"
    first = "" if (jetson.folder / ".venv").exists() else " && ".join((*lines, ""))
    return jetson.expect("install", f"{first}.venv/bin/pip install ./source", 0)


def first_hour(jetson: Emulated) -> list[bool]:
    edgeweed, unsound, hidden = ".venv/bin/edgeweed", "PYTHONPATH=unsound", "CUDA_VISIBLE_DEVICES="
    (config := jetson.folder / "robot.toml").unlink(missing_ok=True)
    results = [install(jetson), jetson.expect("init", f"{edgeweed} init", 0)]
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
    sys.exit(0 if all(first_hour(Emulated(place, place / "system/bin"))) else 1)
