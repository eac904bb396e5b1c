"""The lamp and the card, on a robot in virtual time whose cameras and wiring differ from its config."""

import itertools
import json
import math
import threading

import cv2
import numpy as np
import pytest

from edgeweed.actuation.bridge.link import BridgeLink
from edgeweed.calibrate import shoot
from edgeweed.cameras.camera import Picture
from edgeweed.config.file import load_config
from edgeweed.control.reasons import Cause, Reason
from edgeweed.control.safety import SafetyMachine, State
from edgeweed.runtime.inputs.equipment import unsafe_wiring
from edgeweed.runtime.standalone import lane_test, standstill
from edgeweed.sim.boards import BoardFlaws, make_board
from edgeweed.sim.bridge import InMemoryBridge

CAMERA = '[[camera]]\nsource = "{}"\nview_width_mm = {}\nahead_mm = 700\nleft_mm = {}\n'
ONE = CAMERA.format("http://left/", 700, 0)
TWO = CAMERA.format("http://left/", 400, 160) + CAMERA.format("http://right/", 400, -160)
REST = """
[perception]
mode = "green"
[odometry]
source = "fixed"
speed_m_s = 1
[tool]
lanes = 8
lane_width_mm = 80
open_ms = 20
close_ms = 10
[board]
kind = "{}"
port = "usb"
"""
SOIL = cv2.resize(np.random.default_rng(0).integers(50, 130, (30, 40, 3), np.uint8), (160, 120))


class Bench:
    """The product's own lane test and bridge, on a simulated board. Time passes only while the lane test sleeps."""

    def __init__(self, monkeypatch, path, cameras, kind, flaws=None):
        path.write_text(cameras + REST.format(kind))
        self.board = make_board(load_config(path).board.link(8), flaws)
        self.now_s, self.states = 100.0, set()
        self.moved = threading.Condition()
        self.closed = False
        for module in (lane_test, standstill):
            monkeypatch.setattr(module, "now_s", lambda: self.now_s)
        monkeypatch.setattr(standstill, "sleep_until", self.sleep_until)
        monkeypatch.setattr(standstill, "start_boards", self.start_bridge)
        monkeypatch.setattr(shoot, "_SETTLE_S", 0)
        orders = SafetyMachine.orders

        def noting(machine):
            given = orders(machine)
            self.states |= {machine.state} if given.armed else set()
            return given

        monkeypatch.setattr(SafetyMachine, "orders", noting)

    def start_bridge(self, link, min_on_s):
        self.bridge = InMemoryBridge(link, min_on_s, self.board, lambda: self.now_s)
        stop = self.bridge.stop

        def stopping():
            ended_well = stop()
            self.sleep_until(self.now_s + 0.5)
            with self.moved:
                self.closed = True
                self.moved.notify_all()
            return ended_well

        self.bridge.stop = stopping
        return BridgeLink(self.bridge, link, lambda: self.now_s)

    def sleep_until(self, until_s):
        with self.moved:
            while self.bridge.next_s <= until_s:
                self.now_s = max(self.now_s, self.bridge.next_s)
                self.bridge.service()
            self.now_s = until_s
            self.moved.notify_all()

    def is_open(self, lane, at_s):
        return sum(each == lane and switched_s <= at_s for switched_s, each, _ in self.board.switches) % 2


class LampCamera:
    name, recorded = "the camera", False

    def __init__(self, bench, settings, late_s, fps=30, lane=2, jitter_s=0.0, own_stamps=False, inverted=False):
        self.bench, self.late_s, self.lane, self.jitter_s, self.inverted = bench, late_s, lane, jitter_s, inverted
        self.own_stamps, self.stated_s = own_stamps, 0 if own_stamps else settings.latency_s
        self.arrivals_s, self.random = itertools.count(bench.now_s, 1 / fps), np.random.default_rng(1)

    def open(self):
        pass

    def close(self):
        pass

    def read(self):
        bench, arrived_s = self.bench, next(self.arrivals_s)
        with bench.moved:
            assert bench.moved.wait_for(lambda: bench.closed or bench.now_s >= arrived_s, 60)
        exposed_s = arrived_s - self.late_s - self.random.uniform(-self.jitter_s, self.jitter_s)
        lit = np.mean([bench.is_open(self.lane, exposed_s + ms / 1000) != self.inverted for ms in (-4, 0, 4)])
        image = cv2.add(SOIL, self.random.integers(0, 12, SOIL.shape, np.uint8))
        image[80:83, 30:33, 2] = min(255, 60 + 600 * lit)
        image[10:30, 100:130, 1] = 128 + 120 * math.sin(3 * exposed_s)  # a leaf in the wind
        return Picture(image, arrived_s - self.stated_s, stamped=self.own_stamps)


@pytest.fixture
def lamp(monkeypatch, config, calibrate):
    def run(*options, kind="lcus", flaws=None, cameras=ONE, answers=None, **truth):
        bench = Bench(monkeypatch, config, cameras, kind, flaws)
        monkeypatch.setattr(shoot, "make_camera", lambda settings: LampCamera(bench, settings, **truth))
        return bench, *calibrate("delay", config, *options, answers=answers)

    return run


@pytest.mark.parametrize(
    ("late_ms", "kind", "truth"),
    [(30, "edgeweed", {}), (100, "lcus", {"fps": 15}), (50, "modbus", {"jitter_s": 0.008}), (1400, "lcus", {})],
)
def test_the_lamp_measures_a_delay_that_the_config_has_wrong(lamp, config, late_ms, kind, truth):
    options = "--lane", 2, "--yes", "--save", "--json"
    flaws, cameras = BoardFlaws(reply_held_s=0.016 * (kind == "modbus")), ONE + "latency_ms = 250\n"
    bench, status, out, said = lamp(*options, kind=kind, flaws=flaws, cameras=cameras, late_s=late_ms / 1000, **truth)
    assert status == 0, said
    assert load_config(config).camera[0].latency_ms == pytest.approx(late_ms, abs=5)
    assert abs(json.loads(out)["latency_ms"] - late_ms) < 3 * json.loads(out)["doubt_ms"] < 12
    assert ({lane for _, lane, _ in bench.board.switches}, bench.board.open_lanes) == ({2}, set())
    assert bench.states == {State.TESTING}


@pytest.mark.parametrize("saves", ["yes", "no"])
def test_saving_the_delay_is_offered(lamp, config, saves):
    _, status, out, said = lamp(late_s=0.08, answers=["8", "2", "yes", saves])
    assert (status, "from 0 to 7; give one" in said, "ms late" in out) == (0, True, True)
    assert ("latency_ms" in config.read_text()) == (saves == "yes")


def test_a_camera_that_stamps_its_own_frames_gets_no_latency(lamp, config):
    _, status, out, _ = lamp("--lane", 2, "--yes", "--save", late_s=0.02, own_stamps=True)
    assert (status, "Its driver stamps" in out, "latency_ms" in config.read_text()) == (0, True, False)


@pytest.mark.parametrize(
    ("truth", "cause"),
    [({"lane": 3}, "no part of the picture flashes"), ({"inverted": True}, "open at rest"), ({"fps": 2}, "frame rate")],
)
def test_a_lamp_that_cannot_be_timed_is_refused_with_its_cause(lamp, config, truth, cause):
    _, status, _, said = lamp("--lane", 2, "--yes", "--save", late_s=0.05, **truth)
    assert (status, cause in said, "latency_ms" in config.read_text()) == (2, True, False)


@pytest.mark.parametrize("answers", [None, ["no"]])
def test_nothing_is_switched_without_a_yes(lamp, answers):
    bench, status, _, _ = lamp("--lane", 2, late_s=0.05, answers=answers)
    assert (status, bench.board.received) == (2, b"")


class CardCamera:
    """It looks straight down on a square of ground, of which `mount` makes the picture that it gives."""

    name, recorded, open, close = "the camera", False, lambda _: None, lambda _: None

    def __init__(self, person, width_mm, left_mm, mount=lambda image: image, ahead_mm=700):
        self.person, self.width_mm, self.centre_mm, self.mount = person, width_mm, (ahead_mm, left_mm), mount

    def read(self):
        image = cv2.resize(SOIL, (320, 320))
        if self.person.card_mm:
            row, column = 159.5 - np.subtract(self.person.card_mm, self.centre_mm) * 320 / self.width_mm
            cv2.circle(image, (round(column), round(row)), round(30 * 320 / self.width_mm), (255, 255, 255), -1)
            image = cv2.convertScaleAbs(image, alpha=0.8)
        return Picture(np.ascontiguousarray(self.mount(image)[40:280]), 0.0)


class Person:
    """Does what the last prompt asks, with a tape that is 8 mm out, and tells which nozzles truly sprayed."""

    def __init__(self, bench, capsys, nozzles):
        self.bench, self.capsys, self.nozzles, self.card_mm, self.watched = bench, capsys, nozzles, None, 0

    def __call__(self):
        asked = " ".join(self.capsys.readouterr().err.split())
        sprayed = [self.nozzles[lane] for _, lane, on in self.bench.board.switches[self.watched :] if on]
        self.watched = len(self.bench.board.switches)
        if "Lay the card's middle" in asked:
            words = asked.partition("Lay the card's middle")[2].split()
            self.card_mm = float(words[0]) + 8, float(words[7]) * (1 if words[9] == "left" else -1)
        elif "card away" in asked:
            self.card_mm = None
        elif "strictly in order" in asked:
            return "yes" if sprayed == list(range(1, 9)) else "no"
        elif "Which nozzle" in asked:
            return sprayed[0]
        return "yes"


@pytest.fixture
def card(monkeypatch, config, calibrate, capsys):
    def run(cameras, *truths, nozzles=range(1, 9)):
        bench = Bench(monkeypatch, config, cameras, "lcus")
        person, sources = (
            Person(bench, capsys, nozzles),
            dict(zip(("http://left/", "http://right/"), truths, strict=False)),
        )
        monkeypatch.setattr(shoot, "make_camera", lambda settings: CardCamera(person, *sources[settings.source]))
        status, out, _ = calibrate("lanes", config, "--json", answers=[person] * 40)
        assert bench.states == {State.TESTING}
        faults = json.loads(out)["faults"]
        assert status == bool(faults)
        assert unsafe_wiring(load_config(config)) == (Cause(Reason.LANES_UNCHECKED) if faults else None)
        return faults

    return run


@pytest.mark.parametrize(("cameras", "truths"), [(ONE, [(700, 0)]), (TWO, [(400, 160), (400, -160)])])
def test_a_sound_robot_passes_and_may_then_arm(card, cameras, truths):
    assert card(cameras + "[safety]\nneeds_lane_check = true\n", *truths) == []


@pytest.mark.parametrize(
    ("truth", "cause"),
    [
        ((700, 0, np.fliplr), "mirrored left to right"),
        ((700, 0, np.flipud), "mirrored top to bottom"),
        ((700, 0, lambda image: np.rot90(image, 2)), "upside down"),
        ((700, 0, np.rot90), "turned, so that forward is at its picture's left"),
        ((700, 0, lambda image: np.rot90(image, -1)), "turned, so that forward is at its picture's right"),
        ((700, 0, lambda image: image.swapaxes(0, 1)), "mirrored, with forward at its left"),
        ((700, 0, lambda image: image[::-1, ::-1].swapaxes(0, 1)), "mirrored, with forward at its right"),
        ((560, 0), "mm from its place"),
        ((700, 60), "mm from its place"),
        ((700, 0, lambda image: image, 1500), "does not see the card"),
    ],
)
def test_a_wrongly_mounted_camera_is_named(card, truth, cause):
    (fault,) = card(ONE, truth)
    assert cause in fault


def test_swapped_cameras_are_named(card):
    first, second = card(TWO, (400, -160), (400, 160))
    assert first.startswith("camera 1: the card in its place is seen by camera 2")
    assert second.startswith("camera 2: the card in its place is seen by camera 1")


@pytest.mark.parametrize(
    ("nozzles", "causes"),
    [
        ([1, 2, 4, 3, 5, 6, 7, 0], ["relay 3 opens nozzle 4", "relay 4 opens nozzle 3", "relay 8 opens no nozzle"]),
        ([8, 7, 6, 5, 4, 3, 2, 1], ["the valves are wired from right to left"]),
    ],
)
def test_swapped_valves_are_named(card, nozzles, causes):
    assert [fault.partition(";")[0] for fault in card(ONE, (700, 0), nozzles=nozzles)] == causes
