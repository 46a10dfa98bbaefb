"""The transport over real TLS on loopback, with sites that are threads and train nothing."""

import re
import socket
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import numpy as np
import pytest

from coverslip.core.errors import CoverslipError
from coverslip.core.fingerprints import LIBRARY, imported_names
from coverslip.federation.messages import Message
from coverslip.federation.remote import superlink, supernode, wire
from coverslip.federation.remote.keys import CoordinatorKeys, Members, SiteKeys, make_keys
from coverslip.federation.remote.superlink import serving
from coverslip.federation.remote.supernode import SuperNode
from coverslip.federation.remote.transport import Sites

pytestmark = pytest.mark.distributed


@pytest.fixture
def keys(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    make_keys(tmp_path / "keys", Members(sites=["east", "west"]))
    return tmp_path / "keys"


@contextmanager
def coordinating(keys, timeout=300, **answers):
    """The sites' end of the transport and its address, with a site answering for each keyword."""
    with (
        ThreadPoolExecutor() as pool,
        socket.create_server(("127.0.0.1", 0)) as listener,
        serving(listener, CoordinatorKeys.load(keys / "coordinator")) as link,
    ):
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        for name, answer in answers.items():
            pool.submit(SuperNode(address, SiteKeys.load(keys / name), timeout=0).serve, answer)
        yield Sites(link, timeout), address


def echo(message):
    return message


def test_arrays_of_every_shape_come_back_unchanged(keys):
    arrays = {
        "several chunks": np.random.default_rng(0).random(supernode.CHUNK_BYTES // 3),
        "equal chunks": np.zeros(3 * supernode.CHUNK_BYTES, np.uint8),
        "scalar": np.array(3.0),
        "empty": np.zeros(0, np.float32),
    }
    with coordinating(keys, east=echo, west=echo) as (sites, _):
        for facts in ({"round": 0, "loss": None}, {"round": 1}):
            replies = sites.persist(lambda facts=facts: sites.ask(Message("train", facts, arrays)))
            assert list(replies) == ["east", "west"]
            for reply in replies.values():
                assert reply.facts == facts
                np.testing.assert_equal(reply.arrays, arrays)
            assert not len(sites.link.object_store)  # or memory would grow with the rounds


def test_only_two_files_use_flowers_internals():
    def internal(file):
        return [name for name in imported_names(file) if re.match(r"flwr\.(?!app\.[A-Z])", name)]

    assert {file.name for file in LIBRARY.rglob("*.py") if internal(file)} == {"superlink.py", "supernode.py"}


def test_a_round_that_keeps_failing_stops_and_both_sides_say_why(keys, monkeypatch, capsys):
    monkeypatch.setattr(supernode, "RETRY_SECONDS", 0.01)

    def failing(message):
        raise httpx.ReadError("the line drops")

    with coordinating(keys, east=echo, west=failing) as (sites, _), pytest.raises(CoverslipError) as error:
        sites.persist(lambda: sites.ask(Message("train")))
    assert "round 1 has failed 10 times, most lately because west has connected again" in str(error.value)
    assert "lost the coordinator: the line drops" in capsys.readouterr().out


def test_loopback_avoids_the_proxy_and_a_proxys_refusal_is_told_at_once(keys, monkeypatch):
    class Refusing(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            self.send_error(403)

    with HTTPServer(("127.0.0.1", 0), Refusing) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{proxy.server_port}")
        monkeypatch.setenv("no_proxy", "elsewhere.invalid")
        with coordinating(keys, timeout=30, east=echo, west=echo) as (sites, _):
            assert len(sites.persist(lambda: sites.ask(Message("train")))) == 2
        with pytest.raises(CoverslipError, match=r"refused by this machine's proxy \(403"):
            SuperNode("coordinator.invalid:9092", SiteKeys.load(keys / "east"), timeout=300).serve(echo)
        proxy.shutdown()


def test_a_site_with_an_unknown_key_is_refused(keys, tmp_path, capsys):
    make_keys(tmp_path / "other", Members(sites=["east", "west"]))
    stranger = replace(SiteKeys.load(keys / "east"), key=SiteKeys.load(tmp_path / "other/east").key)
    with coordinating(keys) as (sites, address):
        with pytest.raises(CoverslipError, match="refused this site's key"):
            SuperNode(address, stranger, timeout=300).serve(echo)
        assert not sites.link.get_nodes(sites.link.run)
    assert "refused a site with an unknown key" in capsys.readouterr().out


def test_a_site_refuses_a_coordinator_with_another_certificate(keys, tmp_path):
    make_keys(tmp_path / "other", Members(sites=["east", "west"]))
    with coordinating(tmp_path / "other") as (_, address), pytest.raises(CoverslipError, match="no certificate that"):
        SuperNode(address, SiteKeys.load(keys / "east"), timeout=300).serve(echo)


def test_only_signed_fleet_requests_within_the_limit_are_served(keys):
    trusting = ssl.create_default_context(cafile=keys / "east/coordinator.crt")
    with coordinating(keys) as (_, address), httpx.Client(base_url=f"https://{address}", verify=trusting) as client:

        def status(path, content=b""):
            headers = {"content-type": "application/protobuf"}
            return client.post(path, content=content, headers=headers, timeout=300).status_code

        assert status("/v1/fleet/pull-messages") == 401
        assert status("/v1/control/start-run") == status("/v1/control/register-node") == 404
        assert status("/v1/fleet/push-object", bytes(superlink.MOST_REQUEST_BYTES + 1)) == 413


def test_a_message_past_the_limit_is_refused_before_it_is_copied():
    vast = np.broadcast_to(np.float32(0), wire.MOST_BYTES // 4 + 1)
    with pytest.raises(CoverslipError, match="past the limit of 1 GiB"):
        wire.content_of(Message("train", arrays={"update": vast}))
    with pytest.raises(CoverslipError, match="past the limit of 1 GiB"):
        supernode.object_names(supernode.ObjectTree(children=[supernode.ObjectTree()] * supernode.MOST_OBJECTS))


def test_a_site_that_never_comes_is_named(keys):
    with coordinating(keys, timeout=0.2) as (sites, _), pytest.raises(CoverslipError, match="west did not connect"):
        sites.persist(pytest.fail)


def test_a_site_gives_up_on_a_coordinator_that_has_gone(keys):
    with coordinating(keys) as (_, address):
        pass
    with pytest.raises(CoverslipError, match="no coordinator at"):
        SuperNode(address, SiteKeys.load(keys / "east"), timeout=0).serve(echo)


def test_a_slow_site_times_out_and_its_late_answer_is_never_used(keys):
    busy, release = threading.Event(), threading.Event()

    def slow(message):
        busy.set()
        release.wait(300)
        return message

    def impatient():
        waits = replace(sites, timeout=0.2).send(Message("train", {"round": 0}))
        busy.wait(300)
        waits["west"]()

    with coordinating(keys, east=echo, west=slow) as (sites, _):
        with pytest.raises(CoverslipError, match=r"west did not answer within 0\.2 s"):
            sites.persist(impatient)
        waits = sites.persist(lambda: sites.send(Message("train", {"round": 1})))
        release.set()
        assert [wait().facts for wait in waits.values()] == [{"round": 1}] * 2


def test_a_site_that_reconnects_gets_nothing_of_the_broken_round(keys):
    attempts, seen = [], []

    def flaky(message):
        seen.append(message.facts["attempt"])
        if len(seen) == 1:
            raise httpx.ReadError("the line drops")
        return message

    def attempt():
        attempts.append(len(attempts))
        waits = [sites.send(Message(kind, {"attempt": attempts[-1]})) for kind in ("keys", "train")]
        return [wait().facts["attempt"] for each in waits for wait in each.values()]

    with coordinating(keys, east=echo, west=flaky) as (sites, _):
        assert sites.persist(attempt) == [1] * 4
    assert seen == [0, 1, 1]


def test_a_site_whose_heartbeat_lapses_stops_the_round(keys, capsys):
    release = threading.Event()

    def attempt():
        waits = sites.send(Message("train"))
        sites.link.deactivate_node(sites.link.sites["west"])
        sites.timeout = 0.2
        waits["west"]()

    with coordinating(keys, east=echo, west=lambda message: release.wait(300) and message) as (sites, _):
        with pytest.raises(CoverslipError, match="west did not connect"):
            sites.persist(attempt)
        release.set()
    assert "west has gone" in capsys.readouterr().out


def test_two_processes_with_one_key_are_noticed(keys):
    both_hold_one = threading.Barrier(2)

    def twin(message):
        both_hold_one.wait(300)
        return message

    def attempt():
        for waits in [sites.send(Message(kind)) for kind in ("keys", "train")]:
            waits["west"]()

    with ThreadPoolExecutor() as pool, coordinating(keys, east=echo, west=twin) as (sites, address):
        pool.submit(SuperNode(address, SiteKeys.load(keys / "west"), timeout=0).serve, twin)
        while sites.link.connections[sites.link.sites["west"]] < 2:
            time.sleep(0.01)
        with pytest.raises(CoverslipError, match="two processes are answering with the key of west"):
            sites.persist(attempt)
