"""Matching what a layout lists with the files that are there, so that neither is skipped."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from coverslip.cohort.images import find_images
from coverslip.cohort.layouts import Entry, Listing, loose

UNWRITABLE = re.compile("[\x00-\x1f\ud800-\udfff]")  # control characters, and bytes that are not UTF-8


class Files:
    """The images under a folder, found by the names that people write for them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.paths = find_images(folder)
        self._absolute = Path(os.path.normpath(folder.absolute()))
        self._by_name = defaultdict(list)
        for path in self.paths:
            name = path.relative_to(folder)
            self._by_name[loose(name)].append(path)
            self._by_name[loose(name.with_suffix(""))].append(path)
        self._is_link = cache(Path.is_symlink)

    def name(self, path: Path) -> str:
        """`path` relative to the folder, beginning with .. if it lies outside."""
        return Path(os.path.relpath(path, self._absolute)).as_posix()

    def find(self, path: Path) -> tuple[Path, str]:
        """The file that `path` stands for, and what is wrong with it, if anything."""
        name = self.name(path)
        if name == ".":
            return path, "is blank"
        if name.split("/")[0] == "..":
            return path, "lies outside the cohort's folder, where DVC would not see it change; move it inside"
        alike = self._by_name.get(loose(name), [])
        if len(alike) > 1:
            alike = [found for found in alike if _composed(self.name(found)) == _composed(name)] or alike
        if len(alike) != 1:
            return path, f"could be any of {', '.join(found.name for found in alike)}" if alike else "is missing"
        return alike[0], self._fault(alike[0])

    def _fault(self, path: Path) -> str:
        name = path.relative_to(self.folder)
        if UNWRITABLE.search(str(name)):
            return "has a name that is not plain text; rename it"
        if any(self._is_link(self.folder / parent) for parent in name.parents[:-1]):
            return "lies in a linked folder, where DVC would not see it change; link or copy the files themselves"
        return ""


def match(listing: Listing, files: Files) -> list[Entry]:
    """One entry for each image, with real paths, and one more for each file that nothing lists."""
    entries: dict[object, Entry] = {}
    for entry in listing.entries:
        _locate(entry, files)
        first = entries.setdefault(entry.image if files.name(entry.image) != "." else entry.origin, entry)
        if first is not entry:
            _merge(first, entry)
    listed = {path for entry in entries.values() for path in (entry.image, *entry.masks)}
    folders = tuple(loose(folder) + "/" for folder in listing.image_folders or [])
    unlisted = [path for path in files.paths if path not in listed and (not folders or loose(path).startswith(folders))]
    by_table = any(entry.origin for entry in listing.entries)
    return [*entries.values(), *strays(unlisted, "no row lists it" if by_table else "it belongs to no image")]


def strays(paths: Iterable[Path], problem: str) -> list[Entry]:
    return [Entry(path, problems=[problem]) for path in paths]


def _locate(entry: Entry, files: Files) -> None:
    entry.image, fault = files.find(entry.image)
    entry.problems += [f"the image {fault}"] if fault else []
    masks = [files.find(mask) for mask in entry.masks]
    entry.masks = [mask for mask, _ in masks]
    entry.problems += [f"its mask {files.name(mask)} {fault}" for mask, fault in masks if fault]


def _merge(first: Entry, again: Entry) -> None:
    """An image may be listed again only to give it a further mask."""
    first.problems += [problem for problem in again.problems if problem not in first.problems]
    further = first.masks and again.masks and set(first.masks).isdisjoint(again.masks)
    if not further:
        first.problems.append(f"{again.origin} lists it again")
    elif (first.patient, first.site, first.split) != (again.patient, again.site, again.split):
        first.problems.append(f"{again.origin} gives it another patient, site or split")
    first.masks += again.masks
    for column, text in again.extra.items():
        first.extra[column] = "|".join(dict.fromkeys(filter(None, [*first.extra[column].split("|"), text])))


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)
