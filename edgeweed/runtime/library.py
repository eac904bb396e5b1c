"""`edgeweed.Weeder`: the control loop for a user's own program, with frames and motion in, and pulses out."""

import math
import os
import weakref
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from edgeweed.cameras.camera import CameraLost, Picture
from edgeweed.cameras.playback import Playback
from edgeweed.config.file import load_library_config
from edgeweed.config.robot import Config
from edgeweed.control.commands import Arm, Disarm, EndPrime, Prime
from edgeweed.control.prime import prime_outputs
from edgeweed.control.reasons import Cause, Reason
from edgeweed.control.status import Status
from edgeweed.control.weeder import Weeder
from edgeweed.core.errors import InputError
from edgeweed.core.orders import BoardReport, Edge, Orders, Pulse
from edgeweed.core.targets import Target
from edgeweed.link.nmea import Position
from edgeweed.link.nmea_accuracy import UNSTATED_ERROR_M, FixQuality
from edgeweed.odometry.estimation.rate import Tolerance
from edgeweed.odometry.sensors.reported import ReportedOdometer
from edgeweed.odometry.sources.source import SpeedSource
from edgeweed.perception.live import PerceiverDetector
from edgeweed.perception.perceiver import check_frame, make_perceiver
from edgeweed.runtime.cycle import ControlCycle
from edgeweed.runtime.inputs.equipment import describe_equipment
from edgeweed.runtime.inputs.speed import SpeedInput


@dataclass(frozen=True)
class ToolPulse(Pulse):
    """Its lane is counted within its tool."""

    tool: str = "tool"  # that tool's name
    output: int = 0  # the board's: the tool's `first_output`, and the lane


@dataclass(frozen=True)
class Step:
    pulses: tuple[ToolPulse, ...]  # new ones: when to switch, with the valve's lag allowed for
    cancel: bool  # close every lane now, and drop all earlier pulses
    _status: Status = field(repr=False)
    targets: tuple[Target, ...] = ()  # new ones, for tools of kind "point"

    @cached_property
    def status(self) -> dict[str, Any]:
        """What the dashboard's `/api/status` gives."""
        return self._status.as_json()


class EmbeddedWeeder:
    """It opens no camera or port, and no thread but for a job. Times are in seconds, on any one monotonic clock.

    One thread may call `add_frame`, and any threads `add_motion`, `arm` and `disarm`, while another calls `step`.
    """

    def __init__(self, config: str | os.PathLike[str] | Mapping[str, Any]) -> None:
        """`config` is a robot's TOML file, or the same tables as a dict."""
        settings = load_library_config(config if isinstance(config, Mapping) else Path(config))
        perceiver, self._speed = make_perceiver(settings.perception), _ReportedSpeed(settings)
        equipment = replace(describe_equipment(settings, perceiver, self._speed), dry_run=False)
        weeder = Weeder(settings, self._speed.odometer, equipment)
        cameras = [_CallersCamera() for _ in settings.camera]
        speed = SpeedInput(self._speed, settings.odometry, settings.board)
        self._valves, self._presses = _CallersValves(), 0
        self._lanes = {output: (lane, tool.name) for tool in settings.tools for lane, output in enumerate(tool.outputs)}
        self._cycle = ControlCycle(weeder, cameras, PerceiverDetector(perceiver, settings), speed, self._valves.clock)
        if field_input := self._cycle.field:
            field_input.open()
            weakref.finalize(self, field_input.close)

    def close(self) -> None:
        """Save the last of a job, and let go of its file. The end of the program does that too."""
        self._cycle.interlock = Cause(Reason.BAD_VALUE, "this Weeder has been closed; make a new one")
        self.disarm()
        if self._cycle.field:
            self._cycle.field.close()

    def arm(self) -> None:
        """Clear any fault, and arm at the first step at which the frames and the motion are healthy."""
        if bar := self._cycle.interlock or self._cycle.weeder.arming_bar:
            raise InputError(str(bar))
        self._cycle.submit(Arm())

    def disarm(self) -> None:
        """The next step cancels whatever is open or planned."""
        self._cycle.submit(Disarm())

    def prime(self, tool: str | None = None, lanes: Iterable[int] | None = None) -> None:
        """Open a spray tool's lanes, or some, for half a second more. Keep calling it while a button is held."""
        chosen = None if lanes is None else tuple(lanes)
        prime_outputs(self._cycle.status.config.tools, tool, chosen)
        self._cycle.submit(Prime(press=str(self._presses), tool=tool, lanes=chosen))

    def end_prime(self) -> None:
        """The button was let go. Priming that has ended, for whatever reason, starts again only after this."""
        self._cycle.submit(EndPrime(str(self._presses)))
        self._presses += 1

    def add_motion(self, host_s: float, speed_m_s: float, turn_rad_s: float = 0.0) -> None:
        """What held at `host_s`. The speed is negative in reverse, and a turn to the left is positive."""
        self._speed.readings.append((_time(host_s, "host_s"), float(speed_m_s), float(turn_rad_s)))

    def add_position(
        self, host_s: float, latitude_deg: float, longitude_deg: float, error_m: float = UNSTATED_ERROR_M
    ) -> None:
        """For a field: where the antenna was at `host_s`, in WGS 84, and a radius that surely holds the truth."""
        if not (abs(latitude_deg) <= 90 and abs(longitude_deg) <= 180 and 0 <= error_m < math.inf):
            raise InputError(
                f"latitude {latitude_deg}, longitude {longitude_deg} and an error of {error_m} m are no position; "
                "give degrees, with the latitude first, and give nothing while there is no fix"
            )
        place = float(latitude_deg), float(longitude_deg)
        self._speed.position = Position(_time(host_s, "host_s"), *place, FixQuality.STATED, float(error_m))

    def add_section_frame(self, datagram: bytes, arrived_host_s: float, sender: str) -> bytes | None:
        """For `[sections]`: a UDP datagram, and its sender's IP address. Returns the answer to send back, if any."""
        if not (sections := self._cycle.sections):
            raise InputError("the config has no [sections]; add that table, or leave AgOpenGPS's frames out")
        return sections.hear(bytes(datagram), sender, _time(arrived_host_s, "arrived_host_s"))

    def add_frame(self, frame: np.ndarray, exposed_host_s: float, camera: int = 0) -> None:
        """Infer on a BGR frame, in the caller's thread. The next step puts the result on the map."""
        check_frame(frame)
        captures, exposed_host_s = self._cycle.captures, _time(exposed_host_s, "exposed_host_s")
        if not 0 <= camera < len(captures):
            raise InputError(f"there is no camera {camera}; the config has {len(captures)}, counted from 0")
        self._valves.exposed_host_s = exposed_host_s
        try:
            # It is copied, since a caller may fill the same array again, and a repeated picture must be noticed.
            captures[camera].accept(Picture(frame.copy(), exposed_host_s), max(exposed_host_s, self._valves.host_s))
        except CameraLost as lost:
            captures[camera].trouble = str(lost)
        if accepted := self._cycle.frames.take(0.0):
            self._cycle.perception.perceive(accepted)

    def step(self, host_s: float) -> Step:
        """Call it about every 10 ms."""
        if (host_s := _time(host_s, "host_s")) < self._valves.host_s:
            raise InputError(f"host_s went back from {self._valves.host_s} to {host_s}; use a monotonic clock")
        self._valves.host_s = host_s
        self._cycle.run_once(self._valves)
        orders = self._valves.orders
        return Step(
            tuple(map(self._of_its_tool, orders.pulses)), orders.cancel, self._cycle.status, tuple(orders.targets)
        )

    def _of_its_tool(self, pulse: Pulse) -> ToolPulse:
        lane, tool = self._lanes[pulse.lane]
        return ToolPulse(lane, pulse.start_host_s, pulse.end_host_s, tool, pulse.lane)


def _time(value: float, name: str) -> float:
    if not math.isfinite(value):
        raise InputError(f"{name} is {value}; give seconds on a monotonic clock")
    return float(value)


class _ReportedSpeed(SpeedSource):
    odometer: ReportedOdometer

    def __init__(self, config: Config) -> None:
        tolerance = Tolerance(min(tool.margin_mm for tool in config.tools), config.odometry.max_accel_m_s2)
        self.odometer = ReportedOdometer(tolerance, config.odometry.axle_ahead_mm)
        self.readings: deque[tuple[float, float, float]] = deque(maxlen=4096)

    def poll(self) -> None:
        while self.readings:
            self.odometer.add(*self.readings.popleft())


class _CallersCamera(Playback):
    """Its pictures are handed straight to its `Capture`."""

    recorded = False

    def __init__(self) -> None:
        super().__init__("of add_frame", iter(()))


class _CallersValves:
    """A `ValveLink` that takes each pulse to be switched as it was given."""

    def __init__(self) -> None:
        self.host_s = -math.inf  # of the last step
        self.exposed_host_s = 0.0  # of the last frame, which stands in for the time until there has been a step
        self.orders = Orders()
        self._pulses: list[Pulse] = []  # that have yet to start
        self._off_host_s: dict[int, float] = {}  # of each open output

    def clock(self) -> float:
        return self.host_s if math.isfinite(self.host_s) else self.exposed_host_s

    def poll(self) -> BoardReport:
        now_s, switched = self.host_s, list[Edge]()
        for pulse in sorted(
            (each for each in self._pulses if each.start_host_s <= now_s), key=lambda p: p.start_host_s
        ):
            if (off_s := self._off_host_s.get(pulse.lane, -math.inf)) < pulse.start_host_s:
                if math.isfinite(off_s):
                    switched.append((off_s, pulse.lane, False))
                switched.append((pulse.start_host_s, pulse.lane, True))
            self._off_host_s[pulse.lane] = max(off_s, pulse.end_host_s)
        self._pulses = [pulse for pulse in self._pulses if pulse.start_host_s > now_s]
        for lane in [lane for lane, off_s in self._off_host_s.items() if off_s <= now_s]:
            switched.append((self._off_host_s.pop(lane), lane, False))
        return BoardReport(ready=True, open_lanes=sorted(self._off_host_s), switched=switched)

    def send(self, orders: Orders) -> None:
        self.orders = orders
        if orders.cancel:
            self._pulses, self._off_host_s = [], dict.fromkeys(self._off_host_s, self.host_s)
        self._pulses += orders.pulses
