"""The round loop, over any transport."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from coverslip.config.federation import FederationSettings
from coverslip.federation.bounds import first_estimate
from coverslip.federation.messages import Message, Transport, replies, summed
from coverslip.federation.rules import Contribution, Rules
from coverslip.hardware.tensors import Anywhere, Tensors, on_device, on_host
from coverslip.training.progress import Progress


@dataclass
class Coordinator:
    transport: Transport
    settings: FederationSettings
    lengths: list[int]  # of the tensors in the flat parameters
    validation: Callable[[dict[str, float]], dict[str, float]]  # from the clients' sums to figures
    secret: bytes  # privacy noise derives from it, so a repeated round releases nothing new
    outgoing: Callable[[Anywhere], dict[str, Any]] = on_host  # `dict` where nothing need leave the device
    traffic: Counter[str] = field(default_factory=Counter)

    def run(self, start: Anywhere, progress: Progress) -> None:
        """Train from `start` on its device, or from where `progress` left off. A round that fails changes nothing."""
        device = torch.as_tensor(start["parameters"]).device
        first = {step: np.array(first_estimate(step, self.settings), float) for step in self.settings.adaptive_steps}
        weights = on_device(progress.weights or start, device)
        for index in progress.epochs():
            self.traffic.clear()
            before = progress.state or first
            estimates = {step: float(before[step]) for step in first}
            update, estimates, loss = self._train(weights, estimates, index, progress.lr_factor())
            momentum = self._with_momentum(update, before)
            weights = weights | {"parameters": self._stepped(weights["parameters"], update)}
            state: Anywhere = {**momentum, **{step: np.array(estimates[step]) for step in first}}
            by_client = [reply.facts["sums"] for reply in self._ask(Message("validate", arrays=self.outgoing(weights)))]
            figures = {"loss": loss} | self.validation(summed(by_client)) | {"clients": len(by_client)} | self.traffic
            progress.record(figures, weights, state)

    def _train(
        self, weights: Tensors, estimates: dict[str, float], index: int, lr_factor: float
    ) -> tuple[Tensor, dict[str, float], float]:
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
            for reply in self._ask(Message("train", facts, self.outgoing(weights))):
                if reply.facts["loss"] is not None:
                    losses.append(reply.facts["loss"])
                    loss_weights.append(reply.facts["weight"])
                yield Contribution(reply.arrays, reply.facts["weight"], reply.facts["within"])

        noise_key = hashlib.sha256(self.secret + index.to_bytes(8)).digest()
        rules = Rules(self.settings, self.lengths, estimates, keys)
        update, estimates = rules.combine(contributions(), noise_key, weights["parameters"].device)
        return update, estimates, float(np.average(losses, weights=loss_weights)) if losses else math.nan

    def _with_momentum(self, update: Tensor, state: Anywhere) -> Tensors:
        """Turns the update into the velocity, in place."""
        if "velocity" in state:
            update.add_(torch.as_tensor(state["velocity"], device=update.device), alpha=self.settings.server_momentum)
        return {"velocity": update} if self.settings.server_momentum else {}

    def _stepped(self, parameters: Tensor, direction: Tensor) -> Tensor:
        # Without momentum nothing else needs the direction, so its memory is reused.
        reused = None if self.settings.server_momentum else direction
        return torch.add(parameters, direction, alpha=self.settings.server_lr, out=reused)

    def _ask(self, message: Message) -> Iterator[Message]:
        return replies(self.transport, message, self.traffic)
