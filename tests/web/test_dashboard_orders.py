"""Arming, disarming and tuning, with a finger and over a bad link."""

import tomlkit
from playwright.sync_api import expect

from tests.web.phone import SIDEWAYS, UPRIGHT, contrast

BUFFER = "#crop_buffer_mm"


def buffer_mm(operator):
    return operator.robot.run.status.config.tool.crop_buffer_mm


def saved_tool(operator):
    return tomlkit.parse(operator.robot.path.read_text())["tool"]


def test_no_scroll_and_no_double_tap_changes_the_robot(operate, phone, finger, link):
    operator = operate(tool={"crop_buffer_mm": 45})
    scroller = phone.locator("#scroller")  # the page may still be settling, so its place is read at the touch
    scroller.evaluate("(it) => it.addEventListener('touchstart', () => (it.topAtTouch = it.scrollTop))")

    def a_swipe_scrolls():
        finger.swipe(f"{BUFFER} .change", right_px=-30, down_px=100)
        phone.evaluate("new Promise(requestAnimationFrame)")
        return scroller.evaluate("(it) => it.scrollTop < it.topAtTouch")

    for size in (SIDEWAYS, UPRIGHT):
        phone.set_viewport_size(size)
        expect(phone.locator("#video")).to_be_visible()
        link.wait_for(a_swipe_scrolls)  # the page may grow under the first swipe, as it takes its new size
        finger.swipe(BUFFER, right_px=-120, down_px=-20)
        operator.sees_no("#sure")

    # Lay the button that opens the question just where Yes will be, and then just under Cancel.
    for answer in ("#yes", "#no"):
        operator.tap("#test")
        x, y = finger.point(answer)
        operator.tap("#no")
        place = {"position": "fixed", "left": f"{x - 40}px", "top": f"{y - 20}px"}
        phone.locator("#test").evaluate("(button, place) => Object.assign(button.style, place)", place)
        finger.tap("#test", times=3)
        expect(phone.locator("#sure")).to_be_visible()
        finger.tap("#no", times=2)
        assert operator.posted() == []
        operator.sees_no("#sure")
    assert (buffer_mm(operator), operator.robot.board.switches) == (45, [])


def test_a_change_is_confirmed_shown_beside_the_saved_value_and_can_be_undone(operate):
    operator = operate(tool={"crop_buffer_mm": 45})
    operator.sees("#save", "nothing has changed")
    operator.tap(f"{BUFFER} .change", "text=-5", "text=-1")
    operator.sees("#draft", "45 → 39")
    assert operator.posted() == []
    operator.tap("#yes")
    operator.sees(f"{BUFFER} .values", "39saved: 45")
    assert (buffer_mm(operator), saved_tool(operator)["crop_buffer_mm"]) == (39, 45)

    operator.tap(f"{BUFFER} .undo", "#yes")
    operator.sees(f"{BUFFER} .values", "45as saved")
    operator.tap(f"{BUFFER} .change", "text=+5", "#yes", "#save")
    operator.sees("#particulars", "Crop buffer, mm: 45 → 50")
    operator.tap("#yes")
    operator.sees(f"{BUFFER} .values", "50as saved")
    assert saved_tool(operator)["crop_buffer_mm"] == 50
    operator.tap(f"{BUFFER} .undo", "#yes")
    operator.sees(f"{BUFFER} .values", "45saved: 50")


def test_another_browsers_tuning_shows_and_save_writes_only_what_was_shown(operate, link):
    operator = operate(tool={"crop_buffer_mm": 45})
    operator.tap(f"{BUFFER} .change")
    operator.http.post("tuning", json={"crop_buffer_mm": 30})
    operator.sees(f"{BUFFER} .values", "30saved: 45")
    operator.sees_no("#sure")
    operator.sees("#message", "Nothing was sent")

    def save_while(values):
        link.delay("POST")
        held = len(link.held)
        operator.tap("#save", "#yes")
        link.wait_for(lambda: len(link.held) > held)
        operator.http.post("tuning", json=values)
        operator.sees("#knobs", f"{next(iter(values.values()))}saved")
        link.mend()

    save_while({"crop_buffer_mm": 8})
    operator.sees("#message", "Not saved: the robot is not running with that crop_buffer_mm")
    assert saved_tool(operator)["crop_buffer_mm"] == 45
    save_while({"margin_mm": 77})
    operator.sees(f"{BUFFER} .values", "8as saved")
    assert "margin_mm" not in saved_tool(operator)
    assert operator.http.post("tuning/save").json()["unsaved"] is False
    assert saved_tool(operator)["margin_mm"] == 77


def test_a_change_that_is_lost_or_late_is_never_shown_or_taken(operate, link):
    operator = operate(tool={"crop_buffer_mm": 45})
    link.drop("POST")
    operator.tap(f"{BUFFER} .change", "text=-5", "#yes")
    operator.sees("#message", "Not tuned: the order got no answer")
    operator.sees(f"{BUFFER} .values", "45as saved")
    operator.robot.skip(3)
    assert operator.deliver_late(link.dropped[0], {"crop_buffer_mm": 40}).status_code == 409
    assert buffer_mm(operator) == 45
    operator.timeouts.advance(15)
    operator.sees_no("#message")


def test_an_arm_that_is_delayed_past_a_disarm_or_the_pages_timeout_never_arms(operate, link):
    operator = operate()
    link.delay("POST /api/arm")
    operator.tap("#arm", "#yes")
    operator.sees("#arm", "waiting for the robot")
    operator.disarm()
    link.mend()
    operator.sees("#message", "Not armed: the robot was disarmed or stopped after this request")

    link.delay("POST /api/arm")
    operator.tap("#arm", "#yes")
    link.wait_for(lambda: len(link.held) == 2)
    link.delay("GET /api/status")
    link.wait_for(lambda: "GET /api/status" in link.held)
    operator.timeouts.advance(2.99)
    operator.sees("#state", "NO CONTACT")
    operator.sees_no("#message")
    operator.timeouts.advance(0.01)
    operator.sees("#message", "the result is unknown")
    operator.robot.skip(3)
    assert "too old" in operator.deliver_late(link.held[1]).json()["error"]
    link.mend()
    operator.sees("#message", "Not armed")
    assert operator.status()["state"] == "disarmed"


def test_a_commands_own_answer_gives_the_next_ticket_and_an_older_status_does_not_undo_it(operate, phone):
    operator, old = operate(), []
    phone.route("**/api/status", lambda route: old.append((route, route.fetch())))
    operator.link.wait_for(lambda: old)
    operator.disarm()
    old[0][0].fulfill(response=old[0][1])
    operator.link.wait_for(lambda: len(old) == 2)
    operator.tap("#arm", "#yes")
    operator.sees("#state", "ARMED, NOT WORKING")


def test_the_warning_of_a_failed_disarm_lasts_just_as_long_as_it_is_true(operate, phone, link):
    operator = operate()
    operator.drive_armed()
    operator.lose_contact()
    operator.sees("#arm", "no contact")
    operator.tap("#disarm")
    operator.sees("#message", "the result is unknown. Use the emergency stop")
    link.mend()
    operator.sees("#message", "NOT DISARMED. Use the emergency stop")
    assert contrast(phone, "#message") >= 7
    operator.timeouts.advance(60)
    operator.posted()
    operator.sees("#message", "NOT DISARMED")
    link.lose_answers("POST")
    operator.tap("#disarm")
    expect(phone.locator("#state")).to_have_text("DISARMED")
    operator.sees_no("#message")


def test_a_question_is_withdrawn_by_a_stop_and_a_disabled_button_says_why(operate, phone):
    operator = operate()
    operator.tap("#arm")
    with operator.robot.paused:
        operator.robot.board.set_estop(True, operator.robot.run.now_s)
    operator.sees("#banner", "mergency stop")
    operator.sees_no("#sure")
    for button in ("#arm", "#test"):
        expect(phone.locator(button)).to_be_disabled()
        operator.sees(button, "release the stop first")
        assert contrast(phone, button) >= 7
    assert operator.posted() == []
