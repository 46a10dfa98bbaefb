"""A model's networks as one: a single network, or one for each fold."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import batched
from pathlib import Path
from typing import Self

import numpy as np

from coverslip.conformal import distances
from coverslip.core.arrays import Arrays, merge_numbered, split_numbered
from coverslip.inference.runner import BagRunner, Runner
from coverslip.inputs.sample import Sample
from coverslip.networks.description import Description
from coverslip.networks.network import Network
from coverslip.tasks.base.answers import BY_FOLD, Answering


@dataclass(frozen=True)
class Ensemble:
    runners: list[Runner]
    whitenings: list[Arrays]  # for each network's distance from its own training data
    answering: Answering

    def prepare(self, sample: Sample) -> np.ndarray:
        return self.runners[0].prepare(sample)

    def only(self, fold: int) -> Self:
        return replace(self, runners=[self.runners[fold]], whitenings=[self.whitenings[fold]])

    def run[Tag](self, prepared: Iterable[tuple[Tag, np.ndarray]]) -> Iterator[tuple[Tag, Arrays]]:
        """Each (tag, prepared image) becomes (tag, the mean outputs and "distance", and each network's own)."""
        for batch in batched(prepared, self.runners[0].batch):
            by_network = [[outputs for _, outputs in runner.run(batch)] for runner in self.runners]
            for (tag, _), *outputs in zip(batch, *by_network, strict=True):
                yield tag, self._together(outputs)

    def attention(self, prepared: np.ndarray) -> np.ndarray | None:
        """Each tile's share, averaged over the networks, where they weigh tiles at all."""
        if not self.runners[0].settings.network.pools_tiles:
            return None
        return np.mean([runner.attention(prepared) for runner in self.runners if isinstance(runner, BagRunner)], axis=0)

    def inspect(self, prepared: np.ndarray) -> Arrays:
        """All that there is to see of one image's way through each network."""
        steps = merge_numbered([runner.inspect(prepared) for runner in self.runners])
        ((_, outputs),) = self.run([(None, prepared)])
        return {f"network.{name}": values for name, values in steps.items()} | outputs

    def _together(self, by_network: list[Arrays]) -> Arrays:
        for outputs, whitening in zip(by_network, self.whitenings, strict=True):
            outputs["distance"] = distances(outputs.pop("embedding"), **whitening)
        means = {name: np.asarray(np.mean([each[name] for each in by_network], axis=0)) for name in by_network[0]}
        own = list(map(self.answering.of_one_network, by_network))
        return means | {BY_FOLD + name: np.stack([each[name] for each in own]) for name in own[0]}


def runners_for(
    descriptions: list[Description], weights: Arrays, code: Path | None, device: str = "auto"
) -> list[Runner]:
    pairs = zip(descriptions, split_numbered(weights), strict=True)
    return [Runner.of(Network(description, code).load(own), device) for description, own in pairs]
