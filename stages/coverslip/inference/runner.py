"""Run a trained network over pictures or bags."""

from collections.abc import Iterable, Iterator
from itertools import batched

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from coverslip.core.arrays import Arrays
from coverslip.core.errors import CoverslipError
from coverslip.hardware.devices import choose_device
from coverslip.inputs.sample import Sample
from coverslip.networks.network import Network
from coverslip.networks.preparation import prepare_image

TAPS = 5  # layers that an embedding draws on
TAP_WIDTH = 64  # channels from each
BAG_WIDTH = 256  # the most numbers in a bag's embedding
FLIPS: dict[str, list[list[int]]] = {"none": [], "horizontal": [[2]], "both": [[1], [2], [1, 2]]}  # of [batch, H, W]


class Runner:
    """Always in float32, so that a case's answer does not depend on its batch or on the machine."""

    def __init__(self, network: Network, device: str = "auto") -> None:
        self.device = choose_device(device)
        self.network = network.to(self.device).eval()
        self.settings = network.settings
        self._rows_for_one: list[int] = []  # of each tapped layer's activity, for one image
        torch.backends.cudnn.allow_tf32 = False

    @staticmethod
    def of(network: Network, device: str = "auto") -> "Runner":
        return (BagRunner if network.settings.network.on_features else Runner)(network, device)

    @property
    def batch(self) -> int:
        return self.settings.batch

    @property
    def flips(self) -> list[list[int]]:
        return FLIPS[self.settings.augment.flip] if self.settings.average_flips else []

    def prepare(self, sample: Sample) -> np.ndarray:
        assert sample.rgb is not None
        return prepare_image(sample.rgb, self.settings.image)

    def run[Tag](self, prepared: Iterable[tuple[Tag, np.ndarray]], flips: bool = True) -> Iterator[tuple[Tag, Arrays]]:
        """Each (tag, prepared image) becomes (tag, its outputs and "embedding"), a batch at a time."""
        for batch in batched(prepared, self.batch):
            tags, images = zip(*batch, strict=True)
            outputs = self._outputs(torch.from_numpy(np.stack(images)).to(self.device), flips)
            for index, tag in enumerate(tags):
                yield tag, {name: values[index] for name, values in outputs.items()}

    @torch.inference_mode()
    def inspect(self, prepared: np.ndarray) -> Arrays:
        """One image's outputs, with the raw ones and a reading of made-up ones, which no saturation can hide."""
        images = torch.tensor(prepared[None], device=self.device)
        raw = self.network(images)
        ramps = {name: torch.linspace(0.9, 0.1, each.numel()).view(each.shape) for name, each in raw.items()}
        steps = {f"raw.{name}": values for name, values in raw.items()}
        steps |= {f"read.{name}": values for name, values in self.network.task.read(ramps).items()}
        outputs = self._outputs(images, flips=True) | {name: each.numpy(force=True) for name, each in steps.items()}
        return {name: values[0] for name, values in outputs.items()}

    @torch.inference_mode()
    def _outputs(self, images: Tensor, flips: bool) -> Arrays:
        raw, embedding = self._embedded(images)
        views = [raw]
        for axes in self.flips if flips else []:
            views.append(self.network.task.unflipped(self.network(images.flip(axes)), axes))
        outputs = self.network.task.read({name: torch.stack([view[name] for view in views]).mean(0) for name in raw})
        if not all(values.isfinite().all() for values in outputs.values()):
            raise CoverslipError("the network gives NaN: train it again with a lower train.optimizer.lr")
        return {name: values.numpy(force=True) for name, values in (outputs | {"embedding": embedding}).items()}

    def _embedded(self, images: Tensor) -> tuple[dict[str, Tensor], Tensor]:
        """The raw outputs, and how active some layers are, from the first to the deepest.

        Early layers matter: training teaches the last ones to ignore what a new scanner or stain changes.
        """
        raw, activity = self._tapped(images)
        if not self._rows_for_one:
            self._rows_for_one = [len(part) for part in (self._tapped(images[:1])[1] if len(images) > 1 else activity)]
        parts = []
        for part, rows in zip(activity, self._rows_for_one, strict=True):
            # A layer that computes a position bias sees no image, so it has as many rows for a batch as for one.
            owners = 1 if len(part) == rows else len(images)
            parts.append(part.reshape(owners, -1, part.shape[1]).mean(1).expand(len(images), -1))
        return raw, torch.cat(parts, dim=1)

    def _tapped(self, images: Tensor) -> tuple[dict[str, Tensor], list[Tensor]]:
        activity: list[Tensor] = []

        def note(layer: nn.Module, _: object, output: Tensor) -> None:
            channels = output if isinstance(layer, nn.Conv2d) else output.movedim(-1, 1)
            activity.append(channels[:, :TAP_WIDTH, None].abs().flatten(2).mean(2).add(1e-3).log())

        trunk = next(self.network.body.children())
        layers = [module for module in trunk.modules() if isinstance(module, nn.Conv2d | nn.Linear)]
        tapped = np.unique(np.linspace(0, len(layers) - 1, TAPS).astype(int))
        hooks = [layers[index].register_forward_hook(note) for index in tapped]
        try:
            return self.network(images), activity
        finally:
            for hook in hooks:
                hook.remove()


class BagRunner(Runner):
    """One whole bag at a time, since bags differ in length."""

    @property
    def batch(self) -> int:
        return 1

    @property
    def flips(self) -> list[list[int]]:
        return []

    def prepare(self, sample: Sample) -> np.ndarray:
        assert sample.bag
        return sample.bag.features

    @torch.inference_mode()
    def attention(self, features: np.ndarray) -> np.ndarray:
        """Each tile's share."""
        _, shares = self.network.get_submodule("body.backbone").attend(
            torch.tensor(features[None], device=self.device).float()
        )  # type: ignore[operator]
        return shares[0].numpy(force=True)

    def _embedded(self, images: Tensor) -> tuple[dict[str, Tensor], Tensor]:
        """The bag's mean is taken before the head, which learns to ignore what a new scanner or stain changes."""
        mean = images.mean(1, dtype=torch.float32)
        return self.network(images), F.adaptive_avg_pool1d(mean, min(mean.shape[1], BAG_WIDTH))
