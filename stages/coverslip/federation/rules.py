"""The aggregation rules, over flat float32 updates. They know nothing of networks or transport.

A client's steps come in this order: zero, clip, weight, then quantise or mask. The server averages what arrives.
Updates stay on their device, but for the two encodings that exist for the wire: masks and compression.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from coverslip.config.federation import FederationSettings
from coverslip.core.errors import CoverslipError
from coverslip.core.keystream import gaussian
from coverslip.federation.bounds import ADAPTIVE
from coverslip.federation.compression import compressed, expanded
from coverslip.federation.masking import masked, unmasked
from coverslip.federation.privacy import noise_scales

WEISZFELD_STEPS = 4


@dataclass(frozen=True)
class Contribution:
    """What one client sends in one round."""

    arrays: dict[str, Any]
    weight: float
    within: dict[str, bool]  # for each adaptive step, whether the norm was at most its estimate


@dataclass(frozen=True)
class Rules:
    """One round's rules, the same on every client and on the server."""

    settings: FederationSettings
    lengths: list[int]  # of the tensors in an update
    estimates: dict[str, float]  # Q of each adaptive step, from before this round
    public_keys: list[str] = field(default_factory=list)  # of every client, for a secure sum

    def contribute(
        self, update: Tensor, examples: int, random: np.random.Generator, private_key: bytes = b""
    ) -> Contribution:
        """The client's side."""
        within = {}

        def norm_for(step: str, norm: float) -> float:
            within[step] = norm <= self.estimates[step]
            return norm

        if not _is_finite(update):
            update = torch.zeros_like(update)
        if self.settings.zeroing and norm_for("zeroing", _largest(update)) > self._bound("zeroing"):
            update = torch.zeros_like(update)
        for step in {"clipping", "privacy"} & self.estimates.keys():
            length = norm_for(step, _length(update))
            update = update * (self._bound(step) / length) if length > self._bound(step) else update
        weight = 1 if self.settings.privacy else examples
        if self.settings.secure_sum:
            weighted = update * weight
            if "secure_sum" in self.estimates:
                norm_for("secure_sum", _largest(weighted))
            values = weighted.numpy(force=True)
            arrays: dict[str, Any] = {
                "masked": masked(values, self._bound("secure_sum"), private_key, self.public_keys)
            }
        elif self.settings.compression:
            arrays = compressed(update.numpy(force=True), self.lengths, random)
        else:
            arrays = {"update": update}
        return Contribution(arrays, weight, within)

    def combine(
        self, contributions: Iterable[Contribution], noise_key: bytes, device: torch.device | None = None
    ) -> tuple[Tensor, dict[str, float]]:
        """The server's side: the mean update, and the next round's estimates. Only RFA keeps the updates."""
        total = torch.zeros(sum(self.lengths), device=device)
        words = np.zeros(len(total) if self.settings.secure_sum else 0, np.uint32)
        counts = dict.fromkeys(self.estimates, 0.0)
        weights = []
        kept = []
        for contribution in contributions:
            weights.append(contribution.weight)
            for step in counts:
                counts[step] += contribution.within[step]
            if self.settings.secure_sum:
                words += contribution.arrays["masked"]
            elif (update := self._in_the_clear(contribution, total.device)) is not None:
                total.add_(update, alpha=contribution.weight)
                if self.settings.rfa:
                    kept.append((update.clone(), contribution.weight))
        if self.settings.secure_sum:
            if len(weights) != len(self.public_keys):
                raise CoverslipError("a secure sum lacks a client, so its masks do not cancel")
            total.copy_(torch.from_numpy(unmasked(words, self._bound("secure_sum"), len(weights))))
        if self.settings.privacy:
            of_sum, of_count = noise_scales(self.settings.privacy.noise, len(weights))
            noise = gaussian(noise_key, len(total) + 1)
            total.add_(torch.as_tensor(noise[1:], device=device), alpha=of_sum * self._bound("privacy"))
            counts["privacy"] += of_count * float(noise[0])
        total /= sum(weights)
        estimates = {step: ADAPTIVE[step].moved(self.estimates[step], counts[step] / len(weights)) for step in counts}
        return geometric_median(kept, total) if kept else total, estimates

    def _in_the_clear(self, contribution: Contribution, device: torch.device) -> Tensor | None:
        """The update, or None for one that must not reach the model, whatever its client made of it."""
        arrays = contribution.arrays
        sent = expanded(arrays, self.lengths) if self.settings.compression else arrays["update"]
        update = torch.as_tensor(sent, dtype=torch.float32, device=device)
        if update.shape != (sum(self.lengths),):
            raise CoverslipError("a client sent an update for another network")
        return update if _is_finite(update) else None

    def _bound(self, step: str) -> float:
        if step in self.estimates:
            return ADAPTIVE[step].bound(self.estimates[step])
        assert self.settings.secure_sum  # the one step that can have a fixed bound
        return float(self.settings.secure_sum.bound)


def geometric_median(updates: list[tuple[Tensor, float]], mean: Tensor) -> Tensor:
    """RFA: Weiszfeld's steps over (update, weight) pairs, from their weighted mean."""
    median = mean
    for _ in range(WEISZFELD_STEPS):
        pulls = [weight / max(1e-6, _length(update - median)) for update, weight in updates]
        median = torch.zeros_like(mean)
        for (update, _), pull in zip(updates, pulls, strict=True):
            median.add_(update, alpha=pull / sum(pulls))
    return median


def _length(update: Tensor) -> float:
    return float(update.dot(update).sqrt())


def _largest(update: Tensor) -> float:
    lowest, highest = update.aminmax()
    return float(highest.maximum(-lowest))


def _is_finite(update: Tensor) -> bool:
    """One pass that also catches values so large that the arithmetic after it would overflow."""
    return _length(update) < 1e18
