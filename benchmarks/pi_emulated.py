"""A Raspberry Pi 4's first hour under qemu, on Debian 12's own Python, numpy and gpiod 1, as Raspberry Pi OS has them.

python -m benchmarks.pi_emulated FOLDER. It needs qemu-user-static, mmdebstrap, Debian's archive and the package index,
and takes minutes. Debian lacks picamera2, so a module of that name only loads the one of its parts that is compiled
for numpy 1. Exits with 1 on a miss.
"""

import subprocess
import sys
from pathlib import Path

from benchmarks.emulated import Emulated, cpu_files, draw_photos, emulate, write_files
from benchmarks.jetson_wheels import for_arm

PYTHON, KERNEL, GLIBC = "3.11", "6.12.25+rpt-rpi-v8", 36
PACKAGES = "python3,python3-venv,python3-numpy,python3-libgpiod,libstdc++6,ca-certificates"
SIMPLEJPEG = "simplejpeg==1.6.6"


def fetch(target: Path, wheel: str) -> None:
    options = [*for_arm(PYTHON, GLIBC, target), "--no-deps", "--no-compile"]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, wheel], check=True)


def flash(folder: Path) -> None:
    root = folder / "root"
    options = ["--variant=extract", "--architectures=arm64", f"--include={PACKAGES}"]
    subprocess.run(["mmdebstrap", *options, "bookworm", root], check=True)
    write_files(root, cpu_files(0xD08, online=4, present=4))
    libraries = ":".join(f"{root}/usr/lib/aarch64-linux-gnu/{name}" for name in ("", "blas", "lapack"))
    emulate(root / f"usr/bin/python{PYTHON}", "cortex-a72", KERNEL, root, libraries)
    (folder / "bin").mkdir()
    (folder / "bin/python3").symlink_to(root / "usr/bin/python3")
    fetch(packages := root / "usr/lib/python3/dist-packages", SIMPLEJPEG)
    (packages / "picamera2.py").write_text("from simplejpeg import encode_jpeg as Picamera2\n")
    fetch(folder / "numpy2", "numpy>=2")
    draw_photos(folder)


def first_hour(pi: Emulated) -> list[bool]:
    edgeweed, python = ".venv/bin/edgeweed", ".venv/bin/python"
    (pi.folder / "robot.toml").unlink(missing_ok=True)
    pi.check_out()
    versions = f'{python} -c "import gpiod, numpy, picamera2; print(numpy.__version__, gpiod.api_version)"'
    precision = f"{python} -c \"import edgeweed; see = edgeweed.load('starter'); print(see.backend, see.precision)\""
    return [
        pi.expect("install", "source/deploy/pi/make_venv.sh .venv", 0),
        pi.expect("the system's picamera2 loads, beside gpiod 2", versions, 0, "1.26.", " 2."),
        pi.expect("init", f"{edgeweed} init --preset owl", 0),
        pi.expect("starter is INT8 on ONNX Runtime", precision, 0, "onnxruntime int8"),
        pi.expect("detect", f"{edgeweed} detect photos/0.png --model starter", 0, "cells hold weed"),
        pi.expect(
            "bridge says that there is no header", f"{edgeweed} bridge robot.toml </dev/null", 2, "no Raspberry Pi"
        ),
        pi.expect(
            "control: numpy 2 breaks picamera2", f"PYTHONPATH=numpy2 {edgeweed} run robot.toml", 2, "make_venv.sh"
        ),
    ]


if __name__ == "__main__":
    place = Path(sys.argv[1]).absolute()
    if not (place / "photos").exists():
        place.mkdir(exist_ok=True)
        flash(place)
    sys.exit(0 if all(first_hour(Emulated(place, place / "bin"))) else 1)
