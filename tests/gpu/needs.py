"""The tools and bindings that the GPU tests need."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.gpu.double_cuda import LIBCUDA_SOURCE
from tests.support import need

ROOT = Path(__file__).resolve().parents[2]
# The bindings that Jetsons have were never built for the newest Pythons, so `make test-jetpack6` tries those.
ON_JETPACK_PYTHON = sys.version_info[:2] == (3, 10)


def need_module(module: str, package: str) -> None:
    need(importlib.util.find_spec(module), f"{package} is not installed")


def wheel(package: str, version: str) -> Path:
    """A folder that holds one version of a package. Several are needed, so they cannot share the environment."""
    folder = ROOT / ".venv-bindings" / sys.implementation.cache_tag / f"{package}-{version}"
    if not (folder / ".installed").exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--no-deps", "--only-binary=:all:"]
        done = subprocess.run([*pip, "--target", folder, f"{package}=={version}"], capture_output=True, text=True)
        need(done.returncode == 0, f"pip cannot install {package} {version}: {done.stderr[-300:]}")
        (folder / ".installed").touch()
    return folder


def compile_library(source: str, path: Path) -> None:
    need(shutil.which("cc"), "there is no C compiler")
    command = ["cc", "-shared", "-fPIC", f"-Wl,-soname,{path.name}", "-o", path, "-x", "c", "-"]
    subprocess.run(command, input=source, text=True, check=True)


def double_driver(folder: Path) -> dict[str, str]:
    """The variable that lets a process find the double's libcuda."""
    need_module("cuda", "cuda-bindings")
    compile_library(LIBCUDA_SOURCE, folder / "libcuda.so.1")
    return {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("LD_LIBRARY_PATH")]))}


def python(*arguments: object, **variables: object) -> subprocess.CompletedProcess:
    """Run Python apart, because a native library can be loaded only once in a process and never unloaded."""
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
