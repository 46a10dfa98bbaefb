"""The one function that trains an epoch, and its validation."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch.nn.parallel import DistributedDataParallel
from tqdm import tqdm

from coverslip.hardware.devices import announce, choose_device, choose_precision
from coverslip.hardware.ranks import RANK, RANKS, summed_on_ranks
from coverslip.networks.network import Network
from coverslip.training.bags import batches_of
from coverslip.training.batches import BatchPlan, Loader, epoch_rows, in_batches
from coverslip.training.optimizers import optimizer_for, set_rate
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
        self.loader = Loader(batches_of(prepared, self.task, cases), self.device, self.settings.processes)
        self.optimizer = optimizer_for(network)
        # A GPU tunes its kernels anew for each length of batch. On a CPU, padding would only cost time.
        self.padded_to = 1 if self.device.type == "cpu" else math.ceil(self.settings.batch / RANKS)
        torch.backends.cudnn.benchmark = True
        if RANK == 0:
            announce(self.device, self.precision, self.settings.device)

    def reset_optimizer(self) -> None:
        """As good as a new one, in the memory that it has already."""
        for state in self.optimizer.state.values():
            for value in state.values():
                value.zero_()

    def train_epoch(self, rows: np.ndarray, epoch: int, lr_factor: float = 1, proximal: float = 0) -> float:
        """Train on `rows` once and return the mean loss. `proximal` is FedProx's pull towards the starting weights."""
        random = np.random.default_rng([self.settings.seed, epoch])
        batches = in_batches(epoch_rows(rows, self.repeats, random), self.settings.batch)
        seeds = random.integers(2**31, size=len(batches) + 1) + RANK
        shares = [batch[RANK::RANKS] for batch in batches]
        plans = [BatchPlan(self._padded(share, rows), int(seeds[step])) for step, share in enumerate(shares)]
        torch.manual_seed(seeds[-1])
        start = [parameter.detach().clone() for parameter in self.network.parameters()] if proximal else []
        total = torch.zeros((), device=self.device)
        self.network.train()
        steps = tqdm(self.loader(plans), f"epoch {epoch + 1}", len(plans), leave=False, disable=RANK > 0 or None)
        for step, (images, targets) in enumerate(steps):
            set_rate(self.optimizer, lr_factor * scheduled_factor(epoch + step / len(plans), self.settings))
            with self._autocast():
                raw = self.parallel(images)
            loss = self.task.losses(raw, targets)[: len(shares[step])].sum() / len(batches[step])
            self._step(loss * RANKS, proximal, start)  # the ranks' gradients are averaged
            total += loss.detach()
        return summed_on_ranks(total.numpy(force=True)).item() / max(len(plans), 1)

    def _padded(self, batch: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Filled up with cases that get no weight. A rank with none of its own must still step, as the others wait."""
        return np.resize(batch if len(batch) else rows[:1], max(len(batch), self.padded_to))

    def _step(self, loss: torch.Tensor, proximal: float, start: list[torch.Tensor]) -> None:
        self.optimizer.zero_grad()
        self.scaler.scale(loss).backward()
        if proximal:
            self.scaler.unscale_(self.optimizer)
            self._pull_towards(start, proximal)
        self.scaler.step(self.optimizer)
        self.scaler.update()

    @torch.no_grad()
    def _pull_towards(self, start: list[torch.Tensor], strength: float) -> None:
        """A few kernels for all the tensors together."""
        tensors = zip(self.network.parameters(), start, strict=True)
        trained = [(parameter.grad, parameter, origin) for parameter, origin in tensors if parameter.grad is not None]
        gradients, parameters, origins = zip(*trained, strict=True)
        torch._foreach_add_(gradients, parameters, alpha=strength)
        torch._foreach_sub_(gradients, origins, alpha=strength)

    @torch.no_grad()
    def validate(self, rows: np.ndarray) -> dict[str, float]:
        """The sums over `rows` of the task's validation terms."""
        self.network.eval()
        first = np.zeros(1, int)  # with no rows, one case at no weight still gives the sums their names
        batches = in_batches(rows[RANK::RANKS], math.ceil(self.settings.batch / RANKS)) or [first[:0]]
        loaded = self.loader([BatchPlan(self._padded(batch, first), None) for batch in batches])
        terms = []
        for (images, targets), batch in zip(loaded, batches, strict=True):
            with self._autocast():
                raw = self.network(images)
            terms.append(self.task.validation_terms(raw, targets)[: len(batch)])
        sums = pd.concat(terms).sum(skipna=False)
        return dict(zip(sums.index, summed_on_ranks(sums.to_numpy()).tolist(), strict=True))

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.precision, enabled=self.precision != torch.float32)


def training_and_validation(cases: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The rows of each part, which are the cases' index."""
    return cases.index[cases["part"] == "train"].to_numpy(), cases.index[cases["part"] == "validation"].to_numpy()
