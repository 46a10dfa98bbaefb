"""What passes between the coordinator and its clients, and what a transport must do with it."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Message:
    kind: str
    facts: dict[str, Any] = field(default_factory=dict)  # JSON
    arrays: dict[str, Any] = field(default_factory=dict)  # NumPy's on a wire; in a simulation, tensors on the device

    @property
    def nbytes(self) -> int:
        return len(json.dumps(self.facts)) + sum(array.nbytes for array in self.arrays.values())


# Sends one message to every client. For each client's name it returns a call that waits for that client's reply, or
# raises. The loop makes those calls in its own order, so it holds one reply at a time, whoever answers first.
Transport = Callable[[Message], Mapping[str, Callable[[], Message]]]


def replies(transport: Transport, message: Message, traffic: Counter[str]) -> Iterator[Message]:
    """Every client's reply, in order of name: a floating-point sum depends on its order. Counts their bytes."""
    for _, wait in sorted(transport(message).items()):
        reply = wait()
        traffic.update(bytes_down=message.nbytes, bytes_up=reply.nbytes)
        yield reply


def summed(by_client: list[dict[str, float]]) -> dict[str, float]:
    return {name: sum(client[name] for client in by_client) for name in by_client[0]}
