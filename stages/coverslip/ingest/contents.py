"""What ingest learns from a case's files, decoding each of them once."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from coverslip.cohort.features import FeatureKind
from coverslip.config.ingest import IngestSettings
from coverslip.core.errors import CoverslipError
from coverslip.core.files import sha256
from coverslip.formats.decoding import decode
from coverslip.formats.features import checked_bag
from coverslip.formats.files import is_whole_slide, slide_files
from coverslip.formats.images import needed_white_level, to_rgb
from coverslip.formats.masks import Mask, open_mask, union_of
from coverslip.ingest.duplicates import Fingerprint, fingerprint

KEEP_THE_SHAPE = (2, 3, 4)  # EXIF's mirrorings and its half turn


@dataclass(frozen=True)
class Contents:
    slide: bool
    fingerprint: Fingerprint
    image_sha256: str
    pixels_sha256: str  # which saving an image again without loss leaves as it is
    sha256: str  # of the image and its masks
    white_level: float | None = None  # that it needs, where it has more than 8 bits and states none
    lesion_share: float = 0
    mask_values: list[list[str]] = field(default_factory=list)  # of each mask
    features: FeatureKind | None = None  # where the file holds those


def slide_contents(slide: Path) -> Contents:
    from coverslip.slides.reading import slide_thumbnail

    glance = fingerprint(slide_thumbnail(slide))
    digest = _digest_of([sha256(path) for path in slide_files(slide)])
    return Contents(True, glance, digest, digest, digest)


def bag_contents(file: Path) -> Contents:
    """Only exact copies are found, in whatever format each was saved."""
    bag = checked_bag(file)
    values = hashlib.sha256(bag.features.astype(np.float32).data).hexdigest()
    blank = fingerprint(np.zeros((1, 1, 3), np.uint8))
    return Contents(False, blank, values, values, sha256(file), features=bag.kind)


def image_contents(image: Path, mask_files: list[Path], settings: IngestSettings, frame: str) -> Contents:
    """The pixels are at the image's own white level, so that its copies match in any cohort."""
    if is_whole_slide(image):
        raise CoverslipError(
            f"{image} is a whole slide, and this study has no `tiles` section, so it takes only plain images"
        )
    raster = decode(image, frame)
    pixels = to_rgb(raster, None, image)
    masks = [open_mask(path, pixels.shape, settings.lesion_values or ()) for path in mask_files]
    for path, mask in zip(mask_files, masks, strict=True):
        _require_aligned(image, raster.orientation, pixels, path, mask)
    digest = sha256(image)
    return Contents(
        slide=False,
        fingerprint=fingerprint(pixels),
        image_sha256=digest,
        pixels_sha256=hashlib.sha256(pixels.data).hexdigest(),
        sha256=_digest_of([digest, *map(sha256, mask_files)]),
        white_level=needed_white_level(raster),
        lesion_share=float(union_of(masks, pixels.shape).mean()),
        mask_values=[mask.values for mask in masks],
    )


def _require_aligned(image: Path, orientation: int, pixels: np.ndarray, path: Path, mask: Mask) -> None:
    """Some drawing tools show an image turned as its tag says, and others do not. Only an oblong's shape tells."""
    turns = {each if each in range(2, 9) else 1 for each in (orientation, mask.orientation)}
    shape_tells = 1 in turns and turns.isdisjoint(KEEP_THE_SHAPE) and pixels.shape[0] != pixels.shape[1]
    if len(turns) > 1 and mask.lesion.any() and not shape_tells:
        raise CoverslipError(
            f"{image} and its mask {path.name} have different EXIF orientations, so the mask may lie either way. "
            "Save both upright, with no such tag"
        )


def _digest_of(digests: list[str]) -> str:
    return digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()
