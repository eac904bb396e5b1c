"""Several sections of one boom over one simulated field, in virtual time, with a network that delays and drops."""

import heapq
import itertools
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from edgeweed.boom.description import section_tables
from edgeweed.boom.member import Member
from edgeweed.boom.messages import Beat, decode
from edgeweed.config.robot import Config
from edgeweed.control.commands import Arm
from edgeweed.core.settings import validate
from edgeweed.evaluation.shots import ShotScore, score_shots
from edgeweed.evaluation.truth import Stretch
from edgeweed.rigs.sim_robots import FAST_VALVES
from edgeweed.sim.detectors import TrueMasks
from edgeweed.sim.drive import Drive
from edgeweed.sim.field import Field
from edgeweed.sim.virtual import VirtualRun
from edgeweed.sim.world import SensorErrors, World

RECEIVER = {"source": "nmea", "port": "receiver", "baud": 115_200, "latency_ms": 40}
JOINED_S = 2.0  # by when every follower has fitted its clock
_STEP_S = 0.002


def description(computers: int, cameras: int = 1, **changes: dict[str, Any]) -> dict[str, Any]:
    """Each computer has `cameras`, a metre apart, and four 250 mm lanes behind each. `changes` are keys, by table."""
    tables: dict[str, dict[str, Any]] = {
        "boom": {"computers": computers, "address": "127.0.0.1:7447"},
        "camera": {"source": "simulated", "view_width_mm": 1200, "ahead_mm": 1200, "latency_ms": 0},
        "perception": {"mode": "model", "model": "starter"},
        "odometry": RECEIVER,
        "tool": FAST_VALVES | {"lanes": 4 * cameras * computers, "lane_width_mm": 250},
        "board": {"kind": "edgeweed", "port": "board"},
    }
    merged = {name: tables.get(name, {}) | changes.get(name, {}) for name in tables | changes}
    return merged | {"camera": [merged["camera"]] * cameras}


def section_world(config: Config, field: Field, drive: Drive, flaws: SensorErrors | None = None) -> World:
    """The drive is the vehicle's, so the section's cameras and the antenna are placed from the vehicle's middle."""
    assert config.boom
    left_mm, odometry = config.boom.left_mm, config.odometry
    cameras = [each.model_copy(update={"left_mm": each.left_mm + left_mm}) for each in config.camera]
    odometry = odometry.model_copy(update={"antenna_left_mm": odometry.antenna_left_mm + left_mm})
    return World(config.model_copy(update={"camera": cameras, "odometry": odometry}), field, drive, flaws)


def score_boom(worlds: Sequence[World], from_s: float, until_s: float) -> ShotScore:
    """As of one tool that has every section's lanes."""
    first, tool = worlds[0], worlds[0].config.tool
    stretches: list[Stretch] = [
        replace(each, lane=each.lane + index * tool.lanes)
        for index, world in enumerate(worlds)
        for each in world.stretches(until_s)
    ]
    whole, drive = tool.model_copy(update={"lanes": tool.lanes * len(worlds)}), first.drive
    return score_shots(first.field.plants, stretches, whole, drive.x_mm(until_s), drive.course, drive.x_mm(from_s))


class VirtualBoom:
    """Sections count from 1. The leader's clock is a day from the others, and drifts."""

    def __init__(
        self,
        tables: Mapping[str, Any],
        field: Field,
        drive: Drive,
        flaws: SensorErrors | None = None,
        delay_s: tuple[float, float] = (0.001, 0.015),
        dropped: float = 0.05,
        fps: float = 30,
    ) -> None:
        """Each message takes a time within `delay_s`, so some overtake others."""
        self.configs = [validate(Config, each) for each in section_tables(tables)]
        self._field, self._drive, self._flaws, self._fps = field, drive, flaws or SensorErrors(), fps
        self._delay_s, self._dropped, self._random = delay_s, dropped, np.random.default_rng(self._flaws.seed)
        self.now_s = 0.0
        self.runs = {number: self._start(number) for number in range(1, len(self.configs) + 1)}
        self.leader = next(number for number, run in self.runs.items() if self.member(number).settings.leads)
        self.cut: Collection[tuple[int, int]] = ()  # from which section to which nothing passes
        self.overheard: Callable[[int, bytes], None] = lambda section, data: None  # each message, with whom it is for
        self._on_the_way: list[tuple[float, int, int, bytes]] = []
        self._order = itertools.count()

    def member(self, section: int) -> Member:
        member = self.runs[section].cycle.boom
        assert member
        return member

    def restart(self, section: int) -> None:
        self.runs[section] = run = self._start(section)
        run.control_frozen = True
        run.run_until(self.now_s)
        run.control_frozen = False

    def arm(self) -> None:
        self.runs[self.leader].cycle.submit(Arm())

    def states(self) -> list[str]:
        return [run.status.state.value for run in self.runs.values()]

    def run_for(self, seconds: float) -> None:
        for _ in range(math.ceil(round(seconds / _STEP_S, 6))):
            self.now_s += _STEP_S
            for section, run in self.runs.items():
                run.run_until(self.now_s)
                while outbox := self.member(section).outbox:
                    self._post(section, *outbox.popleft())
            while self._on_the_way and self._on_the_way[0][0] <= self.now_s:
                self.deliver(*heapq.heappop(self._on_the_way)[2:])

    def deliver(self, section: int, data: bytes) -> None:
        self.member(section).inbox.append((data, self.now_s))

    def score(self, from_s: float) -> ShotScore:
        return score_boom([run.world for run in self.runs.values()], from_s, self.now_s)

    def _start(self, section: int) -> VirtualRun:
        config = self.configs[section - 1]
        world = section_world(config, self._field, self._drive, replace(self._flaws, seed=self._flaws.seed + section))
        return VirtualRun(world, TrueMasks(world), self._fps, believed=config, arm=False)

    def _post(self, sender: int, section: int, data: bytes) -> None:
        self.overheard(section, data := self._by_its_own_clock(sender, data))
        if (sender, section) not in self.cut and self._random.random() >= self._dropped:
            due_s = self.now_s + self._random.uniform(*self._delay_s)
            heapq.heappush(self._on_the_way, (due_s, next(self._order), section, data))

    def _by_its_own_clock(self, sender: int, data: bytes) -> bytes:
        """Every run has the world's time, so the leader's stamps are moved to another clock on their way."""
        if sender != self.leader or not (beat := decode(Beat, data)):
            return data
        stamped = {"motion": beat.motion, "measured": beat.measured, "position": beat.position}
        moved = {name: each and replace(each, host_s=_leaders_s(each.host_s)) for name, each in stamped.items()}
        return beat.model_copy(update=moved | {"sent_leader_s": _leaders_s(beat.sent_leader_s)}).encode()


def _leaders_s(world_s: float) -> float:
    return 86_400.0 + world_s * (1 + 100e-6)
