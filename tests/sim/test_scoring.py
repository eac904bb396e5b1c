"""The judge itself: each world here has edges that were put on its board by hand, so the right score is known."""

import math
from dataclasses import replace

import numpy as np
import pytest

from edgeweed.control.records import StepRecord
from edgeweed.core.orders import Orders
from edgeweed.core.targets import Target
from edgeweed.rigs.course import round_plant
from edgeweed.rigs.sim_robots import config_of
from edgeweed.sim.actuators import touching_s, working_s
from edgeweed.sim.drive import Drive, Ring, cruising
from edgeweed.sim.field import Field
from edgeweed.sim.scoring.limits import GroundScore
from edgeweed.sim.scoring.offers import OfferLog
from edgeweed.sim.scoring.tool import ToolScore, together
from edgeweed.sim.world import World

MODEL = {"perception": {"mode": "model", "model": "starter"}}
PROMPT = {"open_ms": 0, "close_ms": 0}


def plant(x_mm, y_mm, species, size_mm=30):
    return replace(round_plant(x_mm, y_mm, size_mm, species == "soy"), species=species)


def scores(tools, plants, pulses, seconds=3.0, offers=(), **drive):
    """At 1 m/s, so that a pulse's (output, on, off) is in millimetres as well as in milliseconds."""
    world = World(config_of(MODEL, tools=tools), Field(plants), Drive(cruising(1, 0), seconds, **drive))
    for output, *edges_ms in pulses:
        world.board.switches += [(ms / 1000, output, on) for ms, on in zip(edges_ms, (True, False), strict=True)]
    return world, [ToolScore(world, index, 0.0, seconds, 0, offers) for index in range(len(tools))]


def test_a_weed_is_hit_only_by_a_tool_that_treats_it():
    grass = PROMPT | {"name": "grass", "treat": ["grass"]}
    selective = PROMPT | {"name": "dock", "treat": ["Dock"], "spare": [], "behind_mm": 500}
    weeds = [plant(500, 280, "grass"), plant(1000, 280, "dock"), plant(1500, 280, "dock"), plant(2000, 0, "moss")]
    pulses = [(0, 480, 520), (0, 980, 1020), (8, 1980, 2040)]
    _, tools = scores([grass, selective], [*weeds, plant(1540, 280, "soy", 40)], pulses)
    first, second = (tool.summary() for tool in tools)
    assert (first["targets"], first["targets_hit"], first["other_weeds_hit"], first["crops_hit"]) == (1, 1, 1, 0)
    assert (second["targets"], second["targets_hit"], second["spared"], second["crops_hit"]) == (2, 1, 0, 1)
    assert second["crop_area_hit_percent"] == pytest.approx(50, abs=5)
    whole = together(tools, weeds)
    assert (whole.hit, whole.missed, whole.untargeted) == ([weeds[0], weeds[2]], [weeds[1]], [weeds[3]])
    assert (whole.summary()["all_weeds"], len(whole.crops_hit)) == (4, 1)


def test_a_tool_for_the_crop_counts_only_plants_of_its_size():
    tool = PROMPT | {"treat": ["crop"], "spare": [], "min_plant_mm2": 1000}
    _, (score,) = scores([tool], [plant(500, 280, "soy", 60), plant(900, 280, "soy", 20)], [(0, 450, 550)])
    assert (score.summary()["all_targets"], score.summary()["all_targets_hit"]) == (1, 1)


def test_the_dose_counts_the_gaps_of_a_duty_cycle_and_each_lane_s_own_path():
    tool = PROMPT | {"lanes": 2, "lane_width_mm": 300, "spare": [], "flow_l_min": 0.9, "rate_l_ha": 250}
    pulses = [(lane, ms, ms + 50) for lane in (0, 1) for ms in range(0, 3000, 100)]
    straight, bent = (
        scores([tool | {"when_blind": "open"}], [], pulses, **drive)[1][0].summary()
        for drive in ({}, {"course": Ring(1500, 4000)})
    )
    assert straight["litres"] == pytest.approx(0.9 / 60 * 3)
    assert list(straight["patch_dose_l_ha"].values()) == [250] * 5
    assert [bent["patch_dose_l_ha"][key] for key in ("min", "max")] == pytest.approx([250 / 1.1, 250 / 0.9], abs=0.5)


def test_a_pause_over_bare_ground_is_no_part_of_the_dose():
    tool = PROMPT | {"lanes": 1, "spare": [], "flow_l_min": 0.24, "rate_l_ha": 250}
    weeds = [plant(500, 0, "dock", 150), plant(700, 0, "dock")]
    figures = scores([tool], weeds, [(0, 425, 465), (0, 535, 575), (0, 675, 725)])[1][0].summary()
    assert (figures["dosed_m2"], figures["dose_l_ha"]) == (0.016, 500 * 130 / 200)


def test_a_blade_turns_back_from_wherever_it_is():
    (hoe,) = config_of(MODEL, tools=[{"kind": "hoe", "open_ms": 100, "close_ms": 200, "clear_ms": 40}]).tools
    switched = [(1.0, 2.0), (2.18, 3.0), (4.0, 4.03), (5.0, 5.05)]
    assert np.ravel(touching_s(switched, hoe)) == pytest.approx([1.04, 3.2, 5.04, 5.15])
    assert np.ravel(working_s(switched[:2], hoe, 0.5)) == pytest.approx([1.05, 2.1, 2.22, 3.1])


@pytest.mark.parametrize(("off_mm", "touched"), [(920, 0), (950, 1)])
def test_a_hoe_touches_crop_until_it_is_fully_out(off_mm, touched):
    hoe = {"kind": "hoe", "lanes": 1, "open_ms": 40, "close_ms": 40}
    crops = [plant(1000, 0, "soy", 40), plant(1200, 0, "soy", 40)]
    _, (tool,) = scores([hoe], crops, [(0, -100, off_mm), (0, 1040, 1120), (0, 1240, 3000)])
    figures, first_mm = tool.summary(), min(off_mm + 20, 960)
    assert figures["crops_hit"] == touched
    assert figures["outside_buffers_m2"] == pytest.approx(0.24 - 2 * math.pi * 0.04**2, abs=0.001)
    assert figures["in_row_worked_percent"] == pytest.approx(100 * 80 / 120, abs=2)
    assert figures["reachable_worked_percent"] == pytest.approx(100 * (first_mm + 80 + 1740) / 2840, abs=0.2)
    assert figures["worked_percent"] < figures["reachable_worked_percent"]


def offer(x_mm, left_mm, name="dock", error_mm=3.0):
    fields = {"id": 1, "tool": "tool", "name": name, "area_mm2": 1, "radius_mm": 1, "stem_from": "shape"}
    unread = dict.fromkeys(("x_mm", "y_mm", "ahead_mm", "offered_host_s"), math.nan)  # the runtime's own beliefs
    return Target(**fields, **unread, arrives_host_s=x_mm / 1000, left_mm=left_mm, error_mm=error_mm)


def test_offers_are_judged_by_where_the_tool_then_truly_is():
    plants = [plant(x_mm, 0, "dock") for x_mm in (200, 400, 600, 800, 820, 1445)] + [plant(1500, 0, "soy", 80)]
    offers = [offer(204, 3), offer(400, 0), offer(401, 0, "grass"), offer(800, 0), offer(1200, 0), offer(1445, 0)]
    figures = scores([{"kind": "point"}], plants, [], offers=offers)[1][0].summary()
    assert [figures[f"offered_{how}"] for how in ("never", "once", "more")] == [1, 1, 1]
    assert (figures["offers_in_buffers"], figures["offers_on_no_target"], figures["crops_hit"]) == (1, 1, 0)
    assert (figures["all_targets"], figures["targets"], figures["targets_hit"]) == (6, 5, 3)
    assert (figures["stem_error_mm"]["max"], figures["arrival_error_ms"]["max"]) == (5, 4)
    assert figures["within_bound_percent"] == figures["right_class_percent"] == 66.67


def test_a_cancel_voids_the_offers_that_have_not_arrived():
    log, early, late = OfferLog(), offer(100, 0), offer(300, 0)
    for at_s, orders in ((0.0, Orders(targets=[early, late])), (0.2, Orders(cancel=True))):
        log(StepRecord(at_s, True, 0, None, True, None, None, orders))
    assert log.carried_out("tool", 1.0) == [early]


def test_only_another_lap_treats_ground_twice():
    ring, tool = Ring(2000, 30_000), PROMPT | {"nozzle_width_mm": 120}
    pulses = [(3, 1000, 2000), (4, 1000, 2000), (3, ring.lap_mm + 1500, ring.lap_mm + 2000)]
    world, tools = scores([tool], [], pulses, seconds=20, course=ring)
    twice = GroundScore(world, tools, 20_000).summary()["treated_twice_percent"]
    assert twice == pytest.approx(100 * 500 * 120 * 0.98 / (1000 * 200), abs=0.3)
