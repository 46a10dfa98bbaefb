"""Looking around a folder: its children, its tables, and which masks go with which images."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from coverslip.formats.files import find_images, is_hidden, without_suffix
from coverslip.formats.tables import read_table
from coverslip.ingest.entries import Entry

MASK_MARK = re.compile(r"_mask(_?\d+)?$")
BUSI_NAME = re.compile(r"(benign|malignant|normal) \(\d+\)")

Pair = tuple[Path, list[Path]]  # an image and its masks


def subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not is_hidden(path.name))


def loose(path: Path | str) -> str:
    """A path as people compare it: whatever its letter case, and however its accents and spaces are encoded."""
    return unicodedata.normalize("NFKC", Path(path).as_posix()).casefold()


def mostly_named(entries: list[Entry], name: re.Pattern[str]) -> bool:
    """Whether these are the published files, and not a user's own in the same layout."""
    return 2 * sum(bool(name.fullmatch(entry.image.stem)) for entry in entries) >= len(entries)


def masked(image: Path, masks: list[Path]) -> Entry:
    problems = [] if masks else ["it has no mask; an image with no lesion needs an all-black one"]
    return Entry(image, masks=masks, problems=problems)


def side_by_side(folder: Path, mark: re.Pattern[str]) -> list[Pair]:
    files = find_images(folder)
    masks = {path for path in files if mark.search(loose(path.stem))}
    return pair_up(folder, [path for path in files if path not in masks], folder, sorted(masks), mark)


def pair_up(
    image_root: Path, images: list[Path], mask_root: Path, masks: list[Path], mark: re.Pattern[str]
) -> list[Pair]:
    """Each image with the masks of the same name, or of that name and a mark such as _mask_1."""
    names = {image: loose(without_suffix(image.relative_to(image_root))) for image in images}
    known = set(names.values())
    found = defaultdict(list)
    for mask in masks:
        name = loose(without_suffix(mask.relative_to(mask_root)))
        found[name if name in known else mark.sub("", name)].append(mask)
    return [(image, found[name]) for image, name in names.items()]


def table_rows(path: Path, *columns: str) -> Iterator[tuple[str, ...]]:
    """For each row, where it is and then its cells in `columns`."""
    table = read_table(path, columns)
    table.require(*columns)
    return ((f"{path.name} row {number}", *cells) for number, *cells in table.cells[list(columns)].itertuples())


def child(folder: Path, *patterns: str) -> Path | None:
    """What `folder` holds under the first pattern that matches, in any letter case."""
    names = sorted(path.name for path in folder.iterdir() if not is_hidden(path.name))
    return next(
        (folder / name for pattern in patterns for name in names if fnmatchcase(name.casefold(), pattern)), None
    )
