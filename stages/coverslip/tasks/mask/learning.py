"""A U-Net, trained on the overlap of its mask with the true one."""

from collections.abc import Callable
from typing import Any

import numpy as np
from torch import Tensor, nn
from torch.nn import functional as F

from coverslip.config.training import PIXEL_HEAD, PUBLISHED_UNET, ImageSettings
from coverslip.core.arrays import Arrays
from coverslip.formats.masks import case_mask
from coverslip.networks.backbones import Backbones
from coverslip.networks.pixel_head import PixelHead
from coverslip.networks.preparation import resized
from coverslip.networks.unets import EncoderUNet, PublishedUNet, Stem
from coverslip.tasks.base.learning import Learning, Tensors

PRESENCE_WEIGHT = 0.3  # against the mask's loss; chosen on validation


class MaskLearning(Learning):
    def body(self, backbones: Backbones) -> nn.Module:
        network = self.settings.network
        if network.name == PUBLISHED_UNET:
            return PublishedUNet(self.settings.image.channels, network.dropout)
        if backbones.features and network.name == PIXEL_HEAD:
            return PixelHead(backbones.features, network.width, self.settings.image.pixels, network.presence)
        encoder, shapes = backbones.pyramid()
        is_plain = shapes[0][1:] == shapes[-1][1:]
        stem = Stem(self.settings.image.channels) if is_plain and backbones.blueprint.may_add_stem else None
        return EncoderUNet(encoder, [shape[0] for shape in shapes], network.presence, stem)

    @staticmethod
    def prepared_truth(case: Any, shape: tuple[int, ...], settings: ImageSettings) -> np.ndarray:
        mask = case_mask(case, shape).astype(np.float32)
        return (resized(mask, settings.pixels) >= 0.5).astype(np.uint8)

    @staticmethod
    def augmented(
        augment: Callable[..., Arrays], image: np.ndarray, truth: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        changed = augment(image=image, mask=truth)
        return changed["image"], changed["mask"]

    def unflipped(self, raw: Tensors, axes: list[int]) -> Tensors:
        return {name: values if name == "presence" else values.flip(axes) for name, values in raw.items()}

    def losses(self, raw: Tensors, truth: Tensor) -> Tensor:
        losses = self._mask_losses(raw["lesion"], truth)
        if "background" in raw:
            losses = (losses + self._mask_losses(raw["background"], 1 - truth)) / 2
        if "presence" in raw:
            # A hinge stops pushing once it is right. Under cross-entropy, a site whose every image has a lesion
            # pushes for ever, and a federation never learns to say "none".
            sign = 2 * truth.amax((1, 2)) - 1
            losses = losses + PRESENCE_WEIGHT * F.relu(1 - sign * raw["presence"])
        return losses

    def _mask_losses(self, logits: Tensor, truth: Tensor) -> Tensor:
        cross_entropy = F.binary_cross_entropy_with_logits(logits, truth, reduction="none").mean((1, 2))
        if self.loss.name == "cross_entropy":
            return cross_entropy
        miss_weight = self.loss.miss_weight if self.loss.name == "tversky" else 0.5  # at 0.5 it is Dice
        drawn = logits.sigmoid()
        weighted_area = miss_weight * truth.sum((1, 2)) + (1 - miss_weight) * drawn.sum((1, 2))
        tversky = ((drawn * truth).sum((1, 2)) + 1) / (weighted_area + 1)
        return 1 - tversky + self.loss.cross_entropy_weight * cross_entropy

    def read(self, raw: Tensors) -> Tensors:
        if "presence" not in raw:
            return {"logits": raw["lesion"]}
        # No pixel is likelier to be lesion than the image is to hold one.
        return {"logits": raw["lesion"].minimum(raw["presence"][:, None, None])}
