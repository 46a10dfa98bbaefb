"""One breast ultrasound picture: layers, lesions, shadows and speckle."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from coverslip.phantoms.drawing import Shape, blob, blurred, field


class Scanner(NamedTuple):
    shape: tuple[int, int]  # typical rows and columns
    speckle_px: float
    speckle: float  # its strength
    contrast: float  # how much darker than its surroundings a typical lesion is, from 0 to 1
    gain: float


class Lesion(NamedTuple):
    radius: float  # as a share of the picture's shorter side
    malignant: bool  # taller and more ragged, and casts a shadow
    darkness: float  # relative to the scanner's typical lesion


def scan(rng: Generator, scanner: Scanner, lesions: list[Lesion]) -> tuple[np.ndarray, list[np.ndarray]]:
    """A grey picture, and a 0/255 mask for each lesion, traced a little off as a person would."""
    shape = tuple(round(length * rng.uniform(0.92, 1.08)) for length in scanner.shape)
    echo = _layers(rng, shape)
    for _ in range(rng.integers(1, 4)):  # lobules of fat, dark like a lesion but flatter and fainter
        lobule = _patch(
            rng, shape, rng.uniform(0.1, 0.9, 2), min(shape) * rng.uniform(0.5, 1.3) * np.r_[0.2, 0.06], 0.2
        )
        echo *= 1 - scanner.contrast * rng.uniform(0.3, 0.75) * blurred(lobule, 2.5)
    if rng.random() < 0.4:  # a rib or a ligament
        echo *= 1 - 0.55 * _behind(_patch(rng, shape, rng.uniform(0.05, 0.95, 2), np.r_[rng.uniform(5, 14), 5], 0))
    places = rng.permutation(np.linspace(0.25, 0.75, len(lesions))) if len(lesions) > 1 else rng.uniform(0.25, 0.75, 1)
    masks = [_add_lesion(rng, echo, scanner, lesion, place) for lesion, place in zip(lesions, places, strict=False)]
    return _speckled(rng, echo, scanner), masks


def _layers(rng: Generator, shape: Shape) -> np.ndarray:
    """Echo strength: bright skin over wavy bands of fat and gland, fading with depth."""
    depth = np.linspace(0, 1, shape[0], dtype=np.float32)[:, None]
    bands = 0.22 * field(rng, shape, 22, stretch=2) + 0.17 * field(rng, shape, 5, stretch=6)
    return np.exp(bands - rng.uniform(0.3, 1) * depth) * (1 + 0.7 * np.exp(-depth / 0.04))


def _patch(rng: Generator, shape: Shape, place: np.ndarray, radii: np.ndarray, roughness: float) -> np.ndarray:
    outline = blob(rng, place * shape[::-1], radii, roughness, rng.normal(0, 0.25))
    return cv2.fillPoly(np.zeros(shape, np.float32), [outline], 1)


def _behind(patch: np.ndarray) -> np.ndarray:
    """Where the beam has passed through `patch`, from 0 to 1."""
    return blurred((np.cumsum(patch, axis=0) / 12).clip(0, 1) * (1 - patch), 3)


def _add_lesion(rng: Generator, echo: np.ndarray, scanner: Scanner, lesion: Lesion, across: float) -> np.ndarray:
    height, roughness, edge_px, behind = (0.9, 0.3, 2.5, -0.45) if lesion.malignant else (0.65, 0.1, 1.2, 0.35)
    radii = lesion.radius * min(echo.shape) * np.r_[1, height] * rng.uniform(0.85, 1.15, 2)
    inside = _patch(rng, echo.shape, np.r_[across, rng.uniform(0.25, 0.6)], radii, roughness)
    darkness = (scanner.contrast * lesion.darkness * (1 + 0.15 * field(rng, echo.shape, 9))).clip(0, 0.92)
    echo *= (1 - darkness * blurred(inside, edge_px)) * (1 + behind * rng.random() * _behind(inside))
    traced = blurred(inside, 3) > (0.45 + 0.15 * field(rng, echo.shape, 20)).clip(0.1, 0.8)
    return traced * np.uint8(255)


def _speckled(rng: Generator, echo: np.ndarray, scanner: Scanner) -> np.ndarray:
    """Speckle is the magnitude of a sum of random waves, so it follows Rayleigh's distribution."""
    speckle = np.hypot(*(field(rng, echo.shape, scanner.speckle_px, stretch=2) for _ in range(2)))
    brightness = scanner.gain * rng.lognormal(0, 0.12) * echo * (1 + scanner.speckle * (speckle - 1))
    return brightness.clip(0, 255).astype(np.uint8)
