"""Built engines and their timing cache, on disk."""

import hashlib
import json
import logging
from collections.abc import Mapping
from pathlib import Path

from edgeweed.core.errors import first_line
from edgeweed.core.folders import replace_file

log = logging.getLogger(__name__)

_DIGEST_BYTES = hashlib.sha256().digest_size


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
        self.engine = CacheFile(folder / f"{_short_hash(graph)}-{target}.engine")
        self.timings = CacheFile(folder / f"{target}.timings")


def _short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]
