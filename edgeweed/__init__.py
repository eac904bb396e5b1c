"""Real-time inference runtime for weeding robots."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgeweed.perception.perceiver import Perceiver
    from edgeweed.runtime.library import EmbeddedWeeder as Weeder

__all__ = ["Weeder", "__version__", "load"]
__version__ = "0.3.0"

# Both are read once, as the library loads. ONNX Runtime would report home; OpenCV and its FFmpeg would print their own
# lines beside our one error message.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")


def load(model: str | os.PathLike[str] | None = None, **keys: Any) -> Perceiver:
    """Return a function from a BGR frame to `Plants`. `keys` are those of the config's `[perception]` table."""
    from edgeweed.config.perception import PerceptionSettings
    from edgeweed.core.settings import validate
    from edgeweed.perception.perceiver import make_perceiver

    return make_perceiver(validate(PerceptionSettings, {"mode": "model", "model": model, **keys}))


def __getattr__(name: str) -> Any:
    """`Weeder` is imported on first use, so that `import edgeweed` stays quick."""
    if name != "Weeder":
        raise AttributeError(f"module 'edgeweed' has no attribute {name!r}")
    from edgeweed.runtime.library import EmbeddedWeeder

    return EmbeddedWeeder
