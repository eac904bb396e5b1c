"""The scouting page in a real Chromium, mostly on a phone with a poor link."""

import re

import cv2
import pytest
from playwright.sync_api import expect

from tests.support import soil
from tests.web.phone import SIDEWAYS
from tests.web.scouting import gps_tags, names, photo, post, serving

TOKEN = "correct-horse-battery"


@pytest.fixture
def http(tmp_path):
    with serving(tmp_path / "history.sqlite") as http:
        yield http


def choose(page, *file_names):
    """A name that starts with "notes" is no photo."""
    contents = {name: b"not a photo" if name.startswith("notes") else photo(10) for name in file_names}
    page.set_input_files("#files", [{"name": n, "mimeType": "image/png", "buffer": b} for n, b in contents.items()])


def test_a_scout_uploads_browses_exports_and_deletes(page, start_service, tmp_path):
    name = "<b onmouseover=alert(1)>é.JPG"
    files = [
        {"name": "notes.jpg", "mimeType": "image/jpeg", "buffer": b"not a photo"},
        {"name": name, "mimeType": "image/jpeg", "buffer": cv2.imencode(".jpg", soil())[1].tobytes()},
    ]
    with start_service(tmp_path / "history.sqlite", "--token", TOKEN) as address:
        page.goto(address)
        page.fill("#token", TOKEN)
        page.click("#login button")
        expect(page.locator("#limits")).to_contain_text("30 MB")
        page.set_input_files("#files", files)
        expect(page.locator("#name")).to_have_text(name)
        expect(page.locator("#counts td")).to_have_text([start_service.weed, "2", "crop", "1"])
        expect(page.locator("#overlay")).to_have_js_property("naturalWidth", 640)
        expect(page.locator("#failures")).to_contain_text("notes.jpg is damaged")
        page.goto(address)
        page.click("#history .open")
        expect(page.locator("#history .open")).to_have_text(re.compile(f"^{re.escape(name)}.*onerror"))
        expect(page.locator("#name")).to_have_text(name)
        assert page.locator("main b, main img:not(#overlay)").count() == 0
        with page.expect_download() as download:
            page.click("#csv")
        assert name in download.value.path().read_text(encoding="utf-8-sig")
        page.on("dialog", lambda dialog: dialog.accept())
        page.click("#history li >> text=Delete")
        expect(page.locator("#total")).to_have_text("History: 0")
        expect(page.locator("#result")).to_be_hidden()


def test_a_reload_keeps_the_open_photo_and_back_returns_to_its_place_in_the_history(phone, finger, http):
    for number in range(12):
        post(http, f"{number}.png", photo(number))
    phone.goto(http.address)
    row = "#history .open:has(.name:text-is('2.png'))"
    expect(phone.locator(row)).to_be_visible()
    finger.swipe("#history li:nth-child(2)", down_px=-200)
    finger.tap(row)
    expect(phone.locator("#overlay")).to_be_in_viewport()
    post(http, "from elsewhere.png", photo())
    phone.go_back()
    expect(phone.locator("#result")).to_be_hidden()
    expect(phone.locator("#total")).to_have_text("History: 13")
    expect(phone.locator(row)).to_be_in_viewport()
    phone.go_forward()
    phone.reload()
    expect(phone.locator("#name")).to_have_text("2.png")
    expect(phone.locator("#overlay")).to_be_in_viewport()
    finger.tap("#close")
    expect(phone.locator(row)).to_be_in_viewport()


def test_a_batch_goes_on_after_a_drop_and_no_photo_is_stored_twice(phone, link, http):
    batch = [f"{number}.png" for number in range(6)]
    phone.goto(http.address)
    link.lose_answers("POST.*name=2.png")
    choose(phone, *batch)
    link.wait_for(lambda: len(link.dropped) >= 2)
    link.mend()
    link.drop()
    link.wait_for(lambda: len(link.dropped) >= 4)
    expect(phone.locator("#offline")).to_be_in_viewport()
    expect(phone.locator("#progress")).to_have_text("2 photos done, 4 to go")
    link.mend()
    expect(phone.locator("#progress")).to_have_text("6 photos done")
    expect(phone.locator("#history .name")).to_have_text(batch[::-1])
    expect(phone.locator("#offline")).to_be_hidden()
    assert names(http) == batch[::-1]


def test_a_reload_in_the_middle_of_a_batch_sends_the_rest(phone, link, http):
    phone.goto(http.address)
    link.lose_answers("POST.*name=b.png")
    choose(phone, "a.png", "b.png", "c.png")
    link.wait_for(lambda: link.dropped)
    # IndexedDB runs transactions in order, so every file has been kept when this one has its answer.
    phone.evaluate("import('./static/scout-queue.js').then((queue) => queue.fileOf({key: ''}))")
    phone.reload()
    expect(phone.locator("#progress")).to_contain_text("2 to go")
    link.mend()
    expect(phone.locator("#progress")).to_have_text("2 photos done")
    assert names(http) == ["c.png", "b.png", "a.png"]


def test_photos_that_a_full_browser_could_not_keep_over_a_reload_are_named(phone, link, http):
    phone.add_init_script("IDBObjectStore.prototype.put = () => { throw new DOMException('', 'QuotaExceededError') }")
    phone.goto(http.address)
    link.delay("POST.*name=b.png")
    choose(phone, "a.png", "b.png", "c.png")
    link.wait_for(lambda: link.held)
    phone.reload()
    expect(phone.locator("#failures li")).to_have_text([re.compile(f"^{n}.png: .*choose it again") for n in "bc"])
    assert names(http) == ["a.png"]


def test_failures_stay_named_through_a_second_batch_and_a_reload_until_they_are_dealt_with(phone, finger, link, http):
    phone.goto(http.address)
    link.drop("POST.*name=b.png")
    choose(phone, "notes 1.png", "a.png")
    choose(phone, "notes 2.png", "b.png")
    link.wait_for(lambda: link.dropped)
    finger.tap("#stop")
    failures = [re.compile("^notes 1.png is damaged"), re.compile("^notes 2.png is damaged"), "b.png: stopped"]
    expect(phone.locator("#failures li")).to_have_text(failures)
    phone.reload()
    expect(phone.locator("#failures li")).to_have_text(failures)
    link.mend()
    finger.tap("#retry")
    expect(phone.locator("#history .name")).to_have_text(["b.png", "a.png"])
    expect(phone.locator("#failures li")).to_have_text(failures[:2])
    finger.tap("#dismiss")
    expect(phone.locator("#failed")).to_be_hidden()


def test_a_double_tap_on_older_repeats_and_hides_no_row(phone, finger, link, http):
    everything = [post(http, f"{number}.png", photo())["image"] for number in range(103)][::-1]
    phone.goto(http.address)
    expect(phone.locator("#history li")).to_have_count(50)
    link.delay(r"GET /api/photos\?")
    finger.tap("#older", times=2)
    link.wait_for(lambda: link.held)
    link.mend()
    expect(phone.locator("#history .name")).to_have_text(everything[:100])
    finger.tap("#older")
    expect(phone.locator("#history .name")).to_have_text(everything)
    expect(phone.locator("#older")).to_be_hidden()


def test_the_history_shows_thumbnails_and_cover_and_keeps_its_search_and_order(phone, finger, http):
    post(http, "north a", photo(30, taken="2026:05:03 09:12:44", offset="-04:00", gps=gps_tags()))
    post(http, "north b", photo(10))
    post(http, "south", photo(20))
    phone.goto(http.address)
    phone.select_option("#sort", "weed")
    expect(phone.locator("#history .cover")).to_have_text(["30% weed", "20% weed", "10% weed"])
    phone.fill("#search", "north")
    expect(phone.locator("#total")).to_have_text("History: 2 of 3")
    phone.reload()
    expect(phone.locator("#history .name")).to_have_text(["north a", "north b"])
    expect(phone.locator("#history canvas").first).to_have_js_property("width", 160)
    finger.tap("#history .open")
    expect(phone.locator("#about")).to_contain_text(re.compile(r"3 May 2026, 09:12\s+Position -33.860000, -70.500000"))
    for key in phone.locator("#legend span:visible").all():
        assert key.bounding_box()["height"] >= 16
    phone.set_viewport_size(SIDEWAYS)
    finger.tap("#history li:nth-child(2) .open")
    expect(phone.locator("#name")).to_have_text("north b")
    expect(phone.locator("#legend")).to_be_in_viewport()


def test_a_photo_that_was_not_seen_says_why_and_is_never_free_of_weed(phone, finger, http):
    post(http, "half", photo(10, dark_percent=50))
    post(http, "night", photo(10, dark_percent=100))
    phone.goto(http.address)
    expect(phone.locator("#history .cover")).to_have_text(["Not seen", "20% weed, part not seen"])
    finger.tap("#history .open")
    expect(phone.locator("#doubt")).to_have_text("This photo was not seen: it is too dark")
    expect(phone.locator("#cover")).to_have_text("Its weed cover is unknown.")
    finger.tap("#history li:nth-child(2) .open")
    expect(phone.locator("#doubt")).to_have_text("50% of this photo was not seen: it is too dark")
