import tracemalloc
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from coverslip.config.federation import FederationSettings
from coverslip.federation.client import Client
from coverslip.federation.division import client_names
from coverslip.federation.rounds import Coordinator
from coverslip.federation.simulation import in_process
from coverslip.training.progress import Progress
from small_runs import small


@dataclass
class Steady:
    """Always moves every parameter by the same step."""

    step: float
    examples: int = 1

    def train(self, weights, epoch, lr_factor, proximal):
        return np.full_like(weights["parameters"], self.step), 1.0

    def validate(self, weights):
        return {"cases": 1.0, "first": float(weights["parameters"][0])}


def federated(steps, length=1, rounds=3, order=1, **chosen):
    settings, progress = FederationSettings(**chosen), Progress(small(epochs=rounds), "dice")
    clients = [Client(f"site {index}", Steady(step), settings, 0, outgoing=dict) for index, step in enumerate(steps)]
    loop = Coordinator(
        in_process(clients[::order]),
        settings,
        [length],
        lambda sums: {"val_loss": 0, "val_dice": sums["first"] / sums["cases"]},
        b"",
        outgoing=dict,
    )
    loop.run({"parameters": np.zeros(length, np.float32)}, progress)
    return progress


def test_the_server_steps_with_its_rate_and_momentum_and_validates_every_round():
    history = federated([0, 2], server_lr=2, server_momentum=0.5).history
    assert [row["val_dice"] for row in history] == [2, 2 + 3, 2 + 3 + 3.5]


def test_the_order_in_which_clients_answer_changes_nothing():
    steps = [1, 1e8, -1e8]  # in float32, their sum depends on the order
    assert federated(steps).history == federated(steps, order=-1).history


def test_the_bytes_sent_are_counted():
    plain, compressed = (federated([1, 2], 100_000, 1, compression=each).history[0] for each in (False, True))
    assert plain["bytes_up"] == pytest.approx(2 * 400_000, rel=0.01)
    assert compressed["bytes_up"] == pytest.approx(2 * 100_000, rel=0.01)


def test_privacy_noise_is_fresh_every_round():
    values = [row["val_dice"] for row in federated([0, 0], rounds=12, privacy={"noise": 1}).history]
    assert set(np.sign(np.diff(values))) == {-1, 1}


@pytest.mark.parametrize("chosen", [{}, {"secure_sum": {}}, {"compression": True, "clipping": True}], ids=str)
def test_memory_stays_flat_as_clients_are_added(chosen):
    def peak(clients):
        tracemalloc.start()
        federated([1] * clients, 250_000, 1, **chosen)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(2)  # the first run also pays for imports
    assert peak(20) < 1.1 * peak(4)


@pytest.mark.parametrize(("divide", "clients"), [([], 3), ([2, 2], 5), ([3, 3], 7)])
def test_the_largest_sites_are_divided_by_patient(divide, clients):
    site = np.repeat(["a", "b", "c"], [60, 12, 36])
    cases = pd.DataFrame({"site": site, "unit": np.arange(len(site)) // 2, "part": "train"})
    names = client_names(cases, divide)
    assert names.nunique() == clients
    assert set(names[site == "b"]) == {"b"}
    assert (names.groupby(cases["unit"]).nunique() == 1).all()
