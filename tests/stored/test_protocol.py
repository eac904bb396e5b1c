"""Board protocol 1, byte for byte. Boards in the field are not flashed again, so these frames may never change.

docs/protocol.md has test vectors too, but they follow the newest protocol, and leave out most codes.
"""

import pytest

from edgeweed.link.frames import FrameReader
from edgeweed.link.messages import (
    VERSION,
    Ack,
    Edges,
    Fault,
    Hello,
    Info,
    Ping,
    Result,
    State,
    Status,
    TimedPulse,
    decode,
    encode,
)

FROM_HOST = {
    "0301010a01785634123da5b6bc00": Hello(1, VERSION, 0x12345678),
    "03020202010201010101010101010101010101010101050632f93200": Ping(2, arming=1, batch=0, alive=1),
    "03030301040550c301048038010571f85ef900": TimedPulse(3, 0, 5, start_board_us=50_000, end_board_us=80_000),
}
FROM_BOARD = {
    "0381010e01785634120806f401e0b9d72a00": Info(1, VERSION, 0x12345678, lanes=8, slots=6, longest_on_ms=500),
    "0382050201010101010101010101010101010101010105d23e559300": Status(5, 1, 0, State.NO_SESSION, 0, Fault.NONE, 0),
    "03820203d0070107feffffff0201010101010101010105cbc85c2e00": Status(2, 2000, -2, State.ARMED, 1, Fault.NONE, 0),
    "0382040410150308feffffff010101010101010101010528e70cf900": Status(
        4, 202_000, -2, State.DISARMED, 1, Fault.HEARTBEAT, 0
    ),
    "0382060dffffffffffffff7f010702010101010101068080f6037e00": Status(
        6, board_us=2**32 - 1, encoder_count=2**31 - 1, state=1, arming=7, fault=Fault.ESTOP, outputs=2**63 + 1
    ),
    "03830701054cd0e7db00": Ack(7, Result.TAKEN),
    "0383070601dae0e0ac00": Ack(7, Result.NOT_ARMED),
    "038307060260b1e93500": Ack(7, Result.EXPIRED),
    "0383070603f681ee4200": Ack(7, Result.FULL),
    "038307060455148adc00": Ack(7, Result.INVALID),
    "028401048550c30105104cb19300": Edges(0, ((5, True, 50_000),)),
    "038401050580380105dfe3fe0200": Edges(1, ((5, False, 80_000),)),
}


@pytest.mark.parametrize("frame", FROM_HOST)
def test_the_host_sends_what_a_flashed_board_reads(frame):
    assert encode(FROM_HOST[frame]) == bytes.fromhex(frame)


@pytest.mark.parametrize("frame", FROM_BOARD)
def test_the_host_reads_what_a_flashed_board_sends(frame):
    (message,) = map(decode, FrameReader().feed(bytes.fromhex(frame)))
    assert (type(message), message) == (type(FROM_BOARD[frame]), FROM_BOARD[frame])
