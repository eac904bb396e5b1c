"""A gpio board on real processes and the real gpiod, over a stand-in for the kernel."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from subprocess import DEVNULL, PIPE

import pytest

from edgeweed.config.file import load_bridge_config
from edgeweed.core.errors import InputError
from edgeweed.link.boards import BoardLink
from edgeweed.rigs.outside import bridge_pid, wait_for
from edgeweed.rigs.pi.gpio_kernel import PI_4, PI_5, GpioKernel
from edgeweed.sim.boards import make_board
from tests.support import assert_refused, edgeweed_command, need

PINS = (27, 22, 23, 24)
CONFIG = f'[tool]\nlanes = 3\n[board]\nkind = "gpio"\npins = {list(PINS)}\n'


class Pi:
    def __init__(self, stack, path, chips=PI_5, active_low=False, persists=True):
        need(shutil.which("gcc"), "needs gcc")
        self.stack, self.path, self.kernel = stack, path, stack.enter_context(GpioKernel(chips, persists))
        path.write_text(f"{CONFIG}active_low = {json.dumps(active_low)}\n")
        link = BoardLink("gpio", "", 4_000_000, 4, pins=PINS, active_low=active_low)
        self.relays, self.environment = make_board(link), os.environ | self.kernel.environment()
        for pin in PINS:  # as the line in config.txt that doctor asks for leaves them
            self.kernel.header[pin].driven = active_low
        self.kernel.wire_relays(link, self.relays, threading.Lock())

    def open_a_valve(self):
        """It stays open until the heartbeat is missed."""
        command = [sys.executable, "-m", "edgeweed", "bridge", self.path]
        self.process = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, bufsize=0, env=self.environment)
        self.stack.enter_context(self.process)
        self.process.stdin.write(b'{"cmd": "arm"}\n')
        assert any(b'"armed"' in line for line in self.process.stdout)
        self.process.stdin.write(b'{"cmd": "pulse", "lane": 1, "in_ms": 0, "length_ms": 1000}\n')
        wait_for(lambda: self.relays.open_lanes)
        assert self.relays.open_lanes == {1}

    def stop_the_unit(self):
        return edgeweed_command("bridge", self.path, stdin=DEVNULL, env=self.environment)

    def kill_both(self):
        pids = bridge_pid(self.process), self.process.pid
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for pid in pids:
                os.kill(pid, number)
        wait_for(lambda: self.kernel.header[22].consumer is None)


@pytest.fixture
def pi(tmp_path, slow_clock):
    with contextlib.ExitStack() as stack:
        yield lambda **options: Pi(stack, tmp_path / "valves.toml", **options)


@pytest.mark.parametrize(("chips", "active_low"), [(PI_4, True), (PI_5, False)])
def test_only_the_pin_that_is_asked_for_ever_moves_and_a_killed_bridge_does_not_leave_it_on(pi, chips, active_low):
    pi = pi(chips=chips, active_low=active_low)
    pi.open_a_valve()
    assert [pi.kernel.header[pin].consumer for pin in PINS] == ["edgeweed"] * 4
    os.kill(bridge_pid(pi.process), signal.SIGKILL)
    assert any(b"ended; every lane was switched off" in line for line in pi.process.stdout)
    wait_for(lambda: pi.kernel.header[22].consumer is None)
    assert [switch[1:] for switch in pi.relays.switches] == [(1, True), (1, False)]


def test_after_both_are_killed_the_level_stays_until_the_units_last_command(pi):
    pi = pi()
    pi.open_a_valve()
    pi.kill_both()
    assert pi.relays.open_lanes == {1}
    assert pi.stop_the_unit().returncode == 0
    assert not pi.relays.open_lanes


def test_a_kernel_that_lets_go_leaves_each_pin_pulled_to_its_off_level(pi):
    pi = pi(active_low=True, persists=False)
    pi.open_a_valve()
    pi.kill_both()
    wait_for(lambda: pi.kernel.header[24].consumer is None)
    assert [(line.driven, line.is_high) for line in map(pi.kernel.header.__getitem__, PINS)] == [(None, True)] * 4


def test_a_pin_in_use_is_named_with_its_user(pi):
    pi = pi()
    pi.kernel.header[23].consumer = "lg"
    assert_refused(pi.stop_the_unit(), "pin 23", "in use by lg")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CONFIG, "needs active_low"),
        (CONFIG + 'active_low = "no"', "active_low = 'no'"),
        (CONFIG + 'active_low = true\nport = "/dev/ttyUSB0"', "remove port"),
        (CONFIG + "active_low = true\nswitch_pin = 22", "pin 22 twice"),
        (CONFIG + "active_low = true\nswitch_pin = 36", "BCM numbers"),
        (CONFIG.replace("= 3", "= 5") + "active_low = true", "4 pins for 5 outputs"),
        (CONFIG.replace('"gpio"', '"lcus"') + 'port = "/dev/ttyUSB0"', "no effect"),
        (CONFIG.partition("pins")[0] + "active_low = true", "needs its pins"),
    ],
)
def test_a_doubtful_config_is_refused(tmp_path, text, words):
    (path := tmp_path / "valves.toml").write_text(text)
    with pytest.raises(InputError, match=words):
        load_bridge_config(path)
