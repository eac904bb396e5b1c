"""The flight recorder. The control thread only queues; one thread encodes, and another waits for the disk."""

import json
import logging
import math
import threading
from collections import deque
from collections.abc import Callable
from datetime import datetime
from typing import Generic, TypeVar

from edgeweed import __version__
from edgeweed.config.robot import Config
from edgeweed.config.services import RecordSettings
from edgeweed.control.inputs import Equipment
from edgeweed.control.records import Entry, LogLine, SightingRecord, StageTimings
from edgeweed.core.clock import Clock, now_s
from edgeweed.core.errors import first_line
from edgeweed.core.vision.frame import Frame
from edgeweed.recording.messages import Encoder, config_values
from edgeweed.recording.store import Packet, Store

SYNC_S = 1.0
_RAW_BYTES, _ENCODED_BYTES = 128 << 20, 16 << 20  # that may wait
_ENTRY_BYTES = 2000
_IDLE_S = 0.1
_SHOW_LOSS_S = 10.0
_STUCK_S = 3.0
_JOIN_S = 5.0
_SLOW = "the disk is too slow, so parts of the recording are lost; use a faster one, or lower [record] frames_per_s"

T = TypeVar("T")
_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class _Backlog(Generic[T]):
    """For one putter at a time, and one taker."""

    def __init__(self, most_bytes: int) -> None:
        self._items: deque[tuple[T, int]] = deque()
        self._most_bytes, self._put_bytes, self._taken_bytes = most_bytes, 0, 0

    @property
    def share_full(self) -> float:
        return (self._put_bytes - self._taken_bytes) / self._most_bytes

    def put(self, item: T, size_bytes: int) -> None:
        self._put_bytes += size_bytes
        self._items.append((item, size_bytes))

    def take_all(self) -> list[T]:
        taken = [self._items.popleft() for _ in range(len(self._items))]
        self._taken_bytes += sum(size_bytes for _, size_bytes in taken)
        return [item for item, _ in taken]


class Recorder(logging.Handler):
    """`note` is a `Journal`. Enter it to start its threads; in virtual time, call `catch_up` instead."""

    def __init__(
        self, config: Config, settings: RecordSettings, equipment: Equipment, prunes: bool, clock: Clock = now_s
    ) -> None:
        """Only a recorder that `prunes` deletes the folder's oldest recordings."""
        super().__init__(logging.INFO)
        started, self._clock = datetime.now().astimezone(), clock
        about = {
            "started": started.isoformat(timespec="seconds"),
            "release": __version__,
            "model": equipment.model,
            "protected": json.dumps(equipment.protected),
            "treated": json.dumps(equipment.treated),
            "roles": json.dumps(dict(equipment.roles)),
            "crop_share": json.dumps(equipment.crop_share),
        }
        if config.field:  # so that a report needs none of the field's files
            from edgeweed.field.limits import FieldLimits  # shapely is slow to load

            about["field"] = json.dumps(FieldLimits(config.field).outlines(), separators=(",", ":"))
        self.store = Store(settings, f"{started:%Y%m%d-%H%M}", about, prunes)
        self._discards = False
        self._encoder = Encoder(started.timestamp() - clock())
        self._config = _to_json(config_values(config)).encode()
        self._frame_period_s = 1 / settings.frames_per_s if settings.frames_per_s else math.inf
        self._frame_due_host_s = [-math.inf if settings.frames_per_s else math.inf] * len(config.camera)
        self._entries: _Backlog[tuple[int, float, Entry]] = _Backlog(_RAW_BYTES)
        self._packets: _Backlog[Packet] = _Backlog(_ENCODED_BYTES)
        self._noting, self._wake, self._stop, self._encoded = threading.Lock(), *(threading.Event() for _ in range(3))
        self._number, self._lost_host_s, self._synced_host_s = 0, -math.inf, clock()
        self._crash: str | None = None

    def __enter__(self) -> "Recorder":
        logging.getLogger("edgeweed").addHandler(self)
        self._synced_host_s = self._clock()
        loops = self._encode_loop, self._write_loop
        self._threads = [threading.Thread(target=self._guard, args=(loop,), daemon=True) for loop in loops]
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        logging.getLogger("edgeweed").removeHandler(self)
        self._stop.set()
        self._wake.set()
        self._threads[-1].join(_JOIN_S)
        if self._discards:
            self.store.delete()

    def discard(self) -> None:
        """Keep nothing of this run once it has ended."""
        self._discards = True

    def emit(self, record: logging.LogRecord) -> None:
        self.note(LogLine(record.levelno, record.getMessage()))

    def note(self, entry: Entry) -> None:
        size_bytes = _ENTRY_BYTES
        if isinstance(entry, Frame):
            if not self._wants(entry):
                return
            size_bytes += entry.size_bytes
        elif isinstance(entry, SightingRecord):
            size_bytes += (2 + len(entry.plants.by_class)) * entry.plants.weed.nbytes
        with self._noting:
            self._number += 1
            if self._entries.share_full < 1 or isinstance(entry, Config):
                self._entries.put((self._number, self._clock(), entry), size_bytes)
            else:
                self._lost_host_s = self._clock()
        if isinstance(entry, StageTimings):  # a frame's work has just ended, so encoding now delays none
            self._wake.set()

    def trouble(self) -> str | None:
        at_s = self._clock()
        is_slow = at_s - self._lost_host_s < _SHOW_LOSS_S
        stuck = "the disk has not answered for some seconds" if at_s - self._synced_host_s > _STUCK_S else None
        return self._crash or self.store.failure or (_SLOW if is_slow else stuck)

    def catch_up(self, last: bool = False) -> None:
        self._encode()
        self._write(last)

    def _wants(self, frame: Frame) -> bool:
        """Frames give way first, since a replay does without them."""
        due_s, period_s = self._frame_due_host_s[frame.camera], self._frame_period_s
        if frame.exposed_host_s < due_s:
            return False
        self._frame_due_host_s[frame.camera] = max(due_s, frame.exposed_host_s - period_s / 2) + period_s
        if crowded := max(self._entries.share_full, self._packets.share_full) > 0.5:
            self._lost_host_s = self._clock()
        return not crowded

    def _encode(self) -> None:
        for number, host_s, entry in self._entries.take_all():
            messages = [(topic, _to_json(values).encode()) for topic, values in self._encoder.messages(entry, host_s)]
            if isinstance(entry, Config):
                self._config = messages.pop()[1]
            packet = Packet(number, self._encoder.unix_ns(host_s), messages, self._config)
            if self._packets.share_full < 1:
                self._packets.put(packet, packet.size_bytes)
            else:
                self._lost_host_s = self._clock()

    def _write(self, last: bool) -> None:
        self.store.write(self._packets.take_all(), last)
        self._synced_host_s = self._clock()

    def _encode_loop(self) -> None:
        while not self._stop.is_set():
            self._wake.wait(_IDLE_S)
            self._wake.clear()
            self._encode()
        self._encode()
        self._encoded.set()

    def _write_loop(self) -> None:
        due_s = now_s()
        while not self._encoded.wait((due_s := max(due_s + SYNC_S, now_s())) - now_s()):
            self._write(last=False)
        self._write(last=True)

    def _guard(self, loop: Callable[[], None]) -> None:
        try:
            loop()
        except Exception as error:  # whatever it is, it must cost only the recording
            self._crash = f"the recorder has stopped ({first_line(error)}); spraying goes on"
            self._encoded.set()
