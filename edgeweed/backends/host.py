"""What this computer is, told from its files alone, so that it can be asked before any library is loaded."""

import contextlib
import os
import platform
from pathlib import Path

ROOT = Path("/")
_NVIDIA, _DISPLAY_CLASS = "0x10de", "0x03"


def is_jetson(root: Path = ROOT) -> bool:
    return "tegra" in platform.release() or os.path.exists(root / "etc/nv_tegra_release")


def has_nvidia_gpu(root: Path = ROOT) -> bool:
    """Even if its driver has not loaded, or this user may not open it."""
    if is_jetson(root) or os.path.exists(root / "dev/nvidia0"):
        return True
    cards = (card for card in root.glob("sys/bus/pci/devices/*") if read_text(card / "vendor") == _NVIDIA)
    return any(read_text(card / "class").startswith(_DISPLAY_CLASS) for card in cards)


def gpus_are_hidden() -> bool:
    """By the user, in the way that every CUDA program obeys."""
    return os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")


def cores_online(root: Path = ROOT) -> tuple[int, int]:
    """With the number that are present. Both are 0 where the system does not tell."""
    online, present = (read_text(root / "sys/devices/system/cpu" / name) for name in ("online", "present"))
    return (_count(online), _count(present)) if online and present else (0, 0)


def read_text(path: Path) -> str:
    """Empty for a file that is missing, a sensor that is asleep, or a process that has ended."""
    with contextlib.suppress(OSError), path.open("rb", buffering=0) as file:
        return (file.read() or b"").decode(errors="replace").strip()
    return ""


def _count(cores: str) -> int:
    """Of a list such as 0-3,8."""
    spans = (span.split("-") for span in cores.split(","))
    return sum(int(span[-1]) - int(span[0]) + 1 for span in spans)
