"""Which files are images, which are slides, and which are only parts of a slide."""

import os
import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from coverslip.formats.dicom import is_dicom, slide_series

TIFF_SUFFIXES = {".tif", ".tiff"}
IMAGE_SUFFIXES = {".bmp", ".dcm", ".dicom", ".gif", ".jpeg", ".jpg", ".png", ".webp"} | TIFF_SUFFIXES
SLIDE_SUFFIXES = {".bif", ".czi", ".dcm", ".mrxs", ".ndpi", ".scn", ".svs", ".svslide", ".vms", ".vmu"} | TIFF_SUFFIXES
ARCHIVE_SUFFIX = re.compile(r"(?i)(\.\d+|\.ima)?")  # as in IM0001, or a name that is a DICOM UID
HAMAMATSU_PART = re.compile(r"^(?:ImageFile[^=]*|MapFile|OptimisationFile|MacroImage)=(.+)$", re.MULTILINE)
LARGEST_PATCH_PX = 4096


def is_slide(path: Path | str) -> bool:
    if Path(path).suffix.lower() not in SLIDE_SUFFIXES and not _is_from_archive(Path(path)):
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


def flat_tiff_side(path: Path) -> int:
    """The longer side of a colour TIFF without tiles, which OpenSlide does not open. 0 for any other file."""
    if path.suffix.lower() not in TIFF_SUFFIXES:
        return 0
    from tifffile import TiffFile

    try:
        with TiffFile(path) as tiff:
            page = tiff.pages.first
            return 0 if page.is_tiled or page.samplesperpixel < 3 else max(page.imagewidth, page.imagelength)
    except Exception:  # tifffile raises many kinds, and reading the file will say what is wrong
        return 0


def unknown_kind(path: Path | str) -> str:
    kind = Path(path).suffix or "no suffix"
    return f"is of a kind that Coverslip does not read ({kind}); save it as PNG, TIFF or DICOM"


def without_suffix(path: Path) -> Path:
    """The last number of a DICOM UID is no suffix."""
    return path if path.suffix[1:].isdecimal() else path.with_suffix("")


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def find_files(folder: Path) -> list[Path]:
    """Every file at any depth that is not hidden, sorted."""
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent)
        above = here.resolve().is_relative_to  # a link to a folder above would never end
        folders[:] = [name for name in folders if not is_hidden(name) and not above((here / name).resolve())]
        found += [here / name for name in names if not is_hidden(name)]
    return sorted(found)


def is_image(path: Path) -> bool:
    """Or a slide, or a part of one that could pass for either."""
    suffix = path.suffix.lower()
    return suffix in IMAGE_SUFFIXES or suffix in SLIDE_SUFFIXES or _is_from_archive(path)


def find_images(folder: Path) -> list[Path]:
    """Every image and slide at any depth, sorted. A slide of several files is listed once."""
    return without_parts(filter(is_image, find_files(folder)))


def without_parts(paths: Iterable[Path]) -> list[Path]:
    """Of a DICOM series the first file stays, and of any other slide the one that OpenSlide opens."""
    kept = []
    parts: set[Path] = set()
    for path in paths:
        if path not in parts:
            kept.append(path)
            parts.update(part for part in slide_files(path) if part != path)
    return [path for path in kept if path not in parts]


def slide_files(path: Path) -> list[Path]:
    """All the files that hold this slide or image, in an order that does not depend on which of them is named."""
    suffix = path.suffix.lower()
    if suffix == ".mrxs":
        return [path, *find_files(path.with_suffix(""))]
    if suffix in (".vms", ".vmu") and path.is_file():
        named = (path.parent / name.strip() for name in HAMAMATSU_PART.findall(path.read_text(errors="replace")))
        return [path, *filter(Path.is_file, named)]
    if (suffix == ".dcm" or ARCHIVE_SUFFIX.fullmatch(suffix)) and (series := slide_series(path)):
        return _series_among(tuple(sorted(path.parent.iterdir()))).get(series, [path])
    return [path]


@lru_cache(maxsize=8)
def _series_among(neighbours: tuple[Path, ...]) -> dict[str, list[Path]]:
    series: dict[str, list[Path]] = {}
    for path in neighbours:
        if not is_hidden(path.name):
            series.setdefault(slide_series(path), []).append(path)
    return series


def _is_from_archive(path: Path) -> bool:
    return bool(ARCHIVE_SUFFIX.fullmatch(path.suffix)) and path.name.upper() != "DICOMDIR" and is_dicom(path)
