"""The real Zenoh, on loopback. Nothing here depends on how long anything takes."""

import contextlib
import socket
import ssl

import pytest

from edgeweed.boom.description import section_tables
from edgeweed.boom.follower import Follower
from edgeweed.boom.keys import make_keys, read_key
from edgeweed.boom.leader import Leader
from edgeweed.boom.zenoh_link import ZenohLink
from edgeweed.config.robot import Config
from edgeweed.core.errors import InputError
from edgeweed.core.outputs import create_file
from edgeweed.core.settings import validate
from edgeweed.odometry.sources.kinds import speed_source
from edgeweed.rigs.live_boom import HOST, Cable, free_port
from edgeweed.rigs.outside import wait_for
from edgeweed.rigs.virtual_boom import description

SECRET = b"the grant that arms a section"


class Bench:
    """Section 2 of 3 leads."""

    def __init__(self, folder, stack):
        self.folder, self.stack, self.port, self.keys = folder, stack, free_port(), make_keys(3, 2, HOST)
        self.links = {}

    def join(self, section, key=None, port=None):
        create_file(path := self.folder / f"{len(self.links)}.key", key or self.keys[section - 1], 0o600)
        tables = section_tables(description(3, boom={"address": f"{HOST}:{port or self.port}"}))[section - 1]
        tables["boom"]["key"] = str(path)
        config = validate(Config, tables)
        source = speed_source(config, 0.0)
        member = Leader(config, source, "run", source.odometer) if section == 2 else Follower(config, source, "run")
        self.links[member] = self.stack.enter_context(ZenohLink(member))
        return member

    def cable(self):
        return self.stack.enter_context(contextlib.closing(Cable(self.port)))

    def exchange(self, leader, follower, data=SECRET):
        self.links[leader].send(follower.settings.section, data)
        self.links[follower].send(2, data)
        return leader.inbox and follower.inbox


@pytest.fixture
def bench(tmp_path):
    with contextlib.ExitStack() as stack:
        yield Bench(tmp_path, stack)


def test_a_follower_that_starts_first_finds_its_leader_and_the_wire_shows_nothing(bench):
    follower = bench.join(1, port=(cable := bench.cable()).port)
    leader = bench.join(2)
    wait_for(lambda: bench.exchange(leader, follower))
    assert leader.inbox[0][0] == follower.inbox[0][0] == SECRET
    assert cable.carried
    assert SECRET not in cable.carried
    assert b"edgeweed/boom" not in cable.carried


@pytest.mark.parametrize("knows_the_authority", [False, True])
def test_a_peer_with_another_booms_key_is_neither_heard_nor_told(bench, knows_the_authority):
    leader, key, start = bench.join(2), make_keys(3, 2, HOST)[0], b"-----BEGIN CERTIFICATE"
    if knows_the_authority:  # so it trusts the leader, and only the leader's own check keeps it out
        key = key.rpartition(start)[0] + start + bench.keys[0].rpartition(start)[2]
    stranger = bench.join(1, key, (cable := bench.cable()).port)

    def has_tried_thrice():
        bench.exchange(leader, stranger)
        return cable.connections >= 3

    wait_for(has_tried_thrice)
    assert not leader.inbox
    assert not stranger.inbox


def test_a_peer_with_no_key_at_all_is_turned_away(bench):
    bench.join(2)
    context = ssl.create_default_context(cadata=read_key(bench.folder / "0.key").authority.decode())
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    with (
        socket.create_connection((HOST, bench.port)) as plain,
        context.wrap_socket(plain, server_hostname=HOST) as peer,
        pytest.raises(ssl.SSLError, match="CERTIFICATE_REQUIRED"),
    ):
        peer.recv(1)


def test_a_followers_key_cannot_lead(bench):
    pretender = bench.join(2, bench.keys[2])
    follower = bench.join(1, port=(cable := bench.cable()).port)
    wait_for(lambda: bench.exchange(pretender, follower) or cable.connections >= 3)
    assert not follower.inbox


def test_a_port_that_is_taken_is_explained(bench):
    with socket.create_server((HOST, bench.port)), pytest.raises(InputError, match="nothing else listens there"):
        bench.join(2)


@pytest.mark.parametrize(
    ("mode", "length", "words"), [(0o644, None, "chmod 600"), (0o600, 700, "not a whole"), (None, None, "cannot read")]
)
def test_a_key_that_is_exposed_cut_short_or_absent_is_refused(tmp_path, mode, length, words):
    path = tmp_path / "boom.key"
    if mode:
        path.write_bytes(make_keys(2, 1, HOST)[0][:length])
        path.chmod(mode)
    with pytest.raises(InputError, match=words):
        read_key(path)
