"""Train one model on a split cohort, centrally or by simulated federation."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from coverslip.core.errors import CoverslipError
from coverslip.federation.privacy import privacy_report
from coverslip.federation.settings import ModelSettings
from coverslip.federation.simulation import simulate
from coverslip.learning import ranks
from coverslip.learning.batches import store_prepared
from coverslip.learning.central import train_centrally
from coverslip.learning.networks import Network
from coverslip.learning.progress import Progress
from coverslip.learning.trainer import Trainer

PREPARED = "prepared.npy"


def training_cases(cases: pd.DataFrame, sites: list[str]) -> pd.DataFrame:
    """The training and validation cases of `sites`, or of all sites. No other case reaches training."""
    cases = cases[cases["part"].isin(["train", "validation"])]
    if sites:
        known = sorted(set(cases["site"]))
        names = {str(place): site for place, site in enumerate(known, 1)} | {site: site for site in known}
        if unknown := [site for site in sites if site not in names]:
            raise CoverslipError(f"sites: {unknown[0]} is not among the training sites ({', '.join(known)})")
        cases = cases[cases["site"].isin([names[site] for site in sites])]
    if cases["part"].nunique() < 2:
        raise CoverslipError(f"sites: {', '.join(sites)} lacks training or validation cases")
    return cases.reset_index(drop=True)


def prepare(cases: pd.DataFrame, settings: ModelSettings, folder: Path) -> None:
    if not (folder / PREPARED).exists():
        store_prepared(cases, settings.image, folder / PREPARED)


def train(network: Network, cases: pd.DataFrame, settings: ModelSettings, folder: Path) -> list[dict[str, float]]:
    """Train `network` in place on the cases prepared in `folder`, resuming if it can, and return the curves."""
    trainer = Trainer(network, cases, folder / PREPARED)
    checkpoint = folder / "checkpoint.safetensors"
    resumed = Progress.resumed(settings, network.task.metric, checkpoint) if ranks.RANK == 0 else None
    progress = ranks.from_first(resumed)
    assert progress
    if ranks.RANK:
        progress = replace(progress, checkpoint=None)
    if settings.federation:
        simulate(trainer, cases, settings.federation, progress)
    else:
        training = cases["part"] == "train"
        train_centrally(trainer, np.flatnonzero(training), np.flatnonzero(~training), progress)
        network.load(progress.kept())
    return progress.history


def training_facts(history: list[dict[str, float]], settings: ModelSettings, simulated: bool) -> dict[str, Any]:
    """What the metrics say of the run itself."""
    facts: dict[str, Any] = {"epochs": len(history)}
    if settings.federation:
        facts["bytes_sent"] = sum(row["bytes_up"] + row["bytes_down"] for row in history)
        if settings.federation.privacy:
            facts |= privacy_report(settings.federation.privacy, len(history), simulated)
    return facts
