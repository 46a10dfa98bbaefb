"""A whole federation in one process."""

from functools import partial

import numpy as np
import pandas as pd

from coverslip.core.errors import CoverslipError
from coverslip.federation.client import Client
from coverslip.federation.learner import NetworkLearner, flat_weights, load_flat, tensor_lengths
from coverslip.federation.messages import Transport
from coverslip.federation.rounds import Coordinator
from coverslip.federation.settings import FederationSettings
from coverslip.learning.progress import Progress
from coverslip.learning.trainer import Trainer


def in_process(clients: list[Client]) -> Transport:
    """Each client works when its reply is waited for."""
    return lambda message: {client.name: partial(client.answer, message) for client in clients}


def client_names(cases: pd.DataFrame, divide: list[int]) -> pd.Series:
    """Each case's client: its site, or a share of it where `divide` deals a large site's patients out in turn."""
    names = cases["site"].copy()
    largest_first = cases["site"].value_counts().sort_index().sort_values(ascending=False, kind="stable").index
    if len(divide) > len(largest_first):
        raise CoverslipError(f"federation.divide lists {len(divide)} sites, but the cohort has {len(largest_first)}")
    for site, shares in zip(largest_first, divide, strict=False):
        for _, rows in cases[cases["site"] == site].groupby("part"):
            turns = pd.factorize(rows["unit"], sort=True)[0] % shares
            names[rows.index] = [f"{site} {turn + 1}" for turn in turns]
    return names


def simulate(trainer: Trainer, cases: pd.DataFrame, settings: FederationSettings, progress: Progress) -> None:
    """Train by federation, and leave the kept weights in the trainer's network."""
    network, seed = trainer.network, trainer.settings.seed
    names, training = client_names(cases, settings.divide), cases["part"] == "train"
    clients = []
    for name in sorted(set(names)):
        rows = (np.flatnonzero((names == name) & part) for part in (training, ~training))
        clients.append(Client(name, NetworkLearner(trainer, *rows), settings, seed))
    secret = str(seed).encode()
    coordinator = Coordinator(in_process(clients), settings, tensor_lengths(network), trainer.task.validation, secret)
    coordinator.run(flat_weights(network), progress)
    load_flat(network, progress.kept())
