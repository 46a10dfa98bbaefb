"""Masks as people save them: label numbers, a palette's indices, colours, or paint with soft edges."""

import json
import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from coverslip.core.errors import CoverslipError
from coverslip.formats.decoding import decode
from coverslip.formats.raster import Raster

DIMMEST_PAINT = 64  # a mask with no value this high holds label numbers, and has no soft edges
JPEG_NOISE = 16
SOLID_SHARE = 0.25  # of a label's pixels lie in a 2 x 2 block of it; an edge's shade has hardly any
FEWEST_SHADES = 3  # in a soft edge
CORNERS = ([0, 0, -1, -1], [0, -1, 0, -1])
CHOOSE = "name the lesion's in ingest.lesion_values"


@dataclass(frozen=True)
class Mask:
    lesion: np.ndarray  # bool [H, W]
    values: list[str]  # that it is painted with, such as 2 or #ff0000
    orientation: int


def read_mask(paths: Iterable[Path | str], shape: tuple[int, ...], lesion_values: Collection[str] = ()) -> np.ndarray:
    """bool [H, W]: the union of the masks of an image of `shape`. Without `lesion_values`, all paint is lesion."""
    return union_of([open_mask(path, shape, lesion_values) for path in paths], shape)


def case_mask(case: Any, shape: tuple[int, ...]) -> np.ndarray:
    """The mask in a row of the table of cases, read as its cohort is."""
    return read_mask(case.masks, shape, json.loads(getattr(case, "lesion_values", "[]")))


def union_of(masks: list[Mask], shape: tuple[int, ...]) -> np.ndarray:
    union = np.zeros(shape[:2], dtype=bool)
    for mask in masks:
        union |= mask.lesion
    return union


def open_mask(path: Path | str, shape: tuple[int, ...], lesion_values: Collection[str] = ()) -> Mask:
    raster = decode(path)
    values = _visible(_whole_numbers(_without_palette(raster), path))
    strength = _strength(values)
    if raster.lossy and strength.max() < JPEG_NOISE and strength.min() != strength.max():
        raise CoverslipError(f"{path} holds label numbers, which its lossy compression has changed; save it as PNG")
    if level := _soft_level(strength, raster.lossy):
        lesion = strength >= level
        found = [_name(values[np.unravel_index(strength.argmax(), strength.shape)])] if lesion.any() else []
        if lesion_values and not set(found) <= set(lesion_values):
            raise CoverslipError(f"{path} has soft edges or lossy compression, so lesion_values cannot pick from it")
    else:
        lesion, found = _labelled(values, strength, lesion_values)
    if not lesion_values and strength.min() < 0:
        raise CoverslipError(f"{path} holds negative values ({_listed(found)}); {CHOOSE}")
    if lesion[CORNERS].all() and (level or not lesion_values):
        raise CoverslipError(
            f"{path} marks all four corners, so its background is not black or clear. "
            f"Of its values ({_listed(found)}), {CHOOSE}"
        )
    return Mask(_fitted(lesion, shape[:2], path), found, raster.orientation)


def _without_palette(raster: Raster) -> Raster:
    """The indices are the labels, unless the writer has put the black or clear background at another than 0."""
    if raster.palette is None:
        return raster
    blank = ~raster.palette[:, :3].any(axis=1) | (raster.palette[:, 3] == 0)
    if blank[0] or not blank[raster.values].any():
        return raster
    return Raster.from_samples(raster.palette[raster.values])


def _whole_numbers(raster: Raster, path: Path | str) -> Raster:
    values = raster.values
    if values.dtype.kind in "iu":
        return raster
    if not np.isfinite(values).all():
        raise CoverslipError(f"{path} holds values that are not numbers")
    are_shares = values.max() < 2 and (values % 1).any()
    return Raster(np.rint(values * (255 if are_shares else 1)).astype(np.int64), raster.alpha)


def _visible(raster: Raster) -> np.ndarray:
    """The values, with 0 where they are transparent. Grey saved as colour becomes grey again."""
    values = raster.values
    alpha = raster.alpha
    if values.ndim == 3 and all(np.array_equal(values[..., 0], values[..., channel]) for channel in (1, 2)):
        values = values[..., 0]
    if alpha is None or (alpha.min() == alpha.max() and (alpha.any() or values.min() != values.max())):
        return values
    opacity = np.where(_strength(values) != 0, alpha, 0)
    if not opacity.any():  # black paint on a clear sheet
        return alpha
    shown = opacity >= _soft_level(opacity) if _soft_level(opacity) else opacity > 0
    return values * (shown[..., None] if values.ndim == 3 else shown)


def _strength(values: np.ndarray) -> np.ndarray:
    return values if values.ndim == 2 else reduce(np.maximum, np.unstack(values, axis=2))


def _soft_level(strength: np.ndarray, lossy: bool = False) -> float | None:
    """Half of the dimmest paint, where the mask has soft edges or noise. None where every value is a label."""
    top = int(strength.max())
    if lossy and top < JPEG_NOISE:  # JPEG can turn black into nearly black
        return JPEG_NOISE
    if not lossy and (top < DIMMEST_PAINT or not ((strength > 0) & (strength < top)).any()):
        return None
    inner = strength[:-1, :-1]
    in_block = (inner == strength[1:, :-1]) & (inner == strength[:-1, 1:]) & (inner == strength[1:, 1:])
    levels, which, counts = np.unique(inner[inner > 0], return_inverse=True, return_counts=True)
    in_blocks = np.bincount(which, in_block[inner > 0], len(levels))
    solid = in_blocks >= SOLID_SHARE * counts
    if not lossy and np.count_nonzero(~solid) < max(FEWEST_SHADES, int(solid.sum())):
        return None
    paints = levels[solid & (in_blocks >= 16) & (levels > max(strength.min(), top // 10))]
    return paints.min(initial=top) / 2


def _labelled(values: np.ndarray, strength: np.ndarray, lesion_values: Collection[str]) -> tuple[np.ndarray, list[str]]:
    """The lesion, and the name of every value but the background's."""
    dimmest = strength.min()
    on_dark_colour = dimmest > 0 and (strength[CORNERS] == dimmest).all() and strength.max() > dimmest
    painted = strength != (dimmest if on_dark_colour else 0)
    names, which = _distinct(values[painted])
    if not lesion_values:
        return painted, names
    lesion = np.zeros_like(painted)
    lesion[painted] = np.isin(names, list(lesion_values))[which]
    if not painted.all() and (background := _name(values[~painted][0])) in lesion_values:  # black on white
        return lesion | ~painted, [background, *names]
    return lesion, names


def _distinct(pixels: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The names of the values among [N] or [N, 3], and which of them each pixel has."""
    if len(pixels) and (pixels == pixels[0]).all():
        return [_name(pixels[0])], np.zeros(len(pixels), np.uint8)
    codes = pixels if pixels.ndim == 1 else pixels.astype(np.int64) @ (2**32, 2**16, 1)
    _, firsts, which = np.unique(codes, return_index=True, return_inverse=True)
    return [_name(pixel) for pixel in pixels[firsts]], which


def _name(pixel: np.ndarray) -> str:
    channels = np.ravel(pixel).tolist()
    if len(set(channels)) == 1:
        return str(channels[0])
    return "#" + "".join(f"{channel:0{2 if max(channels) < 256 else 4}x}" for channel in channels)


def _listed(names: list[str]) -> str:
    return ", ".join(names[:8]) + (", ..." if len(names) > 8 else "")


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
