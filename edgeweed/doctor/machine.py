"""The computer: its ports, power mode, temperature and disk. No port is opened, since that resets an Arduino."""

import contextlib
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from edgeweed.backends.host import read_text
from edgeweed.config.camera import is_path
from edgeweed.config.robot import Config
from edgeweed.core.priority import BRIDGE_PRIORITY, raise_priority
from edgeweed.doctor.finding import Finding

_HOT_C = 80.0  # a Jetson and a Raspberry Pi slow themselves down not far above this
_LEAST_FREE_MB = 500
_UNSTABLE = re.compile(r"/dev/tty(USB|ACM)\d+")


def ports(config: Config) -> Iterator[Finding]:
    odometry, boards = config.odometry, config.board.all_ports
    named = {
        **{f"board {number}" if len(boards) > 1 else "board": port for number, port in enumerate(boards, 1)},
        "second encoder": odometry.right_port,
        "heading": odometry.heading_port,
        "position": odometry.position_port,
    }
    named["odometry"] = odometry.port if odometry.source in ("nmea", "encoder") else ""
    for name, port in named.items():
        check = f"{name} port"
        if not (port and is_path(port)):
            continue
        if not os.path.exists(port):
            yield Finding(check, "failed", f"{port} does not exist", "plug it in, and look in /dev/serial/by-id/")
        elif not Path(port).is_char_device():
            yield Finding(check, "failed", f"{port} is not a serial device", "look in /dev/serial/by-id/ for its name")
        elif not os.access(port, os.R_OK | os.W_OK):
            mend = "sudo usermod -aG dialout $USER, and log in again"
            yield Finding(check, "failed", f"this user may not open {port}", mend)
        elif _UNSTABLE.fullmatch(port):
            mend = "use its link in /dev/serial/by-id/, or deploy/udev"
            yield Finding(check, "warning", f"{port} may be another device after a restart", mend)
        else:
            yield Finding(check, "ok", f"{port} can be opened")


def brltty(root: Path) -> Finding:
    """Ubuntu's braille service takes the CH340 of relay boards and Arduino clones for a display."""
    rules = [path for folder in ("usr/lib", "lib") for path in root.glob(f"{folder}/udev/rules.d/*brltty*.rules")]
    active = any(
        "1a86" in read_text(path) and not os.path.lexists(root / "etc/udev/rules.d" / path.name) for path in rules
    )
    if active or any(read_text(path) == "brltty" for path in root.glob("proc/[0-9]*/comm")):
        mend = "unless you use a braille display: sudo apt remove brltty"
        return Finding("brltty", "warning", "it can take CH340 serial ports away", mend)
    return Finding("brltty", "ok", "it claims no port")


def priority() -> Finding:
    with ThreadPoolExecutor(1) as trial:  # on a thread of its own, which keeps whatever it is given
        is_real_time = trial.submit(raise_priority, BRIDGE_PRIORITY).result()
    if is_real_time:
        return Finding("priority", "ok", "the bridge and the control thread may run in real time")
    found = "this user may not run in real time, so a busy computer can make shots late"
    mend = f"run it as the service, or give this user rtprio {BRIDGE_PRIORITY} in /etc/security/limits.conf"
    return Finding("priority", "warning", found, mend)


def power(root: Path) -> Finding:
    if shutil.which("nvpmodel"):
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            said = subprocess.run(["nvpmodel", "-q"], capture_output=True, text=True, timeout=10, check=False).stdout
            if mode := re.search(r"Power Mode: *(\S+)", said):
                return _jetson_mode(mode[1], read_text(root / "etc/nvpmodel.conf"))
    policies = list(root.glob("sys/devices/system/cpu/cpufreq/policy*"))
    # Intel's and AMD's own drivers call their ordinary, dynamic mode powersave.
    slow = [
        p
        for p in policies
        if read_text(p / "scaling_governor") == "powersave" and "pstate" not in read_text(p / "scaling_driver")
    ]
    if slow:
        return Finding(
            "power mode", "warning", "the CPU is held at its lowest clock", "sudo cpupower frequency-set -g performance"
        )
    if not policies:
        return Finding("power mode", "unknown", "this machine does not tell")
    return Finding("power mode", "ok", f"the CPU's governor is {read_text(policies[0] / 'scaling_governor')}")


def _jetson_mode(mode: str, conf: str) -> Finding:
    def rank(name: str) -> tuple[bool, int, int]:
        watts = re.search(r"(\d+)W", name)
        return "MAXN" in name, int(watts[1]) if watts else 0, "SUPER" in name

    modes = {name: number for number, name in re.findall(r"(?m)^\s*<\s*POWER_MODEL\s+ID=(\d+)\s+NAME=(\S+?)\s*>", conf)}
    best = max(modes, key=rank, default=mode)
    if rank(best) > rank(mode):
        return Finding("power mode", "warning", f"{mode}, where {best} is faster", f"sudo nvpmodel -m {modes[best]}")
    return Finding("power mode", "ok", mode)


def temperature(root: Path) -> Finding:
    readings = (read_text(path) for path in root.glob("sys/class/thermal/thermal_zone*/temp"))
    if not (degrees := [int(text) / 1000 for text in readings if text.isdecimal()]):
        return Finding("temperature", "unknown", "this machine does not tell")
    if max(degrees) >= _HOT_C:
        return Finding("temperature", "warning", f"{max(degrees):.0f} C", "shade the computer, and clean its fan")
    return Finding("temperature", "ok", f"{max(degrees):.0f} C")


def disk(config: Config, home: Path) -> Finding:
    folder = Path(config.record.folder) if config.record else home
    there = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    if config.record and not (there.is_dir() and os.access(there, os.W_OK)):
        return Finding("disk", "failed", f"{folder} cannot be written", "choose another [record] folder")
    free_mb = shutil.disk_usage(there).free / 1e6
    used_mb = sum(path.stat().st_size for path in folder.glob("*.mcap")) / 1e6 if config.record else 0
    needed_mb = _LEAST_FREE_MB + (max(0, config.record.max_mb - used_mb) if config.record else 0)
    if free_mb < needed_mb:
        mend = "free some space" + (", or lower [record] max_mb" if config.record else "")
        return Finding("disk", "warning", f"{free_mb:,.0f} MB are free, and {needed_mb:,.0f} MB may be needed", mend)
    return Finding("disk", "ok", f"{free_mb:,.0f} MB are free")
