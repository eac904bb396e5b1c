"""Modbus relays: in virtual time against a simulated board, and on a real port against pymodbus's own server."""

import asyncio
import contextlib
import os
import select
import threading

import pytest
from pymodbus.server import ModbusSerialServer
from pymodbus.simulator import DataType, SimData, SimDevice

from edgeweed.actuation.bridge.board_port import make_driver
from edgeweed.actuation.bridge.serial_port import SerialBoardPort
from edgeweed.core.clock import now_s
from edgeweed.core.orders import Pulse
from edgeweed.link.boards import BoardLink
from edgeweed.rigs.link_run import LinkRun, fired
from edgeweed.rigs.outside import wait_for
from edgeweed.sim.boards import ModbusBoard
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
