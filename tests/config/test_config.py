import re
from pathlib import Path

import pytest

from edgeweed.config.boom import BoomSettings
from edgeweed.config.file import load_bridge_config, load_config
from edgeweed.config.robot import Config
from edgeweed.core.errors import InputError

DOCS = Path(__file__).parents[2] / "docs"
EXAMPLE = re.search(r"```toml\n(.*?)```", (DOCS / "first-robot.md").read_text(), re.DOTALL)[1]


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "robot.toml").write_bytes(text.encode(encoding))
    return load_config(tmp_path / "robot.toml")


def test_the_documented_config_loads_with_paths_beside_it(tmp_path):
    config = load(tmp_path, EXAMPLE)
    assert config.perception.model == tmp_path / "weeds.onnx"
    assert (config.tool.crop_buffer_mm, config.tool.min_on_ms, config.tool.cell_mm) == (20, 20, 10)
    assert load(tmp_path, EXAMPLE.replace("\n", "\r\n"), "utf-8-sig") == config


def test_every_key_is_documented(tmp_path):
    optional = "[web]\n[record]\n[field]\njob = 'a'\n[sections]\nsource = 'agopengps'\ncount = 1\n"
    config, page = load(tmp_path, EXAMPLE + optional), (DOCS / "config.md").read_text()
    tables = [
        config.camera[0],
        config.tool,
        *(getattr(config, name) for name in Config.model_fields if name not in ("camera", "tools", "boom", "version")),
        BoomSettings.model_construct(),
    ]
    assert [key for table in tables for key in type(table).model_fields if f"`{key}`" not in page] == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("lane_width_mm", "lane_width", "[tool] lane_width is not a key; did you mean lane_width_mm?"),
        ("[tool]", "[tools]", "tools is not a key; did you mean tool?"),
        ("[[camera]]", "[camera]", "write [[camera]]"),
        ("[board]", "[[board]]", "write [board]"),
        ('mode = "model"', "", "[perception] mode is missing"),
        ('mode = "model"', 'mode = "green"', "treats all vegetation, crop too"),
        ("lanes = 8", "lanes = 65", "one board has at most 64"),
        ("lanes = 8", "lanes = true", "[tool] lanes = True"),
        ("open_ms = 20", "open_ms = nan", "finite"),
        ("open_ms = 20", "open_ms = 20,5", "decimal point"),
        ("view_width_mm = 700", "view_width_mm = 70", "sees no whole lane"),
        ("/dev/ttyACM0", "/dev/ttyUSB0", "give each its own port"),
        ("[[camera]]", "version = 2\n[[camera]]", "version = 2"),
    ],
)
def test_a_mistake_is_named_in_one_line(tmp_path, old, new, message):
    with pytest.raises(InputError, match=rf"robot\.toml.*{re.escape(message)}.*$"):
        load(tmp_path, EXAMPLE.replace(old, new))


def test_the_bridge_takes_a_whole_config_but_no_misspelt_key(tmp_path):
    config = load(tmp_path, EXAMPLE)
    assert load_bridge_config(tmp_path / "robot.toml").board == config.board
    (tmp_path / "robot.toml").write_text(EXAMPLE.replace("lanes = 8", "lane = 8"))
    with pytest.raises(InputError, match="did you mean lanes"):
        load_bridge_config(tmp_path / "robot.toml")


def test_utf_16_is_named(tmp_path):
    with pytest.raises(InputError, match="save it as UTF-8"):
        load(tmp_path, EXAMPLE, "utf-16")


def with_cameras(*tables):
    keys = "".join(f"[[camera]]\nview_width_mm = 250\nahead_mm = 700\n{table}\n" for table in tables)
    return keys + EXAMPLE[EXAMPLE.index("[perception]") :]


def test_a_lane_at_a_seam_is_covered_by_two_cameras_and_one_in_a_gap_by_none(tmp_path):
    config = load(tmp_path, with_cameras("source = 0\nleft_mm = 200", "source = 1\nleft_mm = -40"))
    assert config.lanes_out_of_view() == [0, 5, 6, 7]  # 0 and 5 are in view, but the crop buffer beside them is not
    config = load(tmp_path, with_cameras("source = 0\nleft_mm = 260", "source = 1"))
    assert config.lanes_out_of_view() == [2, 5, 6, 7]


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (("source = 0", "source = 1"), "cameras 1 and 2 are in the same place"),
        (("source = 0", 'source = "/dev/video0"\nleft_mm = 200'), "cameras 1 and 2 are both /dev/video0"),
        (("source = 0", "source = 1\nleft = 200"), r"camera 2: \[camera\] left is not a key"),
        ([f"source = {n}\nleft_mm = {n}" for n in range(17)], "give 1 to 16"),
    ],
)
def test_a_mistake_among_cameras_names_them(tmp_path, tables, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, with_cameras(*tables))
