"""Training runs on a few random images, which take a fraction of a second."""

import os

import numpy as np
import pandas as pd

from coverslip.config.federation import ModelSettings
from coverslip.core.arrays import record_writer
from coverslip.core.settings import merged
from coverslip.networks.description import Target
from coverslip.networks.network import Network
from coverslip.training.fit import PREPARED, train

SIX = Target(classes=list("012345"))
SMALL = {
    "epochs": 3,
    "batch": 4,
    "keep": "last",
    "device": "cpu",
    "precision": "float32",
    "checkpoint_seconds": 0,
    "network": {"name": "test_resnet", "pretrained": False, "freeze_batchnorm": True},
    "image": {"pixels": 32, "grey": True},
    "loss": {"name": "dice"},
    "optimizer": {"lr": 0.003},
    "augment": {"flip": "horizontal", "shift": 0.1},
}


def small(**changes):
    return ModelSettings.parse(merged(SMALL, changes), "train")


def on_bags(**changes):
    recipe = {"network": {"name": "attention", "width": 16}, "loss": {"name": "cross_entropy"}}
    return small(**merged(recipe, changes))


def bag_cases(folder, count=24, sites=("only",)):
    """Bags of noise, 8 wide. In those of class 1 the first two tiles stand out."""
    random = np.random.default_rng(0)
    labels = random.integers(2, size=count)
    files = [str(folder / f"{row}.npy") for row in range(count)]
    with record_writer(folder / PREPARED, count) as write:
        for file, label in zip(files, labels, strict=True):
            bag = random.normal(size=(random.integers(4, 12), 8)).astype(np.float32)
            bag[:, 0] = -3
            bag[:2, 0] += 9 * label
            np.save(file, bag)
            write({"target": np.array(label, "f4")})
    return _table(count, sites).assign(bag=files, label=labels)


def prepared_cases(folder, settings, task="mask", count=24, sites=("only",)):
    """Noise with a bright square. Every fourth case validates."""
    random, side = np.random.default_rng(0), settings.image.pixels
    with record_writer(folder / PREPARED, count) as write:
        for _ in range(count):
            image = random.integers(100, size=(side, side, 1 if settings.image.grey else 3), dtype=np.uint8)
            mask, (top, left) = np.zeros((side, side), np.uint8), random.integers(side - 12, size=2)
            mask[top : top + 12, left : left + 12] = 1
            image[mask > 0] += 150
            write({"image": image, "target": mask if task == "mask" else np.array(top % 2, "f4")})
    return _table(count, sites)


def _table(count, sites):
    rows = np.arange(count)
    part, site = np.where(rows % 4 == 3, "validation", "train"), np.resize(sites, count)
    return pd.DataFrame({"part": part, "site": site, "unit": rows.astype(str), "repeats": 1.0 * (part == "train")})


def trained(folder, settings, task="mask", **cohort):
    """The weights and the curves."""
    cases, network = prepared_cases(folder, settings, task, **cohort), Network.untrained(task, SIX, settings)
    history = train(network, cases, settings, folder)
    return network.weights(), history


def distance(first, second):
    return max(np.abs(first[name] - second[name]).max() for name in first)


class Payload:
    """Makes a folder when it is unpickled."""

    def __init__(self, folder):
        self.folder = folder

    def __reduce__(self):
        return os.mkdir, (str(self.folder),)
