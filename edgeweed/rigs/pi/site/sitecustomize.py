"""On PYTHONPATH, this has every Python process that starts look for GPIO chips among those of `GpioKernel`."""

import os
import runpy
from pathlib import Path

from edgeweed.link import pins

runpy.run_path(str(Path(__file__).parents[2] / "clocks/sitecustomize.py"))  # which this one hides
pins.DEVICES = Path(os.environ["RIG_GPIO_SOCKET"]).parent
