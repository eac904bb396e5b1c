"""`[sections]` without the loop: its keys, what it makes of each frame, and its port on loopback."""

import math
import random
import threading

import pytest

from edgeweed.core.errors import InputError
from edgeweed.core.motion import Motion, Pose
from edgeweed.doctor import network as doctor
from edgeweed.link import network
from edgeweed.rigs.agopengps import (
    HELLO,
    OURS,
    STRANGER,
    free_address,
    loopback_socket,
    machine_frame,
    sections_frame,
    widths_frame,
)
from edgeweed.rigs.outside import wait_for
from edgeweed.runtime.inputs.sections import SectionInput
from edgeweed.sim.receiver import nmea_sentence
from edgeweed.sim.robot import robot_config


def config_with(tool=None, odometry=None, **keys):
    sections = {"source": "agopengps", "count": 4, "listen": "127.0.0.1:8888"} | keys
    return robot_config(sections=sections, tool=tool or {}, odometry=odometry or {})


def sections_with(**keys):
    config = config_with(**keys)
    return SectionInput(config, config.sections)


def hear(sections, at_s, *frames, sender=OURS):
    """Returns the trouble."""
    for frame in frames:
        sections.hear(frame, sender, at_s)
    return sections.poll(at_s)["sections"]


def closed(sections, travelled_mm, speed_mm_s=1000):
    motion = Motion(0, Pose(travelled_mm), travelled_mm, speed_mm_s)
    return [(*each[:3], each.end_mm) for each in sections.gate.closures(0, motion, travelled_mm - 100, math.inf)]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"count": 65}, "count = 65"),
        ({"listen": "8888"}, 'listen is not an address of a host and a port; write one such as "0.0.0.0:8888"'),
        ({"listen": "[::1]:8888"}, "only to IPv4"),
        ({"listen": "tablet:8888"}, "by its number"),
        ({"sender": "192.168.5.10:9999"}, "sender must be one computer's address"),
        ({"sender": ""}, "sender must be one computer's address"),
        ({"widths_mm": [320, 320]}, "count = 4, but 2 widths_mm"),
        ({"widths_mm": [16, 16, 16, 16]}, "come to 64 mm"),
        ({"tool_left_mm": 100}, "add widths_mm"),
        ({"look_ahead_on": 1}, "did you mean look_ahead_on_s"),
    ],
)
def test_keys_that_could_not_work_are_refused(keys, words):
    with pytest.raises(InputError, match=words):
        config_with(**keys)


def test_stated_sections_may_be_unequal_and_wider_than_the_tool():
    config = config_with(widths_mm=[158, 402, 80, 640], tool_left_mm=320)
    assert config.sections.sections_of_lanes(config.tools) == [[[0], [0], [1], [1], [1], [1], [1], [2]]]


def test_an_open_lane_never_lies_over_a_section_that_is_off():
    chance = random.Random(3)
    for _ in range(150):
        count, lanes = chance.randint(1, 64), chance.randint(1, 8)
        sections = sections_with(count=count, tool={"lanes": lanes}, look_ahead_on_s=0)
        on = (chance.getrandbits(count) | chance.getrandbits(count) | chance.getrandbits(count)) % (1 << count)
        hear(sections, 0, machine_frame(on), sections_frame(on))
        shut = {lane for _, first, last, end_mm in closed(sections, 0) for lane in range(first, last + 1) if end_mm > 0}
        for lane in range(lanes):
            off = sum(not on >> int((lane + (step + 0.5) / 200) / lanes * count) & 1 for step in range(200))
            assert off <= 22 or lane in shut  # a sliver of 5% at each side is let pass
            assert off or lane not in shut or count > 8 * lanes


def test_the_frame_of_64_closes_the_first_16_but_alone_opens_only_the_rest():
    sections = sections_with(count=20)
    assert "only 16 sections" in hear(sections, 0, machine_frame(0b11))
    assert hear(sections, 0, sections_frame(1 << 19 | 0b110)) is None
    assert sections.switches.on(0.4) == 1 << 19 | 0b010
    hear(sections, 0.4, machine_frame(0b11))
    assert sections.switches.on(0.5) == 0


@pytest.mark.parametrize("widths_m", [[0.16] * 3, [0.16] * 5, [0.2, 0.12, 0.12, 0.2], [1.0] * 4])
def test_other_widths_close_all_lanes_until_the_right_ones_come(widths_m):
    sections = sections_with()
    hear(sections, 0, widths_frame(widths_m))
    assert "the config has 4 sections of 160 mm" in hear(sections, 60, machine_frame(15))
    assert closed(sections, 0) == [("sections differ", 0, 7, math.inf)]
    assert hear(sections, 60.1, widths_frame([0.1599] * 4)) is None
    assert closed(sections, 0) == [("section off", 0, 7, 1000)]


def test_a_section_too_many_closes_all_lanes_until_the_field_is_opened_anew():
    sections = sections_with()
    hear(sections, 0, machine_frame(0b10000))
    assert "switched section 5 on" in hear(sections, 1, machine_frame(0b1))
    assert hear(sections, 10, machine_frame(0b1)) is None


def test_a_section_that_is_never_on_is_named():
    sections = sections_with()
    assert hear(sections, 0, machine_frame(0b111)) is None
    assert "beyond 3 of 4" in hear(sections, 11, machine_frame(0b111))
    assert hear(sections, 12, machine_frame(0b1000)) is None


def test_the_wait_for_the_look_ahead_is_a_distance_and_begins_anew_after_any_break():
    sections = sections_with(count=1, look_ahead_on_s=1.5)
    hear(sections, 0, machine_frame(1))
    assert closed(sections, 5000, 2000) == closed(sections, 6000, 0) == [("section off", 0, 7, 8000)]
    assert closed(sections, 1000, -500) == [("section off", 0, 7, 4000)]
    assert closed(sections, 4200) == closed(sections, 0) == []
    hear(sections, 0.4, machine_frame(1))  # one frame at 5 Hz was lost
    assert closed(sections, 0) == []
    for at_s, frames in [(0.5, [machine_frame(0)]), (0.6, [machine_frame(1, out_of_bounds=True)]), (2, [])]:
        hear(sections, at_s, *frames, machine_frame(1))
        assert closed(sections, at_s * 10_000) == [("section off", 0, 7, at_s * 10_000 + 1500)]


def test_a_named_sender_alone_is_heard_and_answered_and_not_too_often():
    sections = sections_with(sender=OURS)
    assert "nothing is heard" in hear(sections, 0, machine_frame(15), HELLO, sender=STRANGER)
    assert f"the config names {OURS}" in sections.poll(0)["sections' sender"]
    assert sections.hear(HELLO, STRANGER, 1) is None
    assert sum(bool(sections.hear(HELLO, OURS, 1 + step / 1000)) for step in range(1000)) == 5


def test_a_hello_on_loopback_is_answered_as_a_machine_module():
    address, stop = free_address(), threading.Event()
    (sections := sections_with(listen=f"127.0.0.1:{address[1]}")).open()
    (thread := threading.Thread(target=sections.run, args=(stop,))).start()
    try:
        with loopback_socket(OURS) as agio:
            agio.sendto(machine_frame(0b1001), address)
            agio.sendto(HELLO, address)
            reply = agio.recv(100)
        assert (reply[:5], len(reply)) == (bytes([0x80, 0x81, 123, 123, 5]), 11)
        assert (sections.switches.ever_on, sections.tie.host) == (0b1001, OURS)
        (finding,) = doctor.check(config_with(listen=f"127.0.0.1:{address[1]}"), 0)
        assert (finding.level, "cannot listen" in finding.found) == ("failed", True)
    finally:
        stop.set()
        thread.join()


@pytest.mark.parametrize(("wall_step_s", "stamp_s"), [(60, 140), (3600, 100), (-3600, 200)])
def test_a_datagram_that_has_waited_is_not_taken_for_fresh(monkeypatch, wall_step_s, stamp_s):
    address, wall, taken = free_address(), network.time.time, []
    monkeypatch.setattr(network, "now_s", lambda: 100.0)
    port = network.UdpPort(network.Address(*address))
    with loopback_socket() as sender:
        sender.sendto(b"old", address)
    monkeypatch.setattr(network, "now_s", lambda: 200.0)
    monkeypatch.setattr(network.time, "time", lambda: wall() + wall_step_s)
    wait_for(lambda: taken.extend(port.take()) or taken)
    port.close()
    assert taken[0].arrived_host_s == pytest.approx(stamp_s, abs=20)


def test_doctor_says_what_it_hears():
    ports = [free_address()[1] for _ in range(2)]
    keys = {"listen": f"127.0.0.1:{ports[0]}", "odometry": {"port": f"udp://127.0.0.1:{ports[1]}"}}
    silent = {each.check: each for each in doctor.check(config_with(count=3, **keys), 0)}
    assert {check: each.level for check, each in silent.items()} == {
        "sections": "failed",
        "sections' edges": "warning",
        "receiver": "failed",
    }
    assert "listen on 0.0.0.0" in silent["sections"].mend

    panda = nmea_sentence("PANDA,120000.30,5200.0000,N,00500.0000,E,4,12,0.9,30.0,1.2,2.0,900,10,0,0")
    stop = threading.Event()

    def send():
        with loopback_socket(OURS) as sender:
            while not stop.wait(0.01):
                for data, port in zip((machine_frame(0b101), panda), ports, strict=True):
                    sender.sendto(data, ("127.0.0.1", port))

    (thread := threading.Thread(target=send)).start()
    try:
        heard = [each.found for each in doctor.check(config_with(**keys), 1000)]
    finally:
        stop.set()
        thread.join()
    assert heard == [f"AgOpenGPS is heard from {OURS}; on now: 1, 3", f"udp://127.0.0.1:{ports[1]} gives 1.03 m/s"]
