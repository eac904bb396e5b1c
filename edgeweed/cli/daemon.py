"""Run a pipeline with what watches it from the side: the recorder and the dashboard."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from edgeweed.runtime.pipeline import Pipeline

log = logging.getLogger(__name__)


@contextmanager
def running(pipeline: Pipeline, config_path: Path | None = None) -> Iterator[None]:
    """The board's port opens last. The valves close first, whatever a viewer or the disk is doing."""
    web, record = pipeline.config.web, pipeline.config.record
    with ExitStack() as stack:
        if web:
            from edgeweed.web.dashboard import Dashboard
            from edgeweed.web.server import Server

            server = stack.enter_context(closing(Server(web)))
        if record:
            from edgeweed.recording.recorder import Recorder

            recorder = stack.enter_context(Recorder(pipeline.config, record))
            pipeline.controller.journal, pipeline.side_troubles["recorder"] = recorder.note, recorder.trouble
            log.info("recording in %s", record.folder)
        serving = stack.enter_context(ExitStack())
        stack.enter_context(pipeline)
        if web:
            serving.enter_context(server.serving(Dashboard(pipeline, config_path).site(web)))
            log.info("dashboard: %s", server.address)
        yield
