"""A running pipeline as the dashboard shows it, and as Prometheus reads it."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.utils import floatToGoString

from edgeweed.control.area_accounts import NO_WEED, TREATED, TREATED_BEFORE
from edgeweed.core.clock import now_s
from edgeweed.runtime.pipeline import Pipeline
from edgeweed.runtime.troubles import troubles

_BOUNDS_S = (0.0005, 0.001, 0.002, 0.003, 0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.5, 1.0, math.inf)


def status(pipeline: Pipeline) -> dict[str, Any]:
    controller, top, clicks = pipeline.controller, pipeline.top_speed(), pipeline.clicks
    safety, motion = controller.safety, controller.motion
    return {
        "armed": safety.armed,
        "arming": safety.wanted and not safety.armed,
        "held": controller.held,
        "fault": safety.fault,
        "troubles": {subject: words for subject, words in troubles(pipeline, top).items() if words},
        "seconds": round(now_s() - pipeline.started_host_s, 1),
        "backend": pipeline.see.backend,
        "speed_m_s": round(motion.speed_mm_s / 1000, 3) if motion else None,
        "top_speed_m_s": round(top.m_s, 2) if top else None,
        "top_speed_limit": top.limit if top else None,
        "cameras": len(pipeline.cameras),
        "frames": sum(record.used for record in pipeline.cameras),
        "frames_dropped": sum(record.dropped for record in pipeline.cameras),
        "board_ready": pipeline.bridge.ready,
        "open_lanes": pipeline.bridge.open_lanes,
        "shots_by_lane": pipeline.shots_by_lane,
        "pulses_dropped": pipeline.bridge.dropped,
        "ground_m2": {outcome: round(m2, 4) for outcome, m2 in controller.ledger.area_m2.copy().items()},
        "saved_share": controller.ledger.saved_share,
        "lane_test": clicks and {"running": clicks.running, "lane": clicks.lane, "failure": clicks.failure},
        "latency_ms": pipeline.profile.summary_ms(),
    }


def tuning(pipeline: Pipeline) -> list[dict[str, Any]]:
    return [asdict(knob) for knob in pipeline.knobs()]


class Metrics:
    """A Prometheus collector."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline

    def collect(self) -> Iterator[Metric]:
        pipeline, now = self._pipeline, status(self._pipeline)
        latency = HistogramMetricFamily("edgeweed_latency_seconds", "Of each stage of a frame", labels=["stage"])
        for stage, histogram in pipeline.profile.stages.items():
            buckets = zip(map(floatToGoString, _BOUNDS_S), histogram.counts_up_to(_BOUNDS_S), strict=True)
            latency.add_metric([stage], list(buckets), histogram.sum_s)
        yield latency
        areas_m2 = pipeline.controller.ledger.area_m2.copy()
        left_m2 = {why: m2 for why, m2 in areas_m2.items() if why not in (TREATED, TREATED_BEFORE, NO_WEED)}
        cameras = dict(enumerate(pipeline.cameras, 1))
        for name, meaning, label, values in (
            ("frames", "Frames that reached the map", "camera", {n: each.used for n, each in cameras.items()}),
            ("frames_dropped", "Frames passed over", "camera", {n: each.dropped for n, each in cameras.items()}),
            ("pulses", "Pulses that the board started", "lane", dict(enumerate(pipeline.shots_by_lane))),
            ("ground_square_meters", "All ground that passed the tool", "outcome", areas_m2),
            ("untreated_square_meters", "Ground that was unseen, or whose weeds were left", "reason", left_m2),
        ):
            family = CounterMetricFamily(f"edgeweed_{name}", meaning, labels=[label])
            for key, value in values.items():
                family.add_metric([str(key)], value)
            yield family
        yield CounterMetricFamily("edgeweed_late_pulses", "Pulses over before they could start", now["pulses_dropped"])
        for name, meaning, reading in (
            ("armed", "1 while armed", now["armed"]),
            ("fault", "1 while a fault is latched", now["fault"] is not None),
            ("troubles", "Inputs that are in trouble now", len(now["troubles"])),
            ("speed_meters_per_second", "Over the ground", now["speed_m_s"]),
            ("top_speed_meters_per_second", "The most that latency and geometry allow", now["top_speed_m_s"]),
        ):
            yield GaugeMetricFamily(f"edgeweed_{name}", meaning, math.nan if reading is None else float(reading))
