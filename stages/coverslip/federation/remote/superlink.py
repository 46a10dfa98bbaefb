"""Flower's SuperLink inside the coordinator's process, serving only the Fleet API that sites use.

The `flower-superlink` program serves its Control API on the same port with no authentication, so whoever could reach it
could register a key and start code of their own.
"""

import logging
import socket
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import NamedTuple

import uvicorn
from fastapi import FastAPI, Request, Response
from flwr.app import Message as Envelope
from flwr.app import Metadata, RecordDict
from flwr.app.message import remove_content_from_message
from flwr.common.constant import NOOP_ACCOUNT_NAME, NOOP_FLWR_AID, SUPERLINK_NODE_ID
from flwr.proto.message_pb2 import ObjectTree
from flwr.server.superlink.linkstate import InMemoryLinkState
from flwr.supercore.constant import NOOP_FEDERATION_ID, TaskType
from flwr.supercore.error import http_error_translator
from flwr.supercore.object_store.in_memory_object_store import InMemoryObjectStore
from flwr.supercore.protobuf.translation import ProtobufTranslationMiddleware
from flwr.superlink.federation import NoOpFederationManager
from flwr.superlink.routers.fleet.node_auth import NodeAuthMiddleware
from flwr.superlink.routers.fleet.router import router
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint

from coverslip.federation.messages import Message
from coverslip.federation.remote import wire
from coverslip.federation.remote.keys import CoordinatorKeys
from coverslip.federation.remote.supernode import CHUNK_BYTES, object_names, packed, unpacked

HELD_POLL_SECONDS = 1
MOST_REQUEST_BYTES = CHUNK_BYTES + 2**16  # one object and its wrapping


class Receipt(NamedTuple):
    """Word of a reply, whose content may still be on its way."""

    asked: str
    reply: str
    process: str  # which one at the site sent it
    failed: bool


class SuperLink(InMemoryLinkState):
    """The registered sites, and one run that holds no app: there is no code for a site to fetch."""

    def __init__(self, public_keys: dict[str, bytes]) -> None:
        super().__init__(NoOpFederationManager(), InMemoryObjectStore())
        self.sites = {
            name: self.create_node(NOOP_FLWR_AID, NOOP_ACCOUNT_NAME, key, 0) for name, key in public_keys.items()
        }
        self.connections: Counter[int] = Counter()  # how often each node has connected
        self.admitted: Counter[int] = Counter()  # the connection of each that the present attempt talks to
        self.posted = threading.Condition()
        self.run = self.create_run(None, None, None, {}, NOOP_FEDERATION_ID, None, NOOP_FLWR_AID, TaskType.SERVER_APP)
        (task,) = self.task_store
        self.claim_task(task)
        self.activate_task(task)
        self.task_token_store.clear()  # the run lasts as long as this process, so it needs no heartbeat

    def start_afresh(self) -> None:
        """Talk to the sites as they are now connected. No reply to an earlier message can be taken from here on."""
        with self.posted:
            self.delete_messages(set(self.message_ins_store))
            self.object_store.delete_objects_in_run(self.run)
            self.admitted = self.connections.copy()

    def absent(self) -> list[str]:
        online = self.get_nodes(self.run)
        return [name for name, node in self.sites.items() if node not in online]

    def reconnected(self) -> list[str]:
        """Since `start_afresh`."""
        return [name for name, node in self.sites.items() if self.connections[node] != self.admitted[node]]

    def post(self, message: Message, seconds: float) -> dict[str, str]:
        """Leave `message` for every site for that long, and return the id that each one's reply will name."""
        content = wire.content_of(message)
        envelopes = {name: self._envelope(content, node, seconds) for name, node in self.sites.items()}
        trees, objects = packed(list(envelopes.values()))
        for tree in trees:
            self.object_store.preregister(self.run, tree)
        for name, data in objects.items():
            self.object_store.put(name, data)
        with self.posted:
            for envelope in envelopes.values():
                self.store_message_ins(remove_content_from_message(envelope))
            self.posted.notify_all()
        return {name: envelope.metadata.message_id for name, envelope in envelopes.items()}

    def receipts(self, asked: set[str]) -> list[Receipt]:
        replies = [(reply.metadata, reply.has_error()) for reply in self.get_message_res(asked.copy(), self.run)]
        return [Receipt(head.reply_to_message_id, head.message_id, head.group_id, failed) for head, failed in replies]

    def take(self, receipt: Receipt) -> Message | None:
        """The reply, once all of it has come. Then nothing of the exchange is kept."""
        tree = self.object_store.get_object_tree(receipt.reply)
        objects = {name: self.object_store.get(name) or b"" for name in object_names(tree)}
        if not all(objects.values()):
            return None
        reply = unpacked(tree, objects)
        self.object_store.delete(tree.object_id)
        self.delete_messages({receipt.asked})
        return reply

    def _envelope(self, content: RecordDict, node: int, seconds: float) -> Envelope:
        metadata = Metadata(
            run_id=self.run,
            message_id="",
            src_node_id=SUPERLINK_NODE_ID,
            dst_node_id=node,
            reply_to_message_id="",
            group_id="",
            created_at=time.time(),
            ttl=seconds,
            message_type="query",
        )
        return Envelope(content=content, metadata=metadata)  # type: ignore[call-overload]

    # Flower's routes call the rest.

    def get_node_id_by_public_key(self, public_key: bytes) -> int | None:
        node = super().get_node_id_by_public_key(public_key)
        if node is None:
            print("refused a site with an unknown key", flush=True)
        return node

    def activate_node(self, node_id: int, heartbeat_interval: float) -> bool:
        """A restarted site need not wait for its last heartbeat to lapse."""
        with self.posted, self.lock:
            self.connections[node_id] += 1
            self.deactivate_node(node_id)
            return super().activate_node(node_id, heartbeat_interval)

    def get_message_ins(self, node_id: int, limit: int | None, *, run_id: int | None = None) -> list[Envelope]:
        """A poll is held open until there is a message, so a site neither spins nor lags."""
        pull = super().get_message_ins
        connection = self.connections[node_id]

        def waiting() -> list[Envelope]:
            current = connection == self.connections[node_id] == self.admitted[node_id]
            return pull(node_id, limit, run_id=run_id) if current else []

        with self.posted:
            return self.posted.wait_for(waiting, HELD_POLL_SECONDS)

    def store_message_and_object_tree(
        self, message: Envelope, object_tree: ObjectTree, session_id: str
    ) -> tuple[bool, list[str]]:
        """Only replies are taken, or one site could pass for the coordinator to another."""
        object_names(object_tree)  # refuses one that is too large
        if not message.metadata.reply_to_message_id:
            return False, []
        return super().store_message_and_object_tree(message, object_tree, session_id)


@contextmanager
def serving(listener: socket.socket, keys: CoordinatorKeys) -> Iterator[SuperLink]:
    logging.getLogger("flwr").setLevel(logging.CRITICAL)  # it reports every reply to a round that was given up
    link = SuperLink(keys.sites)
    config = uvicorn.Config(
        _fleet_api(link),
        ssl_certfile=keys.certificate,
        ssl_keyfile=keys.tls_key,
        log_level="critical",
        ws="none",
        timeout_keep_alive=60,  # longer than a site keeps an idle connection, or a request could meet a closing one
        timeout_graceful_shutdown=2 * HELD_POLL_SECONDS,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield link
    finally:
        server.should_exit = True
        thread.join()


def _fleet_api(link: SuperLink) -> FastAPI:
    outermost_first = [
        Middleware(BaseHTTPMiddleware, dispatch=_within_limit),
        Middleware(BaseHTTPMiddleware, dispatch=http_error_translator),
        Middleware(ProtobufTranslationMiddleware),
        Middleware(NodeAuthMiddleware),
    ]
    app = FastAPI(openapi_url=None, middleware=outermost_first)
    app.state.linkstate_factory = SimpleNamespace(state=lambda: link)
    app.state.enable_supernode_auth = True
    app.include_router(router)
    return app


async def _within_limit(request: Request, call_next: RequestResponseEndpoint) -> Response:
    """Flower reads a whole request before it checks who sent it."""
    if "transfer-encoding" in request.headers or int(request.headers.get("content-length", 0)) > MOST_REQUEST_BYTES:
        return Response(status_code=413)
    return await call_next(request)
