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

from coverslip.cohort.images import read_image, read_mask
from coverslip.core.arrays import Arrays, record_writer
from coverslip.core.parallel import CORES, each
from coverslip.learning.augmentation import augmentation
from coverslip.learning.preparation import prepare_image, prepare_mask
from coverslip.learning.settings import ImageSettings, TrainSettings


class Order(NamedTuple):
    """One batch: its rows, and the seed of its augmentation (None for none)."""

    rows: np.ndarray
    seed: int | None


def drawn(rows: np.ndarray, repeats: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """An epoch's shuffled rows. Each comes `repeats` times, a fraction being rounded up or down at random."""
    shuffled = random.permutation(rows)
    totals = np.floor(np.cumsum(repeats[shuffled]) + random.random()).astype(int)
    return random.permutation(np.repeat(shuffled, np.diff(totals, prepend=0)))


def in_batches(rows: np.ndarray, batch: int) -> list[np.ndarray]:
    """Batches of nearly equal length, as a last batch of one would upset BatchNorm."""
    return np.array_split(rows, math.ceil(len(rows) / batch)) if len(rows) else []


def store_prepared(cases: pd.DataFrame, settings: ImageSettings, file: Path) -> None:
    """Decode every case once into a file of (image, target) records, so that no cohort need fit in memory."""

    def prepared(case: Any) -> Arrays:
        rgb = read_image(case.image)
        masked = "masks" in cases
        target = prepare_mask(read_mask(case.masks, rgb.shape), settings) if masked else np.array(case.label, "f4")
        return {"image": prepare_image(rgb, settings), "target": target}

    with record_writer(file, len(cases)) as write:
        for record in each(prepared, list(cases.itertuples()), "preparing"):
            write(record)


class Batches(Dataset):
    """Prepared cases, a whole batch at a time. A batch depends on its order alone, whichever worker makes it."""

    def __init__(self, file: Path, settings: TrainSettings) -> None:
        self.file = file
        self.augment = augmentation(settings.augment)

    @cached_property
    def records(self) -> np.ndarray:
        return np.load(self.file, mmap_mode="r")

    def __getitem__(self, order: Order) -> tuple[np.ndarray, np.ndarray]:
        images, targets = self.records["image"][order.rows], self.records["target"][order.rows]
        if order.seed is not None:
            self.augment.set_random_seed(order.seed)
            for index, image in enumerate(images):
                if targets.ndim == 1:
                    images[index] = self.augment(image=image)["image"]
                else:
                    changed = self.augment(image=image, mask=targets[index])
                    images[index], targets[index] = changed["image"], changed["mask"]
        return images, targets


class Feed:
    """Turns orders into tensors on the device, with one set of workers for every epoch and client."""

    def __init__(self, batches: Batches, device: torch.device, processes: int) -> None:
        self.device = device
        self.orders: list[Order] = []
        workers = 0 if device.type == "cpu" else min(12, CORES // processes - 1)  # a CPU has no core to spare
        self.loader = DataLoader(
            batches,
            batch_size=None,
            sampler=self.orders,
            num_workers=max(workers, 0),
            persistent_workers=workers > 0,
            pin_memory=device.type == "cuda",
        )

    def __call__(self, orders: list[Order]) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        self.orders[:] = orders
        for images, targets in self.loader:
            yield images.to(self.device, non_blocking=True), targets.to(self.device, non_blocking=True).float()
