"""Read a file that the user names, which may turn out to be a device, a pipe or far too large."""

import os
import stat
from pathlib import Path

from edgeweed.core.errors import InputError

_BLOCK_BYTES = 1 << 20


def read_input(path: Path, kind: str, max_bytes: int, mend: str) -> bytes:
    """`kind` is such as "a config", and `mend` is for one that is too large. Raises OSError too.

    A pipe is read like a file, so that a shell's <(...) works.
    """
    size = f"{max_bytes >> 20} MB" if max_bytes >> 20 else f"{max_bytes >> 10} kB"
    too_large = InputError(f"{path} is over the limit of {size} for {kind}; {mend}")
    if not (is_pipe := path.is_fifo()):
        check_plain_file(path, kind)
    if path.stat().st_size > max_bytes:
        raise too_large
    # Without O_NONBLOCK, opening a pipe that nothing writes to would wait for ever.
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        os.set_blocking(file.fileno(), True)
        blocks, count = [], 0
        while block := file.read(max(_BLOCK_BYTES, os.fstat(file.fileno()).st_size)):
            blocks.append(block)
            if (count := count + len(block)) > max_bytes:
                raise too_large
    if is_pipe and not count:
        raise InputError(f"{path} is a pipe with nothing in it; give {kind} as a file")
    return b"".join(blocks)


def check_plain_file(path: Path, kind: str) -> None:
    """For what a library opens itself, or must seek in. The caller explains a missing file or a folder."""
    try:
        mode = path.stat().st_mode
    except OSError:
        return
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
        raise InputError(
            f"{path} is a {'pipe' if stat.S_ISFIFO(mode) else 'device'}, not a file; give {kind} as a file"
        )
