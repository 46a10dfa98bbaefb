"""Training on a GPU, with random images and weights, so that it needs neither data nor a download."""

from functools import partial

import numpy as np
import torch
from timing import best_in_turn, seconds
from torch.utils.data import DataLoader

from coverslip.core.params import read_params
from coverslip.core.settings import merged
from coverslip.hardware.devices import choose_device
from coverslip.networks.network import Network
from coverslip.training.batches import BatchPlan, worker_count
from coverslip.training.fit import train
from project import DEFAULT_MODELS, ROOT
from small_runs import SIX, prepared_cases
from training import PARAMS, REPEATS, settings_of, throughput, trainer_for

STEPS, ROUNDS, IMAGES = 100, 500, 1505
UNTRAINED = {"network": {"pretrained": False}}


def preset(name):
    return merged(PARAMS, read_params(ROOT / f"presets/{name}.yaml"))


def published_rounds(folder):
    """One image in nine validates, as in the published split once its test part is set aside."""
    settings = settings_of("segmentation", "fedavg_3", preset("published"), epochs=ROUNDS)
    cases = prepared_cases(folder, settings, count=IMAGES, sites=("a", "b", "c", "a"))
    trains = cases.index % 9 > 0
    cases = cases.assign(part=np.where(trains, "train", "validation"), repeats=1.0 * trains)
    taken = seconds(train, Network.untrained("mask", SIX, settings), cases, settings, folder)
    return f"the published U-Net, {ROUNDS} rounds, {IMAGES:,} images", taken, "3 minutes", 180


def eager_epoch(network, optimizer, loader, device):
    """As tutorials write it: float32, an unfused optimiser, and a look at the loss after each step."""
    network.train()
    for images, targets in loader:
        optimizer.zero_grad()
        loss = network.task.losses(network(images.to(device)), targets.to(device).float()).mean()
        loss.backward()
        optimizer.step()
        loss.item()


def against_an_eager_loop(study, model, folder):
    settings = settings_of(study, model, **UNTRAINED)
    trainer, rows = trainer_for(study, settings, folder, STEPS)
    network = Network.untrained(PARAMS[study]["task"], SIX, settings).to(trainer.device)
    optimizer = torch.optim.AdamW(network.parameters(), settings.optimizer.lr)
    plans = [BatchPlan(batch, seed) for seed, batch in enumerate(np.split(rows, STEPS))]
    loader = DataLoader(
        trainer.loader.torch_loader.dataset, None, sampler=plans, num_workers=worker_count(trainer.device, 1)
    )
    works = {
        "ours": partial(trainer.train_epoch, rows, 0),
        "eager": partial(eager_epoch, network, optimizer, loader, trainer.device),
    }
    times = best_in_turn(works, REPEATS)
    return f"{study}: {STEPS} steps of the default network", times["ours"], "a plain eager loop", times["eager"]


def measure(scratch):
    if choose_device().type == "cpu":
        print("gpu: skipped, because torch can use no GPU here")
        return
    yield published_rounds(scratch / "published")
    params = preset("gpu")
    for study, model in DEFAULT_MODELS:
        settings = settings_of(study, params[study]["run"][0], params, **UNTRAINED)
        yield throughput(study, settings, scratch / f"{study} gpu", STEPS)
        yield against_an_eager_loop(study, model, scratch / study)
