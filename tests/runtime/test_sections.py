"""AgOpenGPS's stand-in against the whole loop and a simulated board, in virtual time."""

import json
import random

import numpy as np
import pytest
import tomlkit

import edgeweed
from edgeweed.control.safety import State
from edgeweed.core.errors import InputError
from edgeweed.recording.reader import Recording
from edgeweed.recording.replay import Replay
from edgeweed.rigs.agopengps import (
    HELLO,
    OURS,
    STRANGER,
    AgOpenGps,
    GuidedRun,
    machine_frame,
    noise,
    sections_frame,
    weed_in_every_lane,
    widths_frame,
)
from edgeweed.rigs.course import round_plant, scattered_weeds
from edgeweed.rigs.recorded import RecordedDrive
from edgeweed.rigs.sim_robots import config_of
from edgeweed.sim.detectors import TrueMasks
from edgeweed.sim.drive import Drive
from edgeweed.sim.field import Field
from edgeweed.sim.robot import robot_tables
from edgeweed.sim.virtual import VirtualRun
from edgeweed.sim.world import World
from tests.support import edgeweed_command

SECTIONS = {"source": "agopengps", "count": 4, "listen": "127.0.0.1:8888"}  # no test here opens it
NO_WAIT = {"look_ahead_on_s": 0}


def guided(*changes, keys=NO_WAIT, tools=(), plants=None, speed_m_s=2.0, arm=True, period_s=0.1, **guidance):
    config = config_of({"sections": SECTIONS | keys}, *changes, tools=tools)
    field = Field(weed_in_every_lane(config.tool, 12_000) if plants is None else plants)
    world = World(config, field, Drive(lambda at_s: np.full_like(at_s, speed_m_s), 20))
    run = VirtualRun(world, TrueMasks(world), fps=15, arm=arm)
    return GuidedRun(run, AgOpenGps(**{"count": config.sections.count} | guidance), period_s)


def open_lanes(drive):
    return sorted(drive.run.world.board.open_lanes)


def closed_by(status):
    return [lane["closed_by"] for lane in status["tools"][0]["lanes"]]


def reasons(drive):
    return closed_by(drive.run.status.as_json())


def test_only_open_sections_fire_and_they_lose_no_weed():
    weeds = scattered_weeds(9500, config_of().tool, seed=1)
    drive = guided(plants=weeds, buttons=0b0101).until(5)
    world, status = drive.run.world, drive.run.status
    assert {lane for _, lane, _ in world.board.switches} == {0, 1, 4, 5}
    assert reasons(drive) == [None, None, "section off", "section off"] * 2
    assert status.ground_m2["section off"] == pytest.approx(0.32 * 7.8, rel=0.15)
    due = [weed for weed in weeds if weed.x_mm > 3000 and (weed.y_mm > 160 or -160 < weed.y_mm < 0)]
    assert len(due) > 15
    assert not [weed for weed in world.score(5).missed if weed in due]
    assert "sections" not in status.troubles


def test_a_lane_in_two_sections_needs_both():
    drive = guided(keys=NO_WAIT | {"count": 3}, buttons=0b101).until(1.6)
    assert open_lanes(drive) == [0, 1, 6, 7]
    drive.guidance.buttons = 0b011
    assert open_lanes(drive.until(2)) == [0, 1, 2, 3, 4]


def test_no_tool_treats_a_headland_though_agopengps_switches_on_early():
    tools = [{"name": "front"}, {"name": "rear", "behind_mm": 600, "lanes": 4, "lane_width_mm": 160}]
    drive = guided(keys={}, tools=tools, untreated=lambda _, x_mm: not 6000 < x_mm < 9000).until(5.2)
    for index, behind_mm in enumerate((0, 600)):
        stretches = drive.run.world.stretches(5.2, index)
        ends_mm = [each.end_mm - behind_mm for each in stretches if each.start_mm < 7500]
        starts_mm = [each.start_mm - behind_mm for each in stretches if each.start_mm >= 7500]
        assert 4900 <= max(ends_mm) + behind_mm <= 5300  # its look-ahead for off is 1 m
        assert len(starts_mm) >= drive.run.config.tools[index].lanes
        assert 9000 <= min(starts_mm) <= 9250  # a fix is 200 mm


@pytest.mark.parametrize(("kind", "baud"), [("edgeweed", 115_200), ("modbus", 9600), ("lcus", 2400)])
def test_silence_closes_every_lane_within_half_a_second_whatever_else_is_heard(kind, baud):
    board = {"board": {"kind": kind, "baud": baud}, "odometry": {"source": "nmea", "port": "receiver"}}
    drive, chance = guided(board, speed_m_s=1.0).until(2.5), random.Random(1)
    assert len(open_lanes(drive)) == 8
    drive.guidance.agio_runs = False
    ours = [HELLO, sections_frame(15), widths_frame([0.16] * 4)]
    drive.others = lambda: [(each, OURS) for each in noise(chance, 15) + ours] + [(machine_frame(15), STRANGER)]
    drive.until(3.5)
    assert open_lanes(drive) == []
    assert 0.4 < drive.run.world.board.switches[-1][0] - drive.last_sent_s <= 0.5
    assert reasons(drive) == ["no section signal"] * 8


def test_corrupt_and_foreign_frames_change_nothing():
    quiet, noisy, chance = guided(buttons=0b0110), guided(buttons=0b0110), random.Random(2)
    foreign = [machine_frame(0b1001), machine_frame(0, out_of_bounds=True), widths_frame([3.0]), HELLO]
    noisy.others = lambda: [(each, OURS) for each in noise(chance, 0b1001)] + [(each, STRANGER) for each in foreign]
    assert noisy.until(2).run.world.board.switches == quiet.until(2).run.world.board.switches
    assert open_lanes(noisy) == [2, 3, 4, 5]
    assert noisy.replies == quiet.replies != []
    assert f"{STRANGER} are ignored, as {OURS} was heard first" in noisy.run.status.troubles["sections' sender"]


def test_a_short_pulse_that_was_already_sent_is_taken_back():
    tool = {"tool": {"margin_mm": 0}}
    weed = round_plant(2200, config_of().tool.lane_left_mm(0), 15)
    drive, sent = guided(tool, plants=[weed], speed_m_s=1.0), []
    drive.run.listeners.append(lambda entry: sent.extend(getattr(getattr(entry, "orders", None), "pulses", ())))
    while not sent and drive.run.now_s < 2.3:
        drive.until(drive.run.now_s + 0.005)
    assert sent[0].start_host_s > drive.run.now_s + 0.02
    drive.guidance.buttons = 0
    drive.run.cycle.sections.hear(machine_frame(0), OURS, drive.run.now_s)
    assert drive.until(2.5).run.world.board.switches == []


def test_the_operator_is_told_each_cause_and_work_goes_on_after_it():
    drive = guided(agio_runs=False, period_s=0.2)
    for change, reason, words in [
        ({}, "no section signal", "nothing is heard"),
        ({"agio_runs": True, "job_open": False}, "no section signal", "open a field"),
        ({"job_open": True}, None, ""),
        ({"out_of_bounds": True}, "outside the field", "out of bounds"),
        ({"out_of_bounds": False, "agio_runs": False}, "no section signal", "nothing is heard"),
        ({"agio_runs": True, "count": 5}, "sections differ", "switched section 5 on"),
    ]:
        vars(drive.guidance).update(change)
        drive.until(max(1.5, drive.run.now_s + 0.7))
        assert (reasons(drive), len(open_lanes(drive))) == ([reason] * 8, 0 if reason else 8)
        assert words in drive.run.status.troubles.get("sections", "")
        assert drive.run.status.state == State.ARMED


def test_no_frame_arms():
    drive = guided(arm=False).until(1.6)
    assert (drive.run.status.state, drive.run.world.board.switches) == (State.DISARMED, [])
    assert drive.replies[0][5:7] == bytes([0b1111, 0])


def test_a_point_tool_is_offered_no_weed_in_a_closed_section():
    weeds = [round_plant(3500, y_mm) for y_mm in (240, 80, -80, -240)]
    drive, targets = guided(tools=[{"kind": "point"}], plants=weeds, buttons=0b0110, speed_m_s=1.0), []
    drive.run.listeners.append(lambda entry: targets.extend(getattr(getattr(entry, "orders", None), "targets", ())))
    drive.until(3.6)
    assert sorted(target.left_mm for target in targets) == pytest.approx([-80, 80], abs=15)


def test_a_recording_replays_exactly(tmp_path):
    keys = {"look_ahead_on_s": 0.3}
    drive = guided({"record": {"folder": str(tmp_path)}}, keys=keys, untreated=lambda each, x_mm: x_mm > 700 * each)
    recorded = RecordedDrive(drive.run)
    for at_s, runs in ((1.8, True), (2.4, False), (3.2, True)):
        drive.guidance.agio_runs = runs
        drive.until(at_s)
        recorded.recorder.catch_up()
    recorded.finish()
    assert drive.run.status.ground_m2["no section signal"] > 0
    result = Replay(Recording(tmp_path)).run()
    assert result["exact"]
    assert result["replayed"]["pulses"] >= 16


def test_sim_takes_every_section_to_be_on_and_says_so(tmp_path):
    (path := tmp_path / "robot.toml").write_text(tomlkit.dumps(robot_tables(sections=SECTIONS)))
    result = edgeweed_command("sim", path, "--true-masks", "--metres", 1, "--out", tmp_path / "out", "--json")
    assert "every one of [sections] is taken to be on" in result.stderr
    assert json.loads(result.stdout)["weeds_hit"] > 0


def test_a_program_hands_over_the_frames_itself():
    weeder, chance = edgeweed.Weeder(robot_tables(sections=SECTIONS | NO_WAIT)), np.random.default_rng(0)
    weeder.arm()
    seen = []
    for tick in range(40):
        weeder.add_motion(at_s := tick * 0.05, 1.0)
        weeder.add_frame(chance.integers(90, 110, (120, 160, 1), np.uint8).repeat(3, axis=2), at_s)
        if tick >= 30:
            weeder.add_section_frame(machine_frame(0b1110), at_s, OURS)
        seen.append(closed_by(weeder.step(at_s).status))
    assert (seen[29], seen[39].count("section off")) == (["no section signal"] * 8, 2)
    assert weeder.add_section_frame(HELLO, at_s, OURS)[5] == 0b1110
    with pytest.raises(InputError, match=r"no \[sections\]"):
        edgeweed.Weeder(robot_tables()).add_section_frame(HELLO, 0, OURS)
