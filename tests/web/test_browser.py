"""The dashboard in a real Chromium, on a desktop."""

import httpx
import pytest
import tomlkit
from playwright.sync_api import expect

from edgeweed.rigs.outside import mjpeg_server, wait_for
from edgeweed.rigs.virtual_dashboard import served_robot
from tests.web.phone import Timeouts

expect.set_options(timeout=30_000)


def confirm(page, *buttons):
    for button in (*buttons, "#yes"):
        page.click(button)
        page.wait_for_timeout(750)  # or the next click is taken for the rest of a double click


@pytest.mark.parametrize("page", ["desktop"], indirect=True)
def test_an_operator_with_a_mouse_tests_arms_tunes_disarms_and_sees_a_fault(page):
    with served_robot() as robot:
        asked, state, board = [], page.locator("#state"), robot.board
        page.on("request", lambda request: asked.append(request.url))
        timeouts = Timeouts(page)
        page.goto(robot.address)
        expect(state).to_have_text("DISARMED")
        expect(page.locator("#speed")).to_have_text("0.0 km/h")
        confirm(page, "#test")
        expect(page.locator("#test-state")).to_contain_text("every lane was switched")
        assert [lane for _, lane, on in board.switches if on] == list(range(8))

        confirm(page, "#arm")
        robot.drive_at(0.4)
        robot.skip(2)
        expect(state).to_have_text("ARMED, ALL WORKING")
        page.wait_for_function("() => document.querySelector('#lanes .firing')")
        expect(page.locator("#video")).to_have_js_property("naturalWidth", 480)
        expect(page.locator("#saved")).to_contain_text("%")
        expect(page.locator("#top-speed")).to_contain_text("km/h")

        robot.path.write_text("# mine\n" + robot.path.read_text())
        confirm(page, "#margin_mm .change", "text=+5")
        confirm(page, "#save")
        wait_for(lambda: "margin_mm = 15" in robot.path.read_text())
        assert robot.path.read_text().startswith("# mine\n")
        assert "crop_buffer_mm" not in tomlkit.parse(robot.path.read_text())["tool"]

        button, screen = page.locator("#disarm").bounding_box(), page.viewport_size
        assert button["y"] + button["height"] <= screen["height"]
        assert min(button["width"] / 2.5, button["height"]) >= 80
        page.click("#disarm")
        expect(state).to_have_text("DISARMED")
        wait_for(lambda: not board.open_lanes)

        confirm(page, "#arm")
        expect(state).to_contain_text("ARMED,")
        robot.run.control_frozen = True
        robot.skip(1)
        page.context.set_offline(True)
        page.wait_for_event("requestfailed", lambda request: request.url.endswith("status"))
        timeouts.advance(2)
        expect(state).to_have_text("NO CONTACT")
        robot.run.control_frozen = False
        page.context.set_offline(False)
        expect(state).to_have_text("FAULT, DISARMED")
        expect(page.locator("#detail")).to_contain_text("200 ms")
        assert all(url.startswith((robot.address, "blob:")) for url in asked)


def test_another_site_can_neither_arm_nor_read(browser):
    attack = """async (address) => {
        const tried = (promise) => promise.then((got) => got.type ?? "loaded", () => "refused");
        const image = Object.assign(new Image(), { src: address + "api/preview/1.jpg" });
        const form = Object.assign(document.createElement("form"), { action: address + "api/arm", method: "post" });
        const frame = Object.assign(document.createElement("iframe"), { name: (form.target = "frame") });
        document.body.append(form, frame);
        await new Promise((done) => { frame.onload = done; form.submit(); });
        return Promise.all([
            fetch(address + "api/arm", { method: "POST", mode: "no-cors" }), fetch(address + "api/status"),
            image.decode(),
        ].map(tried));
    }"""
    with served_robot() as robot, mjpeg_server(lambda: iter(())) as elsewhere, browser.new_page() as page:
        page.route(elsewhere, lambda route: route.fulfill(content_type="text/html", body="<body>another site"))
        page.goto(elsewhere)
        assert page.evaluate(attack, robot.address) == ["refused"] * 3
        status = httpx.get(robot.address + "api/status").json()
        assert (status["armed"], status["arming"]) == (False, False)
