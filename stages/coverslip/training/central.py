"""Training with all the cases in one place."""

import numpy as np
import torch

from coverslip.hardware.tensors import Anywhere, Tensors, on_host
from coverslip.training.progress import Progress
from coverslip.training.trainer import Trainer


def train_centrally(trainer: Trainer, training: np.ndarray, validation: np.ndarray, progress: Progress) -> None:
    if progress.history:
        trainer.network.load(on_host(progress.weights))
        _restore(trainer.optimizer, progress.state)
    for epoch in progress.epochs():
        if trainer.settings.optimizer.reset:
            trainer.reset_optimizer()
        loss = trainer.train_epoch(training, epoch, progress.lr_factor())
        figures = trainer.task.validation(trainer.validate(validation))
        progress.record({"loss": loss} | figures, trainer.network.state_dict(), _state(trainer.optimizer))


def _state(optimizer: torch.optim.Optimizer) -> Tensors:
    by_parameter = optimizer.state_dict()["state"].items()
    return {f"{index}.{name}": value for index, kept in by_parameter for name, value in kept.items()}


def _restore(optimizer: torch.optim.Optimizer, state: Anywhere) -> None:
    parameters = optimizer.param_groups[0]["params"]
    by_parameter: dict[int, Tensors] = {}
    for key, saved in state.items():
        index, name = key.split(".")
        value = torch.as_tensor(saved)
        if value.ndim:  # a fused step needs its state laid out in memory as the parameter is
            value = torch.empty_like(parameters[int(index)]).copy_(value)
        by_parameter.setdefault(int(index), {})[name] = value
    optimizer.load_state_dict(optimizer.state_dict() | {"state": by_parameter})
