"""Which cases make up each batch, and how they reach the network."""

import math
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch.utils.data import DataLoader, Dataset

from coverslip.config.training import TrainSettings
from coverslip.core.arrays import Arrays, record_writer
from coverslip.core.parallel import CORES, thread_map
from coverslip.formats.features import is_feature_file
from coverslip.formats.images import case_image
from coverslip.networks.preparation import prepare_image
from coverslip.tasks.base.learning import Learning
from coverslip.training.augmentation import augmentation


class BatchPlan(NamedTuple):
    """One batch: its rows, and the seed of its augmentation (None for none)."""

    rows: np.ndarray
    seed: int | None


def epoch_rows(rows: np.ndarray, repeats: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """An epoch's shuffled rows. Each comes `repeats` times, a fraction being rounded up or down at random."""
    shuffled = random.permutation(rows)
    totals = np.floor(np.cumsum(repeats[shuffled]) + random.random()).astype(int)
    return random.permutation(np.repeat(shuffled, np.diff(totals, prepend=0)))


def in_batches(rows: np.ndarray, batch: int) -> list[np.ndarray]:
    """Batches of nearly equal length, as a last batch of one would upset BatchNorm."""
    return np.array_split(rows, math.ceil(len(rows) / batch)) if len(rows) else []


def store_prepared(cases: pd.DataFrame, task: type[Learning], settings: TrainSettings, file: Path) -> None:
    """Decode every case once into a file of (image, target) records, so that no cohort need fit in memory."""

    def prepared(case: Any) -> Arrays:
        if is_feature_file(case.image):
            return {"target": task.prepared_truth(case, (), settings.image)}
        rgb = case_image(case)
        image = {} if settings.network.on_features else {"image": prepare_image(rgb, settings.image)}
        return image | {"target": task.prepared_truth(case, rgb.shape, settings.image)}

    with record_writer(file, len(cases)) as write:
        for record in thread_map(prepared, list(cases.itertuples()), "preparing"):
            write(record)


class Batches(Dataset):
    """Prepared cases, a whole batch at a time. A batch depends on its plan alone, whichever worker makes it."""

    def __init__(self, file: Path, task: Learning) -> None:
        self.file = file
        self.task = task
        self.augment = augmentation(task.settings.augment)

    @cached_property
    def records(self) -> np.ndarray:
        return np.load(self.file, mmap_mode="r")

    def __getitem__(self, plan: BatchPlan) -> tuple[np.ndarray, np.ndarray]:
        images = self.records["image"][plan.rows]
        targets = self.records["target"][plan.rows]
        if plan.seed is not None:
            self.augment.set_random_seed(plan.seed)
            for index, image in enumerate(images):
                images[index], targets[index] = self.task.augmented(self.augment, image, targets[index])
        return images, targets


def worker_count(device: torch.device, processes: int) -> int:
    """None on a CPU, which has no core to spare."""
    return 0 if device.type == "cpu" else max(0, min(12, CORES // processes - 1))


class Loader:
    """Turns plans into tensors on the device, with one set of workers for every epoch and client."""

    def __init__(self, batches: Batches, device: torch.device, processes: int) -> None:
        self.device = device
        self.plans: list[BatchPlan] = []
        workers = worker_count(device, processes)
        self.torch_loader = DataLoader(
            batches,
            batch_size=None,
            sampler=self.plans,
            num_workers=workers,
            persistent_workers=workers > 0,
            pin_memory=device.type == "cuda",
            generator=torch.Generator(),  # or starting the workers would draw on the one that dropout uses
        )

    def __call__(self, plans: list[BatchPlan]) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        self.plans[:] = plans
        for images, targets in self.torch_loader:
            yield images.to(self.device, non_blocking=True), targets.to(self.device, non_blocking=True).float()
