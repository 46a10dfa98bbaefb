"""Private training with all the cases in one place."""

import pandas as pd

from coverslip.privacy.descent import descend
from coverslip.privacy.gradients import Patients
from coverslip.training.progress import Progress
from coverslip.training.trainer import Trainer, training_and_validation


def train_privately(trainer: Trainer, cases: pd.DataFrame, progress: Progress) -> None:
    patients = Patients(trainer, cases)
    _, validation = training_and_validation(cases)

    def validated() -> dict[str, float]:
        return trainer.task.validation(trainer.validate(validation))

    descend(trainer.network, lambda _: patients.noisy_sum(), validated, progress)
