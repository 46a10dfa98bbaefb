"""Images as people save them, brought to 8-bit RGB."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from coverslip.core.errors import CoverslipError
from coverslip.core.files import atomic_write
from coverslip.formats.decoding import decode
from coverslip.formats.dicom import is_dicom
from coverslip.formats.raster import AS_STATED, Raster, Reading, WhiteLevel

USUAL_WHITE_LEVELS = (1, 255, 4095, 65535)  # 16-bit files often hold 8 or 12 bits
STRAY_SHARE = 0.001  # of an image's pixels may be hot or dead
OVERSHOOT = 1.1  # resampling takes values a little past white,
UNDERSHOOT = 0.02  # and this share of white below black


def read_image(path: Path | str, reading: Reading = AS_STATED) -> np.ndarray:
    """uint8 [H, W, 3] RGB, upright. Transparency is ignored: scanners' exports keep real pixels under it."""
    return to_rgb(decode(path, reading.frame), reading.white_level, path)


def case_image(case: Any) -> np.ndarray:
    """The image in a row of the table of cases, read as its cohort is."""
    return read_image(case.image, Reading.of(case))


def write_image(path: Path, array: np.ndarray) -> None:
    """Save uint8 [H, W] or [H, W, 3] as a PNG, favouring speed."""
    with atomic_write(path) as draft:
        Image.fromarray(array).save(draft, "PNG", compress_level=1)


def to_rgb(raster: Raster, white_level: WhiteLevel, path: Path | str) -> np.ndarray:
    """A level that the file states comes first. With none at all, the image is a cohort of one."""
    if raster.palette is not None:
        return raster.palette[:, :3].take(raster.values, axis=0)
    if white_level == "each" and raster.values.itemsize > 1 and not is_dicom(path):
        values = _scaled_by_itself(raster.values, path)
    else:
        given = white_level if white_level != "each" and raster.needs_white_level else None
        values = _scaled(raster.values, raster.white_level or given or needed_white_level(raster) or 255, path)
        values = 255 - values if raster.white_is_zero else values
    return cv2.cvtColor(values, cv2.COLOR_GRAY2RGB) if values.ndim == 2 else np.ascontiguousarray(values)


def needed_white_level(raster: Raster) -> float | None:
    """The usual level that holds all but its hot pixels. None where the image is blank, or has a level of its own."""
    if not raster.needs_white_level:
        return None
    brightest = float(np.quantile(raster.values, 1 - STRAY_SHARE, method="lower"))
    return usual_white_level(brightest) if brightest > 0 else None


def usual_white_level(brightest: float) -> float:
    return next((level for level in USUAL_WHITE_LEVELS if brightest <= level * OVERSHOOT), USUAL_WHITE_LEVELS[-1])


def _scaled(values: np.ndarray, white_level: float, path: Path | str) -> np.ndarray:
    if values.dtype == np.uint8 and white_level == 255:
        return values
    inside = (values >= -UNDERSHOOT * white_level) & (values <= max(white_level * OVERSHOOT, 2**16))
    if inside.mean() < 1 - STRAY_SHARE:
        raise _outside(path)
    return _rounded(np.nan_to_num(values), white_level)


def _scaled_by_itself(values: np.ndarray, path: Path | str) -> np.ndarray:
    """The rule that models of format 1 were calibrated with. One hot pixel darkens the image."""
    if values.ndim == 3 and values.dtype == np.uint16:
        return (values >> 8).astype(np.uint8)
    if not (values.min() >= 0 and values.max() < 2**16):
        raise _outside(path)
    levels = USUAL_WHITE_LEVELS if values.dtype.kind == "f" else USUAL_WHITE_LEVELS[1:]
    return _rounded(values, next((level for level in levels if values.max() <= level), levels[-1]))


def _rounded(values: np.ndarray, white_level: float) -> np.ndarray:
    return np.rint(values * np.float32(255 / white_level)).clip(0, 255).astype(np.uint8)


def _outside(path: Path | str) -> CoverslipError:
    return CoverslipError(f"{path} has values outside 0 to 65,535; save it with 8 or 16 bits")
