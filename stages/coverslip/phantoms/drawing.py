"""What all phantoms are made with: seeded patients, random fields and shapes, and tables."""

import csv
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from coverslip.config.phantoms import PhantomSettings
from coverslip.core.parallel import thread_map

Shape = tuple[int, ...]


def each_patient[Result](
    draw: Callable[[int, Generator], Result], settings: PhantomSettings, title: str
) -> list[Result]:
    """`draw` for every patient's number. Each has a generator of its own, so the order of threads does not matter."""

    def seeded(number: int) -> Result:
        return draw(number, np.random.default_rng([settings.seed, number]))

    return list(thread_map(seeded, range(settings.patients), title))


def patient_number(number: int, settings: PhantomSettings) -> int:
    """Another seed draws other people, who must not have the same ids."""
    return settings.seed * 10**6 + number


def field(rng: Generator, shape: Shape, grain: float, stretch: float = 1) -> np.ndarray:
    """Smooth noise of about unit variance, with features `grain` px tall and `stretch` times as wide."""
    coarse = rng.standard_normal((int(shape[0] / grain) + 2, int(shape[1] / grain / stretch) + 2), np.float32)
    return cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def blob(rng: Generator, centre: ArrayLike, radii: np.ndarray, roughness: float, tilt: float) -> np.ndarray:
    """The (x, y) corners of an ellipse with a wavy edge, turned by `tilt` radians."""
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    waves = np.arange(2, 10)[:, None]
    edge = 1 + roughness * (np.sin(waves * angles + rng.uniform(0, 2 * np.pi, waves.shape)) / waves).sum(axis=0)
    points = edge * (radii[0] * np.cos(angles) + 1j * radii[1] * np.sin(angles)) * np.exp(1j * tilt)
    return (np.column_stack([points.real, points.imag]) + centre).round().astype(np.int32)


def blurred(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma)


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])
