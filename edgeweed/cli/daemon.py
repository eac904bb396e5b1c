"""Run a pipeline with what watches it from the side: the log, the recorder, the dashboard and systemd."""

import logging
import signal
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgeweed.backends.build_progress import following_builds
from edgeweed.cameras.sources import make_camera
from edgeweed.cli.output import LogFormatter
from edgeweed.cli.signals import end_on_signal, until_signalled
from edgeweed.config.file import load_config
from edgeweed.config.robot import Config
from edgeweed.config.services import WebSettings
from edgeweed.control.commands import Arm, Disarm, Latch
from edgeweed.control.reasons import Cause
from edgeweed.control.records import Entry, Journal
from edgeweed.control.status import Status
from edgeweed.core.clock import now_s
from edgeweed.core.errors import InputError
from edgeweed.core.latch import latch_path
from edgeweed.core.memory import release_start_up_memory
from edgeweed.perception.perceiver import make_perceiver
from edgeweed.runtime.pipeline import Pipeline
from edgeweed.runtime.watchers.latch_keeper import LatchKeeper
from edgeweed.runtime.watchers.log_writer import log_without_waiting
from edgeweed.runtime.watchers.run_log import RunLog
from edgeweed.runtime.watchers.systemd import Watchdog
from edgeweed.runtime.watchers.watch import summarise, watch

if TYPE_CHECKING:
    from edgeweed.runtime.target_lines import TargetLines

log = logging.getLogger(__name__)


def run_robot(
    config_path: Path, arm: bool, seconds: float | None, signals: deque[int], targets: Path | None = None
) -> dict[str, Any]:
    """Returns the run's summary. `signals` receives each SIGUSR1 and SIGUSR2.

    A point tool's targets are written to `targets`, or else to standard output.

    This thread takes the signals, so until the valves are closed it waits for neither a terminal nor a disk.
    """
    config = load_config(config_path)
    lines = _target_lines(config, targets)
    cameras = [make_camera(camera) for camera in config.camera]
    latch = LatchKeeper(latch_path(config_path))
    watchdog = Watchdog()
    with following_builds(watchdog.tell_progress), _builds_on_the_dashboard(config.web, signals):
        pipeline = Pipeline(config, cameras, make_perceiver(config.perception), latch.path)
    opening = _begin(pipeline, latch, arm)
    keep_going, run_log = until_signalled(), RunLog()

    def pass_on_signals(_: Status) -> None:
        while signals:
            command = Arm() if signals.popleft() == signal.SIGUSR1 else Disarm()
            pipeline.cycle.submit(command).add_done_callback(_log_refusal)

    pass_on_signals(pipeline.cycle.status)  # a disarm that came during a build must not be overtaken by the first step
    with log_without_waiting(LogFormatter()), closing(latch):
        try:
            with running(pipeline, config_path, lines):
                log.info("%s", opening)
                watch(pipeline, seconds, pass_on_signals, latch, watchdog, run_log, keep_going=keep_going)
        finally:
            if pipeline.cycle.status.steps:
                latch(pipeline.cycle.status)
                run_log(pipeline.cycle.status)
    end_on_signal()
    return summarise(pipeline.cycle.status) | ({"targets_written": lines.written} if lines else {})


def _target_lines(config: Config, path: Path | None) -> "TargetLines | None":
    if any(tool.kind == "point" for tool in config.tools):
        from edgeweed.runtime.target_lines import LineOutput, TargetLines

        return TargetLines(config.tools, LineOutput(path), now_s)
    if path:
        raise InputError('--targets needs a tool of kind = "point"; add one to the config, or leave the option out')
    return None


@contextmanager
def _builds_on_the_dashboard(settings: WebSettings | None, signals: deque[int]) -> Iterator[None]:
    """Its address is served from the first word of a build, so a start that builds nothing is no slower."""
    newest: deque[str] = deque(maxlen=1)

    def follow(words: str) -> None:
        is_first = not newest
        newest.append(words)
        if settings and is_first:
            from edgeweed.web.server import Server
            from edgeweed.web.starting import starting_site

            server = stack.enter_context(closing(Server(settings)))
            site = starting_site(settings, lambda: newest[0], disarm=lambda: signals.append(signal.SIGUSR2))
            stack.enter_context(server.serving(site))
            log.info("progress: %s", server.address)

    with ExitStack() as stack, following_builds(follow):
        yield


def _begin(pipeline: Pipeline, latch: LatchKeeper, arm: bool) -> str:
    """Queue the run's first command, and return the words for it. Only an operator's own `--arm` clears a fault."""
    arm_on_start = pipeline.cycle.status.config.safety.arm_on_start
    if latch.earlier_fault and not arm:
        pipeline.cycle.submit(Latch(latch.earlier_fault))
        return "started with a fault latched; no valve will open until you arm"
    if not (arm or arm_on_start):
        return "started disarmed; no valve will open"
    if not (arm or latch.can_write):
        return f"started disarmed; arm_on_start needs to write {latch.path}, to keep a fault across a restart"
    pipeline.arm_at_start()
    return "started; arming once the inputs are healthy"


def _to_both(first: Journal, second: Journal) -> Journal:
    def note(entry: Entry) -> None:
        first(entry)
        second(entry)

    return note


def _log_refusal(answer: "Future[Cause | None]") -> None:
    if refusal := answer.result():
        log.warning("%s", refusal)


@contextmanager
def running(pipeline: Pipeline, config_path: Path | None = None, lines: "TargetLines | None" = None) -> Iterator[None]:
    """The board's port opens last. The valves close first, whatever a viewer or the disk is doing.

    Only a run that has a config file is a robot's own, which may save its tuning and delete its oldest recordings.
    """
    cycle = pipeline.cycle
    config, recorder = cycle.status.config, None
    with ExitStack() as stack:
        if config.web:
            from edgeweed.web.dashboard import Dashboard
            from edgeweed.web.server import Server

            server = stack.enter_context(closing(Server(config.web)))
        if config.record:
            from edgeweed.recording.recorder import Recorder

            recorder = Recorder(config, config.record, cycle.status.equipment, prunes=config_path is not None)
            pipeline.weeder.journal, cycle.other_troubles["recorder"] = recorder.note, recorder.trouble
        watchers = stack.enter_context(ExitStack())  # these start after the pipeline, and end after it too
        if lines:
            pipeline.weeder.journal = _to_both(lines.note, pipeline.weeder.journal)
            cycle.other_troubles["targets"] = lines.trouble
        release_start_up_memory()
        stack.enter_context(pipeline)
        if lines:
            stack.enter_context(lines.writing())
            stack.callback(pipeline.stopping.set)
        if recorder and config.record:
            watchers.enter_context(recorder)
            log.info("recording in %s", config.record.folder)
        if config.web:
            watchers.enter_context(server.serving(Dashboard(cycle, config_path).site(config.web)))
            log.info("dashboard: %s", server.address)
        try:
            yield
        except InputError:
            if recorder and not (cycle.status.ground_m2 or any(cycle.status.shots_by_lane)):
                recorder.discard()  # the start was refused, and this must not pass for the newest run
            raise
