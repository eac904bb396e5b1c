import math

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from edgeweed.link.nmea import NmeaParser
from edgeweed.odometry.sensors.gnss import GnssOdometer
from edgeweed.sim.receiver import nmea_sentence

BODIES = {
    "RMC": "{utc},A,5200.0000,N,00500.0000,E,3.888,84.4,010625,,,D,V",
    "VTG": "84.4,T,,M,3.888,N,7.200,K,D",
    "GGA": "{utc},5200.0000,N,00500.0000,E,4,12,0.6,3.1,M,46.0,M,1.0,0000",
    "GSV": "1,1,02,05,40,083,46,07,17,308,41",
    "TXT": "01,01,02,ANTSTATUS=OK",
}
BURSTS = ["GNRMC GNVTG GNGGA GPGSV", "GPGGA GPVTG GPRMC GPTXT", "GPRMC GNRMC GPVTG GNVTG", "GPGGA GPVTG GNVTG"]


def sentence(header, at_s=0.0):
    return nmea_sentence(f"{header}," + BODIES[header[2:]].format(utc=f"1200{at_s:05.2f}"))


def heard(burst, hz, seconds, baud=115200):
    parser = NmeaParser()
    for index in range(seconds * hz):
        at_s = index / hz
        for header in burst.split():
            data = sentence(header, index / hz)
            yield from parser.feed(data, at_s)
            at_s += len(data) * 10 / baud


@pytest.mark.parametrize("talker", ["GP", "GN", "GL", "GA", "GB", "BD", "GQ", "QZ", "GI", "II", "IN", "ZZ"])
@pytest.mark.parametrize("kind", ["RMC", "VTG"])
def test_any_talker(talker, kind):
    assert [round(fix.speed_m_s, 2) for fix in NmeaParser().feed(sentence(talker + kind), 0)] == [2]


@pytest.mark.parametrize("hz", [1, 2, 5, 10, 20])
@pytest.mark.parametrize("burst", BURSTS)
def test_each_fix_is_one_reading(burst, hz):
    assert len(list(heard(burst, hz, 3))) == 3 * hz


@pytest.mark.parametrize("burst", BURSTS)
def test_a_talkative_1_hz_receiver_is_never_trusted(burst):
    odometer = GnssOdometer(0.2)
    for fix in heard(burst, 1, 5, baud=4800):
        odometer.add(fix)
        assert odometer.trouble(fix.host_s)
    assert "1 Hz" in odometer.trouble(fix.host_s + 0.9)


def test_fast_vtg_is_used_beside_slow_rmc():
    parser = NmeaParser()
    bursts = [(sentence("GPRMC", n / 10) if n % 10 == 0 else b"") + sentence("GPVTG") for n in range(30)]
    assert [len(parser.feed(burst, n / 10)) for n, burst in enumerate(bursts)] == [1] * 30


def test_vtg_cannot_overrule_a_void_rmc():
    parser = NmeaParser()
    fixes = parser.feed(nmea_sentence("GPRMC,,V,,,,,,,,,"), 0) + parser.feed(sentence("GPVTG"), 0.9)
    assert [fix.speed_m_s for fix in fixes] == [None]


def test_a_makers_own_sentence_is_not_taken_for_rmc():
    assert NmeaParser().feed(nmea_sentence("PGRMC,A,218.8,100,6378137.000,298.257,0.0,0.0,0.0,A,3,1,1,4,30"), 0) == []


@given(st.integers(0, 60), st.binary(max_size=40), st.integers(1, 90))
@example(cut=7, binary=b"*\x80\x00", chunk=1)
def test_cut_lines_and_binary_messages_cost_no_whole_sentence(cut, binary, chunk):
    parser, count = NmeaParser(), 0
    for n in range(3):
        data = sentence("GNRMC")[:cut] + binary + sentence("GNRMC", n / 10) + sentence("GNGGA")[cut:]
        count += sum(len(parser.feed(data[at : at + chunk], n / 10)) for at in range(0, len(data), chunk))
    assert count == 3


@pytest.mark.parametrize(("quality", "position"), [(4, (-33.5, -70.25)), (0, None)])
def test_a_position_from_gga_comes_with_the_next_speed(quality, position):
    gga = nmea_sentence(f"GNGGA,120000.00,3330.0000,S,07015.0000,W,{quality},12,0.8,500.0,M,30.0,M,,")
    (fix,) = NmeaParser().feed(gga + nmea_sentence("GNVTG,84.4,T,,M,3.9,N,7.2,K,A"), 1.0)
    assert (fix.position and (fix.position.latitude_deg, fix.position.longitude_deg)) == position


@pytest.mark.parametrize("burst", ["GNRMC GNGGA GNVTG", "GNVTG GNGGA GNRMC"])
def test_a_fix_that_fills_a_slow_line_is_still_one_reading(burst):
    assert len(list(heard(burst, 5, 4, baud=9600))) in (20, 21)


@pytest.mark.parametrize("quality", [0, 6, 7, 8])
def test_a_speed_with_no_mode_is_void_beside_a_void_gga(quality):
    gga = nmea_sentence(f"GNGGA,120000.00,3330.0000,S,07015.0000,W,{quality},12,0.8,500.0,M,30.0,M,,")
    assert NmeaParser().feed(gga + nmea_sentence("GNVTG,84.4,T,,M,3.9,N,7.2,K"), 1.0)[0].speed_m_s is None


def timed_rmc(day_s):
    minutes, seconds = divmod(round(day_s % 86400, 2), 60)
    return nmea_sentence(
        "GNRMC," + BODIES["RMC"].format(utc=f"{minutes // 60:02.0f}{minutes % 60:02.0f}{seconds:05.2f}")
    )


def test_fixes_that_were_held_up_get_their_own_times_back_across_midnight():
    parser, true_s = NmeaParser(115200), [n / 10 for n in range(40)]
    arrivals_s = [2.35 if 2 <= at_s < 2.35 else at_s for at_s in true_s]
    fixes = [parser.feed(timed_rmc(86397.85 + a), b)[0] for a, b in zip(true_s, arrivals_s, strict=True)]
    assert [fix.host_s for fix in fixes] == pytest.approx(true_s, abs=0.001)


def test_a_sentence_that_spans_a_break_in_the_line_does_not_make_later_fixes_look_late():
    parser = NmeaParser(115200)
    parser.feed(timed_rmc(0) + b"$", 0)
    parser.feed(timed_rmc(3)[1:], 3)
    assert max(parser.feed(timed_rmc(3 + n / 10), 3 + n / 10)[0].queued_s for n in range(1, 20)) < 0.03


@pytest.mark.parametrize(
    "clock", [lambda s: 0, math.floor, lambda s: s - 18 * (s > 9), lambda s: s + 3600 * (s > 9), lambda s: 0.98 * s]
)
def test_a_clock_that_stands_steps_or_runs_slow_leaves_fixes_near_their_arrival(clock):
    parser = NmeaParser(115200)
    queues_s = [parser.feed(timed_rmc(43200 + clock(n / 10)), n / 10)[0].queued_s for n in range(200)]
    assert max(queues_s) < 0.08


@given(st.lists(st.tuples(st.integers(0, 86399), st.floats(0, 7), st.sampled_from(list(BODIES))), max_size=30))
def test_whatever_the_clock_says_no_stamp_lies_after_its_arrival_and_the_doubt_is_bounded(steps):
    parser, at_s = NmeaParser(), 0.0
    for day_s, gap_s, kind in steps:
        at_s += gap_s
        for fix in parser.feed(timed_rmc(day_s) if kind == "RMC" else sentence("GN" + kind, day_s % 60), at_s):
            assert fix.host_s <= at_s == pytest.approx(fix.host_s + fix.queued_s)
            assert 0 <= fix.doubt_s <= 1.1
