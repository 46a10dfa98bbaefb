"""The round loop, over any transport."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy.linalg.blas import saxpy

from coverslip.config.federation import FederationSettings
from coverslip.core.arrays import Arrays
from coverslip.federation.bounds import ADAPTIVE
from coverslip.federation.messages import Message, Transport
from coverslip.federation.rules import Contribution, Rules
from coverslip.training.progress import Progress


@dataclass
class Coordinator:
    transport: Transport
    settings: FederationSettings
    lengths: list[int]  # of the tensors in the flat parameters
    validation: Callable[[dict[str, float]], dict[str, float]]  # from the clients' sums to figures
    secret: bytes  # privacy noise derives from it, so a repeated round releases nothing new
    traffic: Counter[str] = field(default_factory=Counter)

    def run(self, start: Arrays, progress: Progress) -> None:
        """Train from `start`, or from where `progress` left off. A round that fails changes nothing."""
        first = {step: np.array(ADAPTIVE[step].first, float) for step in self.settings.adaptive_steps}
        for index in progress.epochs():
            self.traffic.clear()
            weights = progress.weights or start
            state = progress.state or first
            estimates = {step: float(state[step]) for step in first}
            update, estimates, loss = self._train(weights, estimates, index, progress.lr_factor())
            state = self._with_momentum(update, state) | {step: np.array(estimates[step]) for step in first}
            weights = weights | {"parameters": self._stepped(weights["parameters"], state.get("velocity", update))}
            by_client = [reply.facts["sums"] for reply in self._ask(Message("validate", arrays=weights))]
            sums = {name: sum(client[name] for client in by_client) for name in by_client[0]}
            figures = {"loss": loss} | self.validation(sums) | {"clients": len(by_client)} | self.traffic
            progress.record(figures, weights, state)

    def _train(
        self, weights: Arrays, estimates: dict[str, float], index: int, lr_factor: float
    ) -> tuple[np.ndarray, dict[str, float], float]:
        keys = [reply.facts["public_key"] for reply in self._ask(Message("keys"))] if self.settings.secure_sum else []
        facts = {
            "round": index,
            "lr_factor": lr_factor,
            "lengths": self.lengths,
            "estimates": estimates,
            "public_keys": keys,
        }
        losses = []
        loss_weights = []

        def contributions() -> Iterator[Contribution]:
            for reply in self._ask(Message("train", facts, weights)):
                if reply.facts["loss"] is not None:
                    losses.append(reply.facts["loss"])
                    loss_weights.append(reply.facts["weight"])
                yield Contribution(reply.arrays, reply.facts["weight"], reply.facts["within"])

        noise_key = hashlib.sha256(self.secret + index.to_bytes(8)).digest()
        update, estimates = Rules(self.settings, self.lengths, estimates, keys).combine(contributions(), noise_key)
        return update, estimates, float(np.average(losses, weights=loss_weights)) if losses else math.nan

    def _with_momentum(self, update: np.ndarray, state: Arrays) -> Arrays:
        if not self.settings.server_momentum:
            return {}
        if "velocity" in state:
            update = saxpy(state["velocity"], update, a=self.settings.server_momentum)
        return {"velocity": update}

    def _stepped(self, parameters: np.ndarray, direction: np.ndarray) -> np.ndarray:
        # Without momentum nothing else needs the direction, so its memory is reused.
        step = np.multiply(direction, self.settings.server_lr, out=None if self.settings.server_momentum else direction)
        return saxpy(parameters, step)

    def _ask(self, message: Message) -> Iterator[Message]:
        """Every client's reply, in order of name: a floating-point sum depends on its order."""
        for _, wait in sorted(self.transport(message).items()):
            reply = wait()
            self.traffic.update(bytes_down=message.nbytes, bytes_up=reply.nbytes)
            yield reply
