import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeweed.link.nmea import NmeaParser
from edgeweed.link.nmea_accuracy import FixQuality
from edgeweed.sim.receiver import nmea_sentence

PLACE = "5200.0000000,N,00500.0000000,E"
PANDA = "PANDA,120000.30,5200.0000,N,00500.0000,E,4,12,0.9,30.0,1.2,2.0,900,10,0,0"


def gga(quality=4, hdop="0.8", at="00.00", place=PLACE, age="1.0"):
    return nmea_sentence(f"GNGGA,1200{at},{place},{quality},12,{hdop},3.1,M,46.0,M,{age},0000")


def rmc(mode="A", at="00.00"):
    return nmea_sentence(f"GNRMC,1200{at},A,{PLACE},2.0,90.0,010627,,,{mode}")


def gst(sigma_m):
    return nmea_sentence(f"GNGST,120000.00,1.2,,,,{sigma_m},{sigma_m},0.03")


def rating(*sentences, gap_s=0.05):
    parser = NmeaParser()
    for index, sentence in enumerate(sentences):
        parser.feed(sentence, index * gap_s)
    return parser.position.quality, round(parser.position.error_m, 2)


@pytest.mark.parametrize(
    ("sentences", "quality", "error_m"),
    [
        ([gga(4)], FixQuality.RTK, 0.05),
        ([gga(5)], FixQuality.FLOAT, 1),
        ([gga(2)], FixQuality.DIFFERENTIAL, 3),
        ([gga(1, hdop="2.5")], FixQuality.PLAIN, 20),
        ([gga(1, hdop="")], FixQuality.PLAIN, 16),
        ([gga(4, age="45")], FixQuality.FLOAT, 1),
        ([gga(4, place="5200.0000,N,00500.0000,E")], FixQuality.RTK, 0.18),
        ([rmc("A")], FixQuality.PLAIN, 16),
        ([rmc("R")], FixQuality.RTK, 0.1),
        ([gga(4), rmc("D")], FixQuality.RTK, 0.05),
        ([rmc("D"), gga(4)], FixQuality.RTK, 0.05),
        ([gga(4), rmc("D", at="00.10")], FixQuality.DIFFERENTIAL, 3),  # it may have lost RTK since
        ([gga(4), gst(0.1), gga(4, at="00.10")], FixQuality.RTK, 0.42),
        ([gga(1), gst(1), gga(1, at="00.10")], FixQuality.PLAIN, 4.24),
        ([gga(5), gst(0.01), gga(5, at="00.10")], FixQuality.FLOAT, 0.5),
        ([gga(4), gst(0.01), gga(5, at="00.10")], FixQuality.FLOAT, 1),
        ([gga(1), gst(0), gga(1, at="00.10")], FixQuality.PLAIN, 8),
    ],
)
def test_a_position_has_the_error_that_its_sentences_imply(sentences, quality, error_m):
    assert rating(*sentences) == (quality, error_m)


def test_an_old_gst_is_not_believed():
    assert rating(gga(1), gst(1), gga(1, at="04.00"), gap_s=2) == (FixQuality.PLAIN, 8)


@pytest.mark.parametrize(
    ("body", "course_deg"),
    [
        (PANDA, 90),
        (PANDA.replace(",900,", ",90.5,"), 90.5),
        (PANDA.replace(",900,", ",65535,"), None),
        (PANDA.replace(",900,", ",90,").replace("PANDA", "PAOGI"), 90),
    ],
)
def test_agopengps_sentences_give_speed_heading_and_position(body, course_deg):
    (fix,) = NmeaParser().feed(nmea_sentence(body), 3.0)
    assert (round(fix.speed_m_s, 3), fix.course_deg) == (1.029, course_deg)
    assert (fix.position.host_s, fix.position.latitude_deg, fix.position.longitude_deg) == (3, 52, 5)
    assert fix.position.quality == FixQuality.RTK


@pytest.mark.parametrize("quality", ["0", "6", "8", ""])
def test_an_agopengps_sentence_with_no_fix_is_void(quality):
    parser = NmeaParser()
    (fix,) = parser.feed(nmea_sentence(PANDA.replace(",4,12,", f",{quality},12,")), 0)
    assert (fix.speed_m_s, parser.position) == (None, None)


def test_an_agopengps_sentence_with_a_bad_checksum_is_dropped():
    assert NmeaParser().feed(nmea_sentence(PANDA).replace(b"2.0", b"3.0"), 0) == []


@settings(derandomize=True)
@given(st.integers(1, 15), st.text("0123456789.-+eNnaif", max_size=12), st.text("0123456789.-enaif", max_size=5))
def test_one_spoilt_field_gives_no_impossible_position(index, text, sigma):
    fields, parser = PANDA.split(","), NmeaParser()
    fields[index] = text
    for fix in parser.feed(gst(sigma) + nmea_sentence(",".join(fields)), 0):
        assert fix.speed_m_s is None or 0 <= fix.speed_m_s <= 50
    assert parser.position is None or (abs(parser.position.latitude_deg) <= 90 and parser.position.error_m >= 0.03)
