"""A small study for each task and input, whose data has a folder for each site."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from coverslip.config.phantoms import PhantomSettings
from coverslip.core.files import write_bytes
from coverslip.core.settings import merged
from coverslip.phantoms import biopsies, patches, ultrasound

SHARED = {
    "data": "cohort",
    "ingest": {},
    "split": {"validation": 0.2, "calibration": 0.25, "test": 0.2, "min_calibration": 0},
    "train": {
        "epochs": 3,
        "batch": 4,
        "device": "cpu",
        "precision": "float32",
        "network": {"name": "test_resnet", "pretrained": False, "freeze_batchnorm": True},
        "image": {"pixels": 32},
        "optimizer": {"lr": 0.003},
        "augment": {"flip": "horizontal"},
    },
    "models": {"fedavg": {"federation": {}}},
    "run": ["fedavg"],
    "conformal": {"alpha": 0.3, "resplits": 200},
}
TILES = {"microns_per_pixel": 2, "tile_px": 64, "per_side": 2}
ATTENTION = {"network": {"name": "attention", "width": 8}, "augment": {"drop_tiles": 0.3}, "optimizer": {"lr": 0.02}}
ENCODER = {"name": "networks/encoder.py:build", "pixels": 64, "microns_per_pixel": 2}
ENCODER_CODE = """
import torch
from torch import nn

def build(pretrained):
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(3, 12, 8, 8), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten())
"""
OWN = {
    "segmentation": {
        "train": {"epochs": 8, "image": {"grey": True}, "loss": {"name": "dice"}},
        "models": {"central": {}, "secure": {"federation": {"secure_sum": {}, "server_momentum": 0.5}}},
        "run": ["fedavg", "secure"],
        "conformal": {"rule_out_alpha": 0.3, "run": ["risk_site", "risk_federated", "rule_out"]},
    },
    "slides": {
        "task": "grades",
        "ingest": {"classes": list("012345")},
        "tiles": TILES,
        "split": {"calibration": 0.35},
        "train": {"loss": {"name": "cumulative"}},
        "conformal": {
            "alpha": 0.5,
            "positive": 2,
            "rule_out_alpha": 0.3,
            "run": ["ordinal", "aps", "mondrian_site", "mondrian_blur", "mondrian_class", "rule_out"],
        },
    },
    "bags": {
        "task": "grades",
        "ingest": {"classes": list("012")},
        "train": ATTENTION | {"epochs": 6, "single_grade": "mean", "loss": {"name": "cumulative"}},
        "conformal": {"positive": 1, "run": ["ordinal", "mondrian_class", "mondrian_blur"]},
    },
    "encoded": {
        "task": "classes",
        "ingest": {"classes": list("012345")},
        "tiles": TILES,
        "train": ATTENTION | {"encoder": ENCODER, "loss": {"name": "cross_entropy"}},
        "conformal": {"run": ["icp"]},
    },
    "patches": {
        "task": "score",
        "ingest": {"range": [100, 300]},
        "train": {"loss": {"name": "l1"}},
        "conformal": {"alpha": 0.45, "run": ["icp", "cqr", "mondrian_site", "mondrian_blur"]},
    },
}
STUDIES = {name: merged(SHARED, own) for name, own in OWN.items()}
STUDIES["private"] = merged(
    STUDIES["patches"], {"train": {"epochs": 2, "keep": "last", "privacy": {"epsilon": 2, "sampling_rate": 0.25}}}
)


def draw_segmentation(folder):
    ultrasound.draw(folder, PhantomSettings(patients=96))


def draw_slides(folder):
    with TemporaryDirectory(dir=folder.parent) as drawn:
        biopsies.draw(Path(drawn), PhantomSettings(patients=48))
        rows = pd.read_csv(Path(drawn, "train.csv"))
        files = rows["image_id"].map(lambda name: Path(drawn, "train_images", f"{name}.tiff"))
        _deal(folder, files, rows["isup_grade"], patients="patient " + rows["image_id"].str[:8])


def draw_patches(folder):
    with TemporaryDirectory(dir=folder.parent) as drawn:
        patches.draw(Path(drawn), PhantomSettings(patients=40))
        rows = pd.read_csv(Path(drawn, "datasets/train_labels.csv")).merge(pd.read_csv(Path(drawn, "patient_ids.csv")))
        files = rows.apply(lambda row: Path(drawn, "datasets/train", f"{row.slide}_{row.rid}.tif"), axis=1)
        _deal(folder, files, 100 + 200 * rows["y"], rows["patient_id"])


def draw_encoded(folder):
    draw_slides(folder)
    write_bytes(folder.with_name("networks") / "encoder.py", ENCODER_CODE.encode())


def draw_bags(folder):
    """Two bags a patient, in which the first feature tells the grade."""
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"patient": np.arange(200) // 2, "grade": np.arange(200) // 2 % 3})
    with TemporaryDirectory(dir=folder.parent) as drawn:
        files = [Path(drawn, f"bag-{row:03}.npy") for row in rows.index]
        for file, grade in zip(files, rows["grade"], strict=True):
            np.save(file, (random.normal(size=(random.integers(3, 9), 12)) + grade * np.eye(12)[0]).astype("f4"))
        _deal(folder, files, rows["grade"], rows["patient"].map("patient {:03}".format))


def _deal(folder, files, labels, patients):
    """To two sites of unequal size."""
    table = pd.DataFrame({"image": files, "label": labels, "patient": patients})
    for northern, own in table.groupby(pd.factorize(patients)[0] % 5 < 3):
        (site := folder / ("north" if northern else "south")).mkdir(parents=True)
        moved = own["image"].map(lambda file, site=site: file.rename(site / file.name).name)
        own.assign(image=moved).to_csv(site / "cases.csv", index=False)


DRAW = {name: globals()[f"draw_{name}"] for name in OWN} | {"private": draw_patches}
