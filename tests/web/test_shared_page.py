"""What both pages share: the sign-in and the message box."""

import contextlib
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from edgeweed.config.services import WebSettings
from edgeweed.web.server import Server, make_site
from tests.web.phone import contrast
from tests.web.scouting import names, photo, post, serving

TOKEN = "correct-horse-battery"


@contextlib.contextmanager
def page_without_its_api(name, token=None):
    settings = WebSettings(port=0, token=token)
    with contextlib.closing(Server(settings)) as server, server.serving(make_site(name, [], settings, 1000)):
        yield server.address


@pytest.mark.parametrize("name", ["scout.html", "dashboard.html"])
def test_a_wrong_token_is_called_wrong_in_plain_words(phone, finger, name):
    with page_without_its_api(name, TOKEN) as address:
        phone.goto(address)
        expect(phone.locator("#login")).to_be_visible()
        expect(phone.locator("#wrong-token")).to_be_hidden()
        for wrong in ("wrong-horse-battery", "fel häst"):
            phone.fill("#token", wrong)
            with phone.expect_navigation():
                finger.tap("#login button")
            expect(phone.locator("#wrong-token")).to_be_in_viewport()
            assert "header" not in phone.text_content("body")
        phone.fill("#token", TOKEN)
        with phone.expect_response(lambda answer: "/api/" in answer.url and answer.status != 401):
            finger.tap("#login button")
        expect(phone.locator("#login")).to_be_hidden()


@pytest.mark.parametrize("token", ["100%-correct-horse%", 'correct%41<horse>"#&+', "correct%22horse%2Fbattery"])
def test_a_link_carries_a_token_with_a_percent_sign_escaped_or_not(phone, tmp_path, token):
    with serving(tmp_path / "history", token=token) as http:
        for written in (token, quote(token, safe="")):
            phone.goto(http.address)
            expect(phone.locator("#login")).to_be_visible()
            phone.goto(f"{http.address}#token={written}")
            expect(phone.locator("#total")).to_have_text("History: 0")
            assert phone.url == http.address
            phone.evaluate("localStorage.clear()")


def test_a_lost_answer_says_that_the_result_is_unknown(phone, finger, link, tmp_path):
    with serving(tmp_path / "history") as http:
        post(http, "a", photo())
        phone.goto(http.address)
        phone.on("dialog", lambda dialog: dialog.accept())
        link.lose_answers("DELETE")
        finger.tap("#history .delete")
        expect(phone.locator("#message")).to_have_text(
            "No answer came, so the result is unknown. Check the connection."
        )
        expect(phone.locator("#total")).to_have_text("History: 0")
        assert names(http) == []


def test_a_disarm_that_times_out_says_so_legibly_and_keeps_its_advice(phone, finger, link):
    with page_without_its_api("dashboard.html") as address:
        phone.clock.install()
        link.delay()
        phone.goto(address)
        finger.tap("#disarm")
        link.wait_for(lambda: "POST /api/disarm" in link.held)
        phone.clock.fast_forward(60_000)
        expect(phone.locator("#state")).to_have_text("NO CONTACT")
        expect(phone.locator("#message")).to_contain_text("the result is unknown. Use the emergency stop")
        expect(phone.locator("#message")).to_be_in_viewport()
        assert contrast(phone, "#message") >= 7
