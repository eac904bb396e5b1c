"""The same field at several speeds."""

import io
from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure

from edgeweed.sim.trial import KM_H_PER_M_S

_STEPS = 8


def sweep_speeds(highest_m_s: float) -> list[float]:
    return [max(0.05, round(highest_m_s * step / _STEPS, 2)) for step in range(1, _STEPS + 1)]


def plot_sweep(summaries: Sequence[dict[str, Any]]) -> bytes:
    """A PNG."""
    figure = Figure(figsize=(7, 4), dpi=130, layout="constrained")
    axes, km_h = figure.subplots(), [summary["speed_km_h"] for summary in summaries]
    crops_hit = [100 * summary["crops_hit"] / (summary["crops"] or 1) for summary in summaries]
    axes.plot(km_h, [summary["all_hit_percent"] for summary in summaries], "o-", label="All weeds hit")
    axes.plot(km_h, [summary["hit_percent"] for summary in summaries], "^-", color="teal", label="Reachable weeds hit")
    axes.plot(km_h, crops_hit, "s-", color="tab:red", label="Crop plants hit")
    if (top_km_h := summaries[0]["top_speed_m_s"] * KM_H_PER_M_S) <= km_h[-1]:
        axes.axvline(top_km_h, color="grey", linestyle="--", label=f"Stated top speed, {top_km_h:.1f} km/h")
    axes.set(xlabel="Speed, km/h", ylabel="%", xlim=(0, None), ylim=(-3, 103))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(data := io.BytesIO(), format="png")
    return data.getvalue()
