"""A run on disk: its parts, within the folder's limit. A failure costs what was being written, and it tries again."""

import contextlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from edgeweed.config.services import RecordSettings
from edgeweed.core.errors import first_line
from edgeweed.recording.folder import check_free, make_room, new_run, part_path
from edgeweed.recording.part import PartFile
from edgeweed.recording.schemas import CONFIG

_LARGEST_PART_BYTES = 128_000_000
_LONGEST_PART_NS = 600 * 10**9  # a part's index is held in memory until it ends
_PARTS_AT_LEAST = 8
_INDEX_BYTES = 1000  # that each sync adds to a part's end, and each message's own
_MESSAGE_BYTES = 50


@dataclass(frozen=True)
class Packet:
    """One entry's messages. They are kept or lost together, and a missing number shows the loss."""

    number: int
    unix_ns: int
    messages: list[tuple[str, bytes]]
    config: bytes  # the message of the config that holds from here on

    @property
    def size_bytes(self) -> int:
        return sum(len(data) + _MESSAGE_BYTES for _, data in self.messages)


class Store:
    def __init__(self, settings: RecordSettings, when: str, about: Mapping[str, str], prunes: bool) -> None:
        self._prunes = prunes
        self._folder, self._when, self._about = Path(settings.folder), when, about
        self._most_bytes = settings.max_mb * 1e6
        self._part_bytes = min(_LARGEST_PART_BYTES, self._most_bytes / _PARTS_AT_LEAST)
        self._part: PartFile | None = None
        self._run, self._parts, self._config = "", 0, b""
        self._begun_ns = self._unsynced_bytes = self._index_bytes = 0
        self.path: Path | None = None  # of the newest part
        self.failure: str | None = None

    def write(self, packets: Iterable[Packet], last: bool = False) -> None:
        """When it returns they are on the disk itself, unless there is a `failure`."""
        try:
            for packet in packets:
                self._add(packet)
            if self._part:
                check_free(self._folder)
                self._part.close() if last else self._part.sync()
                self._unsynced_bytes, self._index_bytes = 0, self._index_bytes + _INDEX_BYTES
                self.failure = None
        except OSError as error:
            if self._part:
                self._part.abandon()
            self._part = None
            self.failure = f"nothing is being recorded in {self._folder}: {first_line(error)}; spraying goes on"

    def delete(self) -> None:
        """This run's own parts."""
        for number in range(1, self._parts + 1) if self._run else ():
            with contextlib.suppress(OSError):
                part_path(self._folder, self._run, number).unlink()

    def _add(self, packet: Packet) -> None:
        part = self._part
        size_bytes = part.size_bytes + self._unsynced_bytes + self._index_bytes + packet.size_bytes if part else 0
        if not part or size_bytes > self._part_bytes or packet.unix_ns - self._begun_ns > _LONGEST_PART_NS:
            part = self._next_part(packet)
        if packet.config is not self._config:
            self._config = packet.config
            part.add(CONFIG, packet.number, packet.unix_ns, packet.config)
        for topic, data in packet.messages:
            part.add(topic, packet.number, packet.unix_ns, data)
        self._unsynced_bytes += packet.size_bytes

    def _next_part(self, first: Packet) -> PartFile:
        if self._part:
            self._part.close()
            self._part = None
        self._folder.mkdir(parents=True, exist_ok=True)
        if self._prunes:
            make_room(self._folder, self._most_bytes - max(self._part_bytes, first.size_bytes))
        check_free(self._folder)
        self._begun_ns, self._unsynced_bytes, self._index_bytes, self._config = first.unix_ns, 0, 0, b""
        while self._part is None:
            run, self._parts = self._run or new_run(self._folder, self._when), self._parts + 1 if self._run else 1
            with contextlib.suppress(FileExistsError):  # another recorder has just taken this run's number
                self._part = PartFile(path := part_path(self._folder, run, self._parts), self._about)
        self._run, self.path = run, path
        return self._part
