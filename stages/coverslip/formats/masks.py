"""Masks as people save them."""

import math
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from coverslip.core.errors import CoverslipError
from coverslip.formats.images import DEEP_MODES, decode, eight_bits

FEW_LEVELS = 16  # a mask with fewer holds labels, not shades


def read_mask(paths: Iterable[Path | str], shape: tuple[int, ...]) -> np.ndarray:
    """bool [H, W]: the union of the masks of an image of `shape`."""
    union = np.zeros(shape[:2], dtype=bool)
    for path in paths:
        union |= _fitted(_lesion(path), union.shape, path)
    return union


def _lesion(path: Path | str) -> np.ndarray:
    image = decode(path)
    ink = eight_bits(np.asarray(image), path) if image.mode.startswith(DEEP_MODES) else _ink(image)
    if image.format == "JPEG" and ink.min() == ink.max() < FEW_LEVELS:  # JPEG can turn black into nearly black
        return np.zeros(ink.shape, dtype=bool)
    lesion = ink >= _half_level(ink)
    if lesion[[0, 0, -1, -1], [0, -1, 0, -1]].all() and ink.min() < 255:
        raise CoverslipError(f"{path} marks all four corners as lesion; a mask's background must be black or clear")
    return lesion


def _ink(image: Image.Image) -> np.ndarray:
    """uint8 [H, W]: how strongly each pixel of a mask is painted, in any colour."""
    if image.mode in ("1", "L") and not image.has_transparency_data:
        return np.asarray(image.convert("L"))
    red, green, blue, alpha = map(np.asarray, image.convert("RGBA").split())
    ink = cv2.multiply(np.maximum(np.maximum(red, green), blue), alpha, scale=1 / 255)
    black_on_clear = not ink.any() and not alpha.all()
    return alpha if black_on_clear else ink


def _half_level(ink: np.ndarray) -> int:
    """Half of the dimmest paint that fills an area. Soft edges fill none, and JPEG noise is faint."""
    levels = np.flatnonzero(np.bincount(ink.ravel()))
    if levels[-1] < FEW_LEVELS:  # numbered lesions
        return 1
    background = levels[0] if len(levels) < FEW_LEVELS else max(levels[0], levels[-1] // 10)
    flat = cv2.morphologyEx(ink, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)) == 0
    return math.ceil(ink[flat & (ink > background)].min(initial=levels[-1]) / 2)


def _fitted(mask: np.ndarray, shape: tuple[int, ...], path: Path | str) -> np.ndarray:
    if mask.shape == shape:
        return mask
    (height, width), (mask_height, mask_width) = shape, mask.shape
    rounding = 1 / min(*shape, *mask.shape)
    if not math.isclose(mask_width / mask_height, width / height, rel_tol=0.01 + rounding):
        raise CoverslipError(
            f"{path} is {mask_width} x {mask_height} pixels and its image {width} x {height}: their shapes differ"
        )
    resized = Image.fromarray(mask).convert("L").resize((width, height), Image.Resampling.BILINEAR)
    return np.asarray(resized) >= 128
