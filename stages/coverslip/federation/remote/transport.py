"""The round loop's transport over a SuperLink. Every site answers, or nothing is summed."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from flwr.app import Message as Envelope
from flwr.app import Metadata, RecordDict
from flwr.app.message import remove_content_from_message
from flwr.common.constant import SUPERLINK_NODE_ID

from coverslip.core.errors import CoverslipError
from coverslip.federation.messages import Message
from coverslip.federation.remote import wire
from coverslip.federation.remote.superlink import SuperLink

Result = TypeVar("Result")

POLL_SECONDS = 0.01
FAREWELL_SECONDS = 30
MOST_FAILURES = 10  # of one round
RESUME = "Nothing is lost: start the coordinator again to go on from the last whole round."


class InterruptedRoundError(Exception):
    """A site went away or came back, and so may have lost its message or its mask key."""


@dataclass
class Sites:
    link: SuperLink
    timeout: float  # seconds, for every site to connect and for each answer
    processes: dict[str, str] = field(default_factory=dict)  # which one answers for each site in this attempt

    def persist(self, attempt: Callable[[], Result], rounds_done: Callable[[], int] = int) -> Result:
        """Run `attempt` once every site is there, and again whenever one interrupts it, while that gets anywhere."""
        failures: Counter[int] = Counter()
        while True:
            self._gather()
            try:
                return attempt()
            except InterruptedRoundError as reason:
                failures[done := rounds_done()] += 1
                if failures[done] == MOST_FAILURES:
                    raise CoverslipError(
                        f"round {done + 1} has failed {MOST_FAILURES} times, most lately because {reason}. "
                        f"That site's own terminal says why. {RESUME}"
                    ) from None
                print(f"{reason}; the round starts again", flush=True)

    def send(self, message: Message) -> dict[str, Callable[[], Message]]:
        """A `Transport`."""
        deadline = time.monotonic() + self.timeout
        return {name: partial(self._reply, name, asked, deadline) for name, asked in self._post(message).items()}

    def ask(self, message: Message) -> dict[str, Message]:
        return {name: wait() for name, wait in sorted(self.send(message).items())}

    def dismiss(self) -> None:
        """The work is done and saved, so a site that misses this spoils nothing."""
        self.link.start_afresh()
        unanswered = set(self._post(Message("finish")).values())
        deadline = time.monotonic() + FAREWELL_SECONDS
        while unanswered and time.monotonic() < deadline:
            replies = self.link.get_message_res(unanswered.copy(), self.link.run)
            unanswered -= {reply.metadata.reply_to_message_id for reply in replies}
            time.sleep(POLL_SECONDS)

    def _gather(self) -> None:
        deadline = time.monotonic() + self.timeout
        if absent := self._absent():
            print(f"waiting for {', '.join(absent)}", flush=True)
        while absent := self._absent():
            if time.monotonic() > deadline:
                raise CoverslipError(f"{', '.join(absent)} did not connect within {self.timeout:g} s. {RESUME}")
            time.sleep(10 * POLL_SECONDS)
        self.link.start_afresh()
        self.processes.clear()

    def _absent(self) -> list[str]:
        online = self.link.get_nodes(self.link.run)
        return [name for name, node in self.link.sites.items() if node not in online]

    def _post(self, message: Message) -> dict[str, str]:
        """Leave `message` for every site, and return the id that each one's reply will name."""
        content = wire.content_of(message)
        store = self.link.object_store
        envelopes = {name: self._envelope(content, node) for name, node in self.link.sites.items()}
        trees, objects = wire.packed(list(envelopes.values()))
        for tree in trees:
            store.preregister(self.link.run, tree)
        for name, data in objects.items():
            store.put(name, data)
        with self.link.posted:
            for envelope in envelopes.values():
                self.link.store_message_ins(remove_content_from_message(envelope))
            self.link.posted.notify_all()
        return {name: envelope.metadata.message_id for name, envelope in envelopes.items()}

    def _envelope(self, content: RecordDict, node: int) -> Envelope:
        metadata = Metadata(
            run_id=self.link.run,
            message_id="",
            src_node_id=SUPERLINK_NODE_ID,
            dst_node_id=node,
            reply_to_message_id="",
            group_id="",
            created_at=time.time(),
            ttl=self.timeout + 3600,  # our own deadline comes first
            message_type="query",
        )
        return Envelope(content=content, metadata=metadata)  # type: ignore[call-overload]

    def _reply(self, name: str, asked: str, deadline: float) -> Message:
        store = self.link.object_store
        (envelope,) = self._awaited(lambda: self.link.get_message_res({asked}, self.link.run), name, deadline)
        if envelope.has_error():
            raise InterruptedRoundError(f"{name} has gone")
        if self.processes.setdefault(name, envelope.metadata.group_id) != envelope.metadata.group_id:
            raise CoverslipError(f"two processes are answering with the key of {name}; stop one. {RESUME}")
        tree = store.get_object_tree(envelope.metadata.message_id)
        names = wire.object_names(tree)
        self._awaited(lambda: all(map(store.get, names)), name, deadline)
        reply = wire.unpacked(tree, {part: store.get(part) or b"" for part in names})
        store.delete(tree.object_id)
        self.link.delete_messages({asked})
        if reply.kind == "stopped":
            raise CoverslipError(f"{name} has stopped: {reply.facts['reason']}. {RESUME}")
        return reply

    def _awaited(self, look: Callable[[], Result], name: str, deadline: float) -> Result:
        while not (found := look()):
            for site, node in self.link.sites.items():
                if self.link.connections[node] != self.link.admitted[node]:
                    raise InterruptedRoundError(f"{site} has connected again")
            if absent := self._absent():
                raise InterruptedRoundError(f"{absent[0]} has gone")
            if time.monotonic() > deadline:
                raise CoverslipError(
                    f"{name} did not answer within {self.timeout:g} s; if it is only slow, raise --timeout. {RESUME}"
                )
            time.sleep(POLL_SECONDS)
        return found
