"""A network as the rules see it: one flat vector of parameters, trained by the one function that trains an epoch."""

from dataclasses import InitVar, dataclass

import numpy as np
from torch import Tensor

from coverslip.core.arrays import Arrays
from coverslip.federation.flat import FlatWeights, unflatten, vectors_of
from coverslip.hardware.tensors import Anywhere, on_host
from coverslip.networks.network import Network
from coverslip.training.trainer import Trainer


def flat_weights(network: Network) -> Arrays:
    """The "parameters", which the rules act on, and the frozen "statistics", which only travel with them."""
    network.require_frozen_statistics()
    return on_host(vectors_of(network))


def tensor_lengths(network: Network) -> list[int]:
    return [parameter.numel() for parameter in network.parameters()]


def load_flat(network: Network, weights: Anywhere) -> Network:
    unflatten(weights["parameters"], network.parameters())
    unflatten(weights["statistics"], network.buffers())
    return network


@dataclass
class NetworkLearner:
    """One client's rows."""

    trainer: Trainer
    training: np.ndarray
    validation: np.ndarray
    shared: InitVar[FlatWeights | None] = None  # simulated clients share a network, so that memory stays level

    def __post_init__(self, shared: FlatWeights | None) -> None:
        self.flat = shared or FlatWeights(self.trainer.network)

    @property
    def examples(self) -> int:
        """Draws in an epoch, so that the clients' weighted losses add up to the central one."""
        return round(self.trainer.repeats[self.training].sum())

    def train(self, weights: Anywhere, epoch: int, lr_factor: float, proximal: float) -> tuple[Tensor, float]:
        self.flat.load(weights)
        self.trainer.reset_optimizer()
        loss = self.trainer.train_epoch(self.training, epoch, lr_factor, proximal)
        return self.flat.change_since(weights), loss

    def validate(self, weights: Anywhere) -> dict[str, float]:
        self.flat.load(weights)
        return self.trainer.validate(self.validation)
