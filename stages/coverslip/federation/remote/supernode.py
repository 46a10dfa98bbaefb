"""Flower's SuperNode connection inside the site's process. It fetches messages, and never an app to run.

Only this file and superlink.py use Flower's internals.
"""

import os
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.request import getproxies

import httpx
from flwr.app import Message as Envelope
from flwr.app.message import remove_content_from_message
from flwr.common.constant import FLWR_PRIVATE_MAX_ARRAY_CHUNK_SIZE as CHUNK_BYTES
from flwr.common.constant import HEARTBEAT_DEFAULT_INTERVAL
from flwr.common.serde import message_from_proto, message_to_proto
from flwr.proto.fleet_pb2 import ActivateNodeRequest, PullMessagesRequest, PushMessagesRequest
from flwr.proto.heartbeat_pb2 import SendNodeHeartbeatRequest
from flwr.proto.message_pb2 import ConfirmMessageReceivedRequest, ObjectTree
from flwr.proto.node_pb2 import Node
from flwr.supercore.heartbeat import HeartbeatSender
from flwr.supercore.inflatable.inflatable_object import (
    get_all_nested_objects,
    get_object_tree,
    iterate_object_tree,
    no_object_id_recompute,
)
from flwr.supercore.inflatable.inflatable_protobuf_utils import (
    make_pull_object_fn_protobuf,
    make_push_object_fn_protobuf,
)
from flwr.supercore.inflatable.inflatable_utils import (
    ObjectPullError,
    ObjectPushError,
    inflate_object_from_contents,
    pull_objects,
    push_object_contents_from_iterable,
)
from flwr.supernode.fleet_http_client import FleetHttpClient
from flwr.supernode.node_auth_http_interceptor import NodeAuthHttpInterceptor

from coverslip.core.errors import CoverslipError
from coverslip.federation.messages import Message
from coverslip.federation.remote import wire
from coverslip.federation.remote.keys import LOOPBACK, SiteKeys

RETRY_SECONDS = 1
MOST_OBJECTS = wire.MOST_BYTES // CHUNK_BYTES + 32  # in a message: its chunks, and the records that hold them

Objects = dict[str, bytes]  # Flower carries a message as a tree of these, each named by its hash


class SuperNode:
    def __init__(self, address: str, keys: SiteKeys, timeout: float) -> None:
        self.address = address
        self.keys = keys
        self.timeout = timeout
        _keep_loopback_off_the_proxy()
        signer = NodeAuthHttpInterceptor(keys.key, keys.key.public_key())
        self.fleet = FleetHttpClient.from_server_address(address, False, keys.certificate, [signer])
        self.node = Node()
        self.process = secrets.token_hex(8)  # lets the coordinator notice a twin with the same key
        self.held: Objects = {}  # the weights that a site validates are the next that it trains, and come once

    def serve(self, answer: Callable[[Message], Message]) -> None:
        """Answer every message, through any loss of the connection, up to the reply that ends the site's part."""
        with self.fleet, self._beating():
            while True:
                self._connect()
                try:
                    return self._converse(answer)
                except httpx.HTTPError as error:
                    print(f"lost the coordinator: {_first_line(error)}", flush=True)
                    time.sleep(RETRY_SECONDS)

    def _converse(self, answer: Callable[[Message], Message]) -> None:
        while True:
            pulled = self.fleet.PullMessages(PullMessagesRequest(node=self.node))
            for proto, tree in zip(pulled.messages_list, pulled.message_object_trees, strict=True):
                with suppress(ObjectPullError, ObjectPushError):  # the coordinator has given this round up
                    asked = message_from_proto(proto)
                    reply = answer(self._fetch(tree, asked.metadata.run_id))
                    if reply.kind in ("finish", "stopped"):
                        with suppress(httpx.HTTPError, ObjectPushError):
                            self._push(reply, asked)
                        return
                    self._push(reply, asked)

    def _connect(self) -> None:
        print(f"connecting to {self.address} as {self.keys.name}", flush=True)
        request = ActivateNodeRequest(public_key=self.keys.public, heartbeat_interval=HEARTBEAT_DEFAULT_INTERVAL)
        deadline = time.monotonic() + self.timeout
        told = ""
        while True:
            try:
                self.node = Node(node_id=self.fleet.ActivateNode(request).node_id)
                return print("connected", flush=True)
            except httpx.HTTPError as error:
                if cause := _lasting_cause(error):
                    raise CoverslipError(f"{self.address} {cause}") from None
                if time.monotonic() > deadline:
                    raise CoverslipError(f"no coordinator at {self.address} for {self.timeout:g} s: {error}") from None
                if _first_line(error) != told:
                    print(f"trying again for up to {self.timeout:g} s: {(told := _first_line(error))}", flush=True)
            time.sleep(RETRY_SECONDS)

    def _fetch(self, tree: ObjectTree, run: int) -> Message:
        names = object_names(tree)
        pull = make_pull_object_fn_protobuf(self.fleet.PullObject, self.node, run)
        objects = pull_objects(names, lambda name: self.held.get(name) or pull(name))
        received = ConfirmMessageReceivedRequest(node=self.node, run_id=run, message_object_id=tree.object_id)
        self.fleet.ConfirmMessageReceived(received)
        message = unpacked(tree, objects)
        if message.arrays:
            self.held = objects
        return message

    def _push(self, reply: Message, asked: Envelope) -> None:
        envelope = Envelope(wire.content_of(reply), reply_to=asked)
        envelope.metadata.group_id = self.process
        trees, objects = packed([envelope])
        object_names(trees[0])  # the coordinator would refuse it again and again
        head = message_to_proto(remove_content_from_message(envelope))
        taken = self.fleet.PushMessages(
            PushMessagesRequest(node=self.node, messages_list=[head], message_object_trees=trees)
        )
        push = make_push_object_fn_protobuf(self.fleet.PushObject, self.node, asked.metadata.run_id, taken.session_id)
        push_object_contents_from_iterable(((name, objects[name]) for name in set(taken.objects_to_push)), push)

    @contextmanager
    def _beating(self) -> Iterator[None]:
        """Show the coordinator that this site is there, however long an epoch takes."""

        def beat() -> bool:
            with suppress(httpx.HTTPError):
                if self.node.node_id:
                    request = SendNodeHeartbeatRequest(node=self.node, heartbeat_interval=HEARTBEAT_DEFAULT_INTERVAL)
                    self.fleet.SendNodeHeartbeat(request)
            return True

        sender = HeartbeatSender(beat)
        sender.start()
        try:
            yield
        finally:
            sender.stop()


def packed(envelopes: list[Envelope]) -> tuple[list[ObjectTree], Objects]:
    """Each envelope's tree, and all their objects: content that they share is held once. Gives them their ids."""
    with no_object_id_recompute():
        objects: dict[str, Any] = {}
        for envelope in envelopes:
            objects |= get_all_nested_objects(envelope)
            envelope.metadata.__dict__["_message_id"] = envelope.object_id  # Flower has no setter
        return list(map(get_object_tree, envelopes)), {name: each.deflate() for name, each in objects.items()}


def unpacked(tree: ObjectTree, objects: Objects) -> Message:
    envelope: Any = inflate_object_from_contents(tree.object_id, objects, keep_object_contents=True)
    return wire.message_of(envelope.content)


def object_names(tree: ObjectTree) -> list[str]:
    names = [branch.object_id for branch in iterate_object_tree(tree)]
    if len(names) > MOST_OBJECTS:
        raise CoverslipError("a message past the limit of 1 GiB was refused")
    return names


def _keep_loopback_off_the_proxy() -> None:
    """Flower's HTTP client takes its proxy from the environment, and would send even this machine's traffic there."""
    listed = getproxies().get("no", "").split(",")
    if "*" not in listed:
        os.environ["no_proxy"] = ",".join(dict.fromkeys(filter(None, [*listed, *LOOPBACK])))


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0] or type(error).__name__


def _lasting_cause(error: httpx.HTTPError) -> str | None:
    """Why a connection failed, where trying again could not help."""
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return f"has no certificate that this site trusts; use the keys and the --host of one `coverslip keys`: {error}"
    if isinstance(error, httpx.ProxyError) and str(error).startswith("4"):
        return f"is refused by this machine's proxy ({error}); have it allowed there, or list the host in no_proxy"
    if not isinstance(error, httpx.HTTPStatusError) or not error.response.is_client_error:
        return None
    if error.response.status_code == httpx.codes.UNAUTHORIZED:
        return "refused this site's signature; set both machines' clocks to within 5 s"
    return "refused this site's key; its public half must be in the coordinator's sites folder"
