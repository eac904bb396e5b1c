"""What docs/protocol.md asks of a board. Each test runs on the C core, under sanitizers, and on the Python board."""

import random
import re
from pathlib import Path

import pytest

from edgeweed.link.frames import FrameReader, frame
from edgeweed.link.messages import (
    Ack,
    Edges,
    Fault,
    Hello,
    Info,
    Ping,
    Result,
    State,
    TimedPulse,
    decode,
    encode,
    lanes_of,
    signed32,
)
from edgeweed.sim.firmware import PythonFirmware

PAGE = (Path(__file__).parents[2] / "docs" / "protocol.md").read_text()


class Host:
    """Times are in milliseconds from `zero_us`."""

    def __init__(self, firmware, zero_us=0):
        self.firmware, self.zero_us = firmware, zero_us
        self.ms, self.sequence, self.estop, self.count = 0, 65530, False, 0
        self.edges, self.last = [], b""

    def us(self, ms):
        return (self.zero_us + round(ms * 1000)) % 2**32

    def raw(self, data=b""):
        sent = self.firmware.step(self.us(self.ms), data, self.estop, self.count)
        replies = [decode(message) for message in FrameReader().feed(sent)]
        assert len(replies) == sent.count(0)
        for report in (reply for reply in replies if isinstance(reply, Edges)):
            self.edges += [(signed32(us - self.zero_us) / 1000, lane, on) for lane, on, us in report.edges]
        return [reply for reply in replies if not isinstance(reply, Edges)]

    def send(self, kind, *fields):
        self.sequence = (self.sequence + 1) % 65536
        self.last = encode(kind(self.sequence, *fields))
        (reply,) = self.raw(self.last)
        assert reply.sequence == self.sequence
        return reply

    def ping(self, arming=1, batch=0, alive=1):
        return self.send(Ping, arming, batch, alive)

    def pulse(self, lane, start_ms, end_ms, batch=0):
        return self.send(TimedPulse, batch, lane, self.us(start_ms), self.us(end_ms)).result

    def open_at(self, ms):
        self.ms = ms
        assert self.raw() == []
        return lanes_of(self.firmware.outputs)

    def armed(self):
        self.send(Hello, 1, 77)
        assert self.ping().state == State.ARMED
        return self


@pytest.fixture(params=[0, 2**32 - 60_000], ids=["", "wrapping"])
def host(boot, request):
    return Host(boot(), request.param).armed()


def test_the_documented_exchange(boot):
    firmware, rows = (
        boot(),
        re.findall(r"^\| (\d+) \|[^|]*\| ?`?([0-9a-f ]*)`? ?\|[^|]*\| `([0-9a-f ]+)` \|$", PAGE, re.M),
    )
    assert len(rows) == 6
    for board_us, sent, answered in rows:
        assert firmware.step(int(board_us), bytes.fromhex(sent), encoder_count=-2).hex(" ") == answered


def test_it_boots_off_and_arms_only_in_a_session(boot):
    host = Host(boot())
    assert host.open_at(0) == set()
    assert host.ping().state == State.NO_SESSION
    assert host.pulse(0, 0, 50) == Result.NOT_ARMED
    assert host.send(Hello, 1, 77) == Info(host.sequence, 1, 77, 8, 6, 500)
    assert host.pulse(0, 0, 50) == Result.NOT_ARMED
    assert host.edges == []


def test_another_version_is_answered_but_gets_no_session(host):
    host.pulse(0, 0, 100)
    assert host.send(Hello, 2, 77).version == 1
    assert host.ping(arming=2).state == State.NO_SESSION
    assert host.open_at(1) == set()


def test_a_pulse_switches_to_the_microsecond_and_is_reported(host):
    assert host.pulse(3, 50, 80) == Result.TAKEN
    assert [host.open_at(ms) for ms in (49.999, 50, 79.999, 80)] == [set(), {3}, {3}, set()]
    assert host.edges == [(50, 3, True), (80, 3, False)]


def test_pulses_join_in_any_order_and_a_second_sending_changes_nothing(host):
    for start_ms, end_ms in ((70, 90), (120, 130), (30, 50), (30, 50), (50, 70), (40, 45)):
        assert host.pulse(1, start_ms, end_ms) == Result.TAKEN
    for ms in range(150):
        host.open_at(ms)
    assert host.edges == [(30, 1, True), (90, 1, False), (120, 1, True), (130, 1, False)]


def test_late_is_trimmed_and_over_is_refused(host):
    host.open_at(70)
    assert [host.pulse(0, 40, 70), host.pulse(1, 40, 90)] == [Result.EXPIRED, Result.TAKEN]
    host.open_at(90)
    assert host.edges == [(70, 1, True), (90, 1, False)]


@pytest.mark.parametrize("pulse", [(8, 10, 20), (255, 10, 20), (0, 20, 20), (0, 30, 20), (0, -1, 500), (0, 490, 501)])
def test_an_invalid_pulse_is_refused(host, pulse):
    assert host.pulse(*pulse) == Result.INVALID


def test_a_full_lane_refuses_only_what_needs_a_slot(host):
    assert [host.pulse(0, ms, ms + 5) for ms in range(10, 80, 10)] == [Result.TAKEN] * 6 + [Result.FULL]
    assert [host.pulse(0, 65, 68), host.pulse(1, 70, 75)] == [Result.TAKEN] * 2


def test_only_a_fresh_pulse_extends_the_longest_on_time(host):
    host.pulse(0, 0, 500)
    repeat = host.last
    host.pulse(1, 0, 500)
    for ms in range(100, 500, 100):
        assert host.open_at(ms) == {0, 1}
        assert host.ping().state == State.ARMED
        assert host.raw(repeat) == []
    host.pulse(1, 500, 550)
    assert host.open_at(500) == {1}


@pytest.mark.parametrize("traffic", ["none", "pings without life", "a repeated ping", "pulses"])
def test_the_heartbeat_cuts_off_at_200_ms_and_latches(host, traffic):
    repeat = host.last
    host.pulse(2, 0, 500)
    host.open_at(150)
    {
        "none": host.raw,
        "pings without life": lambda: host.ping(alive=0),
        "a repeated ping": lambda: host.raw(repeat),
        "pulses": lambda: host.pulse(2, 150, 400),
    }[traffic]()
    assert [host.open_at(ms) for ms in (199.999, 200)] == [{2}, set()]
    assert host.ping()[3:6] == (State.DISARMED, 1, Fault.HEARTBEAT)
    assert host.pulse(2, 200, 300) == Result.NOT_ARMED
    assert host.ping(arming=2)[3:] == (State.ARMED, 2, Fault.NONE, 0)


def test_the_emergency_stop_latches_and_its_release_starts_nothing(host):
    host.pulse(0, 0, 100)
    host.estop = True
    assert host.open_at(1) == set()
    assert host.ping(arming=2)[3:6] == (State.DISARMED, 2, Fault.ESTOP)
    host.estop = False
    assert host.ping(arming=2)[3:6] == (State.DISARMED, 2, Fault.ESTOP)
    assert host.ping(arming=3).state == State.ARMED
    assert host.open_at(2) == set()


def test_a_fault_keeps_its_first_reason_even_into_a_new_session(host):
    host.open_at(200)
    host.estop = True
    host.send(Hello, 1, 78)
    assert host.ping(arming=0).fault == Fault.HEARTBEAT


@pytest.mark.parametrize("stop", [(Ping, 0, 0, 1), (Ping, 1, 1, 1), (Hello, 1, 78)], ids=["disarm", "cancel", "hello"])
def test_a_stop_drops_what_is_open_and_what_was_to_come(host, stop):
    host.pulse(0, 0, 100)
    host.pulse(1, 50, 100)
    repeat = host.last
    host.send(*stop)
    host.raw(repeat)
    assert [host.open_at(ms) for ms in (0, 60)] == [set(), set()]


def test_a_pulse_carries_a_cancel_whose_ping_was_lost(host):
    host.pulse(0, 0, 100)
    host.pulse(1, 0, 100, batch=1)
    assert host.ping(batch=1).outputs == 0b10


def test_a_repeated_hello_does_not_disarm(host):
    host.send(Hello, 1, 77)
    assert host.ping().state == State.ARMED


def test_the_status_has_the_clock_and_a_signed_count(host):
    host.ms, host.count = 70, 2**31 + 5
    assert host.ping()[1:3] == (host.us(70), -(2**31) + 5)


def test_all_of_64_lanes(boot):
    host = Host(boot(64)).armed()
    for lane in range(64):
        assert host.pulse(lane, 10 + lane, 100) == Result.TAKEN
    assert [host.open_at(10 + lane) for lane in range(64)] == [set(range(lane + 1)) for lane in range(64)]
    assert host.ping().outputs == 2**64 - 1
    assert host.open_at(100) == set()


def test_no_damaged_frame_is_obeyed_and_the_next_sound_one_is(host):
    sound, chance = encode(TimedPulse(host.sequence + 1, 0, 0, host.us(0), host.us(100))), random.Random(0)
    damaged = [sound[:at] + bytes([sound[at] ^ 1 << bit]) + sound[at + 1 :] for at in range(19) for bit in range(8)]
    damaged += [sound[:at] for at in range(18)] + [chance.randbytes(length) for length in range(0, 900, 9)]
    damaged += [frame(bytes([code]) + bytes(length)) for code in (0, 1, 2, 3, 0x83) for length in (0, 1, 2, 13, 27, 40)]
    for data in damaged:
        assert host.raw(data + b"\0") == []
    assert [reply for byte in sound for reply in host.raw(bytes([byte]))] == [Ack(host.sequence + 1, Result.TAKEN)]


@pytest.mark.parametrize("seed", range(3))
def test_the_two_boards_answer_any_traffic_byte_for_byte_alike(c_core, seed):
    boards, chance, now_us, sequence, arming = (c_core(), PythonFirmware()), random.Random(seed), 2**32 - 10**6, 0, 1
    for _ in range(4000):
        now_us += chance.choices([0, 1000, 5000, 190_000], [60, 100, 40, 1])[0]
        sequence, arming = (sequence + chance.choice([1, 1, 1, 2, 0, -1])) % 65536, arming + (chance.random() < 0.01)
        batch, start_us = int(chance.random() < 0.003), now_us + 1000 * chance.randint(-30, 510)
        end_us = start_us + 1000 * chance.randint(-2, 25)
        hello = Hello(sequence, chance.choice([1, 1, 1, 2]), chance.randrange(2))
        ping = Ping(sequence, arming % 5, batch, chance.randrange(2))
        pulse = TimedPulse(sequence, batch, chance.randrange(9), start_us % 2**32, end_us % 2**32)
        data, estop = encode(chance.choices([hello, ping, pulse], [1, 30, 150])[0]), chance.random() < 0.002
        c, python = ((board.step(now_us % 2**32, data, estop, sequence), board.outputs) for board in boards)
        assert c == python
