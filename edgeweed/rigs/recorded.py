"""A simulated drive with the flight recorder on, in virtual time."""

from pathlib import Path
from typing import Any

from edgeweed.control.records import StageTimings
from edgeweed.core.orders import Pulse
from edgeweed.perception.perceiver import Perceiver
from edgeweed.recording.recorder import SYNC_S, Recorder
from edgeweed.sim.robot import robot_config
from edgeweed.sim.scenario import Scenario
from edgeweed.sim.trial import Trial
from edgeweed.sim.virtual import VirtualRun


class RecordedDrive:
    def __init__(self, run: VirtualRun, trial: Trial | None = None) -> None:
        self.run, self.trial, self.pulses, self._position = run, trial, list[Pulse](), None
        self.recorder = Recorder(run.config, run.config.record, lambda: run.now_s)
        run.controller.journal = self.recorder.note
        run.controller.request_arm()
        run.after_step.append(lambda orders: self.pulses.extend(orders.pulses))
        run.after_sighting.append(self._note_what_the_pipeline_would)

    def until(self, at_s: float) -> None:
        while (run := self.run).now_s < at_s:
            run.run_until(min(at_s, run.now_s + SYNC_S))
            self.recorder.catch_up()

    def finish(self) -> "RecordedDrive":
        self.until(self.trial.until_s)
        self.recorder.catch_up(last=True)
        return self

    def _note_what_the_pipeline_would(self, sighting: Any) -> None:
        run = self.run
        self.recorder.note(
            StageTimings(0, sighting.plants.stages_s | {"total": run.now_s - sighting.frame.exposed_host_s})
        )
        if run.speed.position is not self._position:
            self._position = run.speed.position
            self.recorder.note(self._position)


def recorded_drive(
    folder: Path, see: Perceiver | None = None, tables: dict[str, Any] | None = None, **scenario: Any
) -> RecordedDrive:
    tables = {"board": {"kind": "edgeweed"}} | (tables or {})
    tables["record"] = {"folder": str(folder)} | tables.get("record", {})
    trial = Trial(robot_config(**tables), Scenario(**{"speed_m_s": 2, "fps": 15} | scenario), see)
    return RecordedDrive(trial.run, trial)
