"""The page on a phone, against the command in a process of its own."""

import contextlib
import json
import os
import re
import subprocess
import sys

import cv2
import httpx
import numpy as np
import pytest
import tomlkit
from playwright.sync_api import expect

from edgeweed.sim.robot import robot_tables

TOKEN = "a-token-of-enough-letters"
SIGNED = {"authorization": f"Bearer {TOKEN}"}
MARKUP = "<img src=x onerror=alert(1)>"


@contextlib.contextmanager
def teaching(*arguments):
    command = [sys.executable, "-m", "edgeweed", "teach", "--port", "0", *map(str, arguments)]
    environment = os.environ | {"EDGEWEED_TOKEN": TOKEN}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=environment) as run:
        try:
            yield run, re.search(r"http://\S+/", run.stderr.readline())[0]
        finally:
            run.kill()


def on_screen(phone, x_px, y_px):
    """While the whole photo shows."""
    box = phone.locator("#photo").bounding_box()
    scale = box["width"] / 256
    return box["x"] + (x_px + 0.5) * scale, box["y"] + box["height"] / 2 + (y_px + 0.5 - 96) * scale


def redness(phone, x_px, y_px):
    script = """([x, y]) => {
        const canvas = document.getElementById("photo"), box = canvas.getBoundingClientRect();
        const [red, green] = canvas.getContext("2d").getImageData(x - box.x, y - box.y, 1, 1).data;
        return red - green;
    }"""
    return phone.evaluate(script, list(on_screen(phone, x_px, y_px)))


def pinch(phone, middle, factor):
    chromium = phone.context.new_cdp_session(phone)
    for kind, apart_px in (("touchStart", 30), ("touchMove", 30 * factor), ("touchEnd", 0)):
        points = [{"x": middle[0] + side * apart_px, "y": middle[1]} for side in (-1, 1) if apart_px]
        chromium.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})


def middles(mask):
    """Of each plant, the thickest first."""
    depth = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    count, plants = cv2.connectedComponents(mask.view(np.uint8))
    places = [np.unravel_index((depth * (plants == n)).argmax(), mask.shape) for n in range(1, count)]
    return [(int(x), int(y)) for y, x in sorted(places, key=lambda place: -depth[place])]


def saved(folder):
    return json.loads((folder / "taps.json").read_text())["taps"] if (folder / "taps.json").exists() else []


@pytest.mark.timeout(600)
def test_a_phone_goes_from_photos_to_a_model_that_sim_runs(plot, quick, phone, finger, link, command, tmp_path):
    folder, mask = tmp_path / "lesson", plot.masks["0.png"]
    options = [plot.photos, *quick, "--out", folder, "--epochs", 120]
    (crop, *_), (weed, other_weed, *_) = middles(mask == 1), middles(mask == 2)

    def tap(name, place):
        finger.tap(f"#classes [title='{name}']")
        phone.touchscreen.tap(*on_screen(phone, *place))

    with teaching(*options) as (run, address):
        assert httpx.get(f"{address}api/photos/0.jpg").status_code == 401
        phone.goto(f"{address}#token={TOKEN}")
        expect(phone.locator("#where")).to_contain_text("0.png")
        expect(phone.locator("#train")).to_be_disabled()
        finger.tap("#zoom-out", times=3)

        # The colours follow the taps, on plants that were not tapped too.
        tap("crop", crop)
        assert redness(phone, *other_weed) < 0
        tap("weed", weed)
        link.wait_for(lambda: redness(phone, *other_weed) > 0)
        assert [(tap["x_px"], tap["y_px"], tap["class"]) for tap in saved(folder)] == [(*crop, "crop"), (*weed, "weed")]

        # A pinch is no tap, and keeps what lies between the fingers there.
        pinch(phone, middle := on_screen(phone, 128, 96), factor=3)
        phone.touchscreen.tap(middle[0] + 60, middle[1])
        link.wait_for(lambda: len(saved(folder)) == 3)
        assert (saved(folder)[2]["x_px"], saved(folder)[2]["y_px"]) == pytest.approx((142, 96), abs=2)
        finger.tap("#undo")
        finger.tap("#zoom-out", times=3)

        # A drag is no tap, and a stroke is undone as one.
        finger.swipe("#photo", right_px=60)
        finger.tap("#brush")
        finger.swipe("#photo", right_px=60)
        link.wait_for(lambda: len(saved(folder)) > 5)
        finger.tap("#undo")
        link.wait_for(lambda: len(saved(folder)) == 2)
        finger.tap("#brush")

        # A species' name stays text, and a tap that is made with no link survives a reload.
        finger.tap("#add-class")
        phone.fill("#species", MARKUP)
        finger.tap("#naming .weed")
        expect(phone.locator("#classes [aria-pressed=true]")).to_contain_text(MARKUP)
        link.drop("POST")
        tap("weed", other_weed)
        link.wait_for(lambda: link.dropped)
        phone.reload()
        expect(phone.locator("#classes [title=weed]")).to_contain_text("2 taps")
        link.mend()
        link.wait_for(lambda: len(saved(folder)) == 3)
        finger.tap("#next")
        expect(phone.locator("#back")).to_be_enabled()

        answer = httpx.post(f"{address}api/taps", json={"add": plot.taps["taps"][15:]}, headers=SIGNED, timeout=60)
        assert answer.json() == {"taps": 138}

    # It was killed. The same command takes the lesson up again.
    with teaching(*options, "--json") as (run, address):
        phone.goto(f"{address}#token={TOKEN}")
        expect(phone.locator("#classes [title=crop]")).to_contain_text("46 taps")
        expect(phone.locator("#train")).to_be_enabled()
        finger.tap("#train")
        expect(phone.locator("#training")).to_be_visible()
        expect(phone.locator("#result:visible, #message:visible")).to_be_visible(timeout=400_000)
        assert "Fit for a trial with water" in phone.locator("body").inner_text()
        perception = tomlkit.parse(phone.locator("#config").inner_text())["perception"].unwrap()
        expect(phone.locator("#worst img[src]")).to_have_count(3)
        finger.tap("#worst button")
        expect(phone.locator("#hint")).to_contain_text("ring")
        run.terminate()
        assert (json.loads(run.communicate()[0])["model"], run.returncode) == (perception["model"], 0)

    (tmp_path / "robot.toml").write_text(tomlkit.dumps(robot_tables(perception=perception)))
    status, out, errors = command("sim", tmp_path / "robot.toml", "--metres", 1, "--json")
    assert status == 0, errors
    scores = json.loads(out)
    assert (scores["crops_hit"], scores["weeds_hit"] > 0.7 * scores["weeds"] > 0) == (0, True)
