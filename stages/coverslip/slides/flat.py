"""A slide saved as one untiled TIFF. It is held whole, so the limit for an image applies."""

from pathlib import Path

from openslide import ImageSlide
from PIL import Image
from tifffile import RESUNIT, TiffFile

from coverslip.formats.images import read_image

MICRONS_IN = {RESUNIT.INCH: 25_400, RESUNIT.CENTIMETER: 10_000}


def flat_slide(path: Path) -> ImageSlide:
    return ImageSlide(Image.fromarray(read_image(path)))


def flat_properties(path: Path) -> dict[str, str]:
    """Its resolution, as OpenSlide would state it."""
    with TiffFile(path) as tiff:
        page = tiff.pages.first
        unit = MICRONS_IN.get(RESUNIT(page.resolutionunit), 0)
        stated = zip("xy", page.resolution, strict=True)
        return {f"openslide.mpp-{axis}": str(unit / pixels) for axis, pixels in stated if pixels}
