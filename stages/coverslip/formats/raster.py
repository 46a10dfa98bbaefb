"""A picture as its file stores it, and how its user says that it is to be read."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from coverslip.core.errors import CoverslipError

MAX_PIXELS = 80_000_000

WhiteLevel = float | Literal["each"] | None  # "each" scales every image by its own brightest pixel


@dataclass(frozen=True)
class Reading:
    """What a file may leave open. Each is a column of the table of cases, where the cohort needs it."""

    white_level: WhiteLevel = None  # of an image of more than 8 bits
    frame: str = ""  # of a DICOM clip, from 1
    microns_per_pixel: str = ""  # of a slide, whatever it states

    @classmethod
    def of(cls, case: Any) -> Self:
        """From a row of the table of cases."""
        level = getattr(case, "white_level", "")
        return cls(
            white_level="each" if level == "each" else float(level) if level else None,
            frame=getattr(case, "frame", ""),
            microns_per_pixel=getattr(case, "microns_per_pixel", ""),
        )


AS_STATED = Reading()


@dataclass(frozen=True)
class Raster:
    values: np.ndarray  # [H, W] or [H, W, 3], of the file's own type
    alpha: np.ndarray | None = None
    palette: np.ndarray | None = None  # uint8 [256, 4] RGBA, where the values are its indices
    white_level: float | None = None  # where the file states it
    white_is_zero: bool = False
    lossy: bool = False
    orientation: int = 1  # as in EXIF

    @classmethod
    def from_samples(cls, samples: np.ndarray, **stated: Any) -> Self:
        """From grey or RGB, each with or without alpha."""
        channels = 1 if samples.ndim == 2 else samples.shape[2]
        if samples.ndim > 3 or channels > 4:
            raise ValueError("it holds more channels than grey or RGB with transparency")
        if channels in (1, 3):
            return cls(samples, **stated)
        return cls(samples[..., 0] if channels == 2 else samples[..., :3], samples[..., -1], **stated)

    @property
    def needs_white_level(self) -> bool:
        return self.values.dtype != np.uint8 and self.white_level is None

    def upright(self) -> Self:
        alpha = None if self.alpha is None else _turned(self.alpha, self.orientation)
        return replace(self, values=_turned(self.values, self.orientation), alpha=alpha)


def require_fitting(path: object, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise too_large(path)


def too_large(path: object) -> CoverslipError:
    return CoverslipError(
        f"{path} has more than the limit of {MAX_PIXELS:,} pixels for an image; save a slide as a tiled TIFF"
    )


def _turned(values: np.ndarray, orientation: int) -> np.ndarray:
    if orientation in (5, 6, 7, 8):
        values = values.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        values = values[:, ::-1]
    return values[::-1] if orientation in (3, 4, 7, 8) else values
