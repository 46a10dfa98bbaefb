"""Matching what a layout lists with the files that are there, so that neither is skipped."""

import os
import re
import unicodedata
from collections import defaultdict
from functools import cache
from pathlib import Path

from coverslip.formats.features import is_feature_file
from coverslip.formats.files import find_files, is_image, slide_files, unknown_kind, without_parts, without_suffix
from coverslip.ingest.entries import Entry, Listing, within
from coverslip.ingest.folders import loose

UNWRITABLE = re.compile("[\x00-\x1f\ud800-\udfff]")  # control characters, and bytes that are not UTF-8


class Files:
    """The images under a folder, found by the names that people write for them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        every = find_files(folder)
        self.paths = list(filter(is_image, every))
        self.bags = list(filter(is_feature_file, every))
        others = sorted(set(every) - {*self.paths, *self.bags})
        self._unknown = {name: path for path in others for name in _names(path.relative_to(folder))}
        self._root = _absolute(folder)
        # A name without a suffix means the slide or image, where its features lie beside it.
        self._by_name = _by_name(self.bags, folder) | _by_name(self.paths, folder)
        self._is_link = cache(Path.is_symlink)

    def name(self, path: Path) -> str:
        """`path` relative to the folder, or absolute if it lies outside."""
        path = _absolute(path)
        return (path.relative_to(self._root) if path.is_relative_to(self._root) else path).as_posix()

    def find(self, path: Path) -> tuple[Path, str]:
        """The file that `path` stands for, and what is wrong with it, if anything."""
        name = self.name(path)
        if Path(name).is_absolute():
            return path, "lies outside the cohort's folder, where DVC would not see it change; move it inside"
        alike = self._by_name.get(loose(name), [])
        if not alike and (unknown := self._unknown.get(loose(name))):
            return path, unknown_kind(unknown)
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


def match(listing: Listing, folder: Path, source: str) -> list[Entry]:
    """One entry for each image, with real paths, and one more for each file that nothing lists."""
    files = Files(folder)
    there = {*files.paths, *files.bags}
    entries = []
    by_image: dict[Path, Entry] = {}
    for entry in listing.entries:
        _locate(entry, files)
        if entry.image in there and entry.image in by_image:
            _merge(by_image[entry.image], entry)
        else:
            by_image[entry.image] = entry
            entries.append(entry)

    unlisted = _candidates(files, entries).difference(*([entry.image, *entry.masks] for entry in entries))
    if unlisted:
        unlisted.difference_update(*(slide_files(entry.image) for entry in entries if entry.found))
    searched = tuple(loose(place) + "/" for place in listing.image_folders or [])
    problem = (
        "no row lists it" if any(entry.origin for entry in entries) else "it is not part of any image and mask pair"
    )
    strays = without_parts(sorted(path for path in unlisted if not searched or loose(path).startswith(searched)))
    entries += [Entry(path, problems=[problem]) for path in strays]
    for entry in entries:
        entry.source = source
        entry.name = within(source, files.name(entry.image))
        entry.inner_name = files.name(entry.image).removeprefix(f"{files.name(listing.top)}/")
    return entries


def _candidates(files: Files, entries: list[Entry]) -> set[Path]:
    """The files that should be listed. Tools leave thumbnails and coordinates around features, and those are none."""
    listed = {(entry.image.parent, entry.image.suffix) for entry in entries if is_feature_file(entry.image)}
    return {bag for bag in files.bags if (bag.parent, bag.suffix) in listed} if listed else set(files.paths)


def _by_name(paths: list[Path], folder: Path) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for path in paths:
        for name in _names(path.relative_to(folder)):
            found[name].append(path)
    return dict(found)


def _locate(entry: Entry, files: Files) -> None:
    entry.image, fault = files.find(entry.image)
    masks = sorted(files.find(mask) for mask in entry.masks)
    entry.masks = [mask for mask, _ in masks]
    faults = [f"the image {fault}"] if fault else []
    faults += [f"its mask {files.name(mask)} {fault}" for mask, fault in masks if fault]
    entry.problems += faults
    entry.found = not faults


def _merge(first: Entry, again: Entry) -> None:
    """An image may be listed again only to give it a further mask."""
    first.problems += [problem for problem in again.problems if problem not in first.problems]
    further = first.masks and again.masks and set(first.masks).isdisjoint(again.masks)
    if not further:
        first.problems.append(f"{again.origin} lists it again")
    elif (first.patient, first.site, first.split) != (again.patient, again.site, again.split):
        first.problems.append(f"{again.origin} gives it another patient, site or split")
    first.masks = sorted({*first.masks, *again.masks})
    first.found = first.found and again.found
    for column, text in again.extra.items():
        first.extra[column] = "|".join(dict.fromkeys(filter(None, [*first.extra[column].split("|"), text])))


def _names(path: Path) -> set[str]:
    return {loose(path), loose(without_suffix(path))}


def _absolute(path: Path) -> Path:
    """With no `..` left, but with links kept as they are."""
    return Path(os.path.normpath(path.absolute()))


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)
