"""Built engines and their timing cache, on disk."""

import contextlib
import hashlib
import json
import logging
import os
import re
from collections.abc import Mapping
from pathlib import Path

from edgeweed.core.errors import first_line
from edgeweed.core.folders import replace_file

log = logging.getLogger(__name__)

ENGINES_KEPT = 24
_DIGEST_BYTES = hashlib.sha256().digest_size
_TARGET = r"trt[\w.+]+-[0-9a-f]{20}"
_ENGINE_NAME, _TIMINGS_NAME = re.compile(rf"[0-9a-f]{{20}}-{_TARGET}\.engine"), re.compile(rf"{_TARGET}\.timings")


class CacheFile:
    """A file that starts with a digest of its name and content, because TensorRT may crash on a damaged engine."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self) -> bytes:
        """Empty if the file is missing, damaged or was written under another name."""
        try:
            stored = self.path.read_bytes()
        except OSError:
            return b""
        content = stored[_DIGEST_BYTES:]
        if stored[:_DIGEST_BYTES] != self._digest(content):
            log.warning("%s is damaged, so it will be made again", self.path)
            return b""
        with contextlib.suppress(OSError):
            os.utime(self.path)  # pruning goes by this
        return content

    def write(self, content: bytes) -> None:
        """All or nothing, even if the power is cut. A full or read-only disk costs a rebuild, not the day's work."""
        try:
            replace_file(self.path, self._digest(content) + content)
        except OSError as error:
            log.warning("cannot write %s (%s), so the next start will build again", self.path, first_line(error))

    def delete(self) -> None:
        try:
            self.path.unlink(missing_ok=True)
        except OSError as error:
            log.warning("cannot delete %s (%s); delete it by hand", self.path, first_line(error))

    def _digest(self, content: bytes) -> bytes:
        return hashlib.sha256(self.path.name.encode() + content).digest()


class EngineCache:
    """Where one model's engine lies. All models built for the same target share the timings."""

    def __init__(self, folder: Path, graph: bytes, version: str, gpu: str, options: Mapping[str, object]) -> None:
        target = f"trt{version}-{_short_hash(json.dumps([gpu, options], sort_keys=True).encode())}"
        self._folder = folder
        self.engine = CacheFile(folder / f"{_short_hash(graph)}-{target}.engine")
        self.timings = CacheFile(folder / f"{target}.timings")

    def prune(self) -> None:
        """Delete the engines that have gone longest without use, and the timings of a target that has none left."""
        with contextlib.suppress(OSError):  # another process may be pruning too
            # This one is spared by name, since a Jetson with no battery starts with its clock in the past.
            others = [path for path in self._ours(_ENGINE_NAME) if path != self.engine.path]
            for path in sorted(others, key=os.path.getmtime, reverse=True)[ENGINES_KEPT - 1 :]:
                path.unlink()
            for path in self._ours(_TIMINGS_NAME):
                if path != self.timings.path and not any(self._folder.glob(f"*-{path.stem}.engine")):
                    path.unlink()

    def _ours(self, name: re.Pattern[str]) -> list[Path]:
        return [path for path in self._folder.iterdir() if name.fullmatch(path.name)]


def _short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]
