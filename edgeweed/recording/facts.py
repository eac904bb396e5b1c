"""What a report needs of a run, gathered in one pass."""

import array
import bisect
import json
import math
from collections import defaultdict
from datetime import datetime, tzinfo
from itertools import pairwise

import numpy as np

from edgeweed.config.robot import Config
from edgeweed.config.tool import ToolSettings
from edgeweed.control.area_accounts import NO_WEED, Block
from edgeweed.control.class_groups import ClassGroups
from edgeweed.control.inputs import Equipment
from edgeweed.control.records import Entry, PlantCounts, StepRecord
from edgeweed.core.latency import Profile
from edgeweed.core.orders import Orders
from edgeweed.core.vision.plants import Role
from edgeweed.recording import schemas as topics
from edgeweed.recording.messages import Values, read_block, read_orders, read_plant_counts
from edgeweed.recording.reader import GAP, Item, Recording
from edgeweed.recording.tool_facts import ToolFacts

FAULT = "fault"  # as a reason: disarmed, and not by the operator
MOST_EVENTS = 200
_TOPICS = (topics.TIMING, topics.STATE, topics.LOG, topics.GNSS, topics.BOARD, topics.POSE, topics.GROUND)
_WARNING_LEVEL = 3
_TOLD_BY_STATE = ("FAULT", "armed", "disarmed")
_POSE_SILENCE_S = 0.5  # poses come ten times a second while the speed is known


class Facts:
    def __init__(self, config: Config) -> None:
        self.config, perception = config, config.perception
        self.tools = [ToolFacts(config, index) for index in range(len(config.tools))]
        self._point_tools = [tool for tool in self.tools if tool.settings.kind == "point"]
        self.outlines: dict[str, list[list[np.ndarray]]] = {}  # of "boundary" and "zones": polygons of rings in degrees
        self.roles: dict[str, Role] = {}
        self.model = perception.model.name if perception.model else ""
        self.protected, self.treated = list(perception.crop), list(perception.weed)  # empty where the model chose
        self.release, self.is_replay, self.cut_short = "", False, False
        self.gaps = self.late_pulses = self.events_left_out = 0
        self.first_unix_s = self.last_unix_s = math.nan
        self.unix_from_host_s = self._unix_from_fix_s = self.speed_unknown_s = 0.0
        self.closed_s: dict[str, float] = defaultdict(float)
        self.events: list[tuple[float, str]] = []  # unix_s, and the words
        self.faults: list[tuple[float, str]] = []
        self.profile, self.latency_ms = Profile(), array.array("f")  # in pairs: seconds into the run, and the total
        self.positions = array.array("d")  # in threes: host_s, latitude, longitude
        self.position_errors_m = array.array("f")  # earlier releases recorded none
        self.poses = array.array("d")  # in fours: unix_s, x_m, y_m, heading_rad
        self._zone: tzinfo | None = None
        self._state: Values = {"armed": False, "held": "", "fault": ""}
        self._state_unix_s = self._pose_unix_s = math.nan
        self._fault_edges_unix_s: list[float] = []  # each fault's start, and then its end

    @property
    def is_dry_run(self) -> bool:
        return self.config.board.kind == "none" and len(self._point_tools) < len(
            self.tools
        )  # point tools alone need no board

    @property
    def has_sprayed(self) -> bool:
        """Whether the shots were real."""
        return not (self.is_dry_run or self.is_replay)

    @property
    def is_plain(self) -> bool:
        """One spray, whose name need not be told."""
        return [tool.kind for tool in self.config.tools] == ["spray"]

    @property
    def spared_by_all(self) -> list[str]:
        first, *others = (self.classes(tool).spared for tool in self.config.tools)
        return [name for name in first if all(name in spared for spared in others)]

    def classes(self, tool: ToolSettings) -> ClassGroups:
        return ClassGroups(tool, Equipment(protected=(*self.protected,), treated=(*self.treated,), roles=self.roles))

    @property
    def seconds(self) -> float:
        return 0.0 if math.isnan(self.first_unix_s) else self.last_unix_s - self.first_unix_s

    @property
    def position_error_m(self) -> float | None:
        """What 19 fixes in 20 were within, by their quality."""
        errors_m = self.position_errors_m
        return round(float(np.percentile(errors_m, 95, method="higher")), 2) if errors_m else None

    def local_time(self, unix_s: float) -> datetime:
        """In the robot's time zone. A robot is often left on UTC, and then this computer's zone is nearer the truth."""
        return datetime.fromtimestamp(unix_s, self._zone).astimezone(self._zone)

    def read(self, recording: Recording, with_ground: bool = True) -> "Facts":
        """Without the recorded ground, a replay gives its own to `note`."""
        self.is_replay = not with_ground
        with recording.reading():
            for item in recording.items(_TOPICS + (topics.PLANTS, topics.PULSES) * bool(self._point_tools)):
                self._take(item)
            self._end_pose_silence(self._state_unix_s)
            self._take_about(recording.about)
            self._follow_poses()
        self.cut_short = bool(recording.cut_short)
        return self

    def note(self, entry: Entry) -> None:
        """It is a `Journal`."""
        match entry:
            case Block(held=held):
                in_fault = bisect.bisect(self._fault_edges_unix_s, entry.host_s + self.unix_from_host_s) % 2
                self.tools[entry.tool].add(entry, FAULT if held == "disarmed" and in_fault else held)
            case PlantCounts():
                self.tools[entry.tool].plants.update(entry.counts)
            case StepRecord():
                self._hear(entry.orders, entry.host_s)

    def _hear(self, orders: Orders, host_s: float) -> None:
        for tool in self._point_tools:
            tool.hear(orders, host_s)

    def _follow_poses(self) -> None:
        """A point tool keeps no account of ground, so the poses give the ground that it passed."""
        self.unix_from_host_s = self.unix_from_host_s or self._unix_from_fix_s
        poses = np.array(self.poses).reshape(-1, 4).tolist() if self._point_tools else []
        for (before_s, before_x_m, before_y_m, _), (unix_s, x_m, y_m, heading_rad) in pairwise(poses):
            mm = 1000 * ((x_m - before_x_m) * math.cos(heading_rad) + (y_m - before_y_m) * math.sin(heading_rad))
            for tool in self._point_tools if mm > 0 and unix_s - before_s <= _POSE_SILENCE_S else ():
                lanes = tool.settings.lanes
                tool.add(Block(unix_s - self.unix_from_host_s, mm, None, [0.0] * lanes, {NO_WEED: [mm] * lanes}), None)

    def _take_about(self, about: dict[str, str]) -> None:
        if "started" in about and (started := datetime.fromisoformat(about["started"])).utcoffset():
            self._zone = started.tzinfo
        self.release, self.roles = about.get("release", ""), dict(json.loads(about.get("roles", "{}")))
        for name, shape in json.loads(about.get("field", "{}")).items():
            self.outlines[name] = [
                [np.array(ring, float).reshape(-1, 2) for ring in each] for each in shape["coordinates"]
            ]
        if "model" in about and not self.is_replay:  # a replay may have run another model
            self.model = about["model"]
            self.protected = [str(name) for name in json.loads(about["protected"])]
            self.treated = [str(name) for name in json.loads(about["treated"])]

    def _take(self, item: Item) -> None:
        topic, values, self.last_unix_s = item.topic, item.values, item.unix_s
        self.first_unix_s = item.unix_s if math.isnan(self.first_unix_s) else self.first_unix_s
        if topic == topics.TIMING:
            self.profile.add({stage: ms / 1000 for stage, ms in values["ms"].items()})
            self.latency_ms.extend((item.unix_s - self.first_unix_s, values["ms"]["total"]))
        elif topic in (topics.GROUND, topics.PLANTS):
            self.unix_from_host_s = self.unix_from_host_s or item.unix_s - values["host_s"]
            if not self.is_replay:
                self.note(read_block(values) if topic == topics.GROUND else read_plant_counts(values))
        elif topic == topics.PULSES:
            if not self.is_replay:
                self._hear(read_orders(values), item.unix_s - self.unix_from_host_s)
        elif topic == topics.POSE:
            self._take_pose(item.unix_s, values["pose"]["position"], values["pose"]["orientation"])
        elif topic == topics.GNSS:
            self.positions.extend((values["host_s"], values["latitude"], values["longitude"]))
            if "error_m" in values:
                self.position_errors_m.append(values["error_m"])
            self._unix_from_fix_s = item.unix_s - values["host_s"]
        elif topic == topics.BOARD:
            self.late_pulses = int(values["dropped"])
        elif topic == topics.STATE:
            self._take_state(item.unix_s, values)
        elif topic == GAP:
            self._end_pose_silence(self._state_unix_s)
            self.gaps, self._state = self.gaps + 1, self._state | {"held": ""}
            self._tell(item.unix_s, "What came just before this was not recorded, or has been deleted")
        elif not (text := values["message"]).startswith(_TOLD_BY_STATE) and (
            values["level"] >= _WARNING_LEVEL or text.startswith("tuned")
        ):
            self._tell(item.unix_s, text)

    def _take_pose(self, unix_s: float, position: Values, turn: Values) -> None:
        self._end_pose_silence(unix_s)
        self._pose_unix_s = unix_s
        self.poses.extend((unix_s, position["x"], position["y"], 2 * math.atan2(turn["z"], turn["w"])))
        if len(self.poses) == 8:
            self._count_the_first_wait()

    def _count_the_first_wait(self) -> None:
        """A robot that waits for its receiver at rest loses no ground. One whose first poses move was under way."""
        first, second = self.poses[:4], self.poses[4:]
        m_s = math.dist(first[1:3], second[1:3]) / max(second[0] - first[0], 1e-3)
        if m_s >= min(tool.min_speed_m_s for tool in self.config.tools):
            self._count_silence(self.first_unix_s, first[0])

    def _end_pose_silence(self, unix_s: float) -> None:
        self._count_silence(self._pose_unix_s, unix_s)
        self._pose_unix_s = math.nan

    def _count_silence(self, start_unix_s: float, end_unix_s: float) -> None:
        if (seconds := end_unix_s - start_unix_s) > _POSE_SILENCE_S:
            self.speed_unknown_s += seconds
            self._tell(start_unix_s, f"No speed for {seconds:.1f}\N{NO-BREAK SPACE}s, so that ground is unworked")

    def _take_state(self, unix_s: float, state: Values) -> None:
        before, self._state = self._state, state
        if before["held"]:
            self.closed_s[before["held"]] += unix_s - self._state_unix_s
        self._state_unix_s = unix_s
        if bool(state["fault"]) != bool(before["fault"]):
            self._fault_edges_unix_s.append(unix_s)
        if state["fault"] and state["fault"] != before["fault"]:
            self.faults.append((unix_s, state["fault"]))
            self.events.append((unix_s, f"Stopped by a fault: {state['fault']}"))
        elif state["armed"] != before["armed"]:
            self._tell(unix_s, "Armed" if state["armed"] else "Disarmed")

    def _tell(self, unix_s: float, text: str) -> None:
        if len(self.events) < MOST_EVENTS:
            self.events.append((unix_s, text))
        else:
            self.events_left_out += 1
