"""The one function that trains an epoch, and its validation."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch.nn.parallel import DistributedDataParallel
from tqdm import tqdm

from coverslip.hardware.devices import choose_device, choose_precision
from coverslip.hardware.ranks import RANK, RANKS, summed_on_ranks
from coverslip.networks.network import Network
from coverslip.training.batches import Batches, BatchPlan, Loader, epoch_rows, in_batches
from coverslip.training.schedules import scheduled_factor


class Trainer:
    """A network with its prepared cases. Rows are positions in `cases`."""

    def __init__(self, network: Network, cases: pd.DataFrame, prepared: Path) -> None:
        self.settings = network.settings
        self.task = network.task
        self.device = choose_device(self.settings.device)
        self.precision = choose_precision(self.settings.precision, self.device)
        self.network = network.to(self.device)
        self.parallel = DistributedDataParallel(network) if RANKS > 1 else network
        self.scaler = torch.GradScaler(self.device.type, enabled=self.precision == torch.float16)
        self.repeats = cases["repeats"].to_numpy()
        self.loader = Loader(Batches(prepared, self.task), self.device, self.settings.processes)
        torch.backends.cudnn.benchmark = True

    def fresh_optimizer(self) -> torch.optim.Optimizer:
        chosen = self.settings.optimizer
        parameters = self.network.parameters()
        if chosen.name == "sgd":
            return torch.optim.SGD(parameters, chosen.lr, chosen.momentum, weight_decay=chosen.weight_decay)
        adam = torch.optim.AdamW if chosen.name == "adamw" else torch.optim.Adam
        return adam(parameters, chosen.lr, (chosen.momentum, 0.999), weight_decay=chosen.weight_decay, fused=True)

    def train_epoch(
        self, rows: np.ndarray, epoch: int, optimizer: torch.optim.Optimizer, lr_factor: float = 1, proximal: float = 0
    ) -> float:
        """Train on `rows` once and return the mean loss. `proximal` is FedProx's pull towards the starting weights."""
        random = np.random.default_rng([self.settings.seed, epoch])
        batches = in_batches(epoch_rows(rows, self.repeats, random), self.settings.batch)
        seeds = random.integers(2**31, size=len(batches) + 1) + RANK
        # A rank with no case in a short batch still takes a step, at no weight, as the others wait for it.
        shares = [batch[RANK::RANKS] for batch in batches]
        plans = [BatchPlan(share if len(share) else rows[:1], int(seeds[step])) for step, share in enumerate(shares)]
        torch.manual_seed(seeds[-1])
        start = [parameter.detach().clone() for parameter in self.network.parameters()] if proximal else []
        total = torch.zeros((), device=self.device)
        self.network.train()
        steps = tqdm(self.loader(plans), f"epoch {epoch + 1}", len(plans), leave=False, disable=RANK > 0 or None)
        for step, (images, targets) in enumerate(steps):
            rate = lr_factor * scheduled_factor(epoch + step / len(plans), self.settings)
            optimizer.param_groups[0]["lr"] = self.settings.optimizer.lr * rate
            with self._autocast():
                raw = self.parallel(images)
            loss = self.task.losses(raw, targets)[: len(shares[step])].sum() / len(batches[step])
            self._step(loss * RANKS, optimizer, proximal, start)  # the ranks' gradients are averaged
            total += loss.detach()
        return summed_on_ranks(total.numpy(force=True)).item() / max(len(plans), 1)

    def _step(
        self, loss: torch.Tensor, optimizer: torch.optim.Optimizer, proximal: float, start: list[torch.Tensor]
    ) -> None:
        optimizer.zero_grad()
        self.scaler.scale(loss).backward()
        if proximal:
            self.scaler.unscale_(optimizer)
            for parameter, origin in zip(self.network.parameters(), start, strict=True):
                if parameter.grad is not None:
                    parameter.grad.add_(parameter.detach(), alpha=proximal).sub_(origin, alpha=proximal)
        self.scaler.step(optimizer)
        self.scaler.update()

    @torch.no_grad()
    def validate(self, rows: np.ndarray) -> dict[str, float]:
        """The sums over `rows` of the task's validation terms."""
        self.network.eval()
        share = rows[RANK::RANKS]
        # With no rows, one case at no weight still gives the sums their names.
        batches = in_batches(share if len(share) else np.zeros(1, int), self.settings.batch)
        terms = []
        for images, targets in self.loader([BatchPlan(batch, None) for batch in batches]):
            with self._autocast():
                raw = self.network(images)
            terms.append(self.task.validation_terms(raw, targets))
        sums = pd.concat(terms)[: len(share)].sum(skipna=False)
        return dict(zip(sums.index, summed_on_ranks(sums.to_numpy()).tolist(), strict=True))

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.precision, enabled=self.precision != torch.float32)


def training_and_validation(cases: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The rows of each part, which are the cases' index."""
    return cases.index[cases["part"] == "train"].to_numpy(), cases.index[cases["part"] == "validation"].to_numpy()
