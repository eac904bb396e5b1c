"""One MCAP file. After each sync it is whole, and any reader opens it, however the process then ends."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import IO, cast

from mcap.data_stream import RecordBuilder
from mcap.records import DataEnd, Footer
from mcap.writer import MCAP0_MAGIC, Writer

from edgeweed.recording.folder import LIBRARY
from edgeweed.recording.schemas import schema_of

RECORDING_VERSION = 1
_NO_LIMIT = 1 << 40  # a chunk ends only at a sync, so that no entry's messages are parted


def _ending() -> bytes:
    """Of a file with no index."""
    builder = RecordBuilder()
    DataEnd(0).write(builder)
    Footer(0, 0, 0).write(builder)
    return bytes(builder.end()) + MCAP0_MAGIC


class _Pending:
    """What the writer has made since the last sync."""

    def __init__(self) -> None:
        self.offset, self.data = 0, bytearray()

    def write(self, data: bytes) -> None:
        self.data += data

    def tell(self) -> int:
        return self.offset + len(self.data)

    def flush(self) -> None:
        """`PartFile.sync` does that."""


class PartFile:
    """Any method may raise OSError. Then call `abandon`."""

    def __init__(self, path: Path, about: Mapping[str, str]) -> None:
        self._path, self._pending = path, _Pending()
        self._channels: dict[str, int] = {}
        self._writer = Writer(cast(IO[bytes], self._pending), chunk_size=_NO_LIMIT)
        self._writer.start(library=LIBRARY)
        self._writer.add_metadata(LIBRARY, {"version": str(RECORDING_VERSION), **about})
        self._file = path.open("xb", buffering=0)

    @property
    def size_bytes(self) -> int:
        return self._pending.offset

    def add(self, topic: str, number: int, unix_ns: int, data: bytes) -> None:
        if topic not in self._channels:
            name, schema = schema_of(topic)
            schema_id = self._writer.register_schema(name, "jsonschema", schema)
            self._channels[topic] = self._writer.register_channel(topic, "json", schema_id)
        self._writer.add_message(self._channels[topic], unix_ns, data, unix_ns, number % 2**32)

    def sync(self) -> None:
        self._writer.flush()
        self._write(_ending())

    def close(self) -> None:
        self._writer.finish()
        self._write(b"")
        self._file.close()

    def abandon(self) -> None:
        """Cut it back to its last sync."""
        with contextlib.suppress(OSError), self._file:
            if self.size_bytes:
                self._file.truncate(self.size_bytes + os.pwrite(self._file.fileno(), _ending(), self.size_bytes))
            else:
                self._path.unlink()

    def _write(self, ending: bytes) -> None:
        """The next write goes over the ending."""
        pending = self._pending
        self._file.seek(pending.offset)
        rest = memoryview(pending.data + ending)
        while rest:
            rest = rest[self._file.write(rest) :]
        os.fsync(self._file.fileno())
        if not pending.offset:  # or a power cut could lose the file's name
            folder = os.open(self._path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
        pending.offset, pending.data = pending.tell(), bytearray()
