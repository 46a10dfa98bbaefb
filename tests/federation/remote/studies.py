"""A small study for each task and input, whose data has a folder for each site."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from coverslip.config.phantoms import PhantomSettings
from coverslip.core.settings import merged
from coverslip.phantoms import biopsies, patches, ultrasound

SHARED = {
    "data": "data",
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
        "tiles": {"microns_per_pixel": 2, "tile_px": 64, "per_side": 2},
        "split": {"calibration": 0.35},
        "train": {"loss": {"name": "cumulative"}},
        "conformal": {
            "alpha": 0.5,
            "positive": 2,
            "rule_out_alpha": 0.3,
            "run": ["ordinal", "aps", "mondrian_site", "mondrian_blur", "mondrian_class", "rule_out"],
        },
    },
    "patches": {
        "task": "score",
        "ingest": {"range": [100, 300]},
        "train": {"loss": {"name": "l1"}},
        "conformal": {"alpha": 0.45, "run": ["icp", "cqr", "mondrian_site", "mondrian_blur"]},
    },
}
STUDIES = {name: merged(SHARED, own) for name, own in OWN.items()}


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


def _deal(folder, files, labels, patients):
    """To two sites of unequal size."""
    table = pd.DataFrame({"image": files, "label": labels, "patient": patients})
    for northern, own in table.groupby(pd.factorize(patients)[0] % 5 < 3):
        (site := folder / ("north" if northern else "south")).mkdir(parents=True)
        moved = own["image"].map(lambda file, site=site: file.rename(site / file.name).name)
        own.assign(image=moved).to_csv(site / "cases.csv", index=False)


DRAW = {"segmentation": draw_segmentation, "slides": draw_slides, "patches": draw_patches}
