"""One step's noisy sum of gradients: all that ever leaves a holder's training patients."""

import os
import secrets
from collections.abc import Callable

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.func import functional_call, grad, vmap

from coverslip.core.keystream import gaussian, uniform
from coverslip.networks.network import Network
from coverslip.privacy.accounting import noise_for, steps_of
from coverslip.training.batches import BatchPlan, in_batches
from coverslip.training.trainer import Trainer

STABILITY = 0.01  # added to a gradient's length, so that a tiny one is not blown up (Bu et al., arXiv 2206.07136)


class Patients:
    """One holder's training patients. Every random choice comes from the operating system, and none from the seed."""

    def __init__(self, trainer: Trainer, cases: pd.DataFrame) -> None:
        settings = trainer.settings
        assert settings.privacy
        trainer.network.require_frozen_statistics()
        self.trainer = trainer
        self.rate = settings.privacy.sampling_rate
        self.steps = steps_of(settings.privacy, settings.epochs)
        self.noise = noise_for(settings.privacy, self.steps)
        self.rows = [rows.to_numpy() for rows in cases[cases["part"] == "train"].groupby("unit").groups.values()]

    def noisy_sum(self) -> Tensor:
        """At the network's present weights, as one flat vector."""
        total = self.bounded_sum(self.drawn())
        return total.add_(torch.from_numpy(gaussian(os.urandom(32), len(total))).to(total.device), alpha=self.noise)

    def drawn(self) -> np.ndarray:
        """Each patient joins independently, with one of their images."""
        joins = uniform(os.urandom(32), len(self.rows)) < self.rate
        return np.array([secrets.choice(self.rows[patient]) for patient in np.flatnonzero(joins)], int)

    def bounded_sum(self, rows: np.ndarray) -> Tensor:
        """Of the rows' gradients, each scaled to a length below 1."""
        network = self.trainer.network.train()
        total = torch.zeros(sum(each.numel() for each in network.parameters()), device=self.trainer.device)
        gradients_of = each_gradient(network)
        plans = [BatchPlan(batch, secrets.randbits(31)) for batch in in_batches(rows, self.trainer.settings.batch)]
        for inputs, targets in self.trainer.loader(plans):
            gradients = gradients_of(inputs, targets).nan_to_num_(0, 0, 0)
            lengths = torch.linalg.vector_norm(gradients, dim=1)  # infinite where it overflows, which gives 0
            total += (1 / (lengths * 1.0001 + STABILITY)) @ gradients  # with a margin for the rounding of the length
        return total


def each_gradient(network: Network) -> Callable[[Tensor, Tensor], Tensor]:
    """From a batch to [batch, parameters]. The network sees each case alone, so none can shape another's gradient."""
    parameters = {name: parameter.detach() for name, parameter in network.named_parameters()}

    def loss(weights: dict[str, Tensor], case: Tensor, target: Tensor) -> Tensor:
        return network.task.losses(functional_call(network, weights, case[None]), target[None]).sum()

    by_case = vmap(grad(loss), in_dims=(None, 0, 0), randomness="different")
    return lambda cases, targets: torch.cat(
        [each.flatten(1) for each in by_case(parameters, cases, targets).values()], 1
    )
