"""DP-SGD across sites. A round is one step, and each site adds the whole noise before anything leaves it."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch

from coverslip.core.arrays import Arrays, read_arrays, write_arrays
from coverslip.core.errors import CoverslipError
from coverslip.federation.learner import flat_weights, load_flat
from coverslip.federation.messages import Message, Transport, replies, summed
from coverslip.hardware.tensors import on_host
from coverslip.networks.network import Network
from coverslip.privacy.descent import descend
from coverslip.privacy.gradients import Patients
from coverslip.training.progress import Progress


@dataclass(frozen=True)
class Ledger:
    """Every sum that a site has sent. A repeated question gets its old answer, and any other spends a step."""

    folder: Path
    steps: int  # that epsilon pays for

    def answer(self, question: Message, work: Callable[[], Arrays]) -> Arrays:
        asked = hashlib.sha256(repr(question.facts).encode())
        for name in sorted(question.arrays):
            asked.update(np.ascontiguousarray(question.arrays[name]).data)
        file = self.folder / f"{asked.hexdigest()}.safetensors"
        if not file.exists():
            if len(list(self.folder.glob("*.safetensors"))) >= self.steps:
                raise CoverslipError(f"the coordinator asks for more than the {self.steps} steps that epsilon pays for")
            write_arrays(file, work())
        return read_arrays(file)


@dataclass(frozen=True)
class PrivateClient:
    """It sends no count and no loss of its training cases."""

    name: str
    patients: Patients
    validation: np.ndarray  # rows
    ledger: Path | None = None  # a folder; a simulation needs none, as its sums never leave the process

    def answer(self, message: Message) -> Message:
        trainer = self.patients.trainer
        load_flat(trainer.network, message.arrays)
        if message.kind == "validate":
            return Message(message.kind, {"sums": trainer.validate(self.validation)})
        if message.kind != "step":
            raise CoverslipError(f"a private site answers no message of the kind {message.kind!r}")
        if not self.ledger:
            return Message(message.kind, arrays=self._noisy_sum())
        return Message(message.kind, arrays=Ledger(self.ledger, self.patients.steps).answer(message, self._noisy_sum))

    def _noisy_sum(self) -> Arrays:
        return on_host({"sum": self.patients.noisy_sum()})


@dataclass
class PrivateCoordinator:
    transport: Transport
    network: Network
    traffic: Counter[str] = field(default_factory=Counter)

    def run(self, progress: Progress) -> None:
        """Train the network in place, from its present weights or from where `progress` left off."""
        descend(self.network, self._noisy_sum, self._validated, progress)

    def _noisy_sum(self, step: int) -> torch.Tensor:
        sums = [reply.arrays["sum"] for reply in self._ask("step", {"step": step})]
        return torch.from_numpy(np.sum(sums, axis=0))

    def _validated(self) -> dict[str, float]:
        by_client = [reply.facts["sums"] for reply in self._ask("validate", {})]
        figures = self.network.task.validation(summed(by_client)) | {"clients": len(by_client)} | self.traffic
        self.traffic.clear()
        return figures

    def _ask(self, kind: str, facts: dict[str, int]) -> Iterator[Message]:
        return replies(self.transport, Message(kind, facts, flat_weights(self.network)), self.traffic)
