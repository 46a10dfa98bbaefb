"""The default networks: a whole epoch against bare steps, and a federated round against a central epoch."""

from functools import partial

import numpy as np
import torch
from timing import best_in_turn

from coverslip.config.federation import ModelSettings
from coverslip.core.params import read_params
from coverslip.core.settings import merged
from coverslip.networks.network import Network
from coverslip.training.batches import BatchPlan
from coverslip.training.fit import PREPARED, train
from coverslip.training.trainer import Trainer
from project import DEFAULT_MODELS, ROOT
from small_runs import SIX, prepared_cases

PARAMS = read_params(ROOT / "params.yaml")
STEPS, IMAGES, REPEATS = 12, 1505, 3


def settings_of(study, model, params=PARAMS, **changes):
    return ModelSettings.of(study, model, merged(params[study]["train"], changes), params[study]["models"])


def trainer_for(study, settings, folder, steps):
    """With the rows of that many batches of random images."""
    rows, task = np.arange(steps * settings.batch), PARAMS[study]["task"]
    cases = prepared_cases(folder, settings, task, len(rows)).assign(repeats=1.0)
    return Trainer(Network.untrained(task, SIX, settings), cases, folder / PREPARED), rows


def bare_steps(trainer, steps, images, targets):
    """On one batch that already lies on the device."""
    trainer.network.train()
    for _ in range(steps):
        with torch.autocast(trainer.device.type, trainer.precision, enabled=trainer.precision != torch.float32):
            raw = trainer.network(images)
        trainer.optimizer.zero_grad()
        loss = trainer.task.losses(raw, targets).mean()
        loss.backward()
        trainer.optimizer.step()
    loss.item()  # waits for a GPU


def throughput(study, settings, folder, steps=STEPS):
    trainer, rows = trainer_for(study, settings, folder, steps)
    (batch,) = trainer.loader([BatchPlan(rows[: settings.batch], None)])
    works = {"ours": partial(trainer.train_epoch, rows, 0), "bare": partial(bare_steps, trainer, steps, *batch)}
    times = best_in_turn(works, REPEATS)
    return f"{study}: {steps} steps, loaded and augmented", times["ours"], "the bare steps", times["bare"]


def one_epoch(model, cases, folder):
    settings = settings_of("segmentation", model, epochs=1, checkpoint_seconds=3600)
    return partial(train, Network.untrained("mask", SIX, settings), cases, settings, folder)


def measure(scratch):
    for study, model in DEFAULT_MODELS:
        yield throughput(study, settings_of(study, model), scratch / study)
    cases = prepared_cases(scratch, settings_of("segmentation", "central"), count=IMAGES, sites=("a", "b", "c"))
    models = [
        name for name, model in PARAMS["segmentation"]["models"].items() if not {"sites", "encoder"} & model.keys()
    ]
    times = best_in_turn({model: one_epoch(model, cases, scratch) for model in models}, repeats=2)
    central = times.pop("central")
    for model, seconds in times.items():
        yield f"a round of {model} on {IMAGES:,} images", seconds, "a central epoch", central
