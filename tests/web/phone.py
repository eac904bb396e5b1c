"""A phone for browser tests: a small touch screen, a finger, and a link that delays and drops.

Nothing here depends on how fast the machine is. The test says which request is lost and when a held one goes on, and a
touch carries its own time. To pass a page's timeout at once, call `phone.clock.install()` before `goto`, and then
`phone.clock.fast_forward`. That also replaces the time of each touch, which `Timeouts` does not.
"""

import contextlib
import re
from datetime import datetime

import pytest
from playwright.sync_api import Error, expect

expect.set_options(timeout=30_000)
UPRIGHT, SIDEWAYS = {"width": 360, "height": 740}, {"width": 740, "height": 360}
_POLL_MS, _MOST_POLLS = 20, 3000


class Finger:
    """Real touch events, which scroll and tap whatever lies under them, as a mouse's would not."""

    def __init__(self, page):
        self._page, self._chromium = page, page.context.new_cdp_session(page)
        self._at_unix_s = 0.0

    def point(self, selector):
        """The middle of the first match, once it is on the screen."""
        target = self._page.locator(selector).first
        target.scroll_into_view_if_needed()
        box = target.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def tap(self, selector, times=1):
        """Every tap lands on the same spot, whatever the one before has put there."""
        point = self.point(selector)
        self._begin()
        for _ in range(times):
            self._touch("touchStart", point, after_s=0.1)
            self._touch("touchEnd", None, after_s=0.04)

    def press(self, selector):
        """It stays down until `lift`."""
        self._begin()
        self._touch("touchStart", self.point(selector), after_s=0)

    def slide_to(self, selector):
        self._touch("touchMove", self.point(selector), after_s=0.1)

    def lift(self):
        self._touch("touchEnd", None, after_s=0.1)

    def swipe(self, selector, right_px=0, down_px=0, steps=10):
        """It rests before it lifts, so that the page does not coast on."""
        x, y = self.point(selector)
        self._begin()
        self._touch("touchStart", (x, y), after_s=0)
        for step in range(1, steps + 1):
            self._touch("touchMove", (x + right_px * step / steps, y + down_px * step / steps), after_s=0.02)
        self._touch("touchEnd", None, after_s=0.3)

    def _begin(self):
        """Gestures are a second apart, so that two taps by the test are not taken for a double tap."""
        self._at_unix_s = max(self._at_unix_s + 1, datetime.now().timestamp())

    def _touch(self, kind, point, after_s):
        self._at_unix_s += after_s
        points = [{"x": point[0], "y": point[1]}] if point else []
        event = {"type": kind, "touchPoints": points, "timestamp": self._at_unix_s}
        self._chromium.send("Input.dispatchTouchEvent", event)


class Link:
    """It carries a page's API requests. A pattern is searched for in a line such as "POST /api/photos?name=a.jpg"."""

    def __init__(self, page):
        self.asked, self.dropped, self.held = [], [], []  # the lines of these requests
        self._page, self._rules, self._waiting = page, [], []
        page.route("**/api/**", self._carry)

    def drop(self, pattern=""):
        """These requests fail without reaching the server."""
        self._rules.append((pattern, self._drop))

    def lose_answers(self, pattern=""):
        """The server carries these requests out, and the page never hears of it."""
        self._rules.append((pattern, self._lose_answer))

    def delay(self, pattern=""):
        """These requests are held until `mend`."""
        self._rules.append((pattern, self._hold))

    def mend(self):
        self._rules.clear()
        while self._waiting:
            with contextlib.suppress(Error):  # the page may have given up on it
                self._waiting.pop(0).continue_()

    def wait_for(self, condition):
        """Requests are carried only while Playwright runs, so a plain sleep would stall them."""
        for _ in range(_MOST_POLLS):
            if condition():
                return
            self._page.wait_for_timeout(_POLL_MS)
        pytest.fail("the condition never came true")

    def _carry(self, route):
        line = f"{route.request.method} {route.request.url[route.request.url.index('/api/') :]}"
        self.asked.append(line)
        for pattern, mishap in self._rules:
            if re.search(pattern, line):
                return mishap(route, line)
        return route.continue_()

    def _drop(self, route, line):
        route.abort("internetdisconnected")
        self.dropped.append(line)

    def _lose_answer(self, route, line):
        route.fetch()
        self._drop(route, line)

    def _hold(self, route, line):
        self._waiting.append(route)
        self.held.append(line)


class Timeouts:
    """A page's timers of a second or more run out only when the test says so. Make this before `goto`."""

    def __init__(self, page):
        self._page = page
        page.add_init_script("""{
            const set = setTimeout, clear = clearTimeout, held = new Map();
            window.setTimeout = (action, ms) => {
                if (!(ms >= 1000)) return set(action, ms);
                const timer = set(() => {});
                held.set(timer, { action, ms });
                return timer;
            };
            window.clearTimeout = (timer) => held.delete(timer) || clear(timer);
            window.passTime = (ms) => [...held].forEach(([timer, each]) => {
                if ((each.ms -= ms) <= 0 && held.delete(timer)) each.action();
            });
        }""")

    def advance(self, seconds):
        self._page.evaluate("passTime", seconds * 1000)


def contrast(page, selector):
    """WCAG's ratio of an element's text to its own background, on a white page, with any fading counted."""
    ink, paper, opacity = page.locator(selector).evaluate("""(element) => {
        let opacity = 1;
        for (let each = element; each; each = each.parentElement) opacity *= getComputedStyle(each).opacity;
        return [getComputedStyle(element).color, getComputedStyle(element).backgroundColor, opacity];
    }""")

    def luminance(colour):
        shares = [opacity * int(level) / 255 + 1 - opacity for level in re.findall(r"\d+", colour)[:3]]
        red, green, blue = (s / 12.92 if s <= 0.04045 else ((s + 0.055) / 1.055) ** 2.4 for s in shares)
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue

    darker, lighter = sorted(map(luminance, (ink, paper)))
    return (lighter + 0.05) / (darker + 0.05)


@pytest.fixture
def phone(browser):
    """A script's error, a refused resource or a page that is wider than the screen fails the test."""
    with browser.new_context(viewport=UPRIGHT, is_mobile=True, has_touch=True, locale="en-GB") as context:
        page, errors = context.new_page(), []
        page.on("pageerror", errors.append)
        page.on("console", lambda line: errors.append(line.text) if "Content Security" in line.text else None)
        yield page
        assert errors == []
        assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


@pytest.fixture
def finger(phone):
    return Finger(phone)


@pytest.fixture
def link(phone):
    yield Link(phone)
    phone.unroute_all(behavior="ignoreErrors")
