"""Images as people save them."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from coverslip.core.errors import CoverslipError
from coverslip.core.files import atomic_write

MAX_PIXELS = 80_000_000
DEEP_MODES = ("I", "F")  # how Pillow's modes of more than 8 bits begin


def read_image(path: Path | str) -> np.ndarray:
    """uint8 [H, W, 3] RGB, upright. Transparency is ignored: scanners' exports keep real pixels under it."""
    image = decode(path)
    if image.mode.startswith(DEEP_MODES):
        image = Image.fromarray(eight_bits(np.asarray(image), path))
    return np.array(image.convert("RGB"))


def write_image(path: Path, array: np.ndarray) -> None:
    """Save uint8 [H, W] or [H, W, 3] as a PNG, favouring speed."""
    with atomic_write(path) as draft:
        Image.fromarray(array).save(draft, "PNG", compress_level=1)


def decode(path: Path | str) -> Image.Image:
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


def eight_bits(values: np.ndarray, path: Path | str) -> np.ndarray:
    """Scale by the depth that the values use, since 16-bit files often hold 8 or 12 bits."""
    if not (values.min() >= 0 and values.max() < 2**16):
        raise CoverslipError(f"{path} has values outside 0 to 65,535; save it with 8 or 16 bits")
    whites = (1, 255, 4095, 65535) if values.dtype.kind == "f" else (255, 4095, 65535)
    white = next((white for white in whites if values.max() <= white), whites[-1])
    return np.rint(values * np.float32(255 / white)).astype(np.uint8)
