"""Tell the system which memory to take back, and which to leave with the process."""

import contextlib
import ctypes
import gc
import mmap
import platform
import re
from collections.abc import Iterator
from pathlib import Path

# Numba's compiler, and the readers of ONNX files. None of their code runs once the loops and the graphs are compiled.
_COMPILERS = re.compile(r"/(libllvmlite|onnx_cpp2py_export|libopenvino_\w+_frontend)[^/]*$")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # glibc's numbers for these settings
_MAPPING = re.compile(r"^(\w+)-(\w+) (\S+) \S+ \S+ \d+ +(.*)\n((?:[A-Z].*\n)+)", re.MULTILINE)


def release_start_up_memory() -> None:
    """Return the freed heap to the system, and let go of the compilers' code, which is read again if it is ever run.

    It takes some milliseconds and holds other threads up, so it belongs before the control loop starts.
    """
    gc.collect()
    libc = ctypes.CDLL(None)
    if hasattr(libc, "malloc_trim"):  # only glibc has it
        libc.malloc_trim(0)
    for start, end in _compilers_code():
        libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED)


def keep_freed_memory(most_bytes: int) -> None:
    """For work that makes large arrays over and over. glibc gives each back, and the kernel must clear it anew."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # the most that it allows
        mallopt(_M_TRIM_THRESHOLD, most_bytes)


def _compilers_code() -> Iterator[tuple[int, int]]:
    with contextlib.suppress(OSError):
        for start, end, access, path, sizes in _MAPPING.findall(Path("/proc/self/smaps").read_text(errors="replace")):
            if _COMPILERS.search(path) and "w" not in access and _is_as_in_its_file(sizes):
                yield int(start, 16), int(end, 16)


def _is_as_in_its_file(sizes: str) -> bool:
    """A page that the loader has changed is anonymous or swapped out, and the file could not give it again."""
    return re.findall(r"^(?:Anonymous|Swap): +(\d+)", sizes, re.MULTILINE) == ["0", "0"]
