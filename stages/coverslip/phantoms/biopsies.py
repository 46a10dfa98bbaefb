"""Prostate biopsies in PANDA's layout. Tissue is drawn at about 1 um/px and saved as a pyramid."""

from enum import IntEnum
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import tifffile
from numpy.random import Generator

from coverslip.config.phantoms import PhantomSettings
from coverslip.phantoms.drawing import Shape, blob, blurred, each_patient, field, write_table
from coverslip.phantoms.staining import nuclei, stain_batch, stained


class Provider(NamedTuple):
    name: str
    microns_per_pixel: float
    haematoxylin: float
    eosin: float
    benign_score: str
    pen_share: float


class Part(IntEnum):
    GLASS = 0
    STROMA = 1
    BENIGN = 2
    TUMOUR = 3
    SHEET = 4


PROVIDERS = [Provider("north", 0.503, 1.1, 0.85, "0+0", 0.05), Provider("south", 0.486, 0.85, 1.1, "negative", 0.25)]
GRADE_SHARES = [0.24, 0.2, 0.14, 0.14, 0.14, 0.14]
PATTERNS = [[(0, 0)], [(3, 3)], [(3, 4)], [(4, 3)], [(4, 4), (4, 4), (4, 4), (3, 5)], [(4, 5), (5, 4), (5, 5)]]
MISREAD_SHARE = 0.15  # of biopsies, whose label is one grade off
INKS = [(30, 120, 80), (30, 70, 170), (35, 35, 35)]
GLAND_SPACING = {0: 88, 3: 33, 4: 62, 5: 26}  # px, by Gleason pattern; 0 is benign
# Haematoxylin, eosin and nuclei per pixel, by Part.
MAKE_UP = np.array([[0, 0, 0], [0.04, 0.62, 0.002], [0.16, 0.32, 0.012], [0.36, 0.42, 0.016], [0.5, 0.4, 0.026]], "f4")


def draw(folder: Path, settings: PhantomSettings) -> None:
    (folder / "train_images").mkdir(parents=True, exist_ok=True)
    rows = each_patient(partial(_patient, folder / "train_images"), settings, "Drawing biopsies")
    write_table(folder / "train.csv", ["image_id", "data_provider", "isup_grade", "gleason_score"], sorted(rows))


def _patient(folder: Path, number: int, rng: Generator) -> tuple[str, str, int, str]:
    name, grade = identity(rng)
    provider = PROVIDERS[number % len(PROVIDERS)]
    primary, secondary = rng.choice(PATTERNS[grade])
    picture, _ = drawn_slide(rng, primary, secondary, provider)
    _write_pyramid(folder / f"{name}.tiff", picture, provider.microns_per_pixel)
    if rng.random() < MISREAD_SHARE:
        grade = int(np.clip(grade + rng.choice([-1, 1]), 0, 5))
        primary, secondary = rng.choice(PATTERNS[grade])
    return name, provider.name, grade, f"{primary}+{secondary}" if grade else provider.benign_score


def identity(rng: Generator) -> tuple[str, int]:
    """A slide's name and its true grade."""
    return rng.bytes(16).hex(), int(rng.choice(6, p=GRADE_SHARES))


def drawn_slide(rng: Generator, primary: int, secondary: int, provider: Provider) -> tuple[np.ndarray, np.ndarray]:
    """The picture, and which of its pixels lie in tumour."""
    tissue = _cores(rng)
    patterns = _patterns(rng, tissue, primary, secondary)
    parts = _glands(rng, patterns) * tissue
    haematoxylin, eosin, density = (cv2.LUT(parts, np.resize(amounts, 256)) for amounts in MAKE_UP.T)
    haematoxylin += 0.75 * nuclei(rng, density, 5)
    eosin *= 1 + 0.22 * field(rng, parts.shape, 4, stretch=5)
    picture = stained(haematoxylin, eosin, stain_batch(rng, provider.haematoxylin, provider.eosin))
    if rng.random() < provider.pen_share:
        _mark_with_pen(rng, picture, tissue)
    picture = blurred(picture, 0.5 + rng.gamma(1.5, 0.5))
    tumour = patterns * tissue > 0
    return (picture, tumour) if rng.random() < 0.5 else (cv2.transpose(picture), tumour.T)


def _cores(rng: Generator) -> np.ndarray:
    """A mask of one bent needle core, and a few fragments."""
    height, width = 32 * int(rng.integers(12, 16)), 32 * int(rng.integers(20, 26))
    tissue = np.zeros((height, width), np.uint8)
    along = np.linspace(rng.uniform(0.1, 0.25), rng.uniform(0.75, 0.9), 9)
    across = np.polyval(np.polyfit(along[[0, 3, 5, 8]], rng.uniform(0.22, 0.78, 4), 3), along)
    for centre in zip(along * width, across * height, strict=True):
        cv2.fillPoly(tissue, [blob(rng, centre, rng.uniform(65, 100, 2), 0.1, 0)], 1)
    for centre in rng.uniform(0.08, 0.92, (rng.integers(2, 5), 2)) * (width, height):
        cv2.fillPoly(tissue, [blob(rng, centre, rng.uniform(25, 65, 2), 0.25, rng.uniform(0, np.pi))], 1)
    return tissue


def _patterns(rng: Generator, tissue: np.ndarray, primary: int, secondary: int) -> np.ndarray:
    """The Gleason pattern at each pixel. The primary one covers more than the secondary, at times barely."""
    severity = field(rng, tissue.shape, 170)
    benign = rng.uniform(0.05, 0.55)
    shares = [benign, benign + (1 - benign) * rng.uniform(0.55, 0.85)]
    low, high = np.quantile(severity[::8, ::8][tissue[::8, ::8] > 0], shares).tolist()
    return np.where(severity > high, np.uint8(secondary), (severity > low) * np.uint8(primary))


def _glands(rng: Generator, patterns: np.ndarray) -> np.ndarray:
    """The Part at each pixel."""
    parts = np.full(patterns.shape, Part.STROMA, np.uint8)
    growth = rng.lognormal(0, 0.12)
    for pattern, spacing in GLAND_SPACING.items():
        centres = _jittered_grid(rng, patterns.shape, spacing * growth)
        for centre in centres[patterns[centres[:, 1], centres[:, 0]] == pattern].tolist():
            _gland(rng, parts, pattern, centre, spacing * growth)
    return parts


def _jittered_grid(rng: Generator, shape: Shape, spacing: float) -> np.ndarray:
    points = np.mgrid[0 : shape[1] : spacing, 0 : shape[0] : spacing].reshape(2, -1).T
    return ((points + rng.uniform(0, 0.6 * spacing, points.shape)) % shape[::-1]).astype(int)


def _gland(rng: Generator, parts: np.ndarray, pattern: int, centre: list[int], spacing: float) -> None:
    radii = spacing * rng.uniform(0.3, 0.5, 2)
    tilt = rng.uniform(0, 180)

    def oval(scale: float, part: Part) -> None:
        cv2.ellipse(parts, (centre, (2 * scale * radii).tolist(), tilt), part, cv2.FILLED)

    if pattern == 0:  # large, with a folded lumen
        outline = blob(rng, centre, radii, 0.25, np.radians(tilt))
        cv2.fillPoly(parts, [outline], Part.GLASS)
        cv2.polylines(parts, [outline], True, Part.BENIGN, 13)
    elif pattern == 3:  # small, round and separate
        oval(1, Part.TUMOUR)
        oval(0.45, Part.GLASS)
    elif pattern == 4:  # fused, and pierced like a sieve
        oval(1.4, Part.TUMOUR)
        for hole in (centre + radii * rng.uniform(-0.9, 0.9, (7, 2))).astype(int).tolist():
            cv2.circle(parts, hole, 4, Part.GLASS, cv2.FILLED)
    else:  # solid sheets
        oval(1.6, Part.SHEET)


def _mark_with_pen(rng: Generator, picture: np.ndarray, tissue: np.ndarray) -> None:
    stroke = np.zeros_like(tissue)
    centre = rng.uniform(0.2, 0.8, 2) * tissue.shape[::-1]
    cv2.polylines(stroke, [blob(rng, centre, rng.uniform(150, 260, 2), 0.1, rng.uniform(0, 7))[:26]], False, 1, 26)
    picture[stroke > tissue] = rng.choice(INKS)


def _write_pyramid(path: Path, picture: np.ndarray, microns_per_pixel: float) -> None:
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for downsample in (1, 4, 16):
            method = cv2.INTER_LINEAR if downsample == 1 else cv2.INTER_AREA
            tiff.write(
                cv2.resize(picture, None, fx=2 / downsample, fy=2 / downsample, interpolation=method),
                tile=(256, 256),
                compression="jpeg",
                compressionargs={"level": 80 if downsample == 1 else 92},
                resolution=(1e4 / microns_per_pixel / downsample,) * 2,
                resolutionunit="CENTIMETER",
                subfiletype=int(downsample > 1),
                metadata=None,
                maxworkers=1,
            )
