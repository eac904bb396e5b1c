"""A simulated drive with the flight recorder on, in virtual time."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from edgeweed.control.records import Entry, StepRecord
from edgeweed.core.orders import Pulse
from edgeweed.perception.perceiver import Perceiver
from edgeweed.recording.recorder import SYNC_S, Recorder
from edgeweed.sim.robot import robot_config
from edgeweed.sim.scenario import make_scenario
from edgeweed.sim.trial import Trial
from edgeweed.sim.virtual import VirtualRun


def pulses_of(entry: Entry) -> Sequence[Pulse]:
    return entry.orders.pulses if isinstance(entry, StepRecord) else ()


class RecordedDrive:
    def __init__(self, run: VirtualRun, trial: Trial | None = None) -> None:
        """The run must not have begun, and its config needs a `[record]` table."""
        assert run.config.record
        self.run, self.trial, self.pulses = run, trial, list[Pulse]()
        self.recorder = Recorder(run.config, run.config.record, run.status.equipment, True, lambda: run.now_s)
        run.listeners += [self.recorder.note, lambda entry: self.pulses.extend(pulses_of(entry))]

    def until(self, at_s: float) -> None:
        while (run := self.run).now_s < at_s:
            run.run_until(min(at_s, run.now_s + SYNC_S))
            self.recorder.catch_up()

    def finish(self) -> "RecordedDrive":
        self.until(self.trial.until_s if self.trial else 0.0)
        self.recorder.catch_up(last=True)
        return self


def recorded_drive(
    folder: Path, see: Perceiver | None = None, tables: dict[str, Any] | None = None, **scenario: Any
) -> RecordedDrive:
    tables = {"board": {"kind": "edgeweed"}} | (tables or {})
    tables["record"] = {"folder": str(folder)} | tables.get("record", {})
    trial = Trial(robot_config(**tables), make_scenario(**{"speed_m_s": 2, "fps": 15} | scenario), see)
    return RecordedDrive(trial.run, trial)
