"""Backbones by name: from timm, the Hugging Face hub, a local folder or the user's own code."""

import runpy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import timm
import torch
from timm.models._hub import load_model_config_from_hf, load_model_config_from_path
from torch import nn
from torch.nn.modules.module import register_module_module_registration_hook
from torch.utils.hooks import RemovableHandle

from coverslip.config.training import ATTENTION, PIXEL_HEAD, PUBLISHED_UNET, TrainSettings
from coverslip.core.errors import CoverslipError
from coverslip.networks.attention import GatedAttention
from coverslip.networks.description import Blueprint
from coverslip.networks.unets import channels_first


@dataclass(frozen=True)
class Backbones:
    """Builds a network's backbone in whichever form its task needs."""

    blueprint: Blueprint
    settings: TrainSettings
    code: Path | None  # the user's file, where the backbone is their own
    pretrained: bool
    features: int | None = None  # their width, where a frozen encoder has done the backbone's work

    def pooled(self) -> tuple[nn.Module, int]:
        """A backbone that gives features [batch, F], and F."""
        network = self.settings.network
        if self.features and network.pools_tiles:
            return GatedAttention(self.features, network.width, network.dropout), network.width
        backbone, features = self._built(num_classes=0)
        return backbone, features.shape[1]

    def pyramid(self) -> tuple[nn.Module, list[torch.Size]]:
        """A backbone that gives feature maps, finest first, and the [width, side, side] of each."""
        backbone, maps = self._built(features_only=True)
        return backbone, [level.shape[1:] for level in channels_first(backbone, maps)]

    def _built(self, **form: Any) -> tuple[nn.Module, Any]:
        name = self.settings.network.name
        image = self.settings.image
        if name in (PUBLISHED_UNET, PIXEL_HEAD):
            raise CoverslipError(f"network.name {name} is for masks")
        if name == ATTENTION:
            raise CoverslipError(f"network.name {name} gives no mask; on a frozen encoder, {PIXEL_HEAD} does")
        if self.code:
            backbone = own_backbone(self.code, name.rpartition(":")[2], self.pretrained)
        else:
            backbone = timm_backbone(self.blueprint, name if self.pretrained else None, in_chans=image.channels, **form)
        try:
            with torch.no_grad():
                return backbone, backbone.eval()(torch.zeros(1, image.channels, image.pixels, image.pixels))
        except (AssertionError, RuntimeError, ValueError) as error:
            raise CoverslipError(f"{name} does not take image.pixels of {image.pixels}: {error}") from None


def look_up(settings: TrainSettings) -> Blueprint:
    stated = settings.network.model_dump(include={"mean", "std"}, exclude_none=True)
    return _published(settings).model_copy(update=stated)


def _published(settings: TrainSettings) -> Blueprint:
    name = settings.network.name
    if name == PUBLISHED_UNET:
        return Blueprint(architecture=name, mean=(0, 0, 0), std=(1, 1, 1))
    if settings.network.code or settings.network.on_features:
        return Blueprint(architecture=name)
    try:
        config, architecture, arguments = _timm_config(name)
    except Exception as error:  # timm and the hub raise many kinds
        raise CoverslipError(f"network.name: {name} cannot be found: {error}") from None
    if config.get("fixed_input_size"):
        arguments |= {"img_size": settings.image.pixels}
    colours: dict[str, Any] = {key: config[key] for key in ("mean", "std") if key in config}
    return Blueprint(architecture=architecture, arguments=arguments, **colours)


def _timm_config(name: str) -> tuple[dict[str, Any], str, dict[str, Any]]:
    source, identifier = timm.models.parse_model_name(name)
    if source:
        load = load_model_config_from_hf if source == "hf-hub" else load_model_config_from_path
        return load(identifier)
    config = timm.get_pretrained_cfg(name)
    if config is None:
        raise LookupError("timm has no such network")
    return config.to_dict(), name, {}


def timm_backbone(blueprint: Blueprint, weights: str | None, **options: Any) -> nn.Module:
    """With the pretrained `weights` of that name, or with random ones for None."""
    if not timm.is_model(blueprint.architecture):  # a hub name here would make a model folder call out
        raise CoverslipError(f"timm {timm.__version__} has no network called {blueprint.architecture}")
    try:
        name = weights or blueprint.architecture
        with _unloaded_weights() as unloaded:
            backbone = timm.create_model(name, pretrained=bool(weights), **blueprint.arguments | options)
    except Exception as error:
        if not weights:
            raise CoverslipError(f"{blueprint.architecture} cannot be built: {error}") from None
        raise CoverslipError(
            f"the pretrained weights of {weights} cannot be had: {error}\n"
            "Connect to huggingface.co, or copy the weights to networks/NAME and use local-dir:networks/NAME. "
            "To start from random weights on purpose, set train.network.pretrained to false."
        ) from None
    used = {id(parameter) for parameter in backbone.parameters()}
    if missing := [key for key, parameter in unloaded.items() if id(parameter) in used]:
        raise CoverslipError(
            f"the pretrained weights of {weights} lack {len(missing)} of the network's {len(used)} tensors, such as "
            f"{missing[0]}, which would train from random values. Save the whole state dict of a "
            f"{blueprint.architecture}, with no prefix on its keys."
        )
    return backbone


@contextmanager
def _unloaded_weights() -> Iterator[dict[str, nn.Parameter]]:
    """The parameters that checkpoints leave untouched. Once timm has dropped a classifier, it lets any pass."""
    unloaded: dict[str, nn.Parameter] = {}

    def note_missing(module: nn.Module, result: Any) -> None:
        if hasattr(module, "pretrained_cfg"):  # the whole network, whose keys these are
            unloaded.update({key: value for key, value in module.named_parameters() if key in result.missing_keys})

    def watch(parent: nn.Module, *_: object) -> None:
        if parent not in watched:
            watched[parent] = parent.register_load_state_dict_post_hook(note_missing)

    watched: dict[nn.Module, RemovableHandle] = {}
    try:
        with register_module_module_registration_hook(watch):
            yield unloaded
    finally:
        for handle in watched.values():
            handle.remove()


def own_backbone(file: Path, function: str, pretrained: bool, **arguments: Any) -> nn.Module:
    """The module that `function(pretrained)` in the user's file returns."""
    if not file.is_file():
        raise CoverslipError(f"{file} is no file")
    build = runpy.run_path(str(file)).get(function)
    if build is None:
        raise CoverslipError(f"{file} defines no function called {function}")
    return build(pretrained, **arguments)
