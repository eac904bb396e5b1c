"""The lanes step, at rest: a card shows how each camera is mounted, and the valves show how they are wired."""

from typing import Any

import numpy as np

from edgeweed.calibrate.card import CardPlace, CardSighting, find_card, judge, place_for
from edgeweed.calibrate.dialogue import agreed, answer, on_terminal, prompt, say, whole_number
from edgeweed.calibrate.shoot import fresh_picture, live_camera
from edgeweed.calibrate.valves import Valves
from edgeweed.cameras.camera import Camera, CameraLost
from edgeweed.config.camera import CameraSettings
from edgeweed.config.editing import Change, ConfigFile
from edgeweed.config.tool import ToolSettings
from edgeweed.control.commands import Click
from edgeweed.core.errors import EdgeweedError, InputError
from edgeweed.ground.view import make_view

_CLICK_S = 0.3
_INTRO = """
Park on flat ground. You need a tape, and a card of about 60 mm that stands out from the ground. \
Left and right are as the robot faces forward."""
_IN_ORDER = "Did every valve open once, strictly in order, from the robot's left to its right?"


def check_lanes(config: ConfigFile) -> dict[str, Any]:
    if not on_terminal():
        raise InputError("this check needs someone to lay a card and watch the nozzles; run it on a terminal")
    tools, was_needed = config.tools(), config.needs_lane_check
    settings = [config.settings(CameraSettings, "camera", config.keys("camera", n)) for n in range(config.cameras)]
    valves = Valves(config) if config.keys("board").get("kind") != "none" else None
    say(_INTRO)
    cameras = _check_cameras(settings, tools[0])
    faults = [f"camera {each['camera']}: {each['fault']}" for each in cameras if each["fault"]]
    by_tool = {}
    for tool in tools:
        if valves and tool.outputs:
            whose = f" of {tool.name}" if len(tools) > 1 else ""
            by_tool[tool.name] = nozzles = _check_valves(valves, tool.outputs, whose)
            faults += _wiring_faults(nozzles, tool.first_output, whose)
    valves_are_left = valves is None and any(tool.outputs for tool in tools)
    if (is_needed := bool(faults) or (was_needed and valves_are_left)) != was_needed:
        config.apply([Change("safety", "needs_lane_check", is_needed)])
    found = {"cameras": cameras, "nozzles": by_tool.get(tools[0].name), "nozzles_by_tool": by_tool}
    return found | {"faults": faults, "needs_lane_check": is_needed}


def _check_cameras(settings: list[CameraSettings], tool: ToolSettings) -> list[dict[str, Any]]:
    cameras, results = [live_camera(each) for each in settings], []
    for index, each in enumerate(settings):
        prompt("Take any card away, and step out of every camera's view. Then press Enter.")
        bare = _pictures(cameras)
        view = make_view(each, bare[index].shape[1], bare[index].shape[0])
        place = place_for(view, tool)
        off_mm, fault = judge(index, view, place, _lay_card(cameras, bare, place))
        results.append({"camera": index + 1, "off_mm": None if off_mm is None else round(off_mm), "fault": fault})
    return results


def _lay_card(cameras: list[Camera], bare: list[np.ndarray], place: CardPlace) -> list[CardSighting | None]:
    side = f"{abs(place.left_mm):.0f} mm {'left' if place.left_mm > 0 else 'right'} of the tool's middle"
    in_line = "" if place.lane is None else f", in line with nozzle {place.lane + 1} from the left"
    while True:
        prompt(
            f"Lay the card's middle {place.ahead_mm:.0f} mm ahead of the nozzles and {side}{in_line}. "
            "Step out of view, and press Enter."
        )
        try:
            return [find_card(before, after) for before, after in zip(bare, _pictures(cameras), strict=True)]
        except InputError as error:
            say(f"  {error}")
        prompt("Take the card away, and step out of view. Then press Enter.")
        bare = _pictures(cameras)


def _pictures(cameras: list[Camera]) -> list[np.ndarray]:
    pictures = []
    for camera in cameras:
        try:
            pictures.append(fresh_picture(camera))
        except CameraLost as lost:
            raise EdgeweedError(f"lost the camera {camera.name}: {lost}") from None
    return pictures


def _check_valves(valves: Valves, outputs: range, whose: str) -> list[int]:
    """The nozzle that each lane opens, counted from 1 on the left, or 0 for none."""
    clicks = [Click(output, max(_CLICK_S, valves.min_on_s)) for output in outputs]
    say(f"\nNow each valve{whose} will open in turn. Watch the nozzles, or with the pump off, listen to the valves.")
    valves.confirm()
    valves.switch(clicks)
    if agreed(_IN_ORDER):
        return list(range(1, len(clicks) + 1))
    nozzles = []
    for click in clicks:
        prompt("Press Enter, and one valve will open.")
        valves.switch([click])
        question = f"Which nozzle{whose} was that, counted from 1 on the robot's left? Type 0 for none."
        nozzles.append(answer(None, "", question, whole_number(0, len(clicks))))
    return nozzles


def _wiring_faults(nozzles: list[int], first_output: int, whose: str) -> list[str]:
    if len(nozzles) > 1 and nozzles == list(range(len(nozzles), 0, -1)):
        return [
            f"the valves{whose} are wired from right to left; "
            f"wire relay {first_output + 1} to the leftmost nozzle, and so on"
        ]
    return [
        f"relay {first_output + due} opens nozzle {nozzle}{whose}; "
        f"wire that nozzle's valve to relay {first_output + nozzle}"
        if nozzle
        else f"relay {first_output + due} opens no nozzle{whose}; "
        f"check the wire, the valve and the filter of nozzle {due}"
        for due, nozzle in enumerate(nozzles, 1)
        if nozzle != due
    ]
