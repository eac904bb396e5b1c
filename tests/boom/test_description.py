import re
import stat
from pathlib import Path

import pytest
import tomlkit

from edgeweed.boom.description import section_tables
from edgeweed.boom.keys import read_key
from edgeweed.cli.boom import write
from edgeweed.config.file import load_config
from edgeweed.config.robot import Config
from edgeweed.core.errors import InputError
from edgeweed.core.settings import validate
from edgeweed.rigs.virtual_boom import description


def test_the_manuals_boom_gives_configs_whose_lanes_tile_it_and_are_all_in_view(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/wide-boom.md").read_text()
    (path := tmp_path / "boom.toml").write_text(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1], "utf-8-sig")
    write(path, out := tmp_path / "boom")
    configs = [load_config(out / f"section-{number}/robot.toml") for number in range(1, 10)]
    lanes_mm = [each.boom.left_mm + each.tool.lane_left_mm(lane) for each in configs for lane in range(each.tool.lanes)]
    assert lanes_mm == [17_875 - 250 * lane for lane in range(144)]
    assert not any(each.lanes_out_of_view() for each in configs)
    assert [each.odometry.source for each in configs] == ["leader"] * 4 + ["nmea"] + ["leader"] * 4
    assert {each.boom.left_mm + each.odometry.antenna_left_mm for each in configs} == {0}
    paths = [Path(each.boom.key) for each in configs]
    assert {stat.S_IMODE(each.stat().st_mode) for each in paths} == {0o600}
    assert len({read_key(each).private_key for each in paths}) == 9
    before = paths[0].read_bytes()
    with pytest.raises(InputError, match="already there"):
        write(path, out)
    assert paths[0].read_bytes() == before


def test_the_guidance_computers_sections_span_the_whole_boom():
    tables = section_tables(description(2, sections={"source": "agopengps", "count": 4}))
    configs = [validate(Config, tomlkit.parse(tomlkit.dumps(each)).unwrap()) for each in tables]
    lanes = [lane for each in configs for lane in each.sections.sections_of_lanes(each.tools)[0]]
    assert lanes == [[0], [0], [1], [1], [2], [2], [3], [3]]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"camera": {"view_width_mm": 1050}}, "view_width_mm is 1140 or more"),
        ({"camera": {"left_mm": 0}}, "spaced evenly"),
        ({"tool": {"lanes": 13}}, "cannot share 13 lanes"),
        ({"tool": {"lanes": "12"}}, "needs lanes"),
        ({"tool": {"open_m": 1}}, "did you mean open_ms"),
        ({"boom": {"address": "203.0.113.5:7447"}}, "private"),
        ({"boom": {"address": "0.0.0.0:7447"}}, "private"),
        ({"boom": {"leader": 4}}, "not one of the 3"),
        ({"boom": {"computer": 4}}, "did you mean computers"),
        ({"odometry": {"use_course": False}}, "how the vehicle turns"),
        ({"safety": {"arm_on_start": True}}, "remove .safety. arm_on_start"),
        ({"field": {"job": "north"}}, "remove .field. job"),
    ],
)
def test_a_description_that_cannot_work_is_refused(changes, words):
    with pytest.raises(InputError, match=f"^boom.toml: .*{words}"):
        section_tables(description(3, **changes), "boom.toml")


def test_a_follower_has_no_motion_but_the_leaders():
    follower, leader, _ = section_tables(description(3))
    for tables in (follower | {"odometry": leader["odometry"]}, leader | {"odometry": follower["odometry"]}):
        with pytest.raises(InputError, match='source = "leader"'):
            validate(Config, tables)
