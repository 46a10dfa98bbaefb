"""Finding the layout of a folder, wherever in it the cases lie."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from coverslip.config.ingest import IngestSettings
from coverslip.core.errors import CoverslipError
from coverslip.formats.files import find_images
from coverslip.formats.names import SPLITS
from coverslip.ingest.entries import Layout, Listing
from coverslip.ingest.folders import child, loose, subfolders


def recognise(folder: Path, layouts: Sequence[Layout], settings: IngestSettings) -> Listing | None:
    """The cases of the layout whose top is `folder`, if there is one."""
    listing = next(filter(None, (layout(folder, settings) for layout in layouts)), None)
    return listing and replace(listing, top=folder)


def find_layout(folder: Path, layouts: Sequence[Layout], settings: IngestSettings) -> Listing:
    """The layout of `folder`, of its folders for each part, or of the one folder that an archive unpacked into."""
    if listing := recognise(folder, layouts, settings):
        return listing
    if parts := part_folders(folder):
        return _parts_together(folder, [find_layout(part, layouts, settings) for part in parts])
    nested = {inner.name: found for inner in subfolders(folder) if (found := recognise(inner, layouts, settings))}
    if len(nested) > 1:
        raise CoverslipError(f"{folder} holds several datasets ({', '.join(nested)}); list them in one cases.csv")
    if not nested:
        raise CoverslipError(
            f"{folder} has no cases.csv, and no other layout that this task knows; see docs/your-data.md"
        )
    return nested.popitem()[1]


def holds_tabled_sites(folder: Path, layouts: Sequence[Layout], settings: IngestSettings) -> bool:
    """Whether it is nothing but two or more sub-folders, each with a table of its own cases."""
    inner = subfolders(folder)
    if len(inner) < 2 or not all(child(path, "cases.csv", "cases.xlsx") for path in inner):
        return False
    return not (recognise(folder, layouts, settings) or part_folders(folder))


def part_folders(folder: Path) -> list[Path]:
    """The sub-folders, where they are called train, test and the like. They are a split, and no hospitals."""
    inner = subfolders(folder)
    parts = [path for path in inner if path.name.casefold() in SPLITS]
    if parts and (others := [path.name for path in inner if path not in parts and find_images(path)]):
        raise CoverslipError(
            f"{folder} holds {parts[0].name}/, which names a part of a split, beside {others[0]}/, which does not. "
            "Give each site its own folders for the parts, or list the cases in a cases.csv"
        )
    return parts


def _parts_together(folder: Path, parts: list[Listing]) -> Listing:
    entries = [entry for part in parts for entry in part.entries]
    unit = parts[0].unit if len({part.unit for part in parts}) == 1 else ""
    searched = [place for part in parts for place in part.image_folders or [part.top]]
    public = all(part.public for part in parts)
    return Listing(parts[0].layout, entries, unit, searched, parts[0].classes, public, top=folder)


def split_by_folders(listing: Listing) -> list[str]:
    """Mark the entries that lie in folders called train, test and the like, and return the parts so named."""
    named = [
        next((SPLITS[name] for name in Path(loose(entry.inner_name)).parts[:-1] if name in SPLITS), "")
        for entry in listing.entries
    ]
    if listing.states_split or len(set(named)) < 2:
        return []
    for entry, part in zip(listing.entries, named, strict=True):
        entry.split = entry.split or part
    return [part for part in dict.fromkeys(SPLITS.values()) if part in named]
