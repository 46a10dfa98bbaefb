"""Which files are images, and which are slides."""

import os
from pathlib import Path

IMAGE_SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
SLIDE_SUFFIXES = {".bif", ".czi", ".dcm", ".mrxs", ".ndpi", ".scn", ".svs", ".svslide", ".tif", ".tiff", ".vms", ".vmu"}
LARGEST_PATCH_PX = 4096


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
