"""A network as the rules see it: one flat vector of parameters, trained by the one function that trains an epoch."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch

from coverslip.core.arrays import Arrays
from coverslip.networks.network import Network
from coverslip.training.trainer import Trainer


def flat_weights(network: Network) -> Arrays:
    """The "parameters", which the rules act on, and the frozen "statistics", which only travel with them."""
    network.require_frozen_statistics()
    return {"parameters": _flat(network.parameters()), "statistics": _flat(network.buffers())}


def tensor_lengths(network: Network) -> list[int]:
    return [parameter.numel() for parameter in network.parameters()]


@torch.no_grad()
def load_flat(network: Network, weights: Arrays) -> Network:
    for name, tensors in (("parameters", network.parameters()), ("statistics", network.buffers())):
        for tensor, piece in _pieces(list(tensors), weights[name]):
            tensor.copy_(piece)
    return network


@torch.no_grad()
def _flat(tensors: Iterable[torch.Tensor]) -> np.ndarray:
    listed = list(tensors)
    vector = np.empty(sum(tensor.numel() for tensor in listed), np.float32)
    for tensor, piece in _pieces(listed, vector):
        piece.copy_(tensor)
    return vector


def _pieces(tensors: list[torch.Tensor], vector: np.ndarray) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """Each tensor beside its view of the vector, laid out as it is in memory so that a copy need not reorder."""
    pieces = torch.from_numpy(vector).split([tensor.numel() for tensor in tensors]) if tensors else ()
    for tensor, piece in zip(tensors, pieces, strict=True):
        yield tensor, piece.as_strided(tensor.shape, tensor.stride())


@dataclass(frozen=True)
class NetworkLearner:
    """One client's rows. Simulated clients share a trainer, so memory does not grow with their number."""

    trainer: Trainer
    training: np.ndarray
    validation: np.ndarray

    @property
    def examples(self) -> int:
        """Draws in an epoch, so that the clients' weighted losses add up to the central one."""
        return round(self.trainer.repeats[self.training].sum())

    def train(self, weights: Arrays, epoch: int, lr_factor: float, proximal: float) -> tuple[np.ndarray, float]:
        network = load_flat(self.trainer.network, weights)
        loss = self.trainer.train_epoch(self.training, epoch, self.trainer.fresh_optimizer(), lr_factor, proximal)
        update = _flat(network.parameters())
        update -= weights["parameters"]
        return update, loss

    def validate(self, weights: Arrays) -> dict[str, float]:
        load_flat(self.trainer.network, weights)
        return self.trainer.validate(self.validation)
