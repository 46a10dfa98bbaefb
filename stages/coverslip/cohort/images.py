"""Images and masks as people save them."""

import math
import os
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from coverslip.core.errors import CoverslipError
from coverslip.core.files import whole

MAX_PIXELS = 80_000_000
IMAGE_SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
SLIDE_SUFFIXES = {".bif", ".czi", ".dcm", ".mrxs", ".ndpi", ".scn", ".svs", ".svslide", ".tif", ".tiff", ".vms", ".vmu"}
LARGEST_PATCH_PX = 4096
FEW_LEVELS = 16  # a mask with fewer holds labels, not shades
DEEP_MODES = ("I", "F")  # how Pillow's modes of more than 8 bits begin


def read_image(path: Path | str) -> np.ndarray:
    """uint8 [H, W, 3] RGB, upright. Transparency is ignored: scanners' exports keep real pixels under it."""
    image = _decode(path)
    if image.mode.startswith(DEEP_MODES):
        image = Image.fromarray(_eight_bits(np.asarray(image), path))
    return np.array(image.convert("RGB"))


def read_mask(paths: Iterable[Path | str], shape: tuple[int, ...]) -> np.ndarray:
    """bool [H, W]: the union of the masks of an image of `shape`."""
    union = np.zeros(shape[:2], dtype=bool)
    for path in paths:
        union |= _fitted(_lesion(path), union.shape, path)
    return union


def write_image(path: Path, array: np.ndarray) -> None:
    """Save uint8 [H, W] or [H, W, 3] as a PNG, favouring speed."""
    with whole(path) as draft:
        Image.fromarray(array).save(draft, "PNG", compress_level=1)


def is_slide(path: Path | str) -> bool:
    if Path(path).suffix.lower() not in SLIDE_SUFFIXES:
        return False
    import openslide

    return openslide.OpenSlide.detect_format(path) is not None


def is_whole_slide(path: Path | str) -> bool:
    """Whether this is a scanner's slide, and not a patch that happens to be saved as a tiled TIFF."""
    if not is_slide(path):
        return False
    import openslide

    try:
        with openslide.OpenSlide(path) as slide:
            generic = slide.properties["openslide.vendor"] == "generic-tiff"
            return not generic or slide.level_count > 1 or max(slide.dimensions) > LARGEST_PATCH_PX
    except openslide.OpenSlideError:  # reading it will say what is wrong
        return False


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def find_images(folder: Path) -> list[Path]:
    """Every image and slide at any depth, sorted."""
    suffixes = IMAGE_SUFFIXES | SLIDE_SUFFIXES
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent)
        above = here.resolve().is_relative_to  # a link to a folder above would never end
        folders[:] = [name for name in folders if not is_hidden(name) and not above((here / name).resolve())]
        found += [here / name for name in names if not is_hidden(name) and Path(name).suffix.lower() in suffixes]
    return sorted(found)


def _decode(path: Path | str) -> Image.Image:
    try:
        with Path(path).open("rb") as file:  # given a name, Pillow maps a turned TIFF wrongly
            image = Image.open(file)
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if _is_stack(image):
                raise ValueError("it holds several frames; save the one to use as a file of its own")
            ImageOps.exif_transpose(image, in_place=True)
            return image.convert("RGBA") if image.mode == "P" else image  # a palette may hold transparency
    except Image.DecompressionBombError:
        raise CoverslipError(f"{path} has more than the limit of {MAX_PIXELS:,} pixels for an image") from None
    except UnidentifiedImageError:
        raise CoverslipError(f"{path} cannot be read as an image; it is damaged, or of another kind") from None
    except Exception as error:  # Pillow's decoders raise many kinds
        raise CoverslipError(f"{path} cannot be read as an image ({error})") from None


def _is_stack(image: Image.Image) -> bool:
    """Whether a second frame is a picture in its own right, and not a preview or a level of a pyramid."""
    if not getattr(image, "is_animated", False) or image.format == "MPO":
        return False
    image.seek(1)
    second = image.size
    image.seek(0)
    return second == image.size


def _eight_bits(values: np.ndarray, path: Path | str) -> np.ndarray:
    """Scale by the depth that the values use, since 16-bit files often hold 8 or 12 bits."""
    if not (values.min() >= 0 and values.max() < 2**16):
        raise CoverslipError(f"{path} has values outside 0 to 65,535; save it with 8 or 16 bits")
    whites = (1, 255, 4095, 65535) if values.dtype.kind == "f" else (255, 4095, 65535)
    white = next((white for white in whites if values.max() <= white), whites[-1])
    return np.rint(values * np.float32(255 / white)).astype(np.uint8)


def _lesion(path: Path | str) -> np.ndarray:
    image = _decode(path)
    ink = _eight_bits(np.asarray(image), path) if image.mode.startswith(DEEP_MODES) else _ink(image)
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
