"""Real Zenoh sessions, on loopback."""

import contextlib
import json
import logging
import os
import queue
import signal
import socket
import time

import pytest
import zenoh
from msgspec import structs

from service.errors import BadInputError
from service.runtime.team_link import TeamLink
from service.team import radio_config
from service.team.certificates import issue
from service.team.messages import VERSION, Header, seal, unseal
from service.team.radio import RateLimit
from service.team.radio_config import MAX_PACKET_BYTES, topic, zenoh_config
from service.team.roster import Member, Roster

NAMES = ("alpha", "bravo", "charlie")  # a later name dials an earlier one
PATIENCE_S = 30


def packet(sender, text):
    return seal(Header(VERSION, sender, b"team", b"hall"), text)


class Rig(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        with contextlib.ExitStack() as held:
            servers = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in NAMES]
            self.ports = [server.getsockname()[1] for server in servers]
        self.addresses = {name: f"127.0.0.1:{port}" for name, port in zip(NAMES, self.ports, strict=True)}
        self.roster = Roster(tuple(Member(*each, (0, 0, 1)) for each in self.addresses.items()))
        self.folder, self.heard = folder, [queue.SimpleQueue() for _ in NAMES]
        for team in ("ours; #1", "theirs"):
            for name, files in issue(self.roster).items():
                (folder / team / name).mkdir(parents=True)
                for file, data in files.items():
                    (folder / team / name / file).write_bytes(data)
        self.ours = folder / "ours; #1"
        (folder / "ours").symlink_to(self.ours)

    def link(self, me, roster=None):
        roster = roster or self.roster
        name = roster.names[me]
        link = TeamLink(roster, me, self.ours / name, self.heard[NAMES.index(name)].put)
        link.start()
        self.callback(link.stop)
        return link

    def gets(self, member, link, sent, expected=None):
        """Sends until it arrives, and returns what else came."""
        others, deadline_s = [], time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline_s:
            link.send([sent])
            with contextlib.suppress(queue.Empty):
                while (got := self.heard[member].get(timeout=0.2)) != (expected or sent):
                    others.append(got)
                return others
        pytest.fail(f"{NAMES[member]} heard nothing")

    def visitor(self, name, team, protocol="tls", dial=None):
        """A plain Zenoh peer at `name`'s address, which trusts our authority and restricts nothing."""
        config = zenoh_config(self.addresses, name)
        del config["access_control"]
        tls = {"root_ca_certificate": str(self.folder / "ours" / name / radio_config.AUTHORITY)}
        if team:
            tls["enable_mtls"] = True
            for side in ("listen", "connect"):
                tls[f"{side}_certificate"] = str(self.folder / team / name / radio_config.CERTIFICATE)
                tls[f"{side}_private_key"] = str(self.folder / team / name / radio_config.KEY)
        config["transport"]["link"] = {"tls": tls}
        config["listen"]["endpoints"] = [f"{protocol}/{self.addresses[name]}"] * bool(
            team or protocol == "tcp"
        )
        config["connect"]["endpoints"] = [f"{protocol}/{self.addresses[each]}" for each in dial]
        session = self.enter_context(zenoh.open(zenoh.Config.from_json5(json.dumps(config))))
        return session, session.declare_subscriber(topic("*"), allowed_origin=zenoh.Locality.REMOTE)


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path) as rig:
        yield rig


def test_two_links_exchange_packets_up_to_the_largest(rig):
    alpha, bravo = rig.link(0), rig.link(1)
    rig.gets(1, alpha, packet(0, b"hello"))
    rig.gets(0, bravo, packet(1, b"hello"))
    largest = packet(0, os.urandom(MAX_PACKET_BYTES - len(packet(0, b""))))
    alpha.send([packet(0, bytes(MAX_PACKET_BYTES))])
    assert set(rig.gets(1, alpha, largest)) <= {packet(0, b"hello")}


@pytest.mark.parametrize("member", [0, 1])
def test_a_radio_that_dies_is_replaced_and_reconnects_whichever_side_dials(rig, member):
    links = rig.link(0), rig.link(1)
    rig.gets(1, links[0], packet(0, b"before"))
    os.kill(links[member].pid, signal.SIGKILL)
    rig.gets(1, links[0], packet(0, b"after"))
    rig.gets(0, links[1], packet(1, b"after"))


def test_a_link_waits_for_its_address_and_says_so(rig, caplog):
    with socket.create_server(("127.0.0.1", rig.ports[0])):
        alpha, deadline_s = rig.link(0), time.monotonic() + PATIENCE_S
        while not caplog.records and time.monotonic() < deadline_s:
            time.sleep(0.05)
    rig.link(1)
    rig.gets(1, alpha, packet(0, b"hello"))
    (warning,) = [each.getMessage() for each in caplog.records if each.levelno == logging.WARNING]
    assert rig.addresses["alpha"] in warning and "in use" in warning and ".rs" not in warning


def visit(rig, bravo, session, subscriber, name, seconds):
    """Whether the visitor heard bravo, and bravo the visitor."""
    overheard, deadline_s = False, time.monotonic() + seconds
    while time.monotonic() < deadline_s and not (overheard and not rig.heard[1].empty()):
        bravo.send([packet(1, b"secret")])
        session.put(topic(name), packet(NAMES.index(name), b"visitor"))
        time.sleep(0.1)
        overheard |= subscriber.try_recv() is not None
    return overheard, not rig.heard[1].empty()


def listening(rig, caplog, me, roster=None):
    caplog.set_level(logging.INFO, "service.runtime.team_link")
    link, deadline_s = rig.link(me, roster), time.monotonic() + PATIENCE_S
    while "is listening" not in caplog.text:
        assert time.monotonic() < deadline_s
        time.sleep(0.05)
    return link


@pytest.mark.parametrize(
    ("team", "protocol", "name", "dial"),
    [
        *((*kind, "alpha", []) for kind in [("ours", "tls"), ("theirs", "tls"), (None, "tcp")]),
        *(
            (*kind, "charlie", ["bravo"])
            for kind in [("ours", "tls"), ("theirs", "tls"), (None, "tls"), (None, "tcp")]
        ),
    ],
)
def test_only_a_peer_with_the_teams_certificate_hears_or_is_heard(rig, caplog, team, protocol, name, dial):
    if not dial:  # bravo dials it
        peer = rig.visitor(name, team, protocol, dial)
    bravo = listening(rig, caplog, 1)
    if dial:
        peer = rig.visitor(name, team, protocol, dial)
    welcome = team == "ours"
    assert visit(rig, bravo, *peer, name, PATIENCE_S if welcome else 1.5) == (welcome, welcome)
    assert bool(peer[0].info.peers_zid()) == welcome


def test_a_member_struck_off_the_team_file_is_shut_out_despite_its_certificate(rig, caplog):
    bravo = listening(rig, caplog, 1, structs.replace(rig.roster, members=rig.roster.members[:2]))
    session, subscriber = rig.visitor("charlie", "ours", dial=["bravo"])
    assert visit(rig, bravo, session, subscriber, "alpha", 1.5) == (False, False)
    assert session.info.peers_zid()  # so it was the access control, not the handshake


def test_a_member_cannot_speak_in_anothers_name(rig, caplog):
    bravo = listening(rig, caplog, 1)
    session, subscriber = rig.visitor("charlie", "ours", dial=["bravo"])
    assert visit(rig, bravo, session, subscriber, "charlie", PATIENCE_S) == (True, True)
    for name in ("alpha", "*", "charlie"):
        session.put(topic(name), packet(0, name.encode()))
    while (heard := unseal(rig.heard[1].get(timeout=PATIENCE_S)))[1] == b"visitor":
        pass
    assert (heard[0].sender, heard[1]) == (2, b"charlie")


def test_members_whose_files_differ_in_order_still_meet_so_that_each_can_say_why_it_refuses(rig):
    rig.link(0)
    bravo = rig.link(0, structs.replace(rig.roster, members=rig.roster.members[1::-1]))
    rig.gets(0, bravo, packet(0, b"hello"), expected=packet(1, b"hello"))


@pytest.mark.parametrize(("size", "per_s"), [(100, 20), (16_000, 4), (MAX_PACKET_BYTES + 1, 0)])
def test_a_flood_is_cut_to_the_rate_limit(size, per_s):
    limit = RateLimit()
    admitted = sum(limit.admits(size, step / 100) for step in range(10_000))
    assert admitted == pytest.approx(per_s * (100 + radio_config.BURST_S), rel=0.01)


@pytest.mark.parametrize(
    ("file", "replacement", "complaint"),
    [
        ("certificate.pem", "ours/bravo/certificate.pem", "is for 'tiercel member bravo', and this is alpha"),
        ("key.pem", "ours/bravo/key.pem", "is not the key of"),
        ("authority.pem", "theirs/alpha/authority.pem", "did not sign"),
        ("key.pem", "ours/alpha/authority.pem", "is not a private key"),
        ("authority.pem", "ours/alpha/key.pem", "is not a certificate"),
    ],
)
def test_a_mixed_up_folder_is_refused_with_the_cause(rig, file, replacement, complaint):
    (rig.ours / "alpha" / file).write_bytes((rig.folder / replacement).read_bytes())
    with pytest.raises(BadInputError, match=f"{file}: {complaint}"):
        rig.link(0)


def test_a_certificate_for_another_address_is_refused(rig):
    moved = structs.replace(rig.roster.members[0], address="127.0.0.2:7447")
    with pytest.raises(BadInputError, match="another address"):
        TeamLink(Roster((moved, *rig.roster.members[1:])), 0, rig.ours / "alpha", print)


def test_nothing_is_scouted_and_only_tls_is_spoken():
    addresses = {"alpha": "[::1]:7001", "bravo": "Bravo.invalid:7002", "charlie": "localhost:7003"}
    config = zenoh.Config.from_json5(json.dumps(zenoh_config(addresses, "bravo")))
    expected = {
        "scouting/multicast/enabled": False,
        "scouting/gossip/enabled": False,
        "transport/link/protocols": ["tls"],
        "listen/endpoints": ["tls/0.0.0.0:7002"],
        "connect/endpoints": ["tls/[::1]:7001"],
    }
    assert {key: json.loads(config.get_json(key)) for key in expected} == expected
