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
from edgeweed.doctor import boom as doctor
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

    def config(self, section, key=None, port=None):
        create_file(
            path := self.folder / f"{len(list(self.folder.iterdir()))}.key", key or self.keys[section - 1], 0o600
        )
        tables = section_tables(description(3, boom={"address": f"{HOST}:{port or self.port}"}))[section - 1]
        tables["boom"]["key"] = str(path)
        return validate(Config, tables)

    def examine(self, section, key=None, port=None):
        return [(each.level, each.found) for each in doctor.check(self.config(section, key, port).boom, answer_s=120)]

    def join(self, section, key=None, port=None):
        source = speed_source(config := self.config(section, key, port), 0.0)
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


def test_doctor_tells_a_leader_that_is_off_from_one_that_runs_and_from_another_booms(bench):
    assert [level for level, _ in bench.examine(2) + bench.examine(1)] == ["ok", "ok", "ok", "warning"]
    leader, follower = bench.join(2), bench.join(1)
    assert [level for level, _ in bench.examine(3) + bench.examine(2)] == ["ok", "ok", "ok", "warning"]
    level, found = bench.examine(1, make_keys(3, 2, HOST)[0])[1]
    assert (level, "another boom's key" in found) == ("failed", True)
    wait_for(lambda: bench.exchange(leader, follower))


def test_doctor_names_a_key_that_is_on_the_wrong_computer_or_damaged(bench):
    first, leaders, _ = bench.keys
    for section, key, level, words in (
        (3, first, "warning", "section 1 as a follower"),
        (2, first, "failed", "section 1 as a follower"),
        (1, leaders, "failed", "section 2 as the leader"),
        (2, make_keys(3, 2, "127.0.0.2")[1], "failed", "leader at 127.0.0.2"),
        (1, first.replace(b"\nMI", b"\nAA"), "failed", "damaged"),
        (1, first[:700], "failed", "not a whole"),
    ):
        finding = bench.examine(section, key)[0]
        assert (finding[0], words in finding[1]) == (level, True)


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
