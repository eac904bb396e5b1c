import math
import string

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from edgeweed.link.boards import BoardLink
from edgeweed.link.nmea import Fix, NmeaParser
from edgeweed.link.relays import encode_lcus, encode_text
from edgeweed.sim.receiver import nmea_sentence

RMC = "GPRMC,120000.00,A,5200.0000,N,00500.0000,E,3.888,84.4,010625,,,A"
VTG = "GNVTG,84.4,T,,M,3.888,N,7.200,K,A"
GGA = "GNGGA,120000.00,5200.0000,N,00500.0000,E,4,12,0.6,3.1,M,46.0,M,1.0,0000"
TWO_M_S = pytest.approx(2, abs=0.001)


def test_relay_commands():
    assert encode_lcus(0, True).hex() == "a00101a2"
    assert encode_lcus(0, False).hex() == "a00100a1"
    assert encode_text(11, True) == b"lane 11 on\n"
    assert BoardLink("lcus", "", 9600, 8).wire_s == pytest.approx(0.00417, abs=1e-5)


@pytest.mark.parametrize("body", [RMC, RMC[:-2], RMC.replace("GP", "GB") + ",V", VTG, VTG[:-2]])
def test_knots_and_km_h_both_become_m_s(body):
    assert NmeaParser().feed(nmea_sentence(body), 5.0) == [Fix(5.0, TWO_M_S, 84.4)]


@pytest.mark.parametrize(
    "body",
    [RMC.replace(",A,", ",V,"), RMC[:-1] + "N", RMC.replace("3.888", ""), "GPVTG,,,,,,,,,N", "GPRMC,,V,,,,,,,,,,N"],
)
def test_a_void_fix_has_no_speed(body):
    assert NmeaParser().feed(nmea_sentence(body), 5.0) == [Fix(5.0, None)]


def test_a_bad_checksum_is_dropped():
    assert NmeaParser().feed(nmea_sentence(RMC).replace(b"3.888", b"8.888"), 0) == []


def test_rmc_and_vtg_together_are_one_reading():
    assert len(NmeaParser().feed(nmea_sentence(RMC) + nmea_sentence("GPGSV,1,1,00") + nmea_sentence(VTG), 0)) == 1


@given(st.binary(max_size=400), st.integers(1, 60))
def test_a_sentence_is_found_after_noise_and_stamped_at_its_first_byte(noise, cut):
    parser, sentence = NmeaParser(), nmea_sentence(RMC)
    parser.feed(noise, 0)
    assert parser.feed(sentence[:cut], 1) + parser.feed(sentence[cut:], 1.07) == [Fix(1, TWO_M_S, 84.4)]


@given(
    st.sampled_from(["GPRMC", "GNVTG", "PGRMC"]), st.lists(st.sampled_from(["", "A", "1.5", "-2", "nan", "1e99", "x"]))
)
def test_odd_fields_never_give_an_odd_speed(kind, fields):
    for fix in NmeaParser().feed(nmea_sentence(",".join([kind, *fields])), 0):
        assert fix.speed_m_s is None or 0 <= fix.speed_m_s <= 1


@given(st.sampled_from([RMC, VTG]), st.text(string.ascii_letters + string.digits, min_size=1, max_size=2))
@example(RMC, "E")
@example(RMC, "S")
@example(VTG, "E")
@example(VTG, "R")
def test_only_a_measured_mode_gives_a_speed(body, mode):
    (fix,) = NmeaParser().feed(nmea_sentence(body[:-1] + mode), 0)
    assert fix.speed_m_s == (TWO_M_S if mode in ("A", "D", "F", "P", "R") else None)


@pytest.mark.parametrize(
    "body", ["GPVTG,84.4,T,,M,3.888,N,,K,A", "GPVTG,84.4,T,,M,,N,7.2,K,D", "GPVTG,084.4,080.0,003.9,007.2"]
)
def test_every_form_of_vtg(body):
    assert NmeaParser().feed(nmea_sentence(body), 5.0) == [Fix(5.0, TWO_M_S, 84.4)]


@given(st.sampled_from([RMC, VTG, GGA]), st.integers(1, 14), st.text("0123456789.-+eAVEnaif", max_size=12))
def test_one_spoilt_field_gives_no_error_and_no_impossible_value(body, index, text):
    fields = body.split(",")
    fields[index % len(fields) or 1] = text
    for fix in NmeaParser().feed(nmea_sentence(",".join(fields)) + nmea_sentence(VTG), 0):
        assert fix.speed_m_s is None or 0 <= fix.speed_m_s <= 50
        assert math.isfinite(fix.host_s + (fix.course_deg or 0) + (fix.position.latitude_deg if fix.position else 0))
