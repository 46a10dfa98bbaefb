"""A client's side of a round, the same in a simulation and at a hospital."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch

from coverslip.config.federation import FederationSettings
from coverslip.core.errors import CoverslipError
from coverslip.federation.masking import fresh_keys
from coverslip.federation.messages import Message
from coverslip.federation.rules import Rules
from coverslip.hardware.tensors import Anywhere, on_host


class Learner(Protocol):
    """Trains and validates on a client's own cases. `weights` are the flat "parameters" and the "statistics"."""

    @property
    def examples(self) -> int: ...

    def train(self, weights: Anywhere, epoch: int, lr_factor: float, proximal: float) -> tuple[torch.Tensor, float]:
        """The change in the parameters after one epoch, which lasts until the next call, and its loss."""

    def validate(self, weights: Anywhere) -> dict[str, float]: ...


@dataclass
class Client:
    name: str
    learner: Learner
    settings: FederationSettings
    seed: int
    outgoing: Callable[[Anywhere], dict[str, Any]] = on_host  # `dict` where nothing need leave the device
    private_key: bytes = b""  # held from "keys" until the "train" that uses it up

    def answer(self, message: Message) -> Message:
        return {"keys": self._keys, "train": self._train, "validate": self._validate}[message.kind](message)

    def _keys(self, message: Message) -> Message:
        self.private_key, public_key = fresh_keys()
        return Message(message.kind, {"public_key": public_key})

    def _train(self, message: Message) -> Message:
        facts = message.facts
        key, self.private_key = self.private_key, b""
        if self.settings.secure_sum and not key:
            raise CoverslipError(f"{self.name} holds no fresh key for this round's secure sum")
        update, loss = self.learner.train(message.arrays, facts["round"], facts["lr_factor"], self.settings.proximal)
        rules = Rules(self.settings, facts["lengths"], facts["estimates"], facts["public_keys"])
        rounding = np.random.default_rng([self.seed, facts["round"], zlib.crc32(self.name.encode())])
        sent = rules.contribute(torch.as_tensor(update), self.learner.examples, rounding, key)
        told = {"weight": sent.weight, "within": sent.within, "loss": loss if math.isfinite(loss) else None}
        return Message(message.kind, told, self.outgoing(sent.arrays))

    def _validate(self, message: Message) -> Message:
        return Message(message.kind, {"sums": self.learner.validate(message.arrays)})
