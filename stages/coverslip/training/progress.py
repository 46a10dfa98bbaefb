"""How far a run has come, central or federated: its curves, its best weights and its checkpoint."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import torch

from coverslip.config.training import TrainSettings
from coverslip.core.arrays import Arrays, read_arrays, read_facts, write_arrays
from coverslip.core.errors import CoverslipError
from coverslip.hardware.tensors import Anywhere, on_host
from coverslip.training.schedules import plateau_factor


@dataclass
class Progress:
    """Tensors stay on their device, and are copied to the host only for a checkpoint."""

    settings: TrainSettings
    metric: str
    checkpoint: Path | None = None  # None for a process that neither prints nor saves
    history: list[dict[str, float]] = field(default_factory=list)
    weights: Anywhere = field(default_factory=dict)  # after the latest epoch
    state: Anywhere = field(default_factory=dict)  # whatever else the driver needs to go on
    best: Anywhere = field(default_factory=dict)
    saved_at: float = field(default_factory=time.monotonic)

    @classmethod
    def resumed(cls, settings: TrainSettings, metric: str, checkpoint: Path) -> Self:
        """From `checkpoint` if it exists, and otherwise from the start."""
        if not checkpoint.exists():
            return cls(settings, metric, checkpoint)
        groups: dict[str, Any] = {}
        for key, array in read_arrays(checkpoint).items():
            group, name = key.split("/", 1)
            groups.setdefault(group, {})[name] = array
        history = read_facts(checkpoint)
        print(f"resuming after epoch {len(history)}", flush=True)
        return cls(settings, metric, checkpoint, history, **groups)

    def epochs(self) -> Iterator[int]:
        """The epochs still to run, counted from 0. Each must be recorded before the next is asked for."""
        while len(self.history) < self.settings.epochs and self._stalled() < (self.settings.patience or math.inf):
            yield len(self.history)

    def lr_factor(self) -> float:
        return plateau_factor([row["val_loss"] for row in self.history], self.settings.schedule)

    def record(self, figures: dict[str, float], weights: Anywhere, state: Anywhere) -> None:
        epoch = len(self.history) + 1
        if not all(map(math.isfinite, figures.values())):
            raise CoverslipError(f"training diverged in epoch {epoch}: lower train.optimizer.lr")
        self.history.append({"epoch": epoch} | figures)
        self.weights = weights
        self.state = state
        if self.settings.keep == "best" and not self._stalled():
            self.best = {name: torch.as_tensor(values).clone() for name, values in weights.items()}
        if self.checkpoint:
            self._save_if_due(self.checkpoint)
            shown = "  ".join(f"{name} {value:.4g}" for name, value in figures.items())
            print(f"epoch {epoch}/{self.settings.epochs}  {shown}", flush=True)

    def kept(self) -> Arrays:
        """The weights that the run ends with."""
        return on_host(self.best or self.weights)

    def _stalled(self) -> int:
        """Epochs since the best one."""
        scores = [row[f"val_{self.metric}"] for row in self.history]
        return len(scores) - 1 - scores.index(max(scores)) if scores else 0

    def _save_if_due(self, file: Path) -> None:
        if time.monotonic() - self.saved_at >= self.settings.checkpoint_seconds:
            groups = {"weights": self.weights, "state": self.state, "best": self.best}.items()
            tensors = {f"{group}/{name}": values for group, members in groups for name, values in members.items()}
            write_arrays(file, on_host(tensors), self.history)
            self.saved_at = time.monotonic()
