import random

import pytest

from edgeweed.link.agopengps import AllSections, Hello, MachineData, SectionWidths, hello_reply, parse_frame
from edgeweed.rigs.agopengps import HELLO, frame, machine_frame, noise, sections_frame, widths_frame


def test_frames_worked_out_by_hand_are_read_and_written():
    assert parse_frame(bytes.fromhex("80817FEF08 0048000000000700 C5")) == MachineData(0b111, False)
    assert parse_frame(HELLO) == parse_frame(frame(200, [56, 0, 0])) == Hello()
    assert hello_reply(1 << 20 | 0x0107) == bytes.fromhex("80817B7B05 0701000000 03")


def test_whatever_agopengps_can_say_is_read_back():
    chance = random.Random(1)
    for _ in range(500):
        on, speed_m_s, is_out = chance.getrandbits(64), chance.uniform(0, 12), chance.random() < 0.5
        assert parse_frame(machine_frame(on, speed_m_s, is_out)) == MachineData(on & 0xFFFF, is_out)
        assert parse_frame(sections_frame(on, speed_m_s)) == AllSections(on)
        widths_m = [chance.randrange(1, 80) / 4 for _ in range(chance.randint(1, 64))]
        widths_mm = tuple(1000 * width_m for width_m in widths_m[:16])
        assert parse_frame(widths_frame(widths_m)) == SectionWidths(len(widths_m), widths_mm)


@pytest.mark.parametrize("whole", [machine_frame(5), sections_frame(5 << 40), widths_frame([1.5, 2])])
def test_no_frame_with_one_wrong_byte_is_read(whole):
    changed = (whole[:at] + bytes([value]) + whole[at + 1 :] for at in range(len(whole)) for value in range(256))
    assert {each for each in changed if parse_frame(each)} == {whole}


def test_noise_and_well_summed_frames_of_any_other_shape_are_passed_over():
    chance, known = random.Random(2), {(200, 3), (229, 10), (235, 33), (239, 8)}
    for _ in range(2000):
        assert [parse_frame(each) for each in noise(chance, chance.getrandbits(64))] == [None] * 7
        pgn, length = chance.choice([200, 229, 235, 239, chance.randrange(256)]), chance.randrange(40)
        assert parse_frame(frame(pgn, chance.randbytes(length))) is None or (pgn, length) in known
    assert parse_frame(widths_frame([])) is parse_frame(widths_frame([1] * 65)) is None
