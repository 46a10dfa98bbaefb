"""Training with all the cases in one place."""

import numpy as np
import torch

from coverslip.core.arrays import Arrays
from coverslip.training.progress import Progress
from coverslip.training.trainer import Trainer


def train_centrally(trainer: Trainer, training: np.ndarray, validation: np.ndarray, progress: Progress) -> None:
    optimizer = trainer.fresh_optimizer()
    if progress.history:
        trainer.network.load(progress.weights)
        _restore(optimizer, progress.state)
    for epoch in progress.epochs():
        if trainer.settings.optimizer.reset:
            optimizer = trainer.fresh_optimizer()
        loss = trainer.train_epoch(training, epoch, optimizer, progress.lr_factor())
        figures = trainer.task.validation(trainer.validate(validation))
        progress.record({"loss": loss} | figures, trainer.network.weights(), _state(optimizer))


def _state(optimizer: torch.optim.Optimizer) -> Arrays:
    by_parameter = optimizer.state_dict()["state"].items()
    return {f"{index}.{name}": value.numpy(force=True) for index, kept in by_parameter for name, value in kept.items()}


def _restore(optimizer: torch.optim.Optimizer, state: Arrays) -> None:
    parameters = optimizer.param_groups[0]["params"]
    by_parameter: dict[int, dict[str, torch.Tensor]] = {}
    for key, array in state.items():
        index, name = key.split(".")
        value = torch.from_numpy(array)
        if array.ndim:  # a fused step needs its state laid out in memory as the parameter is
            value = torch.empty_like(parameters[int(index)]).copy_(value)
        by_parameter.setdefault(int(index), {})[name] = value
    optimizer.load_state_dict(optimizer.state_dict() | {"state": by_parameter})
