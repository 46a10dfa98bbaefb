"""Training with all the cases in one place."""

import numpy as np

from coverslip.hardware.tensors import on_host
from coverslip.training.optimizers import restore, state_of
from coverslip.training.progress import Progress
from coverslip.training.trainer import Trainer


def train_centrally(trainer: Trainer, training: np.ndarray, validation: np.ndarray, progress: Progress) -> None:
    if progress.history:
        trainer.network.load(on_host(progress.weights))
        restore(trainer.optimizer, progress.state)
    for epoch in progress.epochs():
        if trainer.settings.optimizer.reset:
            trainer.reset_optimizer()
        loss = trainer.train_epoch(training, epoch, progress.lr_factor())
        figures = trainer.task.validation(trainer.validate(validation))
        progress.record({"loss": loss} | figures, trainer.network.state_dict(), state_of(trainer.optimizer))
