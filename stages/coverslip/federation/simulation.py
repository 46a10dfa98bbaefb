"""A whole federation in one process."""

from functools import partial

import pandas as pd

from coverslip.config.federation import FederationSettings
from coverslip.federation.client import Client
from coverslip.federation.division import client_names
from coverslip.federation.flat import FlatWeights, vectors_of
from coverslip.federation.learner import NetworkLearner, load_flat, tensor_lengths
from coverslip.federation.messages import Transport
from coverslip.federation.private_steps import PrivateClient, PrivateCoordinator
from coverslip.federation.rounds import Coordinator
from coverslip.privacy.gradients import Patients
from coverslip.training.progress import Progress
from coverslip.training.trainer import Trainer, training_and_validation


def in_process(clients: list[Client] | list[PrivateClient]) -> Transport:
    """Each client works when its reply is waited for."""
    return lambda message: {client.name: partial(client.answer, message) for client in clients}


def simulate_privately(trainer: Trainer, cases: pd.DataFrame, settings: FederationSettings, progress: Progress) -> None:
    """A patient who was seen at two sites belongs to one client, or they would count twice in a step."""
    cases = cases[cases["part"].isin(["train", "validation"])]
    names = client_names(cases, settings.divide).groupby(cases["unit"]).transform("min")
    clients = [
        PrivateClient(name, Patients(trainer, own), training_and_validation(own)[1])
        for name, own in cases.groupby(names)
    ]
    PrivateCoordinator(in_process(clients), trainer.network).run(progress)


def simulate(trainer: Trainer, cases: pd.DataFrame, settings: FederationSettings, progress: Progress) -> None:
    """Train by federation, and leave the kept weights in the trainer's network."""
    network = trainer.network
    network.require_frozen_statistics()
    shared = FlatWeights(network)
    seed = trainer.settings.seed
    cases = cases[cases["part"].isin(["train", "validation"])]
    clients = [
        Client(name, NetworkLearner(trainer, *training_and_validation(own), shared), settings, seed, outgoing=dict)
        for name, own in cases.groupby(client_names(cases, settings.divide))
        if (own["part"] == "train").any()  # an update of zeros would still drag the adaptive bounds
    ]
    secret = str(seed).encode()
    lengths = tensor_lengths(network)
    coordinator = Coordinator(in_process(clients), settings, lengths, trainer.task.validation, secret, outgoing=dict)
    coordinator.run(vectors_of(network), progress)
    load_flat(network, progress.kept())
