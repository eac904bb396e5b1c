"""The forms that figures take in a summary."""

from collections.abc import Sequence

import numpy as np


def percent(part: float, whole: float, digits: int = 2) -> float | None:
    return round(float(100 * part / whole), digits) if whole else None


def spread(values: Sequence[float], **percentiles: float) -> dict[str, float] | None:
    """The percentiles under their names, or None without values."""
    if not len(values):
        return None
    return dict(zip(percentiles, np.percentile(values, list(percentiles.values())).round(1).tolist(), strict=True))
