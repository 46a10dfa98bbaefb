"""An encoder as a torch module, from timm, from transformers or from the user's code."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import timm
import torch
from timm.models._hub import load_model_config_from_path
from torch import Tensor, nn
from torch.nn import functional as F

from coverslip.core.errors import CoverslipError
from coverslip.core.files import read_json
from coverslip.encoders.weights import CONFIG
from coverslip.networks.backbones import timm_backbone
from coverslip.networks.description import Blueprint


class Built(NamedTuple):
    module: nn.Module
    forward: Callable[[Tensor], Tensor]  # gives [batch, width], or maps [batch, width, rows, columns]
    colours: dict[str, Any]  # the `mean` and `std` that its files state


def from_folder(folder: Path, pixels: int, arguments: dict[str, Any], pooling: str, layers: list[int]) -> Built:
    build = _from_transformers if "model_type" in read_json(folder / CONFIG) else _from_timm
    return build(folder, pixels, arguments, pooling, layers)


def _from_timm(folder: Path, pixels: int, arguments: dict[str, Any], pooling: str, layers: list[int]) -> Built:
    try:
        config, architecture, stored = load_model_config_from_path(folder)
    except KeyError:
        raise CoverslipError(f"{folder / CONFIG} is in neither timm's format nor that of transformers") from None
    size = {"img_size": pixels} if config.get("fixed_input_size") else {}
    blueprint = Blueprint(architecture=architecture, arguments=stored)
    module: Any = timm_backbone(blueprint, f"local-dir:{folder}", **with_classes(arguments) | size | {"num_classes": 0})

    def forward(images: Tensor) -> Tensor:
        if layers:
            indices = [layer - 1 for layer in layers]
            return _joined(module.forward_intermediates(images, indices, norm=True, intermediates_only=True))
        output = module.forward_features(images) if pooling == "class_and_mean" else module(images)
        return _class_and_mean(output, module.num_prefix_tokens) if output.ndim > 2 else output

    return Built(module, forward, {key: config[key] for key in ("mean", "std") if key in config})


def with_classes(arguments: dict[str, Any]) -> dict[str, Any]:
    """YAML cannot name a class, so `mlp_layer` is the name of one in timm.layers."""
    return {
        key: getattr(timm.layers, value, value) if key == "mlp_layer" else value for key, value in arguments.items()
    }


def _from_transformers(folder: Path, pixels: int, arguments: dict[str, Any], pooling: str, layers: list[int]) -> Built:
    if not find_spec("transformers"):
        raise CoverslipError(
            "this encoder needs the optional extra: in Coverslip's folder, pip install '.[transformers]'"
        )
    from transformers import AutoConfig, AutoModel

    # A model folder holds the arguments, so they go to the configuration. The loader's own could unpickle code.
    trusted = {"trust_remote_code": arguments.get("trust_remote_code", False)}
    config = AutoConfig.from_pretrained(folder, **trusted)
    config.update(arguments)
    module, loaded = AutoModel.from_pretrained(
        folder, config=config, dtype=torch.float32, output_loading_info=True, **trusted
    )
    if missing := sorted(key for key in loaded["missing_keys"] if "pooler" not in key):
        raise CoverslipError(f"the weights in {folder} lack {len(missing)} tensors, such as {missing[0]}")
    prefix = 1 + getattr(module.config, "num_register_tokens", 0)

    def forward(images: Tensor) -> Tensor:
        output = module(pixel_values=images, output_hidden_states=bool(layers))
        if layers:
            return _joined([_as_map(output.hidden_states[layer], prefix) for layer in layers])
        last = output.last_hidden_state
        if last.ndim == 4:
            return last.mean((2, 3))
        return _class_and_mean(last, prefix) if pooling == "class_and_mean" else last[:, 0]

    processor = folder / "preprocessor_config.json"
    stated = read_json(processor) if processor.is_file() else {}
    return Built(module, forward, {key: stated[f"image_{key}"] for key in ("mean", "std") if f"image_{key}" in stated})


def _class_and_mean(tokens: Tensor, prefix: int) -> Tensor:
    """Register tokens, which follow the class token, show no part of the tile."""
    return torch.cat([tokens[:, 0], tokens[:, prefix:].mean(1)], dim=1)


def _as_map(tokens: Tensor, prefix: int) -> Tensor:
    if tokens.ndim == 4:
        return tokens
    side = round((tokens.shape[1] - prefix) ** 0.5)
    return tokens[:, prefix:].mT.unflatten(2, (side, side))


def _joined(maps: list[Tensor]) -> Tensor:
    """At the first one's size."""
    return torch.cat([F.interpolate(each, maps[0].shape[2:], mode="bilinear") for each in maps], dim=1)
