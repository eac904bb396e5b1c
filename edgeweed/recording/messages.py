"""Journal entries to messages, and back. Every number that steers a shot keeps all its digits."""

import base64
import json
import logging
import math
import operator
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np

from edgeweed.cameras.files import MAX_MEGAPIXELS, decode_photo
from edgeweed.config.robot import Config
from edgeweed.control.area_accounts import GATED, Block
from edgeweed.control.records import (
    CommandRecord,
    Entry,
    LogLine,
    PlantCounts,
    SightingRecord,
    StageTimings,
    StepRecord,
)
from edgeweed.core.gate import Closure
from edgeweed.core.motion import Motion, Pose
from edgeweed.core.orders import BoardReport, LinkTiming, Orders, Pulse
from edgeweed.core.placement import EXACT, ErrorBound, Placement
from edgeweed.core.settings import validate
from edgeweed.core.targets import Target
from edgeweed.core.vision.doubt import Doubt
from edgeweed.core.vision.frame import Frame
from edgeweed.core.vision.plants import Detection, Plants
from edgeweed.link.nmea import Position
from edgeweed.recording import schemas as topics

Values = dict[str, Any]
_JPEG_QUALITY = 90
_POSE_EVERY_S = 0.1
_FOR_EVER_MM = 1e15  # JSON has no infinity
_STATE_EVERY_S = 1.0  # so that each part of a run has it
_CAUSES = {cause.value: cause for cause in Doubt}  # one that a later release adds is read as none
_LEFT_OUT = ("pose", "predicted_s", "speed_step_mm_s")  # of a motion; the last two steer no shot
_MOTION = operator.itemgetter(
    "host_s",
    "x_mm",
    "y_mm",
    "heading_rad",
    "travelled_mm",
    "speed_mm_s",
    "accel_mm_s2",
    "curvature_per_mm",
    "axle_ahead_mm",
)
_FOXGLOVE_APPROXIMATED = 1
_FOXGLOVE_LEVELS = {logging.INFO: 2, logging.WARNING: 3, logging.ERROR: 4}


class Encoder:
    def __init__(self, unix_from_host_s: float) -> None:
        self._unix_from_host_s = unix_from_host_s
        self._state: Values = {}
        self._closures: tuple[object, list[Values]] = (), []  # the last, and their values
        self._state_host_s = self._pose_host_s = -math.inf

    def unix_ns(self, host_s: float) -> int:
        return max(0, round((host_s + self._unix_from_host_s) * 1e6) * 1000)

    def messages(self, entry: Entry, host_s: float) -> Iterator[tuple[str, Values]]:
        match entry:
            case StepRecord():
                yield from self._of_step(entry)
            case SightingRecord():
                yield topics.SIGHTING, _of_sighting(entry)
            case StageTimings(camera, stages_s):
                yield topics.TIMING, {"camera": camera, "ms": {k: round(s * 1000, 3) for k, s in stages_s.items()}}
            case Block():
                outcomes = [{"name": name, "mm": mm} for name, mm in entry.outcomes_mm.items()]
                lengths = {"length_mm": entry.length_mm, "weed_mm": entry.weed_mm, "outcomes": outcomes}
                rare = {key: value for key in ("tool", "blind_mm", "litres") if (value := getattr(entry, key))}
                yield topics.GROUND, {"host_s": entry.host_s, "held": entry.held or "", **lengths, **rare}
            case PlantCounts(at_s, tool, counts):
                counted = [{"name": name, "count": count} for name, count in counts.items()]
                yield topics.PLANTS, {"host_s": at_s, "tool": tool, "outcomes": counted}
            case BoardReport(switched=switched, dropped=dropped, trouble=trouble):
                edges = [{"host_s": at_s, "lane": lane, "on": on} for at_s, lane, on in switched]
                yield topics.BOARD, {"switched": edges, "dropped": dropped, "trouble": trouble or ""}
            case CommandRecord(command, reason):
                yield topics.COMMAND, {"command": command, "reason": reason}
            case Frame():
                header = self._header(entry.exposed_host_s, f"camera{entry.camera + 1}")
                yield f"{topics.IMAGE}/{entry.camera + 1}", header | {"format": "jpeg", "data": _text(_as_jpeg(entry))}
            case Position():
                yield topics.GNSS, self._header(entry.host_s, "antenna") | _of_position(entry)
            case LogLine(level, text):
                line = {"level": _FOXGLOVE_LEVELS.get(level, 0), "message": text, "name": "", "file": "", "line": 0}
                yield topics.LOG, {"timestamp": self._stamp(host_s), **line}
            case Config():
                yield topics.CONFIG, config_values(entry)

    def _of_step(self, step: StepRecord) -> Iterator[tuple[str, Values]]:
        inputs = {"host_s": step.host_s, "healthy": step.others_healthy, "epoch": step.epoch}
        bounds = _of_bound(step.bound)
        if link := step.link:
            bounds["link"] = {"slot_s": link.slot_s, "late_s": link.late_s, "early_s": link.early_s}
        if step.speed_doubted:
            bounds["speed_doubted"] = True
        if any(step.closures):
            if step.closures != self._closures[0]:
                self._closures = step.closures, _of_closures(step.closures)
            bounds["closures"] = self._closures[1]
        yield topics.STEP, inputs | {"wanted": step.arming_wanted} | _of_motion(step.motion) | bounds
        if (orders := step.orders).pulses or orders.cancel or orders.targets:
            targets = {"targets": list(map(vars, orders.targets))} if orders.targets else {}
            yield topics.PULSES, {"cancel": orders.cancel, "pulses": list(map(vars, orders.pulses)), **targets}
        state = {"armed": step.orders.armed, "held": step.held or "", "fault": step.fault or ""}
        if state != self._state or step.host_s - self._state_host_s >= _STATE_EVERY_S:
            self._state, self._state_host_s = state, step.host_s
            yield topics.STATE, state
        if step.motion and step.host_s - self._pose_host_s >= _POSE_EVERY_S:
            self._pose_host_s, pose = step.host_s, step.motion.pose
            position = {"x": pose.x_mm / 1000, "y": pose.y_mm / 1000, "z": 0}
            turn = {"x": 0, "y": 0, "z": math.sin(pose.heading_rad / 2), "w": math.cos(pose.heading_rad / 2)}
            yield (
                topics.POSE,
                self._header(step.host_s, "ground") | {"pose": {"position": position, "orientation": turn}},
            )

    def _header(self, host_s: float, frame: str) -> Values:
        return {"timestamp": self._stamp(host_s), "frame_id": frame}

    def _stamp(self, host_s: float) -> Values:
        return dict(zip(("sec", "nsec"), divmod(self.unix_ns(host_s), 10**9), strict=True))


def config_values(config: Config) -> Values:
    """A recording is for sharing, so it holds no token, and no camera address, which may hold a password."""
    tables = config.model_dump(mode="json", exclude={"web", "record"}, exclude_none=True, by_alias=True)
    if len(config.tools) == 1:
        tables["tool"] = tables["tool"][0]
    for number, camera in enumerate(tables["camera"], 1):
        camera["source"] = f"camera {number}"
    return {"json": json.dumps(tables)}


def read_config(values: Values) -> Config:
    return validate(Config, json.loads(values["json"]), "the recorded config")


def read_motion(values: Values) -> Motion | None:
    if (numbers := values.get("motion")) is None:
        return None
    host_s, x_mm, y_mm, heading_rad, *rest = map(float, _MOTION(numbers))
    return Motion(host_s, Pose(x_mm, y_mm, heading_rad), *rest)


def read_bound(values: Values) -> ErrorBound:
    return ErrorBound(**{key: float(mm) for key, mm in values["bound"].items()}) if "bound" in values else EXACT


def read_closures(values: Values) -> dict[int, list[Closure]]:
    """By tool."""
    closures: dict[int, list[Closure]] = {}
    for each in values.get("closures", ()):
        if each["why"] not in GATED:
            raise ValueError("a closure for an unknown reason")
        ends_mm = (mm if abs(mm) < _FOR_EVER_MM else mm * math.inf for mm in (each["start_mm"], each["end_mm"]))
        closure = Closure(each["why"], each["first_lane"], each["last_lane"], *ends_mm)
        closures.setdefault(each["tool"], []).append(closure)
    return closures


def read_orders(values: Values) -> Orders:
    targets = [Target(**target) for target in values.get("targets", ())]
    return Orders(cancel=values["cancel"], pulses=[Pulse(**pulse) for pulse in values["pulses"]], targets=targets)


def read_link(values: Values) -> LinkTiming:
    link = values.get("link", {})
    return LinkTiming(float(link.get("slot_s", 0)), float(link.get("late_s", 0)), float(link.get("early_s", 0)))


def read_placement(values: Values) -> Placement:
    """A recording from before the self-check has every camera as its config says."""
    scale, turn_rad = float(values.get("scale", 1.0)), float(values.get("turn_rad", 0.0))
    return Placement(read_motion(values), scale, turn_rad, read_bound(values))


def read_plants(values: Values) -> Plants:
    height, width = values["shape"]
    if not 0 < height * width <= MAX_MEGAPIXELS * 1e6:
        raise ValueError("a raster of an impossible size")
    weed, crop = _unpacked(values["rasters"], 2, height, width)
    seen = _unpacked(values["seen"], 1, height, width)[0] if "seen" in values else None
    rows, doubt, cause = tuple(values["rows"]), values.get("doubt"), _CAUSES.get(values.get("cause", ""))
    found = tuple(
        Detection(
            each["name"],
            each["role"],
            each["score"],
            tuple(each["box"]),
            tuple(each.get("stem", ())) or None,
            each.get("stem_error_px"),
        )
        for each in values["detections"]
    )
    by_class = {each["name"]: _unpacked(each["raster"], 1, height, width)[0] for each in values.get("classes", ())}
    return Plants(values["width"], values["height"], weed, crop, found, {}, rows, seen, doubt, cause, by_class)


def _packed(*rasters: np.ndarray) -> str:
    return _text(zlib.compress(b"".join(np.packbits(raster).tobytes() for raster in rasters), 1))


def _unpacked(text: str, count: int, height: int, width: int) -> np.ndarray:
    packed = zlib.decompressobj().decompress(base64.b64decode(text), count * (height * width // 8 + 1))
    bits = np.unpackbits(np.frombuffer(packed, np.uint8).reshape(count, -1), axis=1, count=height * width)
    return bits.view(bool).reshape(count, height, width)


def read_block(values: Values) -> Block:
    outcomes_mm = {outcome["name"]: outcome["mm"] for outcome in values["outcomes"]}
    rare = values.get("tool", 0), values.get("blind_mm", 0.0), values.get("litres", 0.0)
    return Block(values["host_s"], values["length_mm"], values["held"] or None, values["weed_mm"], outcomes_mm, *rare)


def read_plant_counts(values: Values) -> PlantCounts:
    return PlantCounts(values["host_s"], values["tool"], {each["name"]: each["count"] for each in values["outcomes"]})


def read_image(values: Values) -> np.ndarray:
    return decode_photo(base64.b64decode(values["data"]), "a recorded frame")


def _of_motion(motion: Motion | None) -> Values:
    if motion is None:
        return {}
    return {"motion": {key: value for key, value in vars(motion).items() if key not in _LEFT_OUT} | vars(motion.pose)}


def _as_jpeg(frame: Frame) -> bytes:
    """A camera's own JPEG is kept as it came, at its full size."""
    if frame.jpeg:
        return frame.jpeg.data
    return cv2.imencode(".jpg", frame.image, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()


def _of_position(position: Position) -> Values:
    """Foxglove draws a covariance. The error is three standard deviations of the north and east errors together."""
    variance_m2 = (position.error_m / 3) ** 2 / 2
    return {
        "latitude": position.latitude_deg,
        "longitude": position.longitude_deg,
        "altitude": 0,
        "host_s": position.host_s,
        "quality": position.quality.value,
        "error_m": round(position.error_m, 3),
        "position_covariance": [variance_m2, 0, 0, 0, variance_m2, 0, 0, 0, 0],
        "position_covariance_type": _FOXGLOVE_APPROXIMATED,
    }


def _of_bound(bound: ErrorBound) -> Values:
    return {"bound": bound._asdict()} if any(bound) else {}


def _of_closures(by_tool: Sequence[Sequence[Closure]]) -> list[Values]:
    return [
        {"tool": tool, "why": why, "first_lane": int(first_lane), "last_lane": int(last_lane)}
        | {"start_mm": max(float(start_mm), -_FOR_EVER_MM), "end_mm": min(float(end_mm), _FOR_EVER_MM)}
        for tool, closures in enumerate(by_tool)
        for why, first_lane, last_lane, start_mm, end_mm in closures
    ]


def _of_sighting(seen: SightingRecord) -> Values:
    plants = seen.plants
    detections = [
        {"name": each.name, "role": each.role, "score": round(each.score or 0, 3), "box": list(map(round, each.box))}
        | ({"stem": [round(float(px), 2) for px in each.stem]} if each.stem else {})
        | ({"stem_error_px": round(each.stem_error_px, 2)} if each.stem_error_px else {})
        for each in plants.detections
    ]
    classes = [
        {"name": name, "raster": _packed(plants.by_class[name])} for name in seen.classes if name in plants.by_class
    ]
    return {
        "camera": seen.camera,
        "exposed_host_s": seen.exposed_host_s,
        "epoch": seen.epoch,
        **_of_motion(seen.motion),
        **_of_bound(seen.placement.bound),
        "scale": seen.placement.scale,
        "turn_rad": seen.placement.turn_rad,
        "width": plants.width,
        "height": plants.height,
        "rows": plants.rows,
        "shape": plants.weed.shape,
        "rasters": _packed(plants.weed, plants.crop),
        **({} if plants.seen is None else {"seen": _packed(plants.seen), "doubt": plants.doubt or ""}),
        **({"cause": plants.cause.value} if plants.cause else {}),
        **({"classes": classes} if classes else {}),
        "detections": detections,
    }


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()
