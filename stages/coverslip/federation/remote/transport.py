"""The round loop's transport over a SuperLink. Every site answers, or nothing is summed."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from coverslip.core.errors import CoverslipError
from coverslip.federation.messages import Message
from coverslip.federation.remote.superlink import SuperLink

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

    def persist[Result](self, attempt: Callable[[], Result], rounds_done: Callable[[], int] = int) -> Result:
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
            unanswered -= {receipt.asked for receipt in self.link.receipts(unanswered)}
            time.sleep(POLL_SECONDS)

    def _gather(self) -> None:
        deadline = time.monotonic() + self.timeout
        if absent := self.link.absent():
            print(f"waiting for {', '.join(absent)}", flush=True)
        while absent := self.link.absent():
            if time.monotonic() > deadline:
                raise CoverslipError(f"{', '.join(absent)} did not connect within {self.timeout:g} s. {RESUME}")
            time.sleep(10 * POLL_SECONDS)
        self.link.start_afresh()
        self.processes.clear()

    def _post(self, message: Message) -> dict[str, str]:
        return self.link.post(message, self.timeout + 3600)  # our own deadline comes first

    def _reply(self, name: str, asked: str, deadline: float) -> Message:
        (receipt,) = self._awaited(lambda: self.link.receipts({asked}), name, deadline)
        if receipt.failed:
            raise InterruptedRoundError(f"{name} has gone")
        if self.processes.setdefault(name, receipt.process) != receipt.process:
            raise CoverslipError(f"two processes are answering with the key of {name}; stop one. {RESUME}")
        reply = self._awaited(lambda: self.link.take(receipt), name, deadline)
        if reply.kind == "stopped":
            raise CoverslipError(f"{name} has stopped: {reply.facts['reason']}. {RESUME}")
        return reply

    def _awaited[Result](self, look: Callable[[], Result | None], name: str, deadline: float) -> Result:
        while not (found := look()):
            if back := self.link.reconnected():
                raise InterruptedRoundError(f"{back[0]} has connected again")
            if absent := self.link.absent():
                raise InterruptedRoundError(f"{absent[0]} has gone")
            if time.monotonic() > deadline:
                raise CoverslipError(
                    f"{name} did not answer within {self.timeout:g} s; if it is only slow, raise --timeout. {RESUME}"
                )
            time.sleep(POLL_SECONDS)
        return found
