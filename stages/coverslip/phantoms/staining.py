"""Haematoxylin and eosin: from amounts of each stain to a colour picture."""

import cv2
import numpy as np
from numpy.random import Generator

# Optical density in red, green and blue; columns are haematoxylin and eosin.
ABSORBANCE = np.array([[0.85, 0.09], [1.15, 0.80], [0.50, 0.36]])


def stain_batch(rng: Generator, haematoxylin: float = 1, eosin: float = 1) -> np.ndarray:
    """One patient's absorbances, scattered around a laboratory's strength of each stain."""
    return ABSORBANCE * (haematoxylin, eosin) * rng.lognormal(0, 0.15, 2) * rng.lognormal(0, 0.05, ABSORBANCE.shape)


def stained(haematoxylin: np.ndarray, eosin: np.ndarray, absorbance: np.ndarray) -> np.ndarray:
    """RGB by the Beer-Lambert law."""
    density = cv2.transform(cv2.merge([haematoxylin, eosin]), -absorbance)
    return cv2.convertScaleAbs(cv2.exp(cv2.min(density, 0)), alpha=255)


def nuclei(rng: Generator, density: np.ndarray, width: int) -> np.ndarray:
    """Round nuclei `width` px across, of uneven darkness up to 1. `density` is their number per pixel."""
    chance = rng.random(density.shape, np.float32)
    centres = (chance < density) * (1 - 0.4 * chance / (density + 1e-9))
    return cv2.dilate(centres, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (width, width)))
