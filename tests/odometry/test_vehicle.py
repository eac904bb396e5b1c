import pytest

from edgeweed.link.can_speed import CanSpeed
from edgeweed.odometry.sensors.can_bus import CanOdometer


class Bus:
    def __init__(self, **options):
        self.odometer, self.at_s = CanOdometer(**options), 0.0

    def carry(self, *messages, times=5):
        """The speed in mm/s after these have come `times` times, or the trouble."""
        for _ in range(times):
            self.at_s += 0.1
            for index, (kind, speed_m_s, direction) in enumerate(messages):
                self.odometer.add(CanSpeed(self.at_s + index * 0.01, kind, index, speed_m_s, direction))
        return self.odometer.trouble(self.at_s + 0.05) or round(self.odometer.motion_at(self.at_s + 0.05).speed_mm_s)


WHEEL, BACK, RADAR = ("wheel", 1.1, "forward"), ("wheel", 1.1, "reverse"), ("ground", 1.0, "unknown")
ROLLING, STOPPED = ("j1939", 1.2, "unknown"), ("j1939", 0.0, "unknown")


@pytest.mark.parametrize(
    ("messages", "speed_mm_s"),
    [
        ([WHEEL], 1100),
        ([BACK], -1100),
        ([ROLLING], 1200),
        ([ROLLING, WHEEL, RADAR], 1000),
        ([RADAR, BACK], -1000),
        ([("ground", None, "unknown"), WHEEL], 1100),
        ([ROLLING, ("j1939", None, "unknown")], 1200),
    ],
)
def test_the_best_sender_is_followed_without_breaks(messages, speed_mm_s):
    bus = Bus()
    assert bus.carry(*messages) == speed_mm_s
    epoch = bus.odometer.epoch
    assert (bus.carry(*messages), bus.odometer.epoch) == (speed_mm_s, epoch)


def test_one_message_can_be_chosen():
    assert Bus(only="wheel").carry(RADAR, WHEEL) == 1100
    assert "no speed on the CAN bus" in Bus(only="ground").carry(WHEEL)


def test_another_sender_takes_over_from_a_silent_one():
    bus = Bus()
    bus.carry(WHEEL, RADAR)
    epoch = bus.odometer.epoch
    assert (bus.carry(WHEEL, times=10), bus.odometer.epoch) == (1100, epoch)


@pytest.mark.parametrize("bad", [("wheel", None, "forward"), ("wheel", 1.1, "error")])
def test_an_error_counts_at_once_and_mends_by_itself(bad):
    bus = Bus()
    bus.carry(WHEEL)
    assert "in error" in bus.carry(bad, times=1)
    assert bus.carry(WHEEL, times=2) == 1100


def test_with_no_direction_a_stop_needs_the_operators_word():
    bus = Bus()
    assert [bus.carry(message) for message in (STOPPED, ROLLING, STOPPED)] == [0, 1200, 0]
    assert "disarm and arm" in bus.carry(ROLLING, times=1)
    bus.odometer.assume_forward()
    assert bus.carry(ROLLING) == 1200


@pytest.mark.parametrize(("silent_s", "resumes"), [(1, True), (3, False)])
def test_with_no_direction_a_long_silence_may_hide_a_stop(silent_s, resumes):
    bus = Bus()
    bus.carry(ROLLING)
    bus.at_s += silent_s
    assert (bus.carry(ROLLING) == 1200) == resumes


def test_forward_only_drives_on_after_a_stop_but_not_after_a_stated_reverse():
    bus = Bus(forward_only=True)
    assert [bus.carry(message) for message in (ROLLING, STOPPED, ROLLING)] == [1200, 0, 1200]
    bus.carry(BACK)
    assert "may be reversing" in bus.carry(ROLLING, times=10)


@pytest.mark.parametrize("only", [None, "ground", "wheel"])
def test_two_messages_that_disagree_on_direction_close_until_they_agree(only):
    bus, ahead = Bus(only=only), ("ground", 1.0, "forward")
    bus.carry(ahead, WHEEL)
    bus.carry(ahead, BACK, times=1)
    for _ in range(5):
        assert "the ground speed says forward, and the wheel speed reverse" in bus.carry(ahead, BACK, times=1)
    assert bus.carry(ahead, WHEEL, times=3) > 0


def test_a_sensor_that_stands_still_has_no_say_on_direction():
    assert Bus(only="wheel").carry(("ground", 0.0, "forward"), BACK) == -1100
    assert Bus().carry(BACK, ("j1939", 0.0, "forward")) == -1100


def test_another_sensor_can_give_the_direction_that_the_bus_lacks():
    bus = Bus()
    assert "may be reversing" in [bus.carry(message) for message in (ROLLING, STOPPED, ROLLING)][-1]
    bus.odometer.confirm_direction(True)
    assert bus.carry(ROLLING) == 1200
