"""A leader, which is section 1, and its followers, in virtual time."""

import json
import random

import pytest

from edgeweed.boom.messages import UNREADABLE, Beat, Ping, decode
from edgeweed.control.commands import Arm, Disarm, Latch, Tune
from edgeweed.control.reasons import Cause, Reason
from edgeweed.evaluation.truth import Course
from edgeweed.rigs.virtual_boom import VirtualBoom, description
from edgeweed.sim.drive import Drive, cruising
from edgeweed.sim.field import Field, rosette
from edgeweed.sim.globe import Globe
from edgeweed.sim.receiver import ReceiverFlaws
from edgeweed.sim.world import SensorErrors

BOTH_WAYS = ((1, 2), (2, 1))


def joined(computers=2, **changes):
    tables = description(computers, boom={"leader": 1}, **changes)
    boom = VirtualBoom(tables, Field([]), Drive(cruising(0.5, 0.0), 20), fps=5)
    boom.run_for(1.5)
    return boom


def armed(boom):
    boom.arm()
    boom.run_for(0.3)
    assert set(boom.states()) == {"armed"}
    return boom


def obeyed(boom, section, command):
    answer = boom.runs[section].cycle.submit(command)
    boom.run_for(0.1)
    return answer.result(0)


def test_the_leader_alone_arms_tunes_and_disarms_the_boom():
    boom = joined()
    assert obeyed(boom, 2, Arm()).reason == obeyed(boom, 2, Tune({"margin_mm": 0})).reason == Reason.FOLLOWS
    assert boom.states() == ["disarmed"] * 2
    obeyed(armed(boom), 1, Tune({"crop_buffer_mm": 45}))
    assert boom.runs[2].status.config.tool.crop_buffer_mm == 45
    assert not boom.runs[1].status.troubles.get("section 2")
    obeyed(boom, 1, Disarm())
    assert boom.states() == ["disarmed"] * 2
    obeyed(armed(boom), 1, Latch(Cause(Reason.BOARD_FAULT, "it smokes")))
    assert boom.states() == ["fault", "disarmed"]


@pytest.mark.parametrize("cut", [BOTH_WAYS, BOTH_WAYS[:1], BOTH_WAYS[1:]])
def test_a_cut_link_disarms_a_follower_until_the_operator_arms_again(cut):
    boom = armed(joined())
    boom.cut = cut
    boom.run_for(0.27)
    assert boom.states() == ["armed", "disarmed"]
    boom.cut = ()
    boom.run_for(0.6)
    assert boom.states() == ["armed", "disarmed"]
    assert "arm again" in boom.runs[1].status.troubles["section 2"]
    armed(boom)


def test_no_message_arms_when_it_is_played_again_or_held_up():
    boom, heard = joined(), []
    boom.overheard = lambda *message: heard.append(message)
    obeyed(armed(boom), 2, Disarm())
    boom.cut = BOTH_WAYS[:1]
    boom.arm()  # this grant is only overheard
    boom.run_for(0.6)
    assert len({beat.grant.number for _, data in heard if (beat := decode(Beat, data)) and beat.grant}) == 2
    boom.cut, old = (), heard.copy()
    for message in old + random.Random(1).sample(old, len(old)):
        boom.deliver(*message)
        boom.run_for(0.004)
        assert boom.states() == ["armed", "disarmed"]


def test_a_computer_that_starts_again_is_not_armed_and_a_lost_one_costs_only_itself():
    boom = armed(joined(3))
    boom.runs[3].kill_pipeline()
    boom.run_for(0.4)
    assert boom.states()[:2] == ["armed"] * 2
    assert "not heard" in boom.runs[1].status.troubles["section 3"]
    assert [each["state"] for each in boom.member(1).summary["sections"]] == ["armed", "armed", "not heard"]
    boom.restart(3)
    boom.run_for(1.5)
    assert boom.states() == ["armed", "armed", "disarmed"]
    armed(boom).restart(1)
    boom.run_for(0.27)
    assert boom.states() == ["disarmed"] * 3
    boom.run_for(1.5)
    assert boom.states() == ["disarmed"] * 3
    armed(boom)


def test_an_emergency_stop_on_a_follower_stops_the_boom():
    boom = armed(joined())
    boom.runs[2].world.board.set_estop(True, boom.now_s)
    boom.run_for(0.3)
    assert boom.states() == ["fault"] * 2
    assert obeyed(boom, 1, Arm()).reason == Reason.EMERGENCY_STOP


@pytest.mark.parametrize(
    ("section", "change", "words"),
    [
        (1, {"board": {"kind": "none"}}, "may not arm real valves"),
        (1, {"tool": {"crop_buffer_mm": 150}}, "cannot take the leader's"),
        (2, {"boom": {"left_mm": 0.0}}, "overlaps"),
    ],
)
def test_a_follower_whose_config_does_not_fit_the_leaders_stays_disarmed(section, change, words):
    boom = VirtualBoom(description(2), Field([]), Drive(cruising(0.5, 0.0), 5), fps=5)
    (table, keys), config = *change.items(), boom.configs[section - 1]
    changed = {table: getattr(config, table).model_copy(update=keys)}
    boom.configs[section - 1] = config.with_tool(0, **keys) if table == "tool" else config.model_copy(update=changed)
    boom.restart(section)
    boom.runs[2].weeder.retune(boom.configs[1])  # a simulated run would take itself for a bench test
    boom.run_for(1.5)
    boom.arm()
    boom.run_for(0.6)
    assert boom.states() == ["armed", "disarmed"]
    assert words in boom.runs[1].status.troubles["section 2"]


def test_a_damaged_message_or_another_version_is_reported_and_changes_nothing():
    boom, heard, chance = armed(joined()), [], random.Random(2)
    boom.overheard = lambda *message: heard.append(message)
    boom.run_for(0.04)
    for section, data in heard.copy():
        kind, keys = Ping if section == 1 else Beat, json.loads(data)
        assert decode(kind, data).encode() == data
        wrong = [keys | {"version": 1}, *(keys | {key: [float("nan")]} for key in keys), keys | {"held_s": 1e999}]
        for bad in [
            *(json.dumps(each).encode() for each in wrong),
            data[: chance.randrange(len(data))],
            b"\xff" * 99999,
        ]:
            assert decode(kind, bad) is None
        boom.deliver(section, json.dumps(wrong[0]).encode())
    boom.run_for(0.12)
    assert boom.runs[1].status.troubles["boom"] == UNREADABLE
    assert boom.states() == ["armed"] * 2


def test_a_section_far_out_hits_its_weeds_in_a_bend():
    """The follower is 12 m outside the leader, and so goes 30% faster."""
    course, spots = Course([(0, 1 / 40_000), (20_000, 1 / 40_000)]), range(7000, 9600, 800)
    weeds = course.place(spots, 0, -12_125)
    field = Field([rosette(False, at.real, at.imag, 20, 5, 0.0) for at in weeds])
    boom = VirtualBoom(description(2), field, Drive(cruising(2.5, 0.0), 5, course), fps=15)
    config = boom.configs[1]
    boom.configs[1] = config.model_copy(update={"boom": config.boom.model_copy(update={"left_mm": -12_000.0})})
    boom.restart(2)
    boom.run_for(1.6)
    armed(boom).run_for(2.2)
    shots = boom.runs[2].world.stretches(boom.now_s)
    assert [each.lane for each in shots] == [2] * len(spots)
    for shot, at_mm in zip(shots, spots, strict=True):
        assert at_mm - 300 < shot.start_mm < at_mm - 20
        assert at_mm + 20 < shot.end_mm < at_mm + 300


def test_a_follower_leaves_a_zone_by_the_leaders_positions(tmp_path):
    corners = [complex(x_mm, y_mm) for x_mm, y_mm in ((9000, -9000), (20_000, -9000), (20_000, 9000), (9000, 9000))]
    (zone := tmp_path / "pond.geojson").write_text(json.dumps(Globe().geojson(corners)))
    field = Field([rosette(False, x_mm, -375, 20, 5, 0.0) for x_mm in (7500, 9050)])
    tables = description(2, odometry={"antenna_ahead_mm": 0}, field={"avoid": str(zone)})
    rtk = SensorErrors(receiver=ReceiverFlaws(fix="rtk"))
    boom = VirtualBoom(tables, field, Drive(cruising(2.5, 0.0), 5), rtk, fps=15)
    boom.run_for(1.6)
    armed(boom).run_for(2.0)
    score = boom.score(0.0)
    assert [[weed.x_mm for weed in each] for each in (score.hit, score.missed)] == [[7500], [9050]]
    assert set(boom.runs[2].status.closed_by) == {Reason.IN_ZONE}
