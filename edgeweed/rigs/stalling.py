"""The `edgeweed` command, with a model that stalls once for as many seconds as the file $STALL_FILE says."""

import contextlib
import os
import time
from pathlib import Path
from unittest import mock

from edgeweed.cli.main import main
from edgeweed.core.vision.band import Band
from edgeweed.core.vision.frame import Frame
from edgeweed.core.vision.plants import Plants
from edgeweed.perception.live import PerceiverDetector

_see, _stall_file = PerceiverDetector.detect, Path(os.environ["STALL_FILE"])


def _stall_and_see(self: PerceiverDetector, frame: Frame, band: Band | None) -> Plants:
    with contextlib.suppress(FileNotFoundError, ValueError):
        stall_s = float(_stall_file.read_text())
        _stall_file.unlink()
        time.sleep(stall_s)
    return _see(self, frame, band)


if __name__ == "__main__":
    with mock.patch.object(PerceiverDetector, "detect", _stall_and_see):
        main()
