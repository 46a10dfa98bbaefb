"""Encoders of each kind, against their own libraries."""

import json
import pickle

import numpy as np
import pytest
import timm
import torch
from huggingface_hub.errors import GatedRepoError

from coverslip.config.encoder import EncoderSettings
from coverslip.core.errors import CoverslipError
from coverslip.core.files import sha256
from coverslip.encoders.encoder import Encoder
from coverslip.encoders.known import KNOWN
from coverslip.encoders.modules import with_classes
from coverslip.networks.backbones import look_up
from small_runs import Payload, small

TILES = np.random.default_rng(0).integers(256, size=(3, 32, 32, 3), dtype=np.uint8)


def encoder(folder, **settings):
    return Encoder(EncoderSettings(**{"name": "any", "pixels": 32} | settings), "cpu", folder)


def normalised(mean, std):
    return ((torch.tensor(TILES) / 255 - torch.tensor(mean)) / torch.tensor(std)).permute(0, 3, 1, 2)


@torch.no_grad()
def test_a_timm_encoder_has_its_own_colours_and_any_size(encoder_folder):
    own = timm.create_model(f"local-dir:{encoder_folder}", pretrained=True, img_size=32).eval()
    images = normalised(0.5, 0.5)
    tokens = own.forward_features(images)
    assert encoder(encoder_folder)(TILES) == pytest.approx(own(images), abs=1e-4)
    assert encoder(encoder_folder, mean=(0.1, 0.2, 0.3))(TILES) == pytest.approx(
        own(normalised((0.1, 0.2, 0.3), 0.5)), abs=1e-4
    )
    both = torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1)
    assert encoder(encoder_folder, pooling="class_and_mean")(TILES) == pytest.approx(both, abs=1e-4)
    assert encoder(encoder_folder, arguments={"global_pool": ""})(TILES) == pytest.approx(both, abs=1e-4)
    maps = encoder(encoder_folder, layers=[2, 6])(TILES)
    assert maps.shape == (3, 2, 2, 128)
    assert maps[..., 64:].reshape(3, 4, 64) == pytest.approx(tokens[:, 1:], abs=5e-3)
    assert encoder(encoder_folder).sha256 == sha256(encoder_folder / "model.safetensors")
    with pytest.raises(CoverslipError, match="does not run with these encoder settings"):
        str(encoder(encoder_folder, layers=[7]).kind)


@torch.no_grad()
def test_a_transformers_encoder_has_its_own_colours_and_skips_its_registers(tmp_path):
    from transformers import Dinov2WithRegistersConfig, Dinov2WithRegistersModel

    shape = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "image_size": 32, "patch_size": 8}
    own = Dinov2WithRegistersModel(Dinov2WithRegistersConfig(**shape)).eval()
    own.save_pretrained(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text(json.dumps({"image_mean": [0.7] * 3, "image_std": [0.2] * 3}))
    tokens = own(normalised(0.7, 0.2)).last_hidden_state
    assert encoder(tmp_path)(TILES) == pytest.approx(tokens[:, 0], abs=1e-4)
    assert encoder(tmp_path, pooling="class_and_mean")(TILES)[:, 16:] == pytest.approx(tokens[:, 5:].mean(1), abs=1e-4)
    assert encoder(tmp_path, layers=[1])(TILES).shape == (3, 4, 4, 16)
    assert encoder(tmp_path, arguments={"hidden_act": "relu"})(TILES) != pytest.approx(tokens[:, 0], abs=1e-4)

    (tmp_path / "model.safetensors").unlink()
    torch.save(Payload(tmp_path / "ran"), tmp_path / "pytorch_model.bin")
    with pytest.raises(pickle.UnpicklingError):
        encoder(tmp_path, arguments={"weights_only": False})(TILES)
    assert not (tmp_path / "ran").exists()


def test_your_own_code_takes_arguments_and_states_its_colours(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from torch import nn\n"
        "def build(pretrained, side):\n"
        "    return nn.Sequential(nn.AdaptiveAvgPool2d(side), nn.Flatten())\n"
    )
    colours = {"mean": (0.0, 0.0, 0.0), "std": (1.0, 1.0, 0.5)}
    mine = encoder(tmp_path / "mine.py", name="networks/mine.py:build", arguments={"side": 1}, **colours)
    assert mine(TILES) == pytest.approx(TILES.mean((1, 2)) / 255 * (1, 1, 2), abs=1e-5)
    assert look_up(small(network={"name": "networks/mine.py:build", **colours})).model_dump().items() >= colours.items()


@pytest.mark.parametrize(
    ("name", "architecture", "stated", "millions"),
    [
        ("uni", "vit_large_patch16_224", {}, 303),
        ("uni2-h", "vit_giant_patch14_224", {}, 681),
        ("virchow2", "vit_huge_patch14_224", {"mlp_ratio": 5.3375, "reg_tokens": 4, "init_values": 1e-5}, 631),
    ],
)
def test_a_short_names_arguments_give_the_published_size(name, architecture, stated, millions):
    with torch.device("meta"):
        built = timm.create_model(architecture, num_classes=0, **with_classes(KNOWN[name].arguments) | stated)
    assert round(sum(parameter.numel() for parameter in built.parameters()) / 1e6) == millions


def test_a_gated_model_says_how_to_get_access(monkeypatch):
    def refused(*_, **__):
        raise GatedRepoError.__new__(GatedRepoError, "401: access is restricted")

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr("huggingface_hub.snapshot_download", refused)
    with pytest.raises(CoverslipError, match=r"access at https://huggingface\.co/MahmoodLab/UNI.*hf auth login"):
        str(encoder(None, name="uni").sha256)


def test_an_unknown_name_lists_the_short_ones():
    with pytest.raises(CoverslipError, match="none of dinov2-small, uni, "):
        str(encoder(None, name="unii").sha256)
