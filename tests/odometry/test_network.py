"""Receivers on loopback, served by the tests' own sockets."""

import contextlib
import socket
import threading
import time

import pytest

from edgeweed.config.odometry import OdometrySettings
from edgeweed.core.errors import InputError
from edgeweed.core.settings import validate
from edgeweed.link.nmea_address import nmea_address
from edgeweed.odometry.sources import network
from edgeweed.odometry.sources.kinds import make_source
from edgeweed.sim.receiver import nmea_sentence


def panda(north_deg):
    return nmea_sentence(f"PANDA,120000.30,{north_deg}00.0000,N,00500.0000,E,4,12,0.9,30.0,1.2,2.0,900,10,0,0")


@contextlib.contextmanager
def running(**keys):
    settings = validate(OdometrySettings, {"source": "nmea"} | keys)
    source = make_source(settings, min_speed_m_s=0.2, margin_mm=10, view_width_mm=700, start_host_s=0)
    source.open()
    (thread := threading.Thread(target=source.loops["receiver"], args=(stop := threading.Event(),))).start()
    try:
        yield source
    finally:
        stop.set()
        thread.join()
        source.close()


def wait_for(source, holds, meanwhile=lambda: None):
    """However long a busy machine takes. The test's own timeout ends a wait in vain."""
    while source.poll() or not holds():
        meanwhile()
        time.sleep(0.01)


def hears(source, north_deg, meanwhile=lambda: None):
    wait_for(source, lambda: source.position and source.position.latitude_deg == north_deg, meanwhile)


def bound(kind, host="127.0.0.1"):
    (end := socket.socket(type=kind)).bind((host, 0))
    return end


def test_udp_hears_only_its_sender_and_names_a_stranger():
    with bound(socket.SOCK_DGRAM) as spare:
        address = spare.getsockname()
        with pytest.raises(InputError, match="cannot listen on"), running(port=f"udp://127.0.0.1:{address[1]}"):
            pass
    with (
        running(port=f"udp://127.0.0.1:{address[1]}", sender="127.0.0.2") as source,
        bound(socket.SOCK_DGRAM, "127.0.0.2") as ours,
        bound(socket.SOCK_DGRAM) as stranger,
    ):
        named = "some come from 127.0.0.1"
        wait_for(source, lambda: named in (source.port_trouble or ""), lambda: stranger.sendto(panda(40), address))
        assert source.position is None
        hears(source, 52, lambda: ours.sendto(panda(52), address))


def test_two_senders_are_never_mixed():
    receiver, heard = network.UdpReceiver(nmea_address("udp://127.0.0.1:10110"), None), []
    for at_s, sender, data in [(0, "c", b"$noise"), (0.1, "a", panda(52)), (0.2, "b", panda(40)), (3, "b", panda(40))]:
        receiver.take(data, sender, at_s)
        receiver.review(at_s)
        heard.append((receiver.position and receiver.position.latitude_deg, bool(receiver.advice)))
    assert heard == [(None, False), (52, False), (52, True), (40, False)]


@pytest.mark.parametrize(("scheme", "key"), [("tcp", "port"), ("gpsd", "heading_port")])
def test_a_server_that_is_late_or_hangs_up_is_named_and_tried_again(scheme, key, monkeypatch):
    monkeypatch.setattr(network, "SILENCE_S", 1000)
    keys = {"source": "encoder", "counts_per_m": 1000} if key == "heading_port" else {}
    with (
        bound(socket.SOCK_STREAM) as server,
        running(**keys, **{key: f"{scheme}://127.0.0.1:{server.getsockname()[1]}"}) as source,
    ):
        wait_for(source, lambda: "cannot be reached" in (source.port_trouble or ""))
        server.listen()
        for north_deg in (52, 53):
            with server.accept()[0] as client:
                if scheme == "gpsd":
                    client.sendall(b'{"class":"VERSION","release":"3.25","proto_major":3,"proto_minor":15}\r\n')
                    assert client.recv(100) == b'?WATCH={"enable":true,"nmea":true};\n'
                client.sendall(panda(north_deg)[:30])
                client.sendall(panda(north_deg)[30:])
                hears(source, north_deg)
                assert source.port_trouble is None
            wait_for(source, lambda: "closed the connection" in (source.port_trouble or ""))


def test_a_server_that_falls_silent_is_dropped(monkeypatch):
    monkeypatch.setattr(network, "SILENCE_S", 0)
    with bound(socket.SOCK_STREAM) as server:
        server.listen(100)
        with running(port=f"tcp://127.0.0.1:{server.getsockname()[1]}") as source, server.accept()[0] as client:
            assert client.recv(100) == b""
            wait_for(source, lambda: "sends no sentences" in (source.port_trouble or ""))


@pytest.mark.parametrize(
    ("text", "meant"),
    [("gpsd://", "gpsd://127.0.0.1:2947"), ("TCP://Cab.local:5017/", "tcp://cab.local:5017"), ("udp://[::]:9", None)],
)
def test_an_address_is_read_without_being_opened(text, meant):
    assert str(nmea_address(text)) == (meant or text)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"port": "udp://0.0.0.0"}, "port is not an address"),
        ({"port": "udp://:10110"}, "port is not an address"),
        ({"port": "tcp://cab:99999"}, "up to 65535"),
        ({"port": "http://cab:80"}, "port is not an address"),
        ({"port": "udp://cab:10110"}, "by its number"),
        ({"port": "udp://239.192.0.1:60001"}, "multicast"),
        ({"port": "gpsd://", "sender": "10.0.0.2"}, "only for a receiver on udp"),
        ({"port": "udp://0.0.0.0:10110", "sender": "10.0.0.2:9999"}, "with no port"),
        ({"port": "tcp://cab:1", "source": "encoder", "counts_per_m": 1000}, "encoder's board"),
    ],
)
def test_an_address_that_could_not_work_is_refused(keys, words):
    with pytest.raises(InputError, match=words):
        validate(OdometrySettings, {"source": "nmea"} | keys)
