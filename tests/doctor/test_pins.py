import pytest

from edgeweed.config.board import BoardSettings
from edgeweed.doctor import pins


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize(
    ("numbers", "active_low", "boot", "opened"),
    [
        ([27, 22], False, "", None),
        ([27, 5], False, "", "5 rest"),
        ([27, 22], True, "# gpio=22,27=op,dh", "27, 22 rest"),
        ([27, 22], True, "[all]\r\ngpio=20-23=op,dh\r\n", "27 rest"),
        ([27, 22], True, "gpio=22,27=op,dl\ngpio=22,27=ip,pu", None),
    ],
)
def test_a_pin_that_opens_its_valve_at_power_on_is_found_and_its_mend_works(
    tmp_path, numbers, active_low, boot, opened
):
    board = BoardSettings(kind="gpio", pins=numbers, active_low=active_low)
    write(path := tmp_path / "boot/firmware/config.txt", boot)
    finding = pins.at_power_on(board, tmp_path)
    assert finding.level == ("warning" if opened else "ok")
    if opened:
        assert finding.found.startswith(opened)
        write(path, f"{boot}\n{next(word for word in finding.mend.split() if word.startswith('gpio='))}")
        assert pins.at_power_on(board, tmp_path).level == "ok"


@pytest.mark.parametrize(("value", "level"), [("Y", "warning"), ("N", "ok"), (None, "unknown")])
def test_a_kernel_that_keeps_a_dead_processs_levels_is_found(tmp_path, value, level):
    if value:
        write(tmp_path / "sys/module/pinctrl_rp1/parameters/persist_gpio_outputs", f"{value}\n")
    finding = pins.after_a_kill(tmp_path)
    assert (finding.level, "pinctrl_rp1.persist_gpio_outputs=n" in finding.mend) == (level, value == "Y")
