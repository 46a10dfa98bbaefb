"""From a folder in any layout to one checked table of cases."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from coverslip.cohort.cases import Cohort
from coverslip.cohort.contents import Contents, read_contents
from coverslip.cohort.duplicates import duplicate_groups, joined
from coverslip.cohort.images import find_images
from coverslip.cohort.labels import class_indices, grade_problems, numeric_classes, score_problems
from coverslip.cohort.layouts import Entry, Listing, find_layout, part_folders, recognise, split_by_folders, subfolders
from coverslip.cohort.matching import match, within
from coverslip.cohort.patients import identify, shared_id_notes, unit_in_words
from coverslip.cohort.settings import IngestSettings
from coverslip.cohort.spelling import require_one_spelling
from coverslip.cohort.tables import to_number
from coverslip.core.errors import CoverslipError
from coverslip.core.parallel import each
from coverslip.core.stage import Study

RESERVED = {
    *("case", "image", "label", "masks", "lesion_share", "patient", "site", "source", "split", "unit", "sha256"),
    *("patient_id", "pixels_sha256"),
    *("part", "blur", "blur_group", "repeats", "corners", "slide_file"),  # later stages add these
}


@dataclass
class Case:
    """An entry whose files have been read."""

    entry: Entry
    contents: Contents
    group: int = 0  # shared with its near-duplicates

    @property
    def patient(self) -> str:
        return within(self.entry.source, self.entry.patient or self.entry.inner_name)


def ingest(folder: Path, task: Study, settings: IngestSettings) -> Cohort:
    """The cohort in `folder`. For segmentation each sub-folder is a site, unless `folder` itself is one."""
    _require_folder(folder)
    if task != "segmentation":
        return _ingest(folder, {"": folder}, task, settings)
    if not subfolders(folder) or recognise(folder, task, settings) or part_folders(folder):
        return ingest_site(folder, folder.resolve().name, settings)
    return _ingest(folder, {site.name: site for site in subfolders(folder)}, task, settings)


def ingest_site(folder: Path, name: str, settings: IngestSettings) -> Cohort:
    """One segmentation site, with the rows that it has in a cohort of several."""
    _require_folder(folder)
    return _ingest(folder, {name: folder}, "segmentation", settings)


def _require_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise CoverslipError(f"{folder}: no such folder")


def _among_phantoms(folder: Path) -> bool:
    """The note lies at the top of a synthetic cohort, and a site may be read by itself."""
    return any((place / "SYNTHETIC.txt").is_file() for place in (folder, *folder.resolve().parents))


def _ingest(folder: Path, sources: dict[str, Path], task: Study, settings: IngestSettings) -> Cohort:
    listings, entries, faults = _survey(folder, sources, task, settings)
    require_one_spelling(filter(None, (entry.site or entry.source for entry in entries)), f"sites in {folder}")
    notes = [*shared_id_notes(entries), *_folder_split_notes(listings)]
    classes = settings.classes or next((listing.classes for listing in listings.values()), None)
    _check_labels(entries, task, classes)
    read = each(partial(_read, slides=task == "grading"), entries, "Reading cases")
    cases = [case for case in read if case and not case.entry.problems]
    _check_one_kind(cases)
    _group_duplicates(cases)
    left_out = _left_out(folder, entries, faults, settings.leave_out_bad)

    cases = [case for case in cases if not case.entry.problems]
    table = _table(cases, settings.unit != "image")
    copies = [count for count in Counter(case.group for case in cases).values() if count > 1]
    facts: dict[str, Any] = {
        "task": task,
        "layouts": {source or "all": listing.layout for source, listing in listings.items()},
        "synthetic": any(map(_among_phantoms, sources.values())),
        "unit": "image" if settings.unit == "image" else unit_in_words(listings),
        "by_patient": settings.unit != "image",
        "slides": cases[0].contents.slide,
        "duplicates": {"groups": len(copies), "images": sum(copies)},
        "left_out": left_out,
        "notes": notes,
    }
    labels = [case.entry.label for case in cases]
    if task == "grading":
        facts["classes"] = classes or numeric_classes(labels)
        table.insert(2, "label", class_indices(labels, facts["classes"]))
    elif task == "cellularity":
        table.insert(2, "label", [to_number(label) for label in labels])
    else:
        table.insert(2, "masks", [[mask.as_posix() for mask in case.entry.masks] for case in cases])
        table.insert(3, "lesion_share", [case.contents.lesion_share for case in cases])
    return Cohort(table, facts)


def _survey(
    folder: Path, sources: dict[str, Path], task: Study, settings: IngestSettings
) -> tuple[dict[str, Listing], list[Entry], list[str]]:
    """Each source's layout; every entry, by name; and why any source could not be read at all."""
    listings, entries, faults = {}, [], []
    for source, place in sources.items():
        try:
            if place != folder and place.is_symlink():
                raise CoverslipError(
                    f"{place} is a linked folder, where DVC would see no change; link or copy its files"
                )
            listings[source] = listing = find_layout(place, task, settings)
        except CoverslipError as error:
            faults.append(str(error))
        else:
            entries += match(listing, place, source)
            identify(listing, place, settings)
    if folder not in sources.values():
        strays = [path for path in find_images(folder) if path.parent == folder]
        entries += [Entry(path, name=path.name, problems=["it lies in no site's folder"]) for path in strays]
    return listings, sorted(entries, key=lambda entry: entry.name), faults


def _folder_split_notes(listings: dict[str, Listing]) -> list[str]:
    return [
        f"The folders for {', '.join(parts)} in {source or 'the cohort'} are taken as your split."
        for source, listing in listings.items()
        if (parts := split_by_folders(listing))
    ]


def _check_labels(entries: list[Entry], task: Study, classes: list[str] | None) -> None:
    for entry in entries:
        if entry.origin and task != "segmentation":
            entry.problems += grade_problems(entry.label, classes) if task == "grading" else score_problems(entry.label)


def _read(entry: Entry, slides: bool) -> Case | None:
    try:
        return Case(entry, read_contents(entry.image, entry.masks, slides)) if entry.found else None
    except CoverslipError as error:
        entry.problems.append(str(error))
        return None


def _check_one_kind(cases: list[Case]) -> None:
    slides = 2 * sum(case.contents.slide for case in cases) >= len(cases)
    for case in cases:
        if case.contents.slide != slides:
            odd = "a plain image among slides" if slides else "a slide among plain images"
            case.entry.problems.append(f"it is {odd}; a cohort holds one kind")


def _group_duplicates(cases: list[Case]) -> None:
    """Sites split their cases on their own, so a copy at another site could not be kept on its side of a split."""
    groups = duplicate_groups(
        [case.contents.fingerprint for case in cases], [case.contents.image_sha256 for case in cases]
    )
    firsts: dict[int, Case] = {}
    for case, group in zip(cases, groups.tolist(), strict=True):
        case.group, first = group, firsts.setdefault(group, case)
        if first.entry.source != case.entry.source:
            case.entry.problems.append(f"it is a near-duplicate of {first.entry.name}, at another site")


def _left_out(folder: Path, entries: list[Entry], faults: list[str], allowed: bool) -> list[dict[str, str]]:
    bad = [
        {"case": entry.name, "reason": "; ".join(entry.problems) + (f" ({entry.origin})" if entry.origin else "")}
        for entry in entries
        if entry.problems
    ]
    none_good = len(bad) == len(entries)
    if faults or none_good or (bad and not allowed):
        lines = [*(f"{one['case']}: {one['reason']}" for one in bad), *faults] or ["it lists no case"]
        remedy = (
            [] if faults or none_good else ["Mend them, or set ingest.leave_out_bad to true to go on without them."]
        )
        raise CoverslipError("\n".join([f"problems in {folder}:", *(f"  {line}" for line in lines), *remedy]))
    return bad


def _table(cases: list[Case], by_patient: bool) -> pd.DataFrame:
    table = pd.DataFrame(
        {
            "case": [case.entry.name for case in cases],
            "image": [case.entry.image.as_posix() for case in cases],
            "patient": [case.patient for case in cases],
            "patient_id": [case.entry.patient for case in cases],
            "site": [case.entry.site or case.entry.source or "all" for case in cases],
            "source": [case.entry.source for case in cases],
            "split": [case.entry.split for case in cases],
            "unit": _units(cases)
            if by_patient
            else [within(case.entry.source, case.entry.inner_name) for case in cases],
            "sha256": [case.contents.sha256 for case in cases],
            "pixels_sha256": [case.contents.pixels_sha256 for case in cases],
        }
    )
    for column in dict.fromkeys(column for case in cases for column in case.entry.extra):
        name = column
        while name in RESERVED or name in table:
            name = f"user_{name}"
        table[name] = [case.entry.extra.get(column, "") for case in cases]
    return table


def _units(cases: list[Case]) -> list[str]:
    """Patients joined by near-duplicates, each lot named after its first patient."""
    names, patients = np.unique([case.patient for case in cases], return_inverse=True)
    _, firsts, copies = np.unique([case.group for case in cases], return_index=True, return_inverse=True)
    units = joined(patients, np.arange(len(cases)), firsts[copies])
    return names[pd.Series(patients).groupby(units).transform("min")].tolist()
