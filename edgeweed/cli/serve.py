"""`edgeweed serve`."""

import logging
import time
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

import edgeweed
from edgeweed.cli import options
from edgeweed.cli.signals import until_signalled

log = logging.getLogger(__name__)


def serve(
    model: options.Model = None,
    mode: options.Mode = None,
    crop: options.Crop = None,
    weed: options.Weed = None,
    conf: options.Conf = None,
    iou: options.Iou = None,
    backend: options.Backend = None,
    classes: options.Classes = None,
    layout: options.Layout = None,
    view_width_mm: options.ViewWidth = None,
    host: options.Host = None,
    port: options.Port = None,
    token: options.Token = None,
    history: Annotated[Path, typer.Option(help="The SQLite file of results.")] = Path("edgeweed-history.sqlite"),
) -> None:
    """Recognise plants in photos from a browser or over HTTP, with no robot."""
    from edgeweed.config.services import WebSettings
    from edgeweed.core.settings import validate
    from edgeweed.web.history import History
    from edgeweed.web.scout import Scout
    from edgeweed.web.server import Server

    settings = validate(WebSettings, options.given(host=host, port=port, token=token))
    with closing(Server(settings)) as server:
        keys = options.given(mode=mode, crop=crop, weed=weed, conf=conf, iou=iou, backend=backend, classes=classes)
        see = edgeweed.load(model, **keys, layout=layout, view_width_mm=view_width_mm)
        options.warn_of_unstated(see)
        site, keep_going = Scout(see, History(history)).site(settings), until_signalled()
        with server.serving(site):
            log.info("serving %s, with the history in %s", server.address, history)
            while keep_going():
                time.sleep(0.1)
