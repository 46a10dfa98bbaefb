"""Train one model on a split cohort, centrally or by simulated federation."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from coverslip.cohort.cases import ModelFacts
from coverslip.config.federation import ModelSettings
from coverslip.hardware import ranks
from coverslip.networks.network import Network
from coverslip.privacy.accounting import privacy_facts
from coverslip.privacy.central import train_privately
from coverslip.tasks import part_class, task_named
from coverslip.tasks.base.learning import Learning
from coverslip.training.batches import store_prepared
from coverslip.training.central import train_centrally
from coverslip.training.progress import Progress
from coverslip.training.trainer import Trainer, training_and_validation

PREPARED = "prepared.npy"


def prepare(task: str, cases: pd.DataFrame, settings: ModelSettings, folder: Path) -> None:
    if not (folder / PREPARED).exists():
        store_prepared(cases, part_class(task, Learning), settings, folder / PREPARED)


def train(
    network: Network, cases: pd.DataFrame, settings: ModelSettings, folder: Path, name: str = "checkpoint"
) -> list[dict[str, float]]:
    """Train `network` in place on the cases prepared in `folder`, resuming if it can, and return the curves."""
    trainer = Trainer(network, cases, folder / PREPARED)
    curve = task_named(network.description.task).curve
    checkpoint = folder / f"{name}.safetensors"
    progress = ranks.from_first(Progress.resumed(settings, curve, checkpoint) if ranks.RANK == 0 else None)
    assert progress
    if ranks.RANK:
        progress = replace(progress, checkpoint=None)
    if settings.federation:
        from coverslip.federation.simulation import simulate, simulate_privately  # no central model may depend on it

        (simulate_privately if settings.privacy else simulate)(trainer, cases, settings.federation, progress)
    elif settings.privacy:
        train_privately(trainer, cases, progress)
    else:
        train_centrally(trainer, *training_and_validation(cases), progress)
        network.load(progress.kept())
    return progress.history


def training_facts(
    cohort: ModelFacts, histories: list[list[dict[str, float]]], settings: ModelSettings, simulated: bool
) -> dict[str, Any]:
    """What the metrics say of the run itself, from each network's history."""
    facts: dict[str, Any] = {"epochs": max(map(len, histories))}
    facts |= part_class(cohort.task, Learning).choices(histories, settings)
    if settings.privacy:
        facts |= privacy_facts(settings.privacy, settings.epochs, cohort.counted)
    if settings.federation:
        from coverslip.federation.privacy import privacy_report

        facts["bytes_sent"] = sum(row["bytes_up"] + row["bytes_down"] for history in histories for row in history)
        if settings.federation.privacy:
            facts |= privacy_report(settings.federation.privacy, facts["epochs"], simulated)
    return facts


def curves_csv(history: list[dict[str, float]]) -> bytes:
    """Private training has no loss, but `dvc plots` needs the column."""
    curves = pd.DataFrame(history)
    return curves.reindex(columns=dict.fromkeys(["epoch", "loss", *curves])).round(6).to_csv(index=False).encode()
