"""Several tools in one config."""

import re

import pytest
import tomlkit

from edgeweed.config.editing import Change, ConfigFile
from edgeweed.config.file import load_bridge_config, load_config
from edgeweed.config.robot import Config
from edgeweed.config.tool_checks import class_error, classes_named
from edgeweed.config.tuning import knobs, tuned
from edgeweed.core.errors import InputError
from edgeweed.core.settings import validate
from edgeweed.recording.messages import config_values, read_config
from edgeweed.sim.robot import robot_tables

LINE = {"lanes": 8, "lane_width_mm": 80, "open_ms": 20, "close_ms": 10}
LASER = {"kind": "point", "lane_width_mm": 600}
ROLES = {"soil": "soil", "Soy": "crop", "grass": "weed", "weed": "weed", "poppy": "other"}


def tables(*tools, mode="model"):
    perception = {"mode": mode} | ({} if mode == "green" else {"model": "starter"})
    return robot_tables(perception=perception) | {"tool": [t if t is LASER else LINE | t for t in tools]}


def config(*tools, mode="model"):
    return validate(Config, tables(*tools, mode=mode))


def test_a_list_of_one_is_the_plain_table():
    assert config({}) == validate(Config, tables() | {"tool": LINE})
    assert (config({}).tool.name, config({}).outputs) == ("tool", 8)


def test_each_tool_follows_the_one_before_it():
    robot = config({}, LASER, {"lanes": 3}, {"first_output": 20, "name": " feed "}, {"lanes": 1})
    assert [list(tool.outputs)[:1] for tool in robot.tools] == [[0], [], [8], [20], [28]]
    assert [tool.name for tool in robot.tools] == ["tool1", "tool2", "tool3", "feed", "tool5"]
    assert robot.link().lanes == 29
    assert read_config(config_values(robot)).tools == robot.tools


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        ([], "give 1 to 8 tools"),
        ([{"name": "a"}, {"name": "A"}], "name = 'A' is used twice"),
        ([{"name": ""}], "name must be one line"),
        ([{}, {"first_output": 7}], "'tool1' and 'tool2' both use output 7"),
        ([{}, {"first_output": 250}], "needs outputs up to 257"),
        ([{}, {"lane_width": 5}], "tool 2: [tool] lane_width is not a key"),
        ([{"when_blind": "open"}], "set spare = []"),
        ([{"treat": ["crop"]}], "both treats and spares 'crop'"),
        ([{"treat": []}], "treat is empty"),
        ([{"rate_l_ha": 200}], "needs flow_l_min"),
        ([{"kind": "hoe", "flow_l_min": 1}], 'flow_l_min does not apply to kind = "hoe"'),
        ([{"kind": "hoe", "clear_ms": 30}], "clear_ms is longer than open_ms"),
        ([{"behind_mm": 100}], "list the front tool first"),
        ([{}, {"lanes": 1, "lane_width_mm": 900}], "no whole lane of 'tool2'"),
        ([{}, {"behind_mm": 9000}], "too fine for a map"),
    ],
)
def test_a_mistake_is_named(tools, message):
    with pytest.raises(InputError, match=re.escape(message)):
        config(*tools)


@pytest.mark.parametrize("tool", [{"treat": ["grass"]}, {"treat": ["crop"], "spare": []}, {"kind": "hoe"}])
def test_green_cannot_tell_plants_apart(tool):
    with pytest.raises(InputError, match='mode "green"'):
        config(tool, mode="green")


def test_a_role_stands_for_all_its_classes_even_where_one_has_its_name():
    assert classes_named(["weed"], ROLES) == ("grass", "weed")
    assert classes_named(["soy", "POPPY"], ROLES) == ("Soy", "poppy")


@pytest.mark.parametrize(
    ("tool", "mode", "message"),
    [
        ({"treat": ["gras"]}, "model", "no class 'gras'; did you mean grass?"),
        ({"spare": ["maize"]}, "model", "no class 'maize'"),
        ({"treat": ["soy"]}, "model", "treats 'soy' and also spares it"),
        ({"treat": ["soil"]}, "model", "is soil"),
        ({"treat": ["grass"]}, "indirect", "cannot tell 'grass' from other weeds"),
        ({"spare": ["crop", "grass"]}, "model", None),
        ({"treat": ["soy"], "spare": []}, "indirect", None),
    ],
)
def test_classes_are_checked_against_the_model(tool, mode, message):
    error = class_error(config(tool, mode=mode).tools, mode, ROLES)
    assert message in error if message else error is None


@pytest.mark.parametrize("tool", [{"kind": "hoe"}, {"treat": ["crop"], "spare": []}])
def test_a_tool_that_needs_crop_is_refused_a_model_without_any(tool):
    assert "under crop in [perception]" in class_error(config(tool).tools, "model", {"grass": "weed"})


def test_one_tool_of_several_is_tuned_saved_and_read_by_the_bridge(tmp_path):
    (path := tmp_path / "robot.toml").write_text(tomlkit.dumps(tables({"name": "a"}, {"name": "b.2", "spare": []})))
    robot = load_config(path)
    allowed = knobs(robot, gives_scores=False)
    assert "b.2.crop_buffer_mm" not in [knob.key for knob in allowed]
    robot = tuned(robot, allowed, {"b.2.margin_mm": 33})
    assert [tool.margin_mm for tool in robot.tools] == [10, 33]
    ConfigFile(path).apply([Change(k.table, k.table_key, k.value, k.index) for k in knobs(robot, gives_scores=False)])
    assert load_config(path).tools == robot.tools
    assert load_bridge_config(path).link() == robot.link()
