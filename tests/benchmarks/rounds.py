"""A simulated round with no training in it: 3 clients and the published U-Net's 31 million parameters."""

from functools import partial
from types import SimpleNamespace

import numpy as np
from timing import best_in_turn

import coverslip.federation.remote  # noqa: F401  # switches off Flower's telemetry
from coverslip.config.federation import FederationSettings
from coverslip.federation.client import Client
from coverslip.federation.flat import FlatWeights, vectors_of
from coverslip.federation.learner import NetworkLearner, tensor_lengths
from coverslip.federation.rounds import Coordinator
from coverslip.federation.simulation import in_process
from coverslip.networks.description import Target
from coverslip.networks.network import Network
from coverslip.training.progress import Progress
from small_runs import small

EXAMPLES, ROUNDS, REPEATS = (624, 130, 450), 5, 5
SETTINGS = small(epochs=ROUNDS, network={"name": "unet"})


def ours(network, start, learners):
    plain = FederationSettings()
    clients = [Client(str(index), learner, plain, 0, outgoing=dict) for index, learner in enumerate(learners)]
    loop = Coordinator(
        in_process(clients), plain, tensor_lengths(network), lambda _: {"val_loss": 0, "val_dice": 0}, b"", dict
    )
    loop.run(start, Progress(SETTINGS, "dice"))


def bare_numpy(parameters, updates):
    mean = np.zeros_like(parameters)
    for update, examples in zip(updates, EXAMPLES, strict=True):
        mean += examples / sum(EXAMPLES) * update
    return parameters + mean


def with_flower(network):
    """As its PyTorch examples do it: each client loads the weights to train and to validate, and returns its own."""
    from flwr.app import ArrayRecord, MetricRecord, RecordDict
    from flwr.serverapp.strategy.strategy_utils import aggregate_arrayrecords

    start = ArrayRecord(network.state_dict())

    def one_round():
        replies = []
        for examples in EXAMPLES:
            network.load_state_dict(start.to_torch_state_dict())
            replies.append(
                RecordDict({"arrays": ArrayRecord(network.state_dict()), "count": MetricRecord({"n": examples})})
            )
        mean = aggregate_arrayrecords(replies, "n")
        for _ in EXAMPLES:
            network.load_state_dict(mean.to_torch_state_dict())

    return one_round


def measure(scratch):
    network = Network.untrained("mask", Target(), SETTINGS)
    shared = FlatWeights(network)
    start = vectors_of(network)
    parameters = start["parameters"].numpy().copy()
    updates = [parameters * factor for factor in (0.1, 0.2, 0.3)]
    idle = {"train_epoch": lambda *_: 0, "validate": lambda _: {"cases": 1.0}, "reset_optimizer": lambda: None}
    trainer = SimpleNamespace(network=network, repeats=np.ones(1000), **idle)
    learners = [NetworkLearner(trainer, np.arange(examples), np.arange(1), shared) for examples in EXAMPLES]
    works = {
        "ours": partial(ours, network, start, learners),
        "a bare NumPy weighted sum": partial(bare_numpy, parameters, updates),
        "Flower, in one process": with_flower(Network.untrained("mask", Target(), SETTINGS)),
    }
    times = best_in_turn(works, REPEATS)
    a_round = times.pop("ours") / ROUNDS
    for yardstick, seconds in times.items():
        yield "a round, with weights in and out of the network", a_round, yardstick, seconds
