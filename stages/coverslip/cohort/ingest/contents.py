"""What ingest learns from a case's files, decoding each of them once."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from coverslip.cohort.ingest.duplicates import Fingerprint, fingerprint
from coverslip.core.errors import CoverslipError
from coverslip.core.files import sha256
from coverslip.formats.files import is_hidden, is_slide, is_whole_slide
from coverslip.formats.images import read_image
from coverslip.formats.masks import read_mask


@dataclass(frozen=True)
class Contents:
    slide: bool
    fingerprint: Fingerprint
    lesion_share: float
    image_sha256: str
    pixels_sha256: str  # which saving an image again without loss leaves as it is
    sha256: str  # of the image and its masks


def read_contents(image: Path, masks: list[Path], slides: bool) -> Contents:
    """Without `slides`, a tiled TIFF is an image like any other."""
    slide = slides and is_slide(image)
    if not slides and is_whole_slide(image):
        raise CoverslipError(
            f"{image} is a whole slide, and this study has no `tiles` section, so it takes only plain images"
        )
    if slide:
        from coverslip.slides.reading import slide_thumbnail

    pixels = slide_thumbnail(image) if slide else read_image(image)
    share = float(read_mask(masks, pixels.shape).mean())
    digest = _digest_of([sha256(path) for path in (image, *_companions(image))])
    of_pixels = digest if slide else hashlib.sha256(pixels.data).hexdigest()
    return Contents(slide, fingerprint(pixels), share, digest, of_pixels, _digest_of([digest, *map(sha256, masks)]))


def _companions(image: Path) -> list[Path]:
    """A MIRAX slide keeps its pixels in a folder of its own name."""
    if image.suffix.lower() != ".mrxs":
        return []
    return sorted(path for path in image.with_suffix("").rglob("*") if path.is_file() and not is_hidden(path.name))


def _digest_of(digests: list[str]) -> str:
    return digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()
