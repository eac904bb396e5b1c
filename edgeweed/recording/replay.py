"""Feed a recording to a new `Weeder`. No camera, port or bridge is opened."""

import json
import logging
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from edgeweed.config.robot import Config
from edgeweed.config.tool import ToolSettings
from edgeweed.control.area_accounts import AreaTotals, Block
from edgeweed.control.commands import Arm, Command, Disarm, Latch
from edgeweed.control.inputs import CameraReport, Equipment, Inputs, ModelReport
from edgeweed.control.reasons import Cause, Reason
from edgeweed.control.records import Entry, Journal
from edgeweed.control.weeder import Weeder
from edgeweed.core.errors import InputError, ModelOutputError
from edgeweed.core.gate import Closure, Stretch
from edgeweed.core.motion import Motion
from edgeweed.core.orders import BoardReport, Orders, Pulse
from edgeweed.odometry.fusion.report import RigReport
from edgeweed.perception.perceiver import Perceiver
from edgeweed.recording import schemas as topics
from edgeweed.recording.messages import (
    Values,
    read_block,
    read_bound,
    read_closures,
    read_config,
    read_image,
    read_link,
    read_motion,
    read_orders,
    read_placement,
    read_plants,
)
from edgeweed.recording.reader import GAP, Item, Recording
from edgeweed.runtime.inputs.equipment import describe_model

log = logging.getLogger(__name__)

_SAME = 1e-6  # in seconds or millimetres; another machine's sines may differ in their last digit
_DIFFERENCES_LISTED = 10
_SETTLE_MM = 500.0
_NO_ORDERS = Orders()
_TOPICS = (topics.CONFIG, topics.STEP, topics.PULSES, topics.SIGHTING, topics.COMMAND, topics.GROUND)


@dataclass
class _RecordedOdometer:
    """An `Odometer` that says what the run's did."""

    epoch: int = 0
    motion: Motion | None = None

    def trouble(self, now_s: float) -> str | None:
        return None

    def motion_at(self, host_s: float) -> Motion | None:
        return self.motion

    def assume_forward(self) -> None:
        """The recorded poses already show what came of it."""


class _RecordedGate:
    """A `Gate` that closes what the run's did."""

    def __init__(self) -> None:
        self.by_tool: dict[int, list[Closure]] = {}

    def closures(self, tool: int, motion: Motion, near_mm: float, far_mm: float) -> Sequence[Closure]:
        return self.by_tool.get(tool, ())

    def note_treated(self, tool: int, motion: Motion, stretches: Sequence[Stretch]) -> None:
        """A replay belongs to no job."""


class _Side:
    def __init__(self, tools: Sequence[ToolSettings] = ()) -> None:
        self._tools, self.areas = tools, [AreaTotals(tool.lane_width_mm) for tool in tools]
        self._pulses, self._targets = Counter[int](), Counter[str]()  # by output, and by tool
        self._ends_host_s: dict[int, float] = {}

    def count(self, orders: Orders) -> None:
        """A long pulse is sent in pieces, and counts once."""
        for pulse in orders.pulses:
            self._pulses[pulse.lane] += pulse.start_host_s != self._ends_host_s.get(pulse.lane)
            self._ends_host_s[pulse.lane] = pulse.end_host_s
        for target in orders.targets:
            self._targets[target.tool] += 1

    def summary(self) -> dict[str, Any]:
        """The areas at the top are the first tool's."""
        tools = [
            {
                "name": tool.name,
                "pulses": sum(self._pulses[output] for output in tool.outputs),
                "targets": self._targets[tool.name],
                **_of_areas(areas),
            }
            for tool, areas in zip(self._tools, self.areas, strict=True)
        ]
        return {"pulses": self._pulses.total(), **_of_areas([*self.areas, AreaTotals(0)][0]), "tools": tools}


def _of_areas(areas: AreaTotals) -> dict[str, Any]:
    ground_m2 = {outcome: round(m2, 4) for outcome, m2 in areas.area_m2.items()}
    return {"ground_m2": ground_m2, "saved_share": areas.saved_share}


class Replay:
    def __init__(self, recording: Recording, other: Config | None = None, see: Perceiver | None = None) -> None:
        """`other` stands in for the recorded config. With `see`, only the recorded frames are perceived, anew."""
        self._recording, self._other, self._see = recording, other, see
        self._poses, self._gate = _RecordedOdometer(), _RecordedGate()
        self._weeder: Weeder | None = None
        self._config: Config | None = None
        self._recorded, self._replayed = _Side(), _Side()
        self._has_recorded_lanes = True
        self._image: Values | None = None
        self._inputs: tuple[object, Inputs] | None = None  # the last step's, after what they were made from
        self._ours = _NO_ORDERS  # of the last step, until the recorded ones have been set beside them
        self._stepped_at: Motion | None = None
        self._differ_s: list[float] = []  # when the first differences were, in seconds into the run
        self._settled_mm: float | None = -math.inf  # None after a gap, until the distance is known
        self._counts = dict.fromkeys(("steps", "sightings", "frames", "gaps", "differences"), 0)
        self._seconds = [math.inf, -math.inf]
        self.journal: Journal = lambda entry: None  # of the new `Weeder`
        self.on_pulse: Callable[[Pulse], None] = lambda pulse: None

    def run(self) -> dict[str, Any]:
        with self._recording.reading():
            for item in self._recording.items([*_TOPICS, *([topics.IMAGE] if self._see else [])]):
                self._take(item)
        self._compare(_NO_ORDERS)
        if self._see and not self._counts["frames"]:
            raise InputError(f"{self._recording.name} holds no frames for a model; set [record] frames_per_s above 0")
        return {
            "run": self._recording.name,
            "seconds": round(max(0.0, self._seconds[1] - self._seconds[0]), 2),
            **self._counts,
            "cut_short": bool(self._recording.cut_short),
            "exact": not self._counts["differences"],
            "differences_at_s": self._differ_s,
            "recorded_with": self._recording.about.get("release"),
            "recorded": self._recorded.summary(),
            "replayed": self._replayed.summary(),
        }

    def _take(self, item: Item) -> None:
        topic, values = item.topic, item.values
        if topic == topics.PULSES:
            self._compare(read_orders(values))
        elif topic == GAP:  # the map that the robot had by now was not recorded, so we start afresh
            self._compare(_NO_ORDERS)
            self._weeder, self._settled_mm, self._image = None, None, None
            self._counts["gaps"] += 1
        elif topic == topics.CONFIG:
            self._take_config(read_config(values))
        elif topic == topics.GROUND:
            block = read_block(values)
            self._recorded.areas[block.tool].add(block)
        elif topic == topics.IMAGE:
            self._image = values
        elif topic == topics.COMMAND:
            fault = Latch(Cause(Reason.RECORDED_FAULT, values["reason"]))
            commands: dict[str, Command] = {"arm": Arm(), "disarm": Disarm(), "fault": fault}
            self._current().command(commands[values["command"]], self._seconds[1])
        else:
            self._poses.epoch, self._poses.motion = values["epoch"], read_motion(values)
            self._step(values) if topic == topics.STEP else self._sight(values)

    def _take_config(self, recorded: Config) -> None:
        if self._config is None:
            self._recorded, self._replayed = _Side(recorded.tools), _Side((self._other or recorded).tools)
            self._has_recorded_lanes = _lanes(recorded) == _lanes(self._other or recorded)
        self._config = self._other or recorded
        if self._weeder and not self._other:
            self._weeder.retune(recorded)

    def _current(self) -> Weeder:
        if self._weeder is None:
            if self._config is None:
                raise KeyError(topics.CONFIG)
            self._weeder = Weeder(self._config, self._poses, self._equipment())
            self._weeder.journal = self._note
            self._weeder.gates.append(self._gate)
        return self._weeder

    def _equipment(self) -> Equipment:
        """What the crop watch and the tools need to know of the model. Earlier releases recorded less of it."""
        if self._see:
            return describe_model(self._see)
        about = self._recording.about
        protected = json.loads(about.get("protected", '["crop"]'))
        crop_share, roles = json.loads(about.get("crop_share", "null")), json.loads(about.get("roles", "{}"))
        return Equipment(protected=tuple(protected), crop_share=crop_share, roles=roles)

    def _note(self, entry: Entry) -> None:
        if isinstance(entry, Block):
            self._replayed.areas[entry.tool].add(entry)
        self.journal(entry)

    def _sight(self, values: Values) -> None:
        weeder, image, self._image = self._current(), self._image, None
        self._counts["sightings"] += 1
        where = values["exposed_host_s"], values["camera"], read_placement(values)
        if not self._see:
            plants = read_plants(values)
            if self._other and (lacking := sorted(set(weeder.rasters_needed) - plants.by_class.keys())):
                raise InputError(
                    f"{self._recording.name} did not keep {lacking[0]!r} apart, since no tool of that run named it; "
                    "give --model too, to find it again in the recorded frames"
                )
            weeder.add_sighting(plants, *where)
        elif image and self._config:
            self._counts["frames"] += 1
            try:
                plants = self._see.at_scale(self._config.camera[values["camera"]].view_width_mm)(read_image(image))
            except ModelOutputError as error:
                log.warning("a frame was skipped: %s", error)
            else:
                weeder.add_sighting(plants, *where)

    def _step(self, values: Values) -> None:
        self._compare(_NO_ORDERS)
        weeder, motion, host_s = self._current(), self._poses.motion, values["host_s"]
        if self._settled_mm is None and values["wanted"] and weeder.safety.is_at_rest:
            weeder.command(Arm(), host_s)
        if self._settled_mm is None and motion:
            self._settled_mm = motion.travelled_mm + max(tool.map.ground.reach_mm for tool in weeder.tools) + _SETTLE_MM
        self._gate.by_tool = read_closures(values)
        if self._gate.by_tool and not self._has_recorded_lanes:
            raise InputError(
                f"{self._recording.name} keeps its field's limits lane by lane, so it cannot be replayed with other "
                "lanes; give each tool its recorded lanes, lane_width_mm and behind_mm"
            )
        given = len(weeder.config.camera), [values.get(key) for key in ("healthy", "link", "bound", "speed_doubted")]
        if not self._inputs or self._inputs[0] != given:
            self._inputs = given, _inputs(given[0], values)
        self._ours = weeder.step(host_s, self._inputs[1])
        self._replayed.count(self._ours)
        self._stepped_at = motion
        for pulse in self._ours.pulses:
            self.on_pulse(pulse)
        self._counts["steps"] += 1
        self._seconds = [min(self._seconds[0], host_s), host_s]

    def _compare(self, theirs: Orders) -> None:
        ours, self._ours = self._ours, _NO_ORDERS
        if theirs is _NO_ORDERS and not (ours.pulses or ours.targets or ours.cancel):
            return
        self._recorded.count(theirs)
        motion = self._stepped_at if self._weeder else None
        settled = self._settled_mm == -math.inf or (motion and motion.travelled_mm > (self._settled_mm or math.inf))
        if settled and not _same(ours, theirs):
            self._counts["differences"] += 1
            at_s = round(self._seconds[1] - self._seconds[0], 1)
            if len(self._differ_s) < _DIFFERENCES_LISTED and at_s not in self._differ_s:
                self._differ_s.append(at_s)


def _inputs(cameras: int, step: Values) -> Inputs:
    """A recording keeps only whether the cameras, the model and the board were fit to arm, and the faults that came."""
    board, model = (
        BoardReport(ready=bool(step["healthy"]), timing=read_link(step)),
        ModelReport(answered=frozenset(range(cameras))),
    )
    return Inputs(
        board,
        (CameraReport(),) * cameras,
        model,
        rig=RigReport(bound=read_bound(step)),
        speed_doubted=step.get("speed_doubted", False),
    )


def _lanes(config: Config) -> list[tuple[int, float, float]]:
    return [(tool.lanes, tool.lane_width_mm, tool.behind_mm) for tool in config.tools]


def _same(ours: Orders, theirs: Orders) -> bool:
    if (ours.cancel, len(ours.pulses), len(ours.targets)) != (theirs.cancel, len(theirs.pulses), len(theirs.targets)):
        return False
    return all(
        abs(value - vars(other)[key]) < _SAME if isinstance(value, float) else value == vars(other)[key]
        for one, other in zip([*ours.pulses, *ours.targets], [*theirs.pulses, *theirs.targets], strict=True)
        for key, value in vars(one).items()
    )


def first_config(recording: Recording) -> Config:
    with recording.reading():
        for item in recording.items([topics.CONFIG]):
            if item.topic == topics.CONFIG:
                return read_config(item.values)
    raise InputError(f"{recording.name} ended before anything was recorded; give another run")
