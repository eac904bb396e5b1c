"""What the dashboard tells an operator at a glance."""

import re

import cv2
import numpy as np
from playwright.sync_api import expect

from edgeweed.control.reasons import WORDS, Reason
from edgeweed.control.status import Status
from edgeweed.core.vision.doubt import Doubt
from edgeweed.rigs.mixed_robot import name_classes
from edgeweed.rigs.virtual_dashboard import wide_boom
from tests.web.phone import SIDEWAYS, UPRIGHT, contrast


def is_uncovered(page, selector):
    """Whether a finger would land on it near each of its corners."""
    return page.locator(selector).evaluate("""(element) => {
        const { left, right, top, bottom } = element.getBoundingClientRect();
        const corners = [left + 4, right - 4].flatMap((x) => [[x, top + 4], [x, bottom - 4]]);
        return corners.every(([x, y]) => element.contains(document.elementFromPoint(x, y)));
    }""")


def add_to_status(monkeypatch, **fields):
    as_json = Status.as_json
    monkeypatch.setattr(Status, "as_json", lambda status: as_json(status) | fields)


def test_the_banner_says_how_much_of_a_wide_boom_works_and_all_fits_the_first_screen(operate, phone, finger):
    operator = operate(wide_boom, board={"kind": "none"})
    operator.sees("#tags", "DRY RUN")
    for size in (SIDEWAYS, UPRIGHT):
        phone.set_viewport_size(size)
        operator.tap("#arm")
        operator.sees("#particulars", "dry run")
        assert all(is_uncovered(phone, each) for each in ("#disarm", "#yes", "#no", "#banner"))
        operator.disarm()
        operator.sees_no("#sure")
    operator.drive_armed()
    expect(phone.locator("#banner")).not_to_contain_text("Spraying")

    operator.robot.run.lost_cameras = {1}
    operator.robot.skip(2)
    operator.sees("#state", "ARMED, 16 OF 32 LANES")
    operator.sees("#detail", f"Lanes 16-31: {WORDS[Reason.CAMERA_LOST]}")
    expect(phone.locator("#lanes :nth-child(n + 17).closed")).to_have_count(16)
    expect(phone.locator("#lanes .closed").first).to_have_css("background-image", re.compile("gradient"))
    expect(phone.locator("#lanes .ready").first).to_have_css("background-image", "none")
    for size in (SIDEWAYS, UPRIGHT):
        phone.set_viewport_size(size)
        assert all(is_uncovered(phone, each) for each in ("#banner", "#lanes", "#speed", "#disarm"))
        assert phone.evaluate("document.querySelector('#scroller').scrollWidth") <= size["width"]
    finger.point("#frames")
    assert [is_uncovered(phone, each) for each in ("#banner", "#lanes", "#disarm")] == [True, False, True]


def test_losing_the_only_camera_or_the_control_thread_turns_the_banner_red(operate, phone):
    operator, banner = operate(), phone.locator("#banner")
    operator.sees("#worked", "no ground has been worked")
    operator.drive_armed()
    expect(banner).to_have_css("background-color", "rgb(0, 107, 31)")
    operator.robot.run.camera_lost = True
    operator.robot.skip(4)
    operator.sees("#state", "ARMED, NOT WORKING")
    operator.sees("#detail", "check the lens cap")
    expect(banner).to_have_css("background-color", "rgb(192, 0, 0)")

    operator.robot.drive_at(0)
    operator.robot.skip(2)
    operator.sees("#speed", "0.0 km/h")
    ground_m2 = operator.status()["ground_m2"]
    seen_m2 = sum(m2 for outcome, m2 in ground_m2.items() if not outcome.startswith("unseen"))
    shown = int(re.search(r"on the (\d+)% of the ground", phone.text_content("#worked"))[1])
    assert abs(shown - 100 * seen_m2 / sum(ground_m2.values())) < 3
    assert shown < 50

    operator.robot.run.control_frozen = True
    operator.robot.skip(1)
    operator.sees("#state", "CONTROL IS STUCK")
    operator.sees("#detail", "readings below are old")
    operator.tap("#disarm")
    operator.sees("#message", "NOT DISARMED. Use the emergency stop")
    assert contrast(phone, "#message") >= 7
    operator.robot.run.control_frozen = False
    operator.sees("#state", "DISARMED")
    operator.sees_no("#message")


def test_a_doubted_part_of_the_picture_shows_with_its_lanes_and_its_cause(operate):
    operator = operate()

    def striped_by_half():
        answers = []
        operator.link.wait_for(lambda: answers.append(operator.http.get("preview/1.jpg")) or answers[-1].content)
        blue, green, red = cv2.split(cv2.imdecode(np.frombuffer(answers[-1].content, np.uint8), cv2.IMREAD_COLOR))
        striped = (np.minimum(blue, red) > 170) & (green < 90)
        return striped[:, :230].mean(), striped[:, 250:].mean()

    operator.drive_armed()
    assert striped_by_half() == (0, 0)
    operator.robot.doubt_left_half(Doubt.TOO_DARK)
    operator.robot.skip(2.5)
    operator.sees("#state", "ARMED, 4 OF 8 LANES")
    operator.sees("#detail", "Lanes 0-3")
    operator.sees("#detail", "the picture is too dark")
    left, right = striped_by_half()
    assert (left > 0.1, right < 0.005) == (True, True)


def test_the_arm_question_names_the_classes_and_warns_of_treated_crop_and_an_assumed_speed(operate, phone, monkeypatch):
    operator = operate()
    with operator.robot.paused:
        name_classes(operator.robot.run, protected=("beet",), treated=("<b>dock</b>", "grass"))
    operator.sees("#classes", "beet")
    operator.tap("#arm")
    expect(phone.locator("#particulars p")).to_have_text(["Protected: beet", "Treated: <b>dock</b>, grass"])
    operator.tap("#no")

    with operator.robot.paused:
        name_classes(operator.robot.run, protected=(), treated=("beet",), measures_speed=False)
    add_to_status(monkeypatch, crop_treated=["beet"])
    expect(phone.locator("#tags p")).to_have_text(["TREATS CROP: beet", "SPEED ASSUMED"])
    operator.sees("#speed-name", "Assumed speed")
    phone.set_viewport_size(SIDEWAYS)
    operator.tap("#arm")
    operator.sees(".loud", "CROP WILL BE SPRAYED. The model knows beet as crop")
    assert is_uncovered(phone, ".loud")
    operator.tap("#yes")

    lanes = [{"open": False, "closed_by": "a new reason"}] * 8
    add_to_status(monkeypatch, working="none", lanes=lanes, tools=[operator.status()["tools"][0] | {"lanes": lanes}])
    operator.sees("#detail", "A new reason")
