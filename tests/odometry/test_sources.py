import contextlib
import itertools
import os
import threading
import time

import can
import numpy as np
import pytest

from edgeweed.config.odometry import OdometrySettings
from edgeweed.core.clock import now_s
from edgeweed.core.errors import InputError
from edgeweed.core.settings import validate
from edgeweed.core.vision.frame import Frame
from edgeweed.link.can_speed import open_bus
from edgeweed.odometry.sources.kinds import make_source
from edgeweed.sim.world import nmea_sentence

SOIL = np.random.default_rng(0).integers(0, 255, (2000, 160, 3), np.uint8)


def source_of(**keys):
    settings = validate(OdometrySettings, keys)
    return make_source(settings, min_speed_m_s=0.2, margin_mm=10, view_width_mm=320, start_host_s=0)


def frame(index):
    return Frame(SOIL[1800 - 20 * index : 1920 - 20 * index], index, index * 0.04, index * 0.04)


@contextlib.contextmanager
def running(source):
    stop = threading.Event()
    source.open()
    threads = [threading.Thread(target=loop, args=(stop,)) for loop in source.loops.values()]
    for thread in threads:
        thread.start()
    try:
        yield source
    finally:
        stop.set()
        for thread in threads:
            thread.join()
        source.close()


def feed_until(source, speed_mm_s, feed):
    for _ in range(1000):
        feed()
        time.sleep(0.02)
        source.poll()
        motion = None if source.odometer.trouble(now_s()) else source.odometer.motion_at(now_s())
        if motion and motion.speed_mm_s == pytest.approx(speed_mm_s, rel=0.001):
            return
    pytest.fail(f"never reached {speed_mm_s} mm/s: {source.odometer.trouble(now_s())}")


@pytest.mark.parametrize(
    "keys",
    [{"source": "fixed", "speed_m_s": 1}, {"source": "encoder", "counts_per_m": 500}, {"source": "visual"}],
)
def test_one_set_of_calls_drives_each_kind_in_virtual_time(keys):
    source = source_of(**keys)
    source.odometer.assume_forward()
    for index in range(10):
        source.push_count(index * 0.04, index * 20)
        source.push_frame(frame(index))
        source.catch_up()
        source.poll()
    assert source.odometer.motion_at(0.4).speed_mm_s == pytest.approx(1000, rel=0.01)
    assert source.knows_motion == (keys["source"] != "fixed")
    assert source.needs_counts == (keys["source"] == "encoder")


def test_frames_are_tracked_on_the_sources_own_thread():
    with running(source_of(source="visual")) as source:
        for index in range(80):
            source.push_frame(frame(index))
            time.sleep(0.05)
            source.poll()
            if motion := source.odometer.motion_at(index * 0.04):
                break
    assert motion.speed_mm_s == pytest.approx(1000, rel=0.01)


def test_a_receiver_is_read_from_its_port():
    ours, theirs = os.openpty()
    with running(source_of(source="nmea", port=os.ttyname(theirs))) as source:
        feed_until(source, 2000, lambda: os.write(ours, nmea_sentence("GNVTG,84.4,T,,M,3.888,N,7.200,K,A")))
    os.close(ours)
    os.close(theirs)


def test_a_can_bus_is_read_through_wall_clock_steps_and_an_unplug(monkeypatch):
    opened, wall_clock_s = [], itertools.cycle([2e9, 0.0, 1e9])

    def open_and_keep(*address):
        opened.append(open_bus(*address))
        return opened[-1]

    def send(identifier, data):
        return lambda: vehicle.send(can.Message(next(wall_clock_s), identifier, data=bytes.fromhex(data)))

    monkeypatch.setattr("edgeweed.odometry.sources.readers.open_bus", open_and_keep)
    source = source_of(source="can", interface="virtual", channel="tractor")
    with can.Bus("tractor", "virtual", preserve_timestamps=True) as vehicle, running(source):
        feed_until(source, 2500, send(0x18FEF100, "ff0009ffffffffff"))
        feed_until(source, 1500, send(0x0CFE48F0, "dc0500000000fffd"))
        opened[0].shutdown()
        feed_until(source, -500, send(0x0CFE49F0, "f40100000000fffc"))
        assert vehicle.recv(0) is None
    assert len(opened) == 2


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"source": "encoder"}, "add counts_per_m"),
        ({"source": "encoder", "counts_per_m": 0}, "too coarse"),
        ({"source": "can", "message": "radar"}, "'ground', 'wheel' or 'j1939'"),
        ({"source": "can", "interface": "virtul"}, "did you mean virtual"),
        ({"source": "visual", "max_accel_m_s2": 0}, "max_accel_m_s2"),
    ],
)
def test_a_mistake_is_named(keys, message):
    with pytest.raises(InputError, match=message):
        source_of(**keys).open()
