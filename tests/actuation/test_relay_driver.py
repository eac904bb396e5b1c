import pytest

from edgeweed.actuation.drivers.relays import RelayDriver
from edgeweed.core.orders import Pulse
from edgeweed.link.boards import BoardLink
from edgeweed.rigs.link_run import LinkRun
from edgeweed.sim.boards import LcusBoard


def commands(timer, from_ms, to_ms, beating=True):
    sent = []
    for ms in range(from_ms, to_ms):
        if beating:
            timer.beat(ms / 1000)
        if command := timer.step(ms / 1000):
            sent.append((ms, command.decode().strip()))
    return sent


def changes(sent, open_lanes=()):
    """The commands that switch a relay, and not those that repeat an off."""
    open_lanes, kept = set(open_lanes), []
    for ms, text in sent:
        _, lane, state = text.split()
        if (state == "on") != (int(lane) in open_lanes):
            open_lanes ^= {int(lane)}
            kept.append((ms, text))
    return kept


def armed(*pulses, pause_s=0.0):
    timer = RelayDriver(BoardLink("text", "", 115200, 3, pause_s), 0.02)
    assert [text for _, text in commands(timer, -200, -80)][:9] == ["lane 0 off", "lane 1 off", "lane 2 off"] * 3
    timer.arm(0)
    for pulse in pulses:
        timer.add(pulse)
    return timer


def test_pieces_make_one_pulse_whose_off_is_said_again():
    sent = commands(armed(Pulse(1, 0.0505, 0.1), Pulse(1, 0.1, 0.1505)), 0, 300)
    assert changes(sent) == [(50, "lane 1 on"), (150, "lane 1 off")]
    assert (180, "lane 1 off") in sent


def test_silence_closes_open_lanes_first_and_latches():
    timer = armed(Pulse(2, 0.01, 9))
    sent = [command for command in commands(timer, 0, 300, beating=False) if command[0] >= 200]
    assert sent[:3] == [(200, "lane 2 off"), (201, "lane 0 off"), (202, "lane 1 off")]
    timer.add(Pulse(0, 0.35, 0.4))
    assert changes(commands(timer, 300, 500)) == []
    assert "silent" in timer.fault


def test_off_goes_before_on_and_the_pause_is_kept():
    timer = armed(Pulse(2, 0.0105, 0.1005), Pulse(0, 0.1005, 0.3), pause_s=0.01)
    assert commands(timer, 0, 120)[1:] == [(100, "lane 2 off"), (111, "lane 0 on")]


def test_a_pulse_that_is_over_is_dropped():
    timer = armed(Pulse(0, 0.01, 0.04))
    assert changes(commands(timer, 50, 100)) == []
    assert timer.dropped == 1


def test_cancel_closes_at_once_and_a_later_pulse_still_fires():
    timer = armed(Pulse(0, 0.01, 0.5))
    commands(timer, 0, 50)
    timer.cancel()
    timer.add(Pulse(0, 0.0705, 0.2))
    assert changes(commands(timer, 50, 100), [0]) == [(50, "lane 0 off"), (70, "lane 0 on")]


def test_pulses_may_come_in_any_order():
    timer = armed(Pulse(0, 0.1505, 0.1805), Pulse(0, 0.0505, 0.0705), Pulse(0, 0.0605, 0.1305))
    assert [ms for ms, _ in changes(commands(timer, 0, 200))] == [50, 130, 150, 180]


class DeafBoard(LcusBoard):
    """It loses so many of the offs for lane 3."""

    losses = 0

    def write(self, data, at_s):
        if self.losses and data[1:3] == bytes([4, 0]):
            self.losses -= 1
        else:
            super().write(data, at_s)


def spraying(losses):
    run = LinkRun(DeafBoard(9600), kind="lcus").arm()
    run.pulse(3, 0.05, 60)
    run.run(0.1)
    assert run.board.open_lanes == {3}
    run.board.losses = losses
    return run


@pytest.mark.parametrize("fault", [None, "a fault"])
@pytest.mark.parametrize("losses", [1, 2])
def test_a_lost_off_is_made_good_before_the_bridge_may_exit(fault, losses):
    run = spraying(losses)
    run.driver.close_all(fault)
    while run.driver.closing:
        run.run(0.001)
    assert not run.board.open_lanes
    assert run.now_s - run.board.switches[0][0] < 0.2


def test_closed_lanes_are_refreshed_for_as_long_as_it_is_disarmed():
    run = spraying(losses=8)
    run.driver.close_all()
    run.run(1)
    assert run.board.open_lanes == {3}
    run.run(2)
    assert not run.board.open_lanes


def test_offs_that_this_computer_writes_late_more_than_once_widen_the_links_bound():
    run, bounds_s = LinkRun(LcusBoard(9600), kind="lcus").arm(), []
    for stall_s in (0, 0.07, 0.07):
        run.pulse(0, 0.05, 0.1)
        run.run(0.1)
        run.serving = False
        run.run(stall_s)
        run.serving = True
        run.run(0.1)
        bounds_s.append(run.driver.timing.late_s)
    assert bounds_s == pytest.approx([0, 0, 0.025], abs=0.001)
