"""From an image file to its raw values. Pillow would cut deep colour to 8 bits, so other libraries read that."""

from pathlib import Path
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile, TiffPage

from coverslip.core.errors import CoverslipError
from coverslip.formats.dicom import decode_dicom, is_dicom
from coverslip.formats.files import IMAGE_SUFFIXES, unknown_kind
from coverslip.formats.raster import Raster, require_fitting, too_large

TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
PLAIN_TIFFS = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)
PNG_DEPTH_AT = 24  # bytes into the file
STACK = "it holds several frames; save the one to use as a file of its own"


def decode(path: Path | str, frame: str = "") -> Raster:
    """Upright. `frame` chooses from a DICOM clip."""
    try:
        if is_dicom(path):
            return decode_dicom(path, frame)
        with Path(path).open("rb") as file:  # given a name, Pillow maps a turned TIFF wrongly
            return _decode_tiff(file) if file.peek(4).startswith(TIFF_STARTS) else _decode_with_pillow(file)
    except CoverslipError:
        raise
    except Image.DecompressionBombError:
        raise too_large(path) from None
    except UnidentifiedImageError:
        if Path(path).suffix.lower() not in IMAGE_SUFFIXES:
            raise CoverslipError(f"{path} {unknown_kind(path)}") from None
        raise CoverslipError(f"{path} cannot be read as an image; it is damaged, or of another kind") from None
    except Exception as error:  # the decoders raise many kinds
        raise CoverslipError(f"{path} cannot be read as an image ({error})") from None


def _decode_with_pillow(file: BinaryIO) -> Raster:
    file.seek(0)
    head = file.read(64)
    image = Image.open(file)
    require_fitting(file.name, *image.size)
    if _is_stack(image):
        raise ValueError(STACK)
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    if image.format == "PNG" and head[PNG_DEPTH_AT] == 16:
        file.seek(0)
        return Raster.from_samples(imagecodecs.png_decode(file.read()), orientation=orientation).upright()
    lossy = image.format in ("JPEG", "MPO") or (image.format == "WEBP" and not _is_lossless_webp(file))
    if image.mode == "P":
        raster = Raster(np.array(image), palette=_palette(image), orientation=orientation)
    else:
        raster = Raster(_colours(image), _alpha(image), lossy=lossy, orientation=orientation)
    return raster if image.format == "TIFF" else raster.upright()  # Pillow turns a TIFF as it loads


def _is_stack(image: Image.Image) -> bool:
    """Whether a second frame is a picture in its own right, and not a preview or a level of a pyramid."""
    if not getattr(image, "is_animated", False) or image.format == "MPO":
        return False
    image.seek(1)
    second = image.size
    image.seek(0)
    return second == image.size


def _is_lossless_webp(file: BinaryIO) -> bool:
    file.seek(0)
    return b"VP8L" in file.read()


def _colours(image: Image.Image) -> np.ndarray:
    if image.mode in ("L", "RGB") or image.mode.startswith(("I", "F")):
        return np.array(image)
    return np.array(image.convert("L" if image.mode in ("1", "LA") else "RGB"))


def _alpha(image: Image.Image) -> np.ndarray | None:
    if not image.has_transparency_data:
        return None
    return np.asarray((image if "A" in image.getbands() else image.convert("RGBA")).getchannel("A"))


def _palette(image: Image.Image) -> np.ndarray:
    swatch = image.crop((0, 0, 256, 1))
    swatch.frombytes(bytes(range(256)))
    return np.array(swatch.convert("RGBA"))[0]


def _decode_tiff(file: BinaryIO) -> Raster:
    with TiffFile(file) as tiff:
        page = tiff.pages.first
        require_fitting(file.name, page.imagewidth, page.imagelength)
        if page.photometric not in PLAIN_TIFFS or page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG):
            return _decode_with_pillow(file)
        if tiff.pages.is_multipage and tiff.pages[1].shape[:2] == page.shape[:2]:
            raise ValueError(STACK)
        samples = page.asarray(maxworkers=1)
        return Raster.from_samples(
            np.moveaxis(samples, 0, -1) if page.axes == "SYX" else samples,
            white_level=_stated_white_level(page),
            white_is_zero=page.photometric == PHOTOMETRIC.MINISWHITE,
            orientation=page.tags.valueof("Orientation", 1),
        ).upright()


def _stated_white_level(page: TiffPage) -> float | None:
    """16 bits a sample state nothing: such files often hold 12."""
    if page.bitspersample < 16:
        return 2**page.bitspersample - 1
    most = int(np.max(page.tags.valueof("MaxSampleValue", 0)))
    return most if most in (255, 1023, 4095, 16383) else None  # any other is only this picture's brightest
