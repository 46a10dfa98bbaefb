"""Train a model's networks in turn: one for each fold, or just one. A killed run goes on at the fold it had reached."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd

from coverslip.cohort.cases import Cohort, seen_in_training
from coverslip.config.federation import ModelSettings
from coverslip.core.arrays import Arrays, read_arrays, read_facts, write_arrays
from coverslip.hardware import ranks
from coverslip.networks.description import Description
from coverslip.networks.network import Network
from coverslip.training.fit import train

History = list[dict[str, float]]


@dataclass(frozen=True)
class Trained:
    description: Description
    weights: Arrays
    history: History

    def save(self, file: Path) -> None:
        write_arrays(file, self.weights, {"description": self.description.model_dump(), "history": self.history})

    @classmethod
    def load(cls, file: Path) -> Self:
        facts = read_facts(file)
        return cls(Description(**facts["description"]), read_arrays(file), facts["history"])


def on_shared_rows(folds: list[Cohort], sites: list[str]) -> list[Cohort]:
    """Each fold's cohort on the cases that any of them trains or validates on, so that these are prepared once."""
    rows = sorted({row for fold in folds for row in seen_in_training(fold.cases, sites).index})
    return [Cohort(fold.cases.loc[rows].reset_index(drop=True), fold.facts) for fold in folds]


def train_each(folds: list[Cohort], settings: ModelSettings, folder: Path) -> list[Trained]:
    if len(folds) == 1:
        return [_trained(folds[0], settings, folder, "checkpoint")]
    return [_trained_once(fold, index, len(folds), settings, folder) for index, fold in enumerate(folds)]


def _trained_once(fold: Cohort, index: int, count: int, settings: ModelSettings, folder: Path) -> Trained:
    file = folder / f"fold-{index}.safetensors"
    done = ranks.from_first(Trained.load(file) if ranks.RANK == 0 and file.exists() else None)
    if ranks.RANK == 0:
        print(f"fold {index + 1}/{count}{' is already trained' if done else ''}", flush=True)
    if done:
        return done
    trained = _trained(fold, settings, folder, f"checkpoint-{index}")
    if ranks.RANK == 0:
        trained.save(file)
    return trained


def _trained(cohort: Cohort, settings: ModelSettings, folder: Path, checkpoint: str) -> Trained:
    network = Network.for_cohort(cohort, settings)
    history = train(network, cohort.cases, settings, folder, checkpoint)
    return Trained(network.description, network.weights(), history)


def mean_curves(histories: list[History]) -> History:
    """Each epoch's figures, averaged over the folds that ran that long."""
    if len(histories) == 1:
        return histories[0]
    return pd.concat(map(pd.DataFrame, histories)).groupby("epoch", as_index=False).mean().to_dict("records")
