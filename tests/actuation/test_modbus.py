"""Modbus relays: in virtual time against a simulated board, and on a real port against pymodbus's own server."""

import asyncio
import contextlib
import os
import random
import select
import termios
import threading

import numpy as np
import pytest
from pymodbus.server import ModbusSerialServer
from pymodbus.simulator import DataType, SimData, SimDevice

from edgeweed.actuation.bridge.board_port import make_driver
from edgeweed.actuation.bridge.serial_port import SerialBoardPort
from edgeweed.config.board import BoardSettings
from edgeweed.core.clock import now_s
from edgeweed.core.orders import Pulse
from edgeweed.link.boards import BoardLink
from edgeweed.rigs.bad_links import offsets_s
from edgeweed.rigs.link_run import LinkRun, fired
from edgeweed.rigs.outside import wait_for
from edgeweed.sim.boards import BoardFlaws, ModbusBoard, make_board
from edgeweed.sim.rig import Pty


def simulated():
    run = LinkRun(ModbusBoard(BoardLink("modbus", "", 9600, 8)), kind="modbus").arm()
    run.run(0.05)
    return run


def test_lanes_that_switch_together_share_one_request():
    run = simulated()
    planned = [run.pulse(lane, 0.1, 0.05) for lane in range(8)]
    run.run(0.3)
    assert [(p.start_host_s, p.end_host_s) for p in fired(run.board)] == [
        pytest.approx((p.start_host_s, p.end_host_s), abs=1e-5) for p in planned
    ]


def test_a_lost_off_is_sent_again():
    run = simulated()
    run.pulse(0, 0.06, 0.06)
    run.run(0.09)
    run.board.unplugged = True
    run.run(0.04)
    assert run.board.open_lanes == {0}
    run.board.unplugged = False
    run.run(0.06)
    assert (run.board.open_lanes, run.driver.fault) == (set(), None)


def test_silence_latches_and_the_board_is_closed_when_it_returns():
    run = simulated()
    run.pulse(0, 0.06, 5)
    run.run(0.1)
    run.board.unplugged = True
    run.run(0.4)
    assert "no answer" in run.driver.fault
    assert "a valve may be open" in run.driver.fault
    run.board.unplugged = False
    run.run(0.1)
    assert (run.board.open_lanes, run.driver.armed, run.driver.ready) == (set(), False, True)


def measured(**flaws):
    """Armed after it has stood disarmed for a while."""
    run = LinkRun(make_board(BoardLink("modbus", "", 9600, 8), BoardFlaws(**flaws)), kind="modbus")
    run.run(20)
    return run.arm()


def latest_offs_s(run, count, slots=3):
    """How late the offs of that many pulses landed, each beside the bound that was known when it was planned."""
    planned, bounds_s = [], []
    for index in range(count):
        bounds_s.append(run.driver.timing.late_s)
        planned.append(run.pulse(index % 8, 0.08, slots * run.driver.timing.slot_s))
        run.run(6 * run.driver.timing.slot_s)
    run.run(0.3)
    return offsets_s(fired(run.board), planned)[:, 1], np.array(bounds_s)


def test_a_sound_line_is_in_doubt_only_until_it_has_been_tried():
    assert simulated().driver.timing.late_s > 0.015
    timing = measured().driver.timing
    assert (timing.slot_s, timing.late_s, timing.advice) == (pytest.approx(0.028, abs=0.0001), 0, None)


@pytest.mark.parametrize(("flaw", "slot_s"), [("reply_held_s", 0.028), ("slow_s", 0.042)])
def test_slow_replies_are_measured_and_edges_that_far_apart_land_within_the_bound(flaw, slot_s):
    run = LinkRun(make_board(BoardLink("modbus", "", 9600, 8), BoardFlaws(**{flaw: 0.016})), kind="modbus").arm()
    assert run.driver.timing.slot_s == pytest.approx(slot_s, abs=0.001)
    run.run(20)
    timing = run.driver.timing
    assert (timing.slot_s, timing.late_s) == pytest.approx((slot_s, 0.016), abs=0.001)
    assert "latency_timer" in timing.advice
    assert latest_offs_s(run, 20, slots=1)[0].max() <= timing.late_s + 1e-6
    assert run.driver.timing == timing


@pytest.mark.parametrize("seed", range(5))
def test_replies_that_are_held_for_a_random_time_are_not_taken_for_lost(seed):
    run, chance = LinkRun(ModbusBoard(BoardLink("modbus", "", 9600, 8)), kind="modbus"), random.Random(seed)
    run.board.to_host.delay_s = lambda: chance.uniform(0, 0.016)
    run.run(20)
    assert run.driver.timing.late_s == pytest.approx(0.016, abs=0.002)


@pytest.mark.parametrize("line", ["plain", "held", "echoing"])
def test_on_a_lossy_line_offs_land_within_the_bound_and_there_is_no_fault(line):
    run = measured(lost_share=0.02, reply_held_s=0.016 * (line == "held"))
    if line == "echoing":
        write = run.board.write
        run.board.write = lambda data, at_s: (write(data, at_s), run.driver.receive(data, at_s))
        run.run(10)
    late_s, bounds_s = latest_offs_s(run, 1000)
    assert (late_s > 0.015).sum() > 10
    assert (late_s > bounds_s + 1e-6).sum() <= 1
    assert np.median(bounds_s) < {"plain": 0.02, "held": 0.052, "echoing": 0.03}[line]
    assert (run.driver.fault, "loses requests" in run.driver.timing.advice) == (None, True)


@pytest.mark.parametrize("held_s", [0.04, 0.06])
def test_replies_that_come_after_their_request_was_repeated_are_measured_too(held_s):
    assert measured(reply_held_s=held_s).driver.timing.late_s >= held_s


def test_a_board_that_was_switched_on_late_is_not_taken_for_lossy():
    run = LinkRun(ModbusBoard(BoardLink("modbus", "", 9600, 8)), kind="modbus")
    run.board.unplugged = True
    run.run(5)
    run.board.unplugged = False
    run.run(10)
    assert run.driver.timing.late_s == 0


@pytest.mark.parametrize(
    ("keys", "bits", "flags"),
    [
        ({}, 10, 0),
        ({"parity": "even"}, 11, termios.PARENB),
        ({"parity": "odd"}, 11, termios.PARENB | termios.PARODD),
        ({"stop_bits": 2}, 11, termios.CSTOPB),
    ],
)
def test_parity_and_stop_bits_reach_the_port_and_the_timing(keys, bits, flags, monkeypatch):
    asked = []  # a pty drops the parity that it is given
    monkeypatch.setattr(termios, "tcsetattr", lambda fd, when, attributes: asked.append(attributes[2]))
    with contextlib.closing(Pty()) as pty:
        link = BoardSettings(kind="modbus", port=pty.path, **keys).link(8)
        port = SerialBoardPort(make_driver(link, 0.02))
        port.open()
        port.close()
    assert asked[-1] & (termios.PARENB | termios.PARODD | termios.CSTOPB) == flags
    assert link.wire_s == pytest.approx((10 + 3.5) * bits / 9600)


def test_a_port_that_has_no_parity_can_be_opened_again():
    with contextlib.closing(Pty()) as pty:
        port = SerialBoardPort(make_driver(BoardLink("modbus", pty.path, 9600, 8, parity="even"), 0.02))
        for _ in range(2):
            port.open()
            port.close()


@contextlib.contextmanager
def pymodbus_relays(address, coils):
    """Yields a port whose other end is the server, and a function that reads its energised coils."""
    with contextlib.closing(Pty()) as ours, contextlib.closing(Pty()) as theirs:
        stop, loop = threading.Event(), asyncio.new_event_loop()

        def null_modem():
            while not stop.is_set():
                for fd in select.select([ours.fd, theirs.fd], [], [], 0.05)[0]:
                    (theirs if fd == ours.fd else ours).write(os.read(fd, 256))

        async def start():
            bits, words = (
                SimData(0, values=[True] * coils, datatype=DataType.BITS),
                SimData(0, 1, 0, DataType.REGISTERS),
            )
            server = ModbusSerialServer(SimDevice(address, ([bits], [bits], [words], [words])), port=theirs.path)
            await server.serve_forever(background=True)
            return server

        def call(coroutine):
            return asyncio.run_coroutine_threadsafe(coroutine, loop).result(30)

        threads = [threading.Thread(target=target, daemon=True) for target in (null_modem, loop.run_forever)]
        for thread in threads:
            thread.start()
        server = call(start())
        try:
            yield (
                ours.path,
                lambda: {n for n, on in enumerate(call(server.async_getValues(address, 1, 0, coils))) if on},
            )
        finally:
            call(server.shutdown())
            stop.set()
            loop.call_soon_threadsafe(loop.stop)
            for thread in threads:
                thread.join()
            loop.close()


def serve_until(port, condition):
    def served():
        port.driver.beat(now_s())
        port.service()
        return condition()

    wait_for(served)


def test_against_pymodbus(slow_clock):
    with pymodbus_relays(address=7, coils=16) as (path, energised):
        assert len(energised()) == 16
        port = SerialBoardPort(make_driver(BoardLink("modbus", path, 9600, 16, pause_s=0.1, address=7), 0.02))
        port.open()
        serve_until(port, lambda: port.driver.ready)
        assert energised() == set()
        port.driver.arm(now_s())
        for lane in (0, 9, 15):
            port.driver.add(Pulse(lane, now_s(), now_s() + 100))
        serve_until(port, lambda: energised() == {0, 9, 15})
        assert port.shut()
        assert energised() == set()


def test_pymodbus_refuses_more_lanes_than_it_has_relays(slow_clock):
    with pymodbus_relays(address=1, coils=16) as (path, _):
        port = SerialBoardPort(make_driver(BoardLink("modbus", path, 9600, 64, pause_s=0.1), 0.02))
        port.open()
        serve_until(port, lambda: "refused" in port.driver.trouble)
        assert "fewer relays" in port.driver.trouble
        assert not port.shut()
