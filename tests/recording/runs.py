"""Runs for the report's tests: recorded in virtual time, or made up block by block."""

import html
import re

import numpy as np

from edgeweed.control.area_accounts import Block
from edgeweed.control.commands import Disarm
from edgeweed.recording.facts import Facts
from edgeweed.recording.reader import Recording
from edgeweed.recording.replay import first_config
from edgeweed.recording.report import page
from edgeweed.recording.work import figures, geojson, work_of
from edgeweed.rigs.recorded import recorded_drive
from edgeweed.sim.robot import robot_config

# No other code of the report's tests breaks a virtual run.
_TROUBLES = {
    "disarm": lambda run: run.weeder.command(Disarm(), run.now_s),
    "lose camera": lambda run: setattr(run, "camera_lost", True),
    "lose speed": lambda run: setattr(run, "receiver_silent", True),
    "find speed": lambda run: setattr(run, "receiver_silent", False),
}


def record(folder, troubles=(), tables=None, **scenario):
    """At 2 m/s. `troubles` are (seconds, name). Returns the farthest that the robot truly came, in metres."""
    drive = recorded_drive(folder, tables=tables, **{"metres": 8, "fps": 10} | scenario)
    for at_s, name in troubles:
        drive.until(at_s)
        _TROUBLES[name](drive.run)
    trial = drive.finish().trial
    return trial.world.drive.x_mm(trial.until_s) / 1000


def read(folder, **about):
    """`about` is added to the file's metadata."""
    config = first_config(run := Recording(folder))
    run.about |= about
    return Facts(config).read(run)


def made_up(*legs, **tables):
    """A 640 mm boom at 1 m/s, with GNSS. A leg is (start, end, held, the millimetres of each outcome in 100).

    Places are east + i north in metres. An outcome has one number, or one for each lane. Half of a shot is weed.
    """
    facts, host_s = Facts(robot_config(**tables)), 0.0
    facts.first_unix_s = facts.last_unix_s = facts.unix_from_host_s = 1.78e9
    for start, end, held, outcomes in legs:
        lanes_mm = {name: np.broadcast_to(mm, 8) * 1.0 for name, mm in outcomes.items()}
        weed_mm = sum(mm for name, mm in lanes_mm.items() if name.startswith("weed")) + np.zeros(8)
        weed_mm += lanes_mm.get("treated", 0) / 2
        lanes_mm["no weed"] = 100 - sum(lanes_mm.values(), np.zeros(8))
        for index, point in enumerate(np.linspace(start, end, round(10 * abs(end - start)) + 1).astype(complex)):
            host_s += 0.1 if index else 10
            fix_s = host_s + facts.config.odometry.latency_ms / 1000
            facts.positions.extend((fix_s, 52 + point.imag / 111_267.4, 5 + point.real / 68_678))
            if index:
                facts.note(Block(host_s, 100, held, weed_mm.tolist(), {k: mm.tolist() for k, mm in lanes_mm.items()}))
    return facts


def visible_text(page_html):
    text = html.unescape(re.sub("<[^>]*>", " ", page_html.partition("</title>")[2]))
    return " ".join(text.split())


class Report:
    def __init__(self, facts, litres_ha=200, title="run"):
        works = work_of(facts)
        self.figures, self.html = figures(works, litres_ha), page(title, "", works, litres_ha)
        self.text = visible_text(self.html)
        self.top = self.text.partition("Ground and spray")[0]
        self.features = (geojson(works) or {"features": []})["features"]
        self.patches = [feature["properties"] for feature in self.features]
