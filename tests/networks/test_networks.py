import json

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

from coverslip.checks.parameters import check_study
from coverslip.config.federation import ModelSettings
from coverslip.core.errors import CoverslipError
from coverslip.core.params import read_params
from coverslip.core.settings import merged
from coverslip.inference.runner import Runner
from coverslip.networks.description import Target
from coverslip.networks.network import Network
from coverslip.training.fit import PREPARED
from coverslip.training.trainer import Trainer
from project import ROOT, STUDIES, call
from small_runs import SIX, prepared_cases, small, trained

THREE = Target(classes=list("012"))
PRESETS = {
    name: merged(read_params(ROOT / "params.yaml"), read_params(ROOT / f"presets/{name}.yaml"))
    for name in ("laptop", "gpu", "published")
}
# Federated models differ from the central one only in their rules.
MODELS = [
    (preset, study, model)
    for preset, params in PRESETS.items()
    for study in STUDIES
    for model in (params[study]["run"] if study != "segmentation" else ["central"])
]


def untrained(preset, study, model):
    """With random weights and small images, which change no layer."""
    params = PRESETS[preset][study]
    cheap = {"network": {"pretrained": False}, "image": {"pixels": 64}, "device": "cpu"}
    return Network.untrained(
        params["task"], SIX, ModelSettings.of(study, model, merged(params["train"], cheap), params["models"])
    )


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_is_valid(preset):
    for study in STUDIES:
        params = PRESETS[preset][study]
        check_study(study, params | {"run": list(params["models"])} if preset == "laptop" else params)


def test_the_published_preset_holds_28_segmentation_runs():
    assert len(set(PRESETS["published"]["segmentation"]["run"])) == 28


@pytest.mark.parametrize(("preset", "study", "model"), MODELS)
def test_every_presets_networks_take_a_step(preset, study, model, tmp_path):
    network = untrained(preset, study, model)
    trainer = Trainer(
        network, prepared_cases(tmp_path, network.settings, network.description.task, 2), tmp_path / PREPARED
    )
    *_, last = network.parameters()
    before = last.detach().clone()
    assert np.isfinite(trainer.train_epoch(np.arange(2), 1))
    assert not last.equal(before)
    assert all(parameter.grad is not None and parameter.isfinite().all() for parameter in network.parameters())


@pytest.mark.parametrize(("model", "parameters"), [("efficientnet_b3", 852_737), ("densenet169", 918_273)])
def test_the_published_heads_have_the_published_sizes(model, parameters):
    assert count(untrained("published", "cellularity", model).body.head) == parameters


def test_the_published_unet_has_31_million_parameters():
    assert round(count(untrained("published", "segmentation", "central")), -5) == 31_000_000


@pytest.mark.parametrize("name", ["test_efficientnet", "test_convnext", "test_mambaout"])
def test_other_timm_encoders_make_a_unet(name):
    network = Network.untrained("mask", Target(), small(network={"name": name}, image={"pixels": 72}))
    assert network(torch.zeros(2, 72, 72, 1))["lesion"].shape == (2, 72, 72)


def test_a_plain_vit_draws_finer_than_its_patches(tmp_path):
    """Its four places could not outline a square that lies anywhere."""
    _, history = trained(tmp_path, small(network={"name": "test_vit"}, epochs=12))
    assert history[-1]["val_resized_dice"] > 0.9


@pytest.fixture
def local_folder(tmp_path, monkeypatch):
    """Saves a checkpoint in networks/mine, and returns the settings that name it."""
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "networks/mine").mkdir(parents=True)

    def save(network, weights):
        save_file(weights, folder / "model.safetensors")
        config = {"architecture": network.pretrained_cfg["architecture"], "pretrained_cfg": network.pretrained_cfg}
        (folder / "config.json").write_text(json.dumps(config))
        return small(network={"name": "local-dir:networks/mine", "pretrained": True}, image={"grey": False})

    return save


@pytest.mark.parametrize(("task", "loss"), [("mask", "dice"), ("grades", "cross_entropy")])
def test_a_pretrained_backbone_takes_its_share_of_each_step(local_folder, tmp_path, task, loss):
    mine = timm.create_model("test_resnet")
    settings = local_folder(mine, mine.state_dict()).model_dump()

    def step(share):
        optimizer = {"name": "sgd", "lr": 1, "backbone_share": share}
        network = Network.untrained(
            task, THREE, small(**merged(settings, {"optimizer": optimizer, "loss": {"name": loss}}))
        )
        before = [parameter.detach().clone() for parameter in network.parameters()]
        cases = prepared_cases(tmp_path, network.settings, task, 2)
        Trainer(network, cases, tmp_path / PREPARED).train_epoch(np.arange(2), 0)
        return [(now - then).norm().item() for now, then in zip(network.parameters(), before, strict=True)]

    whole, shared = step(1), step(0.25)
    assert shared[0] == pytest.approx(0.25 * whole[0], rel=0.01)
    assert shared[-1] == whole[-1] > 0


def test_a_local_folder_gives_its_weights_and_is_not_needed_again(local_folder, tmp_path):
    mine = timm.create_model("test_resnet")
    network = Network.untrained("grades", THREE, local_folder(mine, mine.state_dict()))
    assert next(network.parameters()).equal(next(mine.parameters()))
    (tmp_path / "networks").rename(tmp_path / "gone")
    assert count(Network(network.description).load(network.weights())) == count(network)


@pytest.mark.parametrize("task", ["grades", "mask"])
@pytest.mark.parametrize(("name", "stage"), [("test_resnet", "layer3"), ("test_efficientnet", "blocks.2")])
def test_weights_that_load_in_part_are_refused(local_folder, task, name, stage):
    mine = timm.create_model(name, num_classes=0)
    whole = mine.state_dict()
    Network.untrained(task, THREE, local_folder(mine, whole))  # a missing classifier is no fault
    prefixed = {f"encoder.{key}": value for key, value in whole.items()}
    for weights in (prefixed, {key: value for key, value in whole.items() if not key.startswith(stage)}):
        with pytest.raises(CoverslipError, match="would train from random values"):
            Network.untrained(task, THREE, local_folder(mine, weights))


def test_a_users_own_code_is_a_backbone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "networks").mkdir()
    (tmp_path / "networks/mine.py").write_text("import torch\nflat = lambda pretrained: torch.nn.Flatten()\n")
    assert count(Network.untrained("grades", THREE, small(network={"name": "networks/mine.py:flat"}))) == 3 * (
        32**2 + 1
    )


def test_an_unknown_network_is_named():
    with pytest.raises(CoverslipError, match="resnet19 cannot be found"):
        Network.untrained("grades", THREE, small(network={"name": "resnet19"}))


def test_missing_weights_stop_training(project, tmp_path):
    project.set(cellularity={"train": {"network": {"pretrained": True}}, "models": {"resnet18": None}})
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path)}
    command = (project.environment / "bin/python", "stages/train.py", "cellularity", "resnet18")
    assert "weights of test_resnet cannot be had" in call(*command, cwd=project.folder, env=offline, fails=True)


@pytest.mark.parametrize("batch", [2, 3])
def test_a_layer_that_sees_no_image_embeds_alike_in_any_batch(batch):
    params = PRESETS["laptop"]["cellularity"]
    network = {"name": "maxvit_rmlp_pico_rw_256", "pretrained": False}
    train = merged(params["train"], {"network": network, "image": {"pixels": 64}, "device": "cpu"})
    untrained = Network.untrained("score", SIX, ModelSettings.of("cellularity", "own", train, {"own": {}}))
    prepared = list(enumerate(np.random.default_rng(0).integers(0, 256, (batch, 64, 64, 3), np.uint8)))
    together = [outputs["embedding"] for _, outputs in Runner(untrained, "cpu").run(prepared, flips=False)]
    alone = [next(Runner(untrained, "cpu").run([each], flips=False))[1]["embedding"] for each in prepared]
    np.testing.assert_allclose(together, alone, atol=1e-4)
