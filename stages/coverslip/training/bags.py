"""Batches for a network on features. Each bag is read from its own file, so no cohort is copied."""

from pathlib import Path

import numpy as np
import pandas as pd

from coverslip.formats.features import read_bag
from coverslip.tasks.base.learning import Learning
from coverslip.training.batches import Batches, BatchPlan

MOST_HELD_BYTES = 2**30  # of bags, in each process that loads them


class BagBatches(Batches):
    def __init__(self, file: Path, task: Learning, bags: list[str]) -> None:
        super().__init__(file, task)
        self.files = bags
        self.held: dict[int, np.ndarray] = {}
        self.held_bytes = 0

    def __getitem__(self, plan: BatchPlan) -> tuple[np.ndarray, np.ndarray]:
        """Bags are padded with zeros to the longest."""
        random = None if plan.seed is None else np.random.default_rng(plan.seed)
        bags = [self._some_tiles(self._bag(row), random) for row in plan.rows]
        batch = np.zeros((len(bags), max(map(len, bags)), bags[0].shape[1]), np.result_type(*bags))
        for padded, bag in zip(batch, bags, strict=True):
            padded[: len(bag)] = bag
        return batch, self.records["target"][plan.rows]

    def _bag(self, row: int) -> np.ndarray:
        if row in self.held:
            return self.held[row]
        features = read_bag(self.files[row]).features
        if self.held_bytes + features.nbytes <= MOST_HELD_BYTES:
            self.held[row] = features
            self.held_bytes += features.nbytes
        return features

    def _some_tiles(self, bag: np.ndarray, random: np.random.Generator | None) -> np.ndarray:
        """A random choice for training, and an even one for validation."""
        settings = self.task.settings
        if not settings.network.pools_tiles:
            return bag
        kept = len(bag) if random is None else max(1, round(len(bag) * (1 - settings.augment.drop_tiles)))
        kept = min(kept, settings.augment.most_tiles)
        return bag[np.arange(kept) * len(bag) // kept if random is None else random.choice(len(bag), kept, False)]


def batches_of(prepared: Path, task: Learning, cases: pd.DataFrame) -> Batches:
    if task.settings.network.on_features:
        return BagBatches(prepared, task, list(cases["bag"]))
    return Batches(prepared, task)
