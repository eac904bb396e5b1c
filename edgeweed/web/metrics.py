"""The status as Prometheus reads it."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.utils import floatToGoString

from edgeweed.control.area_accounts import NO_WEED, TREATED, TREATED_BEFORE
from edgeweed.control.status import Status

_BOUNDS_S = (0.0005, 0.001, 0.002, 0.003, 0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.5, 1.0, math.inf)


class Metrics:
    """A Prometheus collector."""

    def __init__(self, latest: Callable[[], Status]) -> None:
        self._latest = latest

    def collect(self) -> Iterator[Metric]:
        status = self._latest()
        now = status.as_json()
        latency = HistogramMetricFamily("edgeweed_latency_seconds", "Of each stage of a frame", labels=["stage"])
        for stage, histogram in status.latency.stages.items():
            buckets = zip(map(floatToGoString, _BOUNDS_S), histogram.counts_up_to(_BOUNDS_S), strict=True)
            latency.add_metric([stage], list(buckets), histogram.sum_s)
        yield latency
        areas_m2 = status.ground_m2
        left_m2 = {why: m2 for why, m2 in areas_m2.items() if why not in (TREATED, TREATED_BEFORE, NO_WEED)}
        cameras = dict(enumerate(status.cameras, 1))
        for name, meaning, label, values in (
            ("frames", "Frames that reached the map", "camera", {n: each.frames.used for n, each in cameras.items()}),
            ("frames_dropped", "Frames passed over", "camera", {n: each.dropped for n, each in cameras.items()}),
            ("pulses", "Pulses that the board started", "lane", dict(enumerate(status.shots_by_lane))),
            ("ground_square_meters", "All ground that passed the tool", "outcome", areas_m2),
            ("untreated_square_meters", "Ground that was unseen, or whose weeds were left", "reason", left_m2),
        ):
            yield _counter(name, meaning, [label], {(str(key),): value for key, value in values.items()})
        yield CounterMetricFamily("edgeweed_late_pulses", "Pulses over before they could start", now["pulses_dropped"])
        for name, meaning, reading in (
            ("armed", "1 while armed", now["armed"]),
            ("fault", "1 while a fault is latched", now["fault"] is not None),
            ("working_lanes", "Lanes that would fire on a weed now", status.closed_by.count(None)),
            ("troubles", "Inputs that are in trouble now", len(now["troubles"])),
            ("follows_picture", "1 while the motion comes from a camera", status.rig.follows_picture),
            ("buffer_growth_meters", "The most that the crop buffer is widened by", max(status.buffer_growth) / 1000),
            ("speed_meters_per_second", "Over the ground", now["speed_m_s"]),
            ("top_speed_meters_per_second", "The most that latency and geometry allow", now["top_speed_m_s"]),
        ):
            yield GaugeMetricFamily(f"edgeweed_{name}", meaning, _number(reading))
        yield from _of_tools(now["tools"])
        if field := now["field"]:
            yield from _of_field(field)


def _of_tools(tools: Sequence[Mapping[str, Any]]) -> Iterator[Metric]:
    """A tool that has no such figure, as a hoe has no litres, is left out of that metric."""
    for name, meaning, key in (
        ("tool_ground_square_meters", "All ground that passed the tool", "ground_m2"),
        ("tool_plants", "A point tool's plants: offered, cancelled, or why they were left", "plants"),
    ):
        values = {(tool["name"], why): value for tool in tools for why, value in (tool[key] or {}).items()}
        yield _counter(name, meaning, ["tool", "outcome"], values)
    for name, meaning, key in (
        ("tool_liters", "Liquid used, from the time that its valves were open", "litres"),
        ("tool_blind_square_meters", "Ground that was treated without being seen", "blind_m2"),
    ):
        yield _counter(name, meaning, ["tool"], {(tool["name"],): tool[key] for tool in tools if tool[key] is not None})
    working = GaugeMetricFamily("edgeweed_tool_working_lanes", "Lanes that would fire now", labels=["tool"])
    dose = GaugeMetricFamily("edgeweed_tool_dose_liters_per_hectare", "At the present speed", labels=["tool"])
    top = GaugeMetricFamily("edgeweed_tool_top_speed_meters_per_second", "The most that it allows", labels=["tool"])
    for tool in tools:
        working.add_metric([tool["name"]], sum(not lane["closed_by"] for lane in tool["lanes"]))
        top.add_metric([tool["name"]], _number(tool["top_speed_m_s"]))
        if tool["litres"] is not None:
            dose.add_metric([tool["name"]], _number(tool["dose_l_ha"]))
    yield from (working, dose, top)


def _of_field(field: Mapping[str, Any]) -> Iterator[Metric]:
    yield GaugeMetricFamily("edgeweed_position_error_meters", "The fix's error bound", _number(field["error_m"]))
    if field["job"]:
        yield GaugeMetricFamily("edgeweed_job_saved", "1 while the job reaches the disk", field["job_saved"] * 1)
        treated = GaugeMetricFamily("edgeweed_job_square_meters", "Treated in the job, in all runs", labels=["tool"])
        for tool, m2 in field["job_m2"].items():
            treated.add_metric([tool], m2)
        yield treated


def _counter(name: str, meaning: str, labels: list[str], values: Mapping[Any, float]) -> Metric:
    """`values` are by a tuple of the labels' values."""
    family = CounterMetricFamily(f"edgeweed_{name}", meaning, labels=labels)
    for keys, value in values.items():
        family.add_metric(keys, value)
    return family


def _number(reading: float | None) -> float:
    return math.nan if reading is None else float(reading)
