"""An operator with a phone, at the dashboard of a robot that drives in virtual time."""

import contextlib

import httpx
import pytest
from playwright.sync_api import expect

from edgeweed.rigs.virtual_dashboard import served_robot
from tests.web.phone import Timeouts


class Operator:
    """`http` is someone else's link to the same robot."""

    def __init__(self, phone, finger, link, robot, http):
        self.page, self.finger, self.link, self.robot, self.http = phone, finger, link, robot, http
        self.timeouts = Timeouts(phone)
        phone.goto(robot.address)
        self.sees("#state", "DISARMED")

    def sees(self, selector, words):
        expect(self.page.locator(selector)).to_contain_text(words)

    def sees_no(self, selector):
        expect(self.page.locator(selector)).to_be_hidden()

    def tap(self, *selectors):
        for selector in selectors:
            expect(self.page.locator(selector)).to_be_enabled()
            self.finger.tap(selector)

    def disarm(self):
        with self.page.expect_response("**/api/disarm"):
            self.tap("#disarm")
        expect(self.page.locator("#disarm")).to_have_text("DISARM")

    def drive_armed(self):
        self.http.post("arm").raise_for_status()
        self.robot.drive_at(0.5)
        self.robot.skip(2.5)
        self.sees("#state", "ARMED, ALL WORKING")

    def status(self):
        return self.http.get("status").json()

    def posted(self):
        """By the page, up to two looks from now."""
        looks = self.link.asked.count("GET /api/status")
        self.link.wait_for(lambda: self.link.asked.count("GET /api/status") >= looks + 2)
        return [line for line in self.link.asked if line.startswith("POST")]

    def lose_contact(self):
        self.link.drop()
        self.link.wait_for(lambda: "GET /api/status" in self.link.dropped)
        self.timeouts.advance(1.5)
        self.sees("#state", "NO CONTACT")

    def deliver_late(self, line, values=None):
        """As a network does with a request that the browser has already sent, whatever the page does meanwhile."""
        return self.http.post(line.removeprefix("POST /api/"), json=values)


@pytest.fixture
def operate(phone, finger, link):
    """Takes the arguments of `served_robot`."""
    with contextlib.ExitStack() as stack:

        def start(*edit, **changes):
            robot = stack.enter_context(served_robot(*edit, **changes))
            http = stack.enter_context(httpx.Client(base_url=robot.address + "api/", timeout=120))
            return Operator(phone, finger, link, robot, http)

        yield start
