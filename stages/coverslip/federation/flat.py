"""A network's weights as two flat vectors: the "parameters", and the frozen "statistics" that travel with them."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

from coverslip.hardware.tensors import Anywhere, Tensors


class FlatWeights:
    """Makes the parameters views of one tensor, so that loading them or taking a difference is one operation."""

    def __init__(self, network: nn.Module) -> None:
        self.network = network
        self.parameters = flattened(network.parameters())
        self._loaded: object = None
        for parameter, view in views(network.parameters(), self.parameters):
            parameter.data = view

    def load(self, weights: Anywhere) -> None:
        """Free for the weights that were loaded last, as when one simulated client validates after another."""
        if weights["parameters"] is not self._loaded:
            self.parameters.copy_(torch.as_tensor(weights["parameters"]))
            unflatten(weights["statistics"], self.network.buffers())
            self._loaded = weights["parameters"]

    def change_since(self, weights: Anywhere) -> Tensor:
        """Worked out in the parameters' own memory, so it lasts until the next `load`."""
        self._loaded = None
        return self.parameters.sub_(torch.as_tensor(weights["parameters"], device=self.parameters.device))


def vectors_of(network: nn.Module) -> Tensors:
    """A copy, on the network's device."""
    return {"parameters": flattened(network.parameters()), "statistics": flattened(network.buffers())}


@torch.no_grad()
def flattened(tensors: Iterable[Tensor]) -> Tensor:
    listed = list(tensors)
    vector = torch.empty(sum(tensor.numel() for tensor in listed), device=listed[0].device if listed else None)
    for tensor, view in views(listed, vector):
        view.copy_(tensor)
    return vector


@torch.no_grad()
def unflatten(vector: Tensor | np.ndarray, tensors: Iterable[Tensor]) -> None:
    for tensor, view in views(tensors, torch.as_tensor(vector)):
        tensor.copy_(view)


def views(tensors: Iterable[Tensor], vector: Tensor) -> list[tuple[Tensor, Tensor]]:
    """Each tensor beside its piece of the vector, laid out as it is in memory so that a copy need not reorder."""
    listed = list(tensors)
    pieces = vector.split([tensor.numel() for tensor in listed]) if listed else ()
    return [(each, piece.as_strided(each.shape, each.stride())) for each, piece in zip(listed, pieces, strict=True)]
