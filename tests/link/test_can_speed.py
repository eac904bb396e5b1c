import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeweed.core.errors import InputError
from edgeweed.link.can_speed import CanSpeed, decode_speed, open_bus


@pytest.mark.parametrize(
    ("identifier", "data", "expected"),
    [
        (0x0CFE49F0, "dc05 10270000 ff fd", ("ground", 0xF0, 1.5, "forward")),
        (0x0CFE4826, "f401 10270000 ff 54", ("wheel", 0x26, 0.5, "reverse")),
        (0x18FE4826, "f401 10270000 ff fe", ("wheel", 0x26, 0.5, "error")),
        (0x0CFE49F0, "00fe ffffffff ff fd", ("ground", 0xF0, None, "forward")),
        (0x0CFE49F0, "ffff ffffffff ff ff", ("ground", 0xF0, None, "unknown")),
        (0x18FEF100, "ff 0009 ffffffff00", ("j1939", 0, pytest.approx(2.5), "unknown")),
        (0x18FEF100, "ff ffff ffffffffff", ("j1939", 0, None, "unknown")),
    ],
)
def test_messages(identifier, data, expected):
    assert decode_speed(identifier, bytes.fromhex(data), 7.0) == CanSpeed(7.0, *expected)


@pytest.mark.parametrize(("identifier", "size"), [(0x0CF00400, 8), (0x0DFE49F0, 8), (0x649, 8), (0x0CFE49F0, 7)])
def test_other_messages_and_short_ones_are_passed_over(identifier, size):
    assert decode_speed(identifier, bytes(size), 0) is None


@given(st.sampled_from([0x0CFE4800, 0x0CFE4900, 0x18FEF100]), st.binary(max_size=12))
def test_any_bytes_give_nothing_or_a_speed_in_range(identifier, data):
    speed = decode_speed(identifier, data, 0)
    assert speed is None or speed.speed_m_s is None or 0 <= speed.speed_m_s < 70


def test_a_misspelt_interface_is_named():
    with pytest.raises(InputError, match=r"'virtul'.*did you mean virtual\?"):
        open_bus("virtul", "x", 250_000)


def test_a_missing_adapter_is_one_line_with_its_mend(tmp_path, caplog):
    with pytest.raises(InputError, match=r"^the CAN channel .*absent \(slcan\) cannot be opened .*plugged in.*$"):
        open_bus("slcan", str(tmp_path / "absent"), 250_000)
    assert not caplog.records
