"""Each topic's JSON schema. Foxglove draws those that carry its own names, and plots the numbers of the rest."""

import json
from typing import Any

CONFIG, STEP, PULSES, SIGHTING, COMMAND = "/config", "/step", "/pulses", "/sighting", "/command"
STATE, GROUND, TIMING, BOARD, LOG, POSE, GNSS = "/state", "/ground", "/timing", "/board", "/log", "/pose", "/gnss"
PLANTS = "/plants"
IMAGE = "/image"  # followed by /1 for the first camera, and so on

Schema = dict[str, Any]
_NUMBER, _INTEGER, _TEXT, _FLAG = ({"type": name} for name in ("number", "integer", "string", "boolean"))
_BYTES = _TEXT | {"contentEncoding": "base64"}


def _table(**keys: Schema) -> Schema:
    return {"type": "object", "properties": keys}


def _list(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def _numbers(names: str) -> dict[str, Schema]:
    return dict.fromkeys(names.split(), _NUMBER)


_STAMP = _table(sec=_INTEGER, nsec=_INTEGER)
_MOTION = _table(
    **_numbers("host_s x_mm y_mm heading_rad travelled_mm speed_mm_s accel_mm_s2 curvature_per_mm axle_ahead_mm")
)
_BOUND, _LINK = _table(**_numbers("early_mm late_mm across_mm")), _table(**_numbers("slot_s late_s early_s"))
_CLOSURE = _table(tool=_INTEGER, why=_TEXT, first_lane=_INTEGER, last_lane=_INTEGER, **_numbers("start_mm end_mm"))
_TARGET = _table(
    **dict.fromkeys(("tool", "name", "stem_from"), _TEXT),
    **_numbers("area_mm2 radius_mm arrives_host_s left_mm error_mm offered_host_s ahead_mm x_mm y_mm"),
    id=_INTEGER,
)
_SCHEMAS: dict[str, tuple[str, Schema]] = {
    CONFIG: ("edgeweed.Config", _table(json=_TEXT)),
    STEP: (
        "edgeweed.Step",
        _table(
            **dict.fromkeys(("healthy", "wanted", "speed_doubted"), _FLAG),
            host_s=_NUMBER,
            epoch=_INTEGER,
            motion=_MOTION,
            bound=_BOUND,
            link=_LINK,
            closures=_list(_CLOSURE),
        ),
    ),
    PULSES: (
        "edgeweed.Pulses",
        _table(
            cancel=_FLAG,
            pulses=_list(_table(lane=_INTEGER, **_numbers("start_host_s end_host_s"))),
            targets=_list(_TARGET),
        ),
    ),
    SIGHTING: (
        "edgeweed.Sighting",
        _table(
            **dict.fromkeys(("camera", "epoch", "width", "height"), _INTEGER),
            **_numbers("exposed_host_s scale turn_rad"),
            motion=_MOTION,
            bound=_BOUND,
            rows=_list(_NUMBER),
            shape=_list(_INTEGER),
            rasters=_BYTES,
            seen=_BYTES,
            doubt=_TEXT,
            cause=_TEXT,
            classes=_list(_table(name=_TEXT, raster=_BYTES)),
            detections=_list(
                _table(
                    name=_TEXT,
                    role=_TEXT,
                    score=_NUMBER,
                    box=_list(_NUMBER),
                    stem=_list(_NUMBER),
                    stem_error_px=_NUMBER,
                )
            ),
        ),
    ),
    COMMAND: ("edgeweed.Command", _table(command=_TEXT, reason=_TEXT)),
    STATE: ("edgeweed.State", _table(armed=_FLAG, held=_TEXT, fault=_TEXT)),
    GROUND: (
        "edgeweed.Ground",
        _table(
            **_numbers("host_s length_mm blind_mm litres"),
            tool=_INTEGER,
            held=_TEXT,
            weed_mm=_list(_NUMBER),
            outcomes=_list(_table(name=_TEXT, mm=_list(_NUMBER))),
        ),
    ),
    PLANTS: (
        "edgeweed.Plants",
        _table(host_s=_NUMBER, tool=_INTEGER, outcomes=_list(_table(name=_TEXT, count=_INTEGER))),
    ),
    TIMING: (
        "edgeweed.Timing",
        _table(
            camera=_INTEGER,
            ms=_table(**_numbers("capture queues preprocess infer decode rasterise colour map schedule decided total")),
        ),
    ),
    BOARD: (
        "edgeweed.Board",
        _table(switched=_list(_table(host_s=_NUMBER, lane=_INTEGER, on=_FLAG)), dropped=_INTEGER, trouble=_TEXT),
    ),
    LOG: (
        "foxglove.Log",
        _table(timestamp=_STAMP, level=_INTEGER, message=_TEXT, name=_TEXT, file=_TEXT, line=_INTEGER),
    ),
    POSE: (
        "foxglove.PoseInFrame",
        _table(
            timestamp=_STAMP,
            frame_id=_TEXT,
            pose=_table(position=_table(**_numbers("x y z")), orientation=_table(**_numbers("x y z w"))),
        ),
    ),
    GNSS: (
        "foxglove.LocationFix",
        _table(
            timestamp=_STAMP,
            frame_id=_TEXT,
            **_numbers("latitude longitude altitude host_s error_m"),
            quality=_TEXT,
            position_covariance=_list(_NUMBER),
            position_covariance_type=_INTEGER,
        ),
    ),
    IMAGE: ("foxglove.CompressedImage", _table(timestamp=_STAMP, frame_id=_TEXT, data=_BYTES, format=_TEXT)),
}


def family(topic: str) -> str:
    """The topic without its camera's number."""
    return IMAGE if topic.startswith(IMAGE) else topic


def schema_of(topic: str) -> tuple[str, bytes]:
    name, schema = _SCHEMAS[family(topic)]
    return name, json.dumps(schema).encode()
