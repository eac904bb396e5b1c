"""A field around a `Weeder`: its gate, the thread that keeps its job, and what the operator is told of both.

It loads shapely and pyproj, so import it only where the config has a field.
"""

import threading
from typing import Any

from edgeweed.config.field import FieldSettings
from edgeweed.config.robot import Config
from edgeweed.core.clock import now_s
from edgeweed.core.errors import InputError
from edgeweed.core.placement import ErrorBound
from edgeweed.field.gate import UNSTATED_ANTENNA_MM, FieldGate
from edgeweed.field.job_file import JobFile, job_path
from edgeweed.field.job_store import JobStore
from edgeweed.field.live_map import LiveMap
from edgeweed.field.plane import FieldPlane
from edgeweed.link.nmea import Position
from edgeweed.odometry.estimation.odometer import Odometer
from edgeweed.odometry.sources.kinds import latency_doubt_s

_TURN_S = 0.05
_JOIN_S = 5.0
_REVIEW_EVERY_S = 0.1
_ROUGH_M = 0.25  # with more error than this, a job cannot tell one shot's ground from the next
_ROUGH = (
    "the fix ({}) is too rough to tell which ground was treated, so a second pass may dose some of it twice and "
    "miss other ground; it needs a fixed RTK position, sent with six or more decimals"
)
_NO_ANTENNA = (
    f"the antenna's place is not stated, so lanes close {UNSTATED_ANTENNA_MM / 1000:g} m early; "
    "measure it from the tool's middle, and set [odometry] antenna_ahead_mm"
)
_NO_LATENCY = (
    "the receiver's delay is not stated, so passes in opposite directions may not line up; "
    "set [odometry] latency_ms, or save what the dashboard's self-check has measured"
)


class FieldInput:
    """Until `open` is called, a job is only kept in memory, and its file is left alone."""

    def __init__(self, config: Config, settings: FieldSettings) -> None:
        """Raises InputError for a boundary or a zone that cannot be used."""
        self._settings, odometry = settings, config.odometry
        self.store = JobStore([tool.name for tool in config.tools]) if settings.job else None
        late_s = 0.0 if odometry.source == "fixed" else latency_doubt_s(odometry)  # a program stamps its own positions
        self.gate = FieldGate(config, settings, self.store.windows if self.store else {}, late_s)
        self.map = LiveMap(config, self.gate, self.store)
        notes = [*self.gate.limits.notes]
        notes += [_NO_ANTENNA] * bool(odometry.antenna_ahead_mm is None and (settings.boundary or settings.avoid))
        notes += [_NO_LATENCY] * bool(late_s and settings.job)
        self._advice = notes
        self._thread: threading.Thread | None = None
        self._stop = threading.Event()
        self._reviewed_host_s = float("-inf")
        self.troubles: dict[str, str | None] = {}  # by subject
        self.summary: dict[str, Any] = {}  # for the status; it is replaced, and never changed

    def open(self, writes: bool = True, own_thread: bool = True) -> None:
        """Take up the job's file before the first step, or raise InputError. Without a thread, `poll` does its I/O."""
        if not (store := self.store):
            return
        file = JobFile(job_path(self._settings), writes)
        if file.meridian_deg is not None:
            longitude_deg = self.gate.limits.longitude_deg
            if longitude_deg is not None and not FieldPlane(file.meridian_deg).covers(longitude_deg):
                file.close()
                raise InputError(f"the job {file.path} was begun far from this field; give [field] job another name")
            self.gate.use_plane(file.meridian_deg)
        store.attach(file)
        if strangers := sorted(store.overview.treated_m2.keys() - store.windows.keys()):
            self._advice.append(
                f"the job has ground treated by {', '.join(strangers)}, which the config lacks; "
                "if that tool was renamed, give it its old name, or its ground will be treated again"
            )
        if own_thread:
            self._thread = threading.Thread(target=self._keep, args=(store,), name="job", daemon=True)
            self._thread.start()

    def close(self) -> None:
        """After the last step. It saves what is left."""
        self._stop.set()
        if self._thread:
            self._thread.join(_JOIN_S)
        elif self.store:
            self.store.close()

    def poll(self, host_s: float, position: Position | None, odometer: Odometer, bound: ErrorBound) -> None:
        """On the control thread, before each step."""
        gate, store = self.gate, self.store
        gate.update(host_s, position, odometer.epoch, odometer.motion_at, bound)
        if store and gate.plane:
            store.meridian_deg = gate.plane.meridian_deg
            if not self._thread:
                store.work(host_s)
        if host_s - self._reviewed_host_s >= _REVIEW_EVERY_S:
            self._review(host_s)

    def _review(self, host_s: float) -> None:
        gate, store, self._reviewed_host_s = self.gate, self.store, host_s
        fix = gate.fix(host_s)
        is_rough = bool(store and fix and fix.error_m > _ROUGH_M)
        self.troubles = {
            "position": gate.trouble(host_s),
            "job": _ROUGH.format(fix.quality.value) if is_rough and fix else None,
            "job's file": store.trouble if store else None,
            "field": ". Also, ".join(self._advice) or None,
        }
        self.summary = {
            "fix": fix and fix.quality.value,
            "error_m": fix and round(fix.error_m, 3),
            "margin_m": gate.margin_mm and round(gate.margin_mm / 1000, 2),
            "job": self._settings.job,
            "too_rough": is_rough,
            "job_saved": bool(store and store.file and store.file.writes and not store.trouble),
            "job_m2": store.overview.treated_m2 if store else {},
        }

    def _keep(self, store: JobStore) -> None:
        while not self._stop.wait(_TURN_S):
            store.work(now_s())
        store.close()
