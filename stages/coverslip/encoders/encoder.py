"""A frozen encoder: RGB in, features out."""

import hashlib
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from coverslip.cohort.features import FeatureKind
from coverslip.config.encoder import EncoderSettings, code_file
from coverslip.core.errors import CoverslipError
from coverslip.core.fingerprints import digest
from coverslip.encoders.known import KNOWN, Known
from coverslip.encoders.modules import Built, from_folder
from coverslip.encoders.weights import checked_folder, weights_folder, weights_sha256
from coverslip.hardware.devices import choose_device
from coverslip.networks.backbones import own_backbone
from coverslip.networks.description import Blueprint

IMAGENET = Blueprint(architecture="")


class Encoder:
    """It is built on first use, so that finding its features already made costs little."""

    def __init__(self, settings: EncoderSettings, device: str = "auto", location: Path | None = None) -> None:
        """`location` is the folder of its weights or the file of its code, where that is not where its name says."""
        self.settings = settings
        self.device = choose_device(device)
        self.known = KNOWN.get(settings.name, Known(settings.name))
        self.code = code_file(settings.name) and (location or code_file(settings.name))
        self.location = location

    @cached_property
    def sha256(self) -> str:
        if not self.code:
            return weights_sha256(self._folder)
        hashed = hashlib.sha256(self.code.read_bytes())
        for tensor in self._built.module.state_dict().values():
            hashed.update(tensor.float().numpy(force=True).tobytes())
        return hashed.hexdigest()

    @cached_property
    def settings_hash(self) -> str:
        """Of all else that decides its features."""
        carried = str((self.known.mean, self.known.std, self.known.arguments, self.known.pooling))
        return digest(self.settings.model_dump_json(exclude={"name", "batch"}), carried)

    @cached_property
    def blank(self) -> np.ndarray:
        """A black image's features, which show their shape."""
        side = self.settings.pixels
        try:
            return self(np.zeros((1, side, side, 3), np.uint8))[0]
        except CoverslipError:
            raise
        except (AssertionError, AttributeError, IndexError, RuntimeError, TypeError, ValueError) as error:
            raise CoverslipError(f"{self.settings.name} does not run with these encoder settings: {error}") from None

    @cached_property
    def kind(self) -> FeatureKind:
        width = self.blank.shape[-1]
        return FeatureKind(width=width, encoder=self.settings.name, sha256=self.sha256, settings=self.settings_hash)

    @torch.inference_mode()
    def __call__(self, images: np.ndarray) -> np.ndarray:
        """uint8 [batch, pixels, pixels, 3] to [batch, width], or to maps [batch, rows, columns, width]."""
        mean, std = self._colours
        pixels = ((torch.from_numpy(images).to(self.device) - mean) / std).permute(0, 3, 1, 2)
        precision = getattr(torch, self.settings.precision)
        with torch.autocast(self.device.type, precision, enabled=precision != torch.float32):
            features = self._built.forward(pixels)
        # Maps are hundreds of times larger than a vector, so they are kept in half precision.
        features = features.movedim(1, -1).half() if features.ndim == 4 else features.float()
        if not features.isfinite().all():
            raise CoverslipError(f"{self.settings.name} gives NaN or overflows; try encoder.precision: float32")
        return features.numpy(force=True)

    @cached_property
    def _folder(self) -> Path:
        return checked_folder(self.location) if self.location else weights_folder(self.known.name)

    @cached_property
    def _built(self) -> Built:
        settings = self.settings
        if self.code:
            module = own_backbone(self.code, settings.name.rpartition(":")[2], pretrained=True, **settings.arguments)
            built = Built(module, module, {})
        else:
            arguments = self.known.arguments | settings.arguments
            pooling = settings.pooling or self.known.pooling
            built = from_folder(self._folder, settings.pixels, arguments, pooling, settings.layers)
        built.module.eval().to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        torch.backends.cudnn.allow_tf32 = False  # so that a GPU's features are a CPU's
        return built

    @cached_property
    def _colours(self) -> list[torch.Tensor]:
        def chosen(key: str) -> tuple[float, ...]:
            stated = getattr(self.settings, key) or getattr(self.known, key) or self._built.colours.get(key)
            return stated or getattr(IMAGENET, key)

        return [255 * torch.tensor(chosen(key), dtype=torch.float32, device=self.device) for key in ("mean", "std")]
