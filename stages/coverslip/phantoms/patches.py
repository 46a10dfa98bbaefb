"""Breast H&E patches in BreastPathQ's layout. Cellularity is the share of a patch that tumour nests cover."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile
from numpy.random import Generator

from coverslip.config.phantoms import PhantomSettings
from coverslip.phantoms.drawing import blurred, each_patient, field, patient_number, write_table
from coverslip.phantoms.staining import nuclei, stain_batch, stained

SHAPE = (128, 128)
TUMOUR_FREE_SHARE = 0.25
FIRST_SLIDE = 90001


class Patient(NamedTuple):
    """What a patient's patches have in common, and so why their errors go together."""

    burden: float  # typical cellularity
    nucleus_px: int
    crowding: float  # tumour nuclei per pixel of nest
    nest_px: float
    inflammation: float  # lymphocytes per pixel: they look like tumour and do not count
    reading: float  # how far the labels lean, as a factor


def draw(folder: Path, settings: PhantomSettings) -> None:
    images = folder / "datasets" / "train"
    images.mkdir(parents=True, exist_ok=True)
    patients = each_patient(partial(_patient, images), settings, "Drawing patches")
    write_table(images.with_name("train_labels.csv"), ["slide", "rid", "y"], (row for rows in patients for row in rows))
    slides = {
        slide: f"P{patient_number(number, settings):04}"
        for number, rows in enumerate(patients, 1)
        for slide, _, _ in rows
    }
    write_table(folder / "patient_ids.csv", ["slide", "patient_id"], slides.items())


def _patient(folder: Path, number: int, rng: Generator) -> list[tuple[int, int, float]]:
    patient = Patient(
        burden=rng.uniform(0.2, 0.7),
        nucleus_px=int(rng.choice([5, 7])),
        crowding=rng.uniform(0.008, 0.016),
        nest_px=rng.uniform(16, 36),
        inflammation=rng.exponential(0.008),
        reading=rng.lognormal(0, 0.14),
    )
    rows = []
    for offset, regions in enumerate(np.array_split(np.arange(rng.integers(4, 7)), rng.integers(1, 3))):
        slide = FIRST_SLIDE + 2 * number + offset
        absorbance = stain_batch(rng)
        for region in range(1, len(regions) + 1):
            share = 0 if rng.random() < TUMOUR_FREE_SHARE else rng.beta(4 * patient.burden, 4 * (1 - patient.burden))
            picture = blurred(stained(*_stains(rng, patient, share), absorbance), 0.45 + rng.gamma(1.5, 0.35))
            tifffile.imwrite(folder / f"{slide}_{region}.tif", picture, metadata=None)
            rows.append((slide, region, _label(rng, patient, share)))
    return rows


def _label(rng: Generator, patient: Patient, share: float) -> float:
    return round(float(np.clip(share * patient.reading + rng.normal(0, 0.07), 0.01, 1)), 2) if share else 0


def _stains(rng: Generator, patient: Patient, share: float) -> tuple[np.ndarray, np.ndarray]:
    """Haematoxylin and eosin: nests of tumour in fibrous stroma, with fat and lymphocytes."""
    growth = field(rng, SHAPE, patient.nest_px)
    nests = (growth > np.quantile(growth, 1 - share)).astype(np.float32)
    stroma = (1 - nests) * (field(rng, SHAPE, 14) < rng.uniform(0.7, 2.5))
    inflamed = field(rng, SHAPE, 40).clip(0) * patient.inflammation
    tumour_cells = 0.7 * nuclei(rng, nests * patient.crowding, patient.nucleus_px)
    other_cells = nuclei(rng, stroma * (0.002 + inflamed), 4)
    haematoxylin = (0.18 * nests + 0.04 * stroma + np.maximum(tumour_cells, other_cells)) * (
        1 + 0.2 * field(rng, SHAPE, 1.5)
    )
    fibres = np.rot90(field(rng, SHAPE, 2.5, stretch=6), int(rng.integers(2))) + field(rng, SHAPE, 12)
    return haematoxylin, 0.04 + 0.42 * nests + stroma * (0.6 + 0.13 * fibres)
