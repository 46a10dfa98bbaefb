"""What training does for a GPU's sake, as far as a CPU can show it."""

import numpy as np
import pytest
import torch

from coverslip.core.errors import CoverslipError
from coverslip.federation.flat import FlatWeights
from coverslip.hardware.devices import choose_device
from coverslip.networks.network import Network
from coverslip.training import batches
from coverslip.training.fit import PREPARED
from coverslip.training.trainer import Trainer, training_and_validation
from small_runs import SIX, distance, prepared_cases, small, trained

SITES = ("a", "b", "c")
CENTRAL_AND_FEDERATED = pytest.mark.parametrize(
    "federation", [None, {"server_momentum": 0.5, "clipping": True}], ids=str
)


def trainer_of(folder, settings):
    cases = prepared_cases(folder, settings)
    return Trainer(Network.untrained("mask", SIX, settings), cases, folder / PREPARED), *training_and_validation(cases)


@CENTRAL_AND_FEDERATED
def test_weights_reach_the_host_only_for_a_checkpoint_and_at_the_end(federation, tmp_path, monkeypatch):
    to_numpy = torch.Tensor.numpy

    def copies(name, **changes):
        """Of tensors larger than a batch of masks."""
        sizes = []
        monkeypatch.setattr(
            torch.Tensor, "numpy", lambda self, **how: sizes.append(self.numel()) or to_numpy(self, **how)
        )
        trained(tmp_path / name, small(federation=federation, keep="best", **changes), sites=SITES)
        return sum(size > 4 * 32 * 32 for size in sizes)

    at_the_end = copies("one", epochs=1, checkpoint_seconds=3600)
    assert copies("three", checkpoint_seconds=3600) == at_the_end < copies("saved")


def test_flat_parameters_are_the_networks_own_memory():
    network = Network.untrained("mask", SIX, small())
    before = {name: array.copy() for name, array in network.weights().items()}
    strides = [parameter.stride() for parameter in network.parameters()]
    flat = FlatWeights(network)
    assert distance(network.weights(), before) == 0
    assert [parameter.stride() for parameter in network.parameters()] == strides
    flat.parameters.fill_(7)
    assert all((parameter == 7).all() for parameter in network.parameters())


@pytest.mark.parametrize("name", ["adamw", "sgd"])
def test_a_reset_optimizer_is_a_new_one(name, tmp_path):
    (used, rows, _), (new, *_) = (trainer_of(tmp_path / each, small(optimizer={"name": name})) for each in "ab")
    used.train_epoch(rows, 0)
    new.network.load(used.network.weights())
    used.reset_optimizer()
    assert used.train_epoch(rows, 1) == new.train_epoch(rows, 1)
    assert distance(used.network.weights(), new.network.weights()) == 0


def test_batches_padded_to_one_length_train_and_validate_as_unpadded_ones(tmp_path):
    settings = small(batch=5, optimizer={"name": "sgd"})
    (plain, rows, validation), (padded, *_) = (trainer_of(tmp_path / each, settings) for each in "ab")
    padded.padded_to, lengths = 5, set()
    padded.network.register_forward_pre_hook(lambda _, inputs: lengths.add(len(inputs[0])))
    assert padded.train_epoch(rows, 0) == pytest.approx(plain.train_epoch(rows, 0))
    assert distance(padded.network.weights(), plain.network.weights()) < 1e-6
    for own in (validation, np.zeros(0, int)):
        assert padded.validate(own) == pytest.approx(plain.validate(own), rel=1e-4)
    assert lengths == {5}


@CENTRAL_AND_FEDERATED
def test_loader_workers_change_nothing(federation, tmp_path, monkeypatch):
    settings = small(federation=federation, loss={"name": "cross_entropy"}, network={"dropout": 0.3}, epochs=2)
    weights, history = trained(tmp_path / "alone", settings, "classes", sites=SITES)
    monkeypatch.setattr(batches, "worker_count", lambda *_: 2)
    helped_weights, helped_history = trained(tmp_path / "helped", settings, "classes", sites=SITES)
    assert helped_history == history
    assert distance(helped_weights, weights) == 0


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Stands in for a machine with a GPU: the driver's tool, and what torch says of itself there."""

    def has(listed, cuda="13.0", available=False):
        tool = tmp_path / "nvidia-smi"
        tool.write_text(f"#!/bin/sh\necho '{listed}'\n")
        tool.chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: available)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (7, 0))
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90a", "sm_120", "compute_120"])

    return has


@pytest.mark.parametrize(
    ("listed", "build", "words"),
    [
        ("Tesla V100, 7.0, 580.65.06", {"available": True}, "Tesla V100: it has no kernels.*==2.14.1 .*cu126$"),
        ("NVIDIA A100, 8.0, 535.104.05", {}, "needs driver 580 or later, and this one is 535.*cu126$"),
        ("NVIDIA RTX 4070, 8.9, 581.29", {"cuda": None}, "built without CUDA.*cu132$"),
        ("NVIDIA RTX 5090, 12.0, 570.86", {}, "Install NVIDIA's driver 580"),
        ("NVIDIA H100, 9.0, 580.65.06", {}, "cannot start CUDA"),
        ("No devices were found", {}, "has no such device"),
    ],
)
def test_a_gpu_that_torch_cannot_use_is_named_with_its_remedy(machine, listed, build, words):
    machine(listed, **build)
    assert choose_device("auto").type == "cpu"
    with pytest.raises(CoverslipError, match=words):
        choose_device("cuda")


def test_training_says_where_it_runs_and_why_not_on_the_gpu(machine, tmp_path, capsys, monkeypatch):
    machine("NVIDIA A100, 8.0, 535.104.05")
    trainer_of(tmp_path / "shown", small(device="auto"))
    assert capsys.readouterr().out.startswith("training on cpu in float32\nnote: torch")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    trainer_of(tmp_path / "hidden", small(device="auto"))
    assert capsys.readouterr().out == "training on cpu in float32\n"
