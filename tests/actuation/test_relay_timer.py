from edgeweed.actuation.drivers.relays import RelayDriver
from edgeweed.core.orders import Pulse
from edgeweed.link.boards import BoardLink


def commands(timer, from_ms, to_ms, beating=True):
    sent = []
    for ms in range(from_ms, to_ms):
        if beating:
            timer.beat(ms / 1000)
        if command := timer.step(ms / 1000):
            sent.append((ms, command.decode().strip()))
    return sent


def armed(*pulses, pause_s=0.0):
    timer = RelayDriver(BoardLink("text", "", 115200, 3, pause_s), 0.02)
    assert [text for _, text in commands(timer, -100, 0)] == ["lane 0 off", "lane 1 off", "lane 2 off"]
    timer.arm(0)
    for pulse in pulses:
        timer.add(pulse)
    return timer


def test_pieces_make_one_pulse_whose_off_is_said_twice():
    timer = armed(Pulse(1, 0.0505, 0.1), Pulse(1, 0.1, 0.1505))
    assert commands(timer, 0, 300) == [(50, "lane 1 on"), (150, "lane 1 off"), (180, "lane 1 off")]


def test_silence_closes_open_lanes_first_and_latches():
    timer = armed(Pulse(2, 0.01, 9))
    sent = commands(timer, 0, 300, beating=False)
    assert sent[1:] == [(200, "lane 2 off"), (201, "lane 0 off"), (202, "lane 1 off")]
    timer.add(Pulse(0, 0.35, 0.4))
    assert commands(timer, 300, 500) == []
    assert "silent" in timer.fault


def test_off_goes_before_on_and_the_pause_is_kept():
    timer = armed(Pulse(2, 0.0105, 0.1005), Pulse(0, 0.1005, 0.3), pause_s=0.01)
    assert commands(timer, 0, 120)[1:] == [(100, "lane 2 off"), (111, "lane 0 on")]


def test_a_pulse_that_is_over_is_dropped():
    timer = armed(Pulse(0, 0.01, 0.04))
    assert commands(timer, 50, 100) == []
    assert timer.dropped == 1


def test_cancel_closes_at_once_and_a_later_pulse_still_fires():
    timer = armed(Pulse(0, 0.01, 0.5))
    commands(timer, 0, 50)
    timer.cancel()
    timer.add(Pulse(0, 0.0705, 0.2))
    assert commands(timer, 50, 100) == [(50, "lane 0 off"), (70, "lane 0 on")]


def test_pulses_may_come_in_any_order():
    timer = armed(Pulse(0, 0.1505, 0.1805), Pulse(0, 0.0505, 0.0705), Pulse(0, 0.0605, 0.1305))
    assert [ms for ms, _ in commands(timer, 0, 200)] == [50, 130, 150, 180]
