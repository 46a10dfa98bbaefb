"""Every rule across real processes, with an update of the default U-Net's shape."""

import os
import socket
import subprocess
import sys

import numpy as np
import pytest

from coverslip.config.federation import FederationSettings
from coverslip.core.fingerprints import LIBRARY
from coverslip.core.params import read_params
from coverslip.federation.learner import tensor_lengths
from coverslip.federation.messages import Message
from coverslip.federation.remote.keys import CoordinatorKeys, Members, make_keys
from coverslip.federation.remote.superlink import serving
from coverslip.federation.remote.transport import Sites
from coverslip.federation.rounds import Coordinator
from coverslip.federation.simulation import in_process
from coverslip.networks.description import Target
from coverslip.networks.network import Network
from coverslip.training.progress import Progress
from federation.remote import still_site
from project import ROOT
from small_runs import small

pytestmark = pytest.mark.distributed

NAMES = ["east", "west"]
RULES = ("fedavg", "rfa", "zeroing", "clipping", "compression", "secure_fixed", "secure_adaptive", "private")


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    keys = tmp_path_factory.mktemp("rules") / "keys"
    make_keys(keys, Members(sites=NAMES))
    environment = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": str(LIBRARY.parent)}
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        serving(listener, CoordinatorKeys.load(keys / "coordinator")) as link,
    ):
        command = [sys.executable, still_site.__file__, f"127.0.0.1:{listener.getsockname()[1]}"]
        processes = [subprocess.Popen([*command, keys / name], env=environment) for name in NAMES]
        yield (sites := Sites(link, timeout=300))
        sites.dismiss()
    assert [process.wait(300) for process in processes] == [0, 0]


@pytest.fixture(scope="module")
def lengths():
    network = read_params(ROOT / "params.yaml")["segmentation"]["train"]["network"] | {"pretrained": False}
    return tensor_lengths(Network.untrained("mask", Target(), small(network=network)))


@pytest.mark.parametrize("model", RULES)
def test_every_rule_gives_what_it_gives_in_one_process(sites, lengths, model):
    rule = read_params(ROOT / "params.yaml")["segmentation"]["models"][model]["federation"]
    told = {"rule": rule, "length": sum(lengths)}

    def after_a_round(transport):
        progress = Progress(small(epochs=1), "dice")
        figures = {"val_loss": 0, "val_dice": 0}
        rounds = Coordinator(transport, FederationSettings(**rule), lengths, lambda _: figures, b"")
        rounds.run({"parameters": np.zeros(sum(lengths), np.float32)}, progress)
        return progress.weights["parameters"]

    found = sites.persist(lambda: sites.ask(Message("rule", told)) and after_a_round(sites.send))
    assert found.any()
    assert np.array_equal(found, after_a_round(in_process([still_site.still_client(name, **told) for name in NAMES])))
