"""Read a run's messages in the order in which they happened, as far as its files go."""

import json
import logging
import struct
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from mcap.exceptions import McapError
from mcap.records import Channel, Chunk, DataEnd, McapRecord, Message, Metadata
from mcap.stream_reader import StreamReader, breakup_chunk
from mcap.writer import MCAP0_MAGIC
from pydantic_core import from_json
from zstandard import ZstdError, frame_content_size

from edgeweed.core.errors import InputError, first_line
from edgeweed.core.inputs import check_plain_file
from edgeweed.recording.folder import LIBRARY, find_runs, run_of
from edgeweed.recording.messages import Values, read_image
from edgeweed.recording.part import RECORDING_VERSION
from edgeweed.recording.schemas import GROUND, IMAGE, PULSES, STEP, family

log = logging.getLogger(__name__)

GAP = "gap"  # as a topic: what came between the last message and the next is not there
_MAX_RECORD_BYTES = 256 << 20
# These are most of a recording. The faster parser refuses a lone surrogate, which a file's name can put in the rest.
_PARSERS: dict[str, Callable[[bytes], Values]] = dict.fromkeys((STEP, PULSES, GROUND), from_json)
_BROKEN = (McapError, ZstdError, struct.error, ValueError, RuntimeError, OverflowError, KeyError)


class Item(NamedTuple):
    topic: str  # an image's has no camera number
    unix_s: float
    values: Values


class Recording:
    def __init__(self, path: Path) -> None:
        """`path` is any part of a run, or a folder, for its newest run that got as far as a control step."""
        runs = find_runs(path)
        for parts in runs if len(runs) > 1 else ():
            self._choose(parts)
            with self.reading():
                if any(item.topic == STEP for item in self.items([STEP])):
                    return
        self._choose(runs[0])

    def _choose(self, parts: list[Path]) -> None:
        self.parts = parts
        self.name = run_of(self.parts[0])
        self.started = ""  # by the robot's clock
        self.about: dict[str, str] = {}  # the first part's metadata, once it has been read
        self.cut_short: set[str] = set()  # the parts that end before their time

    def items(self, topics: Collection[str]) -> Iterator[Item]:
        last = 0
        for part in self.parts:
            channels: dict[int, str] = {}
            for record in self._records(part):
                if isinstance(record, Channel):
                    channels[record.id] = family(record.topic)
                elif isinstance(record, Message):
                    if (record.sequence - last) % 2**32 > 1:
                        yield Item(GAP, record.log_time / 1e9, {})
                    last = record.sequence
                    if (topic := channels.get(record.channel_id)) in topics and topic:
                        yield Item(topic, record.log_time / 1e9, _PARSERS.get(topic, json.loads)(record.data))

    def images(self) -> Iterator[np.ndarray]:
        with self.reading():
            yield from (read_image(item.values) for item in self.items([IMAGE]) if item.topic == IMAGE)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Around whatever takes the items in, for a file that passes its checksums and still is not as we write it."""
        try:
            yield
        except InputError:
            raise
        except (LookupError, TypeError, ValueError, ArithmeticError, AttributeError, zlib.error) as error:
            cause = f"{type(error).__name__}: {first_line(error)}"
            raise InputError(f"{self.name} holds a message that edgeweed did not write ({cause})") from None

    def _records(self, part: Path) -> Iterator[McapRecord]:
        foreign = InputError(f"{part} is not an edgeweed recording; give a file from the folder that [record] names")
        is_ours = False
        check_plain_file(part, "a recording")
        try:
            with part.open("rb") as file:
                if not MCAP0_MAGIC.startswith(file.read(len(MCAP0_MAGIC))):
                    raise foreign
                file.seek(0)
                for record in StreamReader(file, emit_chunks=True, record_size_limit=_MAX_RECORD_BYTES).records:
                    if isinstance(record, Metadata) and record.name == LIBRARY:
                        is_ours = self._take_about(part, record.metadata)
                    elif not is_ours and isinstance(record, Chunk | Message | DataEnd):
                        raise foreign
                    elif isinstance(record, DataEnd):
                        return
                    yield from _unpack(record) if isinstance(record, Chunk) else [record]
        except InputError:
            raise
        except OSError as error:
            raise InputError(f"cannot read {part}: {first_line(error)}; check the path") from None
        except _BROKEN:
            if part.name not in self.cut_short:
                log.warning("%s is cut off or damaged, and is read as far as it goes", part)
            self.cut_short.add(part.name)

    def _take_about(self, part: Path, about: dict[str, str]) -> bool:
        if about.get("version") != str(RECORDING_VERSION):
            version = about.get("version", "")[:20]
            raise InputError(f"{part} is of version {version!r}, not {RECORDING_VERSION}; upgrade edgeweed")
        self.about = self.about or about
        self.started = self.started or about.get("started", "")
        return True


def _unpack(chunk: Chunk) -> list[McapRecord]:
    stated_bytes = frame_content_size(chunk.data) if chunk.compression == "zstd" else 0
    if max(chunk.uncompressed_size, stated_bytes) > _MAX_RECORD_BYTES:
        raise ValueError("a chunk of an impossible size")
    return breakup_chunk(chunk, validate_crc=True)
