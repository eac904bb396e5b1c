"""The host's side of the protocol against the Python board, in virtual time."""

import random

import pytest

from edgeweed.actuation.drivers.clock_fit import ClockFit
from edgeweed.link import messages
from edgeweed.link.frames import FrameReader
from edgeweed.rigs.bad_links import jittery_board, offsets_s
from edgeweed.rigs.link_run import LinkRun, fired
from edgeweed.sim.boards import TimedBoard
from edgeweed.sim.firmware import PythonFirmware


def linked(**firmware):
    return LinkRun(TimedBoard(115200, lambda: PythonFirmware(**firmware), drift_ppm=4000))


def pulses_sent(board):
    sent = map(messages.decode, FrameReader().feed(bytes(board.received)))
    return [message for message in sent if isinstance(message, messages.TimedPulse)]


def test_it_will_not_arm_until_the_clock_fit_has_settled():
    run = linked()
    run.run(0.5)
    run.driver.arm(run.now_s)
    run.pulse(0, 0.05, 0.05)
    run.run(1)
    assert "clock" in run.driver.fault
    assert run.board.switches == []
    assert run.driver.ready


@pytest.mark.parametrize("us_a_second", [0, 2e6, 1.05e6])
def test_a_clock_that_runs_at_the_wrong_rate_never_settles(us_a_second):
    fit = ClockFit()
    for ping in range(200):
        fit.add(ping / 50, round(ping / 50 * us_a_second), ping / 50 + 0.005)
    assert not fit.settled


def test_slow_answers_do_not_pull_the_fit():
    fit, chance = ClockFit(), random.Random(0)
    for at_s in (ping / 50 for ping in range(300)):
        fit.add(at_s - 0.002, round(at_s * 1.005e6), at_s + 0.002 + chance.choice([0, 0.015, 0.08]))
    assert fit.host_s(round(6.1 * 1.005e6)) == pytest.approx(6.1, abs=1e-5)


def test_a_clock_that_jumps_is_a_fault():
    run = linked().arm()
    run.board.start_us += 50_000
    run.run(0.1)
    assert "jumped" in run.driver.fault


def test_a_long_pulse_has_no_gap_though_the_fit_moves_under_it():
    run = LinkRun(jittery_board(PythonFirmware(), 5000, seed=0)).arm()
    planned = run.pulse(4, 0.05, 6)
    run.run(6.2)
    (pulse,) = fired(run.board)
    assert pulse.end_host_s == pytest.approx(planned.end_host_s, abs=0.001)
    assert [switch[1:] for switch in run.driver.switched] == [(4, True), (4, False)]


def test_an_expired_pulse_is_counted_and_never_sent_again():
    run = linked().arm()
    run.run(0.05)
    run.board.to_board.spoil = lambda frame: b"" if frame[1] == 3 else frame
    run.pulse(0, 0.04, 0.03)
    run.run(0.061)
    attempts = pulses_sent(run.board)
    run.run(0.2)
    assert pulses_sent(run.board) == attempts
    assert len(attempts) > 2
    assert len({attempt[1:] for attempt in attempts}) == 1
    assert (run.driver.dropped, run.driver.fault) == (1, None)


def test_pulses_wait_for_room_on_a_board_with_few_slots():
    run = linked(slots=2).arm()
    for number in range(10):
        run.pulse(0, 0.05 + 0.03 * number, 0.02)
    run.run(0.5)
    assert len(fired(run.board)) == len(pulses_sent(run.board)) == 10


def test_only_the_control_thread_renews_the_heartbeat():
    run = linked().arm()
    run.run(0.1)
    run.beating = False
    run.run(0.03)
    mark = len(run.board.received)
    run.run(0.1)
    assert {messages.decode(ping).alive for ping in FrameReader().feed(bytes(run.board.received[mark:]))} == {0}


def test_a_board_that_does_not_fit_is_refused():
    run = linked(lanes=4)
    run.run(2)
    assert "has 4 lanes, and [tool] has 8" in run.driver.refusal

    run = linked()
    old = lambda frame: messages.encode(messages.decode(*FrameReader().feed(frame))._replace(version=9))  # noqa: E731
    run.board.to_host.spoil = old
    run.run(2)
    assert "speaks protocol 9" in run.driver.refusal
    assert not run.driver.ready


@pytest.mark.parametrize(("held_s", "most_s"), [(0, 0), (0.016, 0.008)])
def test_held_replies_shift_the_fitted_clock_by_no_more_than_the_links_bound(held_s, most_s):
    run = linked()
    run.board.to_host.delay_s = lambda: held_s
    planned = [run.arm().pulse(0, 0.1, 0.05)]
    run.run(0.3)
    assert abs(offsets_s(fired(run.board), planned)).max() <= run.driver.timing.late_s + 0.001
    assert run.driver.timing.late_s <= most_s
