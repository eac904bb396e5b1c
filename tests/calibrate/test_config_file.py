import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeweed.calibrate.dialogue import number, numbers
from edgeweed.config.editing import Change, ConfigFile
from edgeweed.core.errors import InputError
from edgeweed.rigs.board_photos import CONFIG
from tests.ground.test_view import calibration

TEXT = "# Räder\n" + CONFIG.replace(
    "\n\n[perception]", "\nview_width_mm = 640  # taped\nahead_mm = 700   # roughly\n\n# What it sees\n[perception]"
)


@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig")])
def test_only_the_keys_change(tmp_path, newline, encoding):
    (real := tmp_path / "real.toml").write_bytes(TEXT.replace("\n", newline).encode(encoding))
    real.chmod(0o600)
    (link := tmp_path / "robot.toml").symlink_to(real)
    (tmp_path / "c.json").write_text(calibration().model_dump_json())
    ConfigFile(link).apply(
        [
            Change("camera", "calibration", "c.json", instead_of="view_width_mm"),
            Change("camera", "ahead_mm", 712.5),
            Change("camera", "left_mm", 4.5),
            Change("tool", "open_ms", 31.5),
        ]
    )
    expected = TEXT.replace("open_ms = 20", "open_ms = 31.5").replace(
        "view_width_mm = 640  # taped\nahead_mm = 700   # roughly\n",
        'ahead_mm = 712.5   # roughly\ncalibration = "c.json" # was view_width_mm = 640  # taped\nleft_mm = 4.5\n',
    )
    assert real.read_bytes() == expected.replace("\n", newline).encode(encoding)
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o600)


@pytest.mark.parametrize(
    ("change", "cause"),
    [(Change("camera", "ahead_mm", -5.0), "greater than 0"), (Change("camera", "left_mm", 3000.0), "no whole lane")],
)
def test_a_result_that_would_break_the_config_is_not_written(config, change, cause):
    config.write_text(TEXT)
    with pytest.raises(InputError, match=f"is unchanged.*{cause}"):
        ConfigFile(config).apply([Change("tool", "open_ms", 1.0), change])
    assert config.read_text() == TEXT


def test_inline_tables_and_edits_made_meanwhile_are_kept(config):
    rest = CONFIG.partition("\n\n")[2]
    config.write_text("camera = [{source = 0, view_width_mm = 640, ahead_mm = 700}]\n" + rest)
    (config.parent / "c.json").write_text(calibration().model_dump_json())
    file = ConfigFile(config)
    config.write_text(config.read_text().replace("lanes = 8", "lanes = 6"))
    file.apply([Change("camera", "calibration", "c.json", instead_of="view_width_mm")])
    assert sorted(ConfigFile(config).keys("camera")) == ["ahead_mm", "calibration", "source"]
    assert "lanes = 6" in config.read_text()


@pytest.mark.parametrize(("text", "value"), [("10,5", 10.5), ("10.5 MM", 10.5), ("-,5", -0.5), ("28.125", 28.125)])
def test_numbers_as_people_type_them(text, value):
    assert number(-6000, 6000, "mm")(text) == value


@pytest.mark.parametrize("text", ["1,200", "1.200", "nan", "1e3", "", "12 cm"])
def test_a_doubtful_number_is_refused(text):
    with pytest.raises(InputError):
        number(-6000, 6000, "mm")(text)


def test_lists():
    read = numbers(-100, 100, "mm")
    assert read("12, -3, 8.5") == read("12 -3 8,5") == read("12mm; -3mm; 8,5mm") == [12, -3, 8.5]
    with pytest.raises(InputError, match="put spaces"):
        read("12,15")


@given(st.text("0123456789.,; -+m٣e", max_size=12))
def test_any_text_gives_numbers_in_range_or_a_refusal(text):
    with contextlib.suppress(InputError):
        assert all(-100 <= value <= 100 for value in numbers(-100, 100, "mm")(text))


def test_saves_at_the_same_time_lose_no_change(config):
    keys = ("open_ms", "close_ms", "margin_mm", "crop_buffer_mm", "min_on_ms", "min_off_ms")
    with ThreadPoolExecutor(len(keys)) as pool:
        list(pool.map(lambda key: ConfigFile(config).apply([Change("tool", key, 77.0)]), keys))
    assert [ConfigFile(config).keys("tool").get(key) for key in keys] == [77] * len(keys)
