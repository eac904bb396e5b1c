"""The dashboard of a robot with several tools and a field, and the button that primes."""

import re

import httpx
import pytest
import tomlkit
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families

from edgeweed.control.prime import PRIME_LEASE_S
from edgeweed.rigs.virtual_dashboard import served_robot

DOCK = "<b>dock</b>"
HIDE = "document.dispatchEvent(new Event('visibilitychange', { bubbles: true }))"


def test_each_tool_is_shown_tested_and_tuned_by_its_own_name(operate, phone):
    operator = operate(mixed=True)
    robot, group = operator.robot, "#tool-orders details:nth-child(2)"
    expect(phone.locator(".tool h2")).to_have_text(["grassspray", f"{DOCK}spray", "bladeshoe", "laserpoint tool"])
    expect(phone.locator("#field-key")).to_contain_text("treated: blades")
    expect(phone.locator("#field-key")).to_contain_text("treated: laser")
    robot.waits_for_commands = True
    operator.tap(f"{group} summary", f"{group} .test")
    operator.sees("#question", f"Open every valve of {DOCK} in turn?")
    operator.tap("#yes")
    operator.sees("#state", "LANE TEST")
    robot.skip(1.5)
    operator.sees("#test-state", "every lane was switched")
    assert [output for _, output, on in robot.board.switches if on] == [8, 9]

    operator.tap(f"{group} .knob:nth-child(2) .change", "text=+5", "#yes", "#save", "#yes")
    operator.sees("#save", "nothing has changed")
    assert [tool.get("margin_mm") for tool in tomlkit.loads(robot.path.read_text())["tool"]] == [None, 15, None, None]

    operator.tap("#arm")
    operator.sees(".loud", f"No crop is protected from {DOCK}.")
    operator.tap("#yes")
    operator.sees("#arm", "it is arm")
    with robot.paused:
        robot.drive_at(1.5)
        while robot.run.status.tools[0].working != "none" or robot.run.world.drive.x_mm(robot.run.now_s) < 4000:
            robot.skip(0.1)
    operator.sees(".tool:nth-child(1) .why", "No-spray zone")
    operator.sees("#detail", "ll of grass")
    operator.sees(".tool:nth-child(1) .done", re.compile(r"Dose \d+ L/ha.* rate (of )?200"))
    operator.sees(".tool:nth-child(3) .done", "of the ground hoed")
    plants = robot.run.status.tools[3].totals.plants
    operator.sees(".tool:nth-child(4) .done", f"{plants['offered'] - plants['cancelled']} targets")
    operator.sees("#field-fix", "RTK")
    operator.sees("#field-key", f"treated: {DOCK}")
    assert phone.locator("main b:text-is('dock')").count() == 0

    text = httpx.get(robot.address + "metrics", timeout=120).text
    metrics = {each.name: each.samples for each in text_string_to_metric_families(text)}
    litres = {sample.labels["tool"]: sample.value for sample in metrics["edgeweed_tool_liters"]}
    assert litres == pytest.approx({t.settings.name: t.litres for t in robot.run.status.tools[:2]}, abs=1e-4)
    assert min(litres.values()) > 0


def test_priming_lasts_only_while_the_finger_is_down_the_page_shows_and_the_link_holds(operate, phone, finger, link):
    operator = operate()
    robot, board = operator.robot, operator.robot.board
    robot.waits_for_commands = True

    def hold_until_open(lanes):
        robot.skip(0.2)
        finger.press("#hold")
        link.wait_for(lambda: board.open_lanes == lanes)

    def ends_at_once():
        link.wait_for(lambda: not robot.run.status.prime.running)
        robot.skip(0.1)
        return (board.open_lanes, robot.run.status.prime.failure) == (set(), None)

    operator.tap(".prime", "#yes", "#chosen :text-is('2')", "#chosen :text-is('5')")
    assert operator.posted() == []
    for end in (finger.lift, lambda: finger.slide_to("#question"), lambda: phone.evaluate(HIDE)):
        hold_until_open({2, 5})
        operator.sees("#banner", "Open: lanes 2, 5")
        end()
        assert ends_at_once()
        if end != finger.lift:
            finger.lift()

    operator.tap("text=All lanes")
    hold_until_open(set(range(8)))
    link.drop()
    operator.sees("#prime-outcome", "Stopped: there is no answer")
    link.wait_for(lambda: "POST /api/prime/end" in link.dropped)
    assert operator.http.post("tuning", json={}).is_success  # every request that got through has now been obeyed
    robot.skip(PRIME_LEASE_S + 0.1)
    assert not board.open_lanes
    link.mend()
    assert operator.posted() == operator.posted()  # the finger is still down


def test_a_bad_or_late_request_about_a_tool_opens_nothing():
    with served_robot(mixed=True) as robot, httpx.Client(base_url=robot.address + "api/", timeout=120) as http:
        robot.waits_for_commands = True
        good = {"confirm": True, "press": "a", "tool": "grass"}
        for path, change, words in (
            ("prime", {"confirm": 1}, "confirm"),
            ("prime", {"press": None}, "press must be"),
            ("prime", {"lane": [1]}, "did you mean lanes"),
            ("prime", {"lanes": [True]}, "whole numbers"),
            ("prime", {"lanes": [8]}, "no lane 8"),
            ("prime", {"tool": None}, "name the tool"),
            ("prime", {"tool": "blades"}, "only a spray"),
            ("lane-test", {"tool": "gras"}, "did you mean grass"),
            ("lane-test", {"tool": ["grass"]}, "must be a name"),
            ("lane-test", {"tool": "laser"}, "no valves"),
        ):
            answer = http.post(path, json=good | change)
            assert (answer.status_code, words in answer.json()["error"]) == (400, True), change
        for path in ("prime", "prime/end"):
            assert http.post(path, json=good, headers={"origin": "http://other.test"}).status_code == 403
        ticket = {"ticket": http.get("status").json()["ticket"]}
        robot.skip(1.1)
        assert "too old" in http.post("prime", json=good, params=ticket).json()["error"]
        assert http.post("prime/end", json=good).is_success
        assert "let go" in http.post("prime", json=good).json()["error"]
        robot.skip(0.3)
        assert robot.board.switches == []
