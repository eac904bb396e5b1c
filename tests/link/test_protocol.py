import re
from pathlib import Path

from cobs import cobs
from hypothesis import given
from hypothesis import strategies as st

from edgeweed.link import modbus
from edgeweed.link.frames import FrameReader, frame
from edgeweed.link.messages import Ack, Edges, Hello, Info, Ping, Status, TimedPulse, decode, encode

PAGE = (Path(__file__).parents[2] / "docs" / "protocol.md").read_text()


def test_the_documented_check_value():
    assert "0xCBF43926" in PAGE
    assert cobs.decode(frame(b"123456789")[:-1]) == b"123456789" + (0xCBF43926).to_bytes(4, "little")


def test_the_documented_frames_mean_what_the_page_says():
    frames = [bytes.fromhex(text) for text in re.findall(r"`((?:[0-9a-f]{2} ){8,}00)`", PAGE)]
    messages = [
        Hello(1, 1, 0x12345678),
        Info(1, 1, 0x12345678, 8, 6, 500),
        Ping(2, 1, 0, 1),
        Status(2, 2000, -2, 2, 1, 0, 0),
        TimedPulse(3, 0, 5, 50_000, 80_000),
        Ack(3, 0),
        Edges(0, ((5, True, 50_000),)),
        Edges(1, ((5, False, 80_000),)),
        Ping(4, 1, 0, 1),
        Status(4, 202_000, -2, 1, 1, 1, 0),
    ]
    assert frames == [encode(message) for message in messages]
    assert [decode(message) for message in FrameReader().feed(b"".join(frames))] == messages
    assert len(frames[2]) == len(frames[3])  # which the clock fit relies on


@given(st.binary(max_size=300), st.binary(min_size=1, max_size=28), st.integers(1, 40))
def test_a_frame_is_found_after_any_noise_however_the_bytes_are_cut(noise, message, cut):
    reader, stream = FrameReader(), noise + b"\0" + frame(message)
    assert [found for at in range(0, len(stream), cut) for found in reader.feed(stream[at : at + cut])] == [message]


@given(st.sampled_from([0, 1, 2, 3, 0x81, 0x82, 0x83, 0x84]), st.binary(max_size=27))
def test_any_message_decodes_to_nothing_or_to_itself(code, body):
    if (message := decode(bytes([code]) + body)) is not None:
        assert decode(*FrameReader().feed(encode(message))) == message


def test_modbus_frames_match_a_vendors_samples():
    assert modbus.write_coils(1, 8, range(8)).hex(" ") == "01 0f 00 00 00 08 01 ff be d5"
    assert modbus.with_crc(bytes.fromhex("01050000ff00")).hex().endswith("8c3a")


@given(st.binary(max_size=64))
def test_noise_neither_confirms_nor_refuses_a_modbus_request(noise):
    request = modbus.write_coils(1, 8, [2])
    assert modbus.confirmation(request) not in request + noise
    assert modbus.refusal(request, noise) is None
