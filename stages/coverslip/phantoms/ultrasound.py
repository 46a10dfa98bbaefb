"""Three breast ultrasound sites, in the layouts of BUSI, BUS-BRA and BrEaST."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from coverslip.config.phantoms import PhantomSettings
from coverslip.phantoms.drawing import each_patient, patient_number, write_table
from coverslip.phantoms.echoes import Lesion, Scanner, scan

NORTH = Scanner(shape=(150, 184), speckle_px=1.6, speckle=0.35, contrast=0.68, gain=135)
SOUTH = Scanner(shape=(172, 140), speckle_px=1.1, speckle=0.5, contrast=0.6, gain=105)
WEST = Scanner(shape=(140, 170), speckle_px=2.2, speckle=0.28, contrast=0.52, gain=155)
BUS_BRA_COLUMNS = ["ID", "Case", "Pathology", "Device", "Width", "Height", "Side"]

Row = list[object]


def draw(folder: Path, settings: PhantomSettings) -> None:
    rows = each_patient(partial(_patient, folder, settings), settings, "Drawing ultrasound")
    if views := [row for patient in rows for row in patient]:
        write_table(folder / "south" / "BUSBRA" / "bus_data.csv", BUS_BRA_COLUMNS, views)


def _patient(folder: Path, settings: PhantomSettings, number: int, rng: Generator) -> list[Row]:
    """Of every twelve patients, five go north, four south and three west. Only the south keeps a table."""
    rota = [_north, _south, _west] * 3 + [_north, _south, _north]
    rounds, turn = divmod(number, len(rota))
    site = rota[turn]
    return site(folder, patient_number(rounds * rota.count(site) + rota[: turn + 1].count(site), settings), rng)


def _north(folder: Path, case: int, rng: Generator) -> list[Row]:
    """BUSI's layout, with its faults: no patient ids, and some pictures saved twice."""
    lesions = _lesions(rng, 0 if case % 6 == 0 else 2 if case % 15 == 5 else 1)
    kind = _pathology(lesions[0]) if lesions else "normal"
    picture, masks = scan(rng, NORTH, lesions)
    copies = {case: picture}
    if case % 25 == 2:
        copies[100_000 + case] = cv2.convertScaleAbs(picture, alpha=0.94, beta=5)
    for name, copy in copies.items():
        stem = folder / "north" / "Dataset_BUSI_with_GT" / kind / f"{kind} ({name})"
        _save(f"{stem}.png", copy)
        for index, mask in enumerate(masks or [np.zeros_like(picture)]):
            _save(f"{stem}_mask_{index}.png" if index else f"{stem}_mask.png", mask)
    return []


def _south(folder: Path, case: int, rng: Generator) -> list[Row]:
    """BUS-BRA's layout: two views of one lesion."""
    root = folder / "south" / "BUSBRA"
    lesions = _lesions(rng, 1)
    rows: list[Row] = []
    for side in ("left", "right"):
        picture, (mask,) = scan(rng, SOUTH, lesions)
        name = f"{case:04}-{side[0]}"
        _save(root / "Images" / f"bus_{name}.png", picture)
        _save(root / "Masks" / f"mask_{name}.png", mask)
        rows.append([f"bus_{name}", case, _pathology(lesions[0]), "Phantom", *picture.shape[::-1], side])
    return rows


def _west(folder: Path, case: int, rng: Generator) -> list[Row]:
    """BrEaST's layout: a normal case has no mask file."""
    picture, masks = scan(rng, WEST, _lesions(rng, 0 if case % 30 == 0 else 2 if case % 20 == 4 else 1))
    stem = folder / "west" / "BrEaST-Lesions_USG-images_and_masks" / f"case{case:03}"
    _save(f"{stem}.png", picture)
    for index, mask in enumerate(masks):
        _save(f"{stem}_other{index}.png" if index else f"{stem}_tumor.png", mask)
    return []


def _lesions(rng: Generator, count: int) -> list[Lesion]:
    malignant = rng.random() < 0.35
    return [Lesion(rng.uniform(0.09, 0.28 / count), malignant, rng.uniform(0.7, 1.25)) for _ in range(count)]


def _pathology(lesion: Lesion) -> str:
    return "malignant" if lesion.malignant else "benign"


def _save(path: Path | str, picture: np.ndarray) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture).save(path, compress_level=1)
