"""A simulated receiver with each flaw, through the parser and the odometer."""

import numpy as np
import pytest

from edgeweed.config.odometry import OdometrySettings
from edgeweed.core.settings import validate
from edgeweed.link.nmea import Fix, NmeaParser
from edgeweed.odometry.sources.kinds import make_source
from edgeweed.sim.drive import Drive, Ring, cruising, stopping
from edgeweed.sim.receiver import ReceiverFlaws, SimulatedReceiver

SWINGING = Drive(cruising(1.5, 0.2), 30)
SHUTTLING = Drive(stopping(1.0, 1.0, 1, 3, 1), 25)
STOPPING = Drive(stopping(1.0, 0.5, 1, 3, 0), 20)
COURSES = ["true", "empty", "smoothed", "heading"]


def source_of(**keys):
    settings = validate(OdometrySettings, {"source": "nmea", "port": "gnss"} | keys)
    return make_source(settings, min_speed_m_s=0.2, margin_mm=10, view_width_mm=700, start_host_s=0)


def follow(source, drive, seconds, baud=9600, **flaws):
    """Yields the time and the motion that a lane could open on, or None, every 20 ms."""
    receiver = SimulatedReceiver(drive, ReceiverFlaws(**flaws), baud)
    for now_s in np.arange(0, seconds, 0.02).tolist():
        while (at_s := receiver.next_s) <= now_s:
            source.push_bytes(receiver.read(at_s), at_s)
        source.poll()
        motion = None if source.odometer.trouble(now_s) else source.odometer.motion_at(now_s)
        yield now_s, motion if motion and motion.speed_mm_s >= 200 else None


def fixes(seconds, baud=9600, **flaws):
    """Each with the time at which it was true, which its position gives away."""
    drive = Drive(cruising(1, 0), seconds + 1)
    receiver, parser = SimulatedReceiver(drive, ReceiverFlaws(**flaws), baud), NmeaParser()
    while (at_s := receiver.next_s) < seconds:
        for fix in parser.feed(receiver.read(at_s), at_s):
            if (true_s := (fix.position.longitude_deg - 5) * 60 * 1144.634) > 0:
                yield true_s, fix


def test_a_queue_that_builds_up_is_undone():
    heard = list(fixes(10, gga=True))
    assert max(fix.queued_s for _, fix in heard) > 0.3
    assert [fix.host_s for _, fix in heard] == pytest.approx([true_s for true_s, _ in heard], abs=0.003)


@pytest.mark.parametrize("buffer_bytes", [256, 512, 1024])
def test_a_queue_that_already_stands_becomes_a_steady_delay_within_the_bound(buffer_bytes):
    heard = list(fixes(10, gga=True, on_before_s=5, buffer_bytes=buffer_bytes))[10:]
    late_s = [fix.host_s - true_s for true_s, fix in heard]
    assert np.ptp(late_s) < 0.015
    assert all(fix.line_is_full and 0 <= late <= fix.doubt_s for late, (_, fix) in zip(late_s, heard, strict=True))


@pytest.mark.parametrize(
    ("baud", "flaws"),
    [(9600, {}), (9600, {"gga": True, "hz": 5}), (10**7, {"gga": True}), (10**7, {"hz": 12.5})],
    ids=["RMC alone", "5 Hz", "USB", "USB at just the rate of 9600 baud"],
)
def test_a_line_that_keeps_up_has_no_doubt(baud, flaws):
    true_s, fix = list(fixes(5, baud, on_before_s=5, **flaws))[-1]
    assert (fix.host_s, fix.doubt_s, fix.line_is_full) == (pytest.approx(true_s, abs=0.002), pytest.approx(0), False)


def test_distance_is_right_behind_a_queue_and_the_user_is_told_the_mend():
    source, errors_mm = source_of(), []
    for now_s, motion in follow(source, SWINGING, 15, gga=True):
        if now_s > 2:
            seen = source.odometer.motion_at(now_s - 0.6)
            errors_mm.append(
                motion.travelled_mm - seen.travelled_mm - SWINGING.x_mm(now_s) + SWINGING.x_mm(now_s - 0.6)
            )
    assert np.abs(errors_mm).max() < 20
    assert "raise its baud rate" in source.advice
    assert source.late_doubt_s >= 1


def test_a_queue_without_end_closes_and_is_named():
    source = source_of()
    *_, (now_s, motion) = follow(source, SWINGING, 8, gga=True, buffer_bytes=10**6)
    assert (motion, "raise its baud rate" in source.odometer.trouble(now_s)) == (None, True)


@pytest.mark.parametrize(("keys", "doubt_s"), [({}, 0.15), ({"latency_ms": 0}, 0)])
def test_a_latency_that_was_never_stated_is_in_doubt(keys, doubt_s):
    list(follow(source := source_of(**keys), SWINGING, 2))
    assert (source.late_doubt_s, source.advice) == (pytest.approx(doubt_s), None)


def test_mode_e_closes_for_as_long_as_it_lasts():
    source = source_of()
    troubles = {
        round(at_s, 2): source.odometer.trouble(at_s) for at_s, _ in follow(source, SWINGING, 5, estimated_s=(2, 4))
    }
    assert (troubles[1.9], troubles[4.4]) == (None, None)
    assert all("mode E" in trouble for at_s, trouble in troubles.items() if 2.1 <= at_s <= 4)


@pytest.mark.parametrize("course", COURSES)
@pytest.mark.parametrize("flaws", [{}, {"noise_m_s": 0.03, "position_noise_mm": 10}, {"smoothing_s": 0.5}], ids=str)
def test_no_course_lets_a_lane_open_in_reverse_and_work_resumes_after_it(course, flaws):
    moments = list(follow(source_of(), SHUTTLING, 25, course=course, **flaws))
    assert not [at_s for at_s, motion in moments if motion and SHUTTLING.speed_m_s(at_s) < -0.25 * bool(flaws)]
    cruising_motions = [motion for at_s, motion in moments if at_s > 1 and SHUTTLING.speed_m_s(at_s) > 0.99]
    assert all(cruising_motions)
    assert max(abs(motion.curvature_per_mm) for motion in cruising_motions) < 1 / 10_000


@pytest.mark.parametrize("course", COURSES)
def test_a_plain_stop_costs_neither_the_map_nor_a_shot(course):
    source, epochs = source_of(), set()
    for at_s, motion in follow(source, STOPPING, 20, course=course):
        if at_s > 1 and STOPPING.speed_m_s(at_s) > 0.35:
            epochs.add(source.odometer.epoch)
            assert motion
    assert len(epochs) == 1


def drive_without_positions(source, speeds_m_s, start_s=0.0):
    for index, speed_m_s in enumerate(speeds_m_s):
        source.push_message(Fix(at_s := start_s + index / 10, speed_m_s, 90))
    source.poll()
    return source.odometer.trouble(at_s)


@pytest.mark.parametrize("word", [lambda s: s.confirm_direction(True), lambda s: s.odometer.assume_forward()])
def test_without_positions_a_stop_needs_the_word_of_the_camera_or_the_operator(word):
    source = source_of()
    assert drive_without_positions(source, [0, 0.25, 0, 0, 0.3, 0.5, 0.5, 0.5, 0.5]) is None
    assert "drives forward" in drive_without_positions(source, [0.3, 0, 0.3, 0.5, 0.5], 0.9)
    word(source)
    assert drive_without_positions(source, [0.5, 0.5], 1.4) is None


def test_forward_only_drives_on_after_a_stop():
    assert drive_without_positions(source_of(forward_only=True), [0.5] * 5 + [0.3, 0, 0.3, 0.5]) is None


def test_a_silence_may_hide_a_stop():
    source = source_of()
    drive_without_positions(source, [0.5] * 9)
    assert "drives forward" in drive_without_positions(source, [0.5] * 9, 5)


@pytest.mark.parametrize("antenna_mm", [1200 + 400j, -400j, -700 + 0j])
def test_an_antenna_away_from_the_axle_still_gives_the_axles_speed_in_a_bend(antenna_mm):
    drive = Drive(cruising(2, 0), 8, Ring(5000, 20_000))
    receiver = SimulatedReceiver(drive, ReceiverFlaws(), antenna_mm=antenna_mm)
    source = source_of(antenna_ahead_mm=antenna_mm.real, antenna_left_mm=antenna_mm.imag)
    while (at_s := receiver.next_s) < 5:
        source.push_bytes(receiver.read(at_s), at_s)
        source.poll()
    motion = source.odometer.motion_at(5.0)
    assert (motion.speed_mm_s, 1 / motion.curvature_per_mm) == pytest.approx((2000, 5000), rel=0.003)
