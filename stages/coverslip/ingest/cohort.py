"""From a folder in any layout to one checked table of cases."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from coverslip.cohort.cases import Cohort, Facts
from coverslip.cohort.problems import LeftOut, by_cause
from coverslip.config.ingest import IngestSettings
from coverslip.core.errors import CoverslipError
from coverslip.core.parallel import thread_map
from coverslip.formats.features import is_feature_file
from coverslip.formats.files import LARGEST_PATCH_PX, find_images, flat_tiff_side, is_slide
from coverslip.formats.names import require_one_spelling
from coverslip.ingest.contents import bag_contents, image_contents, slide_contents
from coverslip.ingest.duplicates import duplicate_groups, merge_groups
from coverslip.ingest.entries import Case, Entry, Listing, within
from coverslip.ingest.folders import subfolders
from coverslip.ingest.matching import match
from coverslip.ingest.patients import identify, shared_id_notes, unit_in_words
from coverslip.ingest.survey import find_layout, holds_tabled_sites, part_folders, recognise, split_by_folders
from coverslip.ingest.white_level import choose_white_level
from coverslip.tasks import part_class
from coverslip.tasks.base.labels import Labels

RESERVED = {
    *("case", "image", "label", "masks", "lesion_share", "patient", "patient_id", "site", "source", "split", "unit"),
    *("sha256", "pixels_sha256", "white_level", "lesion_values", "true_mask"),
    *("part", "blur", "blur_group", "repeats", "fold", "corners", "slide_file", "bag"),  # later stages add these
}


@dataclass
class Survey:
    """What the layouts list, before any image is read."""

    listings: dict[str, Listing] = field(default_factory=dict)  # by site folder
    entries: list[Entry] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # why a site folder could not be read at all
    notes: list[str] = field(default_factory=list)


def ingest(folder: Path, task: str, settings: IngestSettings, slides: bool = False, site: str = "") -> Cohort:
    """The cohort in `folder`, which may hold `slides`. Given a `site`, it has the rows that it would among others."""
    if not folder.is_dir():
        raise CoverslipError(f"{folder}: no such folder")
    labels = part_class(task, Labels)(settings)
    sources = {site: folder} if site else _sources(folder, labels)
    survey = _survey(folder, sources, labels)
    if stated := next((listing.classes for listing in survey.listings.values()), None):
        labels = type(labels)(settings.model_copy(update={"classes": settings.classes or stated}))
    cases = _read_cases(survey.entries, labels, slides)
    white_level = choose_white_level(cases, settings.white_level)
    cases = [case for case in cases if not case.entry.problems]
    left_out = _left_out(folder, survey, settings.leave_out_bad)

    by_patient = settings.unit != "image"
    truth, label_facts = labels.read(cases)
    copies = [count for count in Counter(case.group for case in cases).values() if count > 1]
    facts = Facts(
        task=task,
        layouts={source or "all": listing.layout for source, listing in survey.listings.items()},
        synthetic=any(map(_among_phantoms, sources.values())),
        unit=unit_in_words(survey.listings) if by_patient else "image",
        by_patient=by_patient,
        slides=cases[0].contents.slide,
        features=cases[0].contents.features,
        duplicates={"groups": len(copies), "images": sum(copies)},
        left_out=left_out,
        notes=survey.notes + labels.notes(cases),
        white_level=white_level,
        **label_facts,
    )
    table = _table(cases, truth, by_patient)
    if facts.features:
        table["bag"] = table["image"]
    return Cohort(table.assign(white_level=str(white_level)) if white_level else table, facts)


def _sources(folder: Path, labels: Labels) -> dict[str, Path]:
    """The site folders by name. A cohort without them has one source, with no name."""
    if not labels.has_site_folders and not holds_tabled_sites(folder, labels.layouts, labels.settings):
        return {"": folder}
    if not subfolders(folder) or recognise(folder, labels.layouts, labels.settings) or part_folders(folder):
        return {folder.resolve().name: folder}
    return {site.name: site for site in subfolders(folder)}


def _among_phantoms(folder: Path) -> bool:
    """The note lies at the top of a synthetic cohort, and a site may be read by itself."""
    return any((place / "SYNTHETIC.txt").is_file() for place in (folder, *folder.resolve().parents))


def _survey(folder: Path, sources: dict[str, Path], labels: Labels) -> Survey:
    survey = Survey()
    for source, place in sources.items():
        try:
            if place != folder and place.is_symlink():
                raise CoverslipError(
                    f"{place} is a linked folder, where DVC would see no change; link or copy its files"
                )
            survey.listings[source] = listing = find_layout(place, labels.layouts, labels.settings)
        except CoverslipError as error:
            survey.faults.append(str(error))
            continue
        survey.entries += match(listing, place, source)
        survey.notes += identify(listing, place, labels.settings)
        if parts := split_by_folders(listing):
            survey.notes.append(
                f"The folders for {', '.join(parts)} in {source or 'the cohort'} are taken as your split."
            )
    if folder not in sources.values():
        strays = [path for path in find_images(folder) if path.parent == folder]
        survey.entries += [Entry(path, name=path.name, problems=["it lies in no site's folder"]) for path in strays]
    survey.entries.sort(key=lambda entry: entry.name)
    require_one_spelling(filter(None, (entry.site or entry.source for entry in survey.entries)), f"sites in {folder}")
    survey.notes += shared_id_notes(survey.entries)
    return survey


def _read_cases(entries: list[Entry], labels: Labels, slides: bool) -> list[Case]:
    """The sound cases. Every other entry is left with its problems."""
    for entry in entries:
        if entry.origin or entry.label:  # a file that nothing lists has no label to check
            entry.problems += labels.problems(entry)
    slide_files = _slides_among([entry.image for entry in entries if entry.found]) if slides else set()
    read = thread_map(partial(_read, slides=slide_files, settings=labels.settings), entries, "Reading cases")
    cases = [case for case in read if case and not case.entry.problems]
    _check_one_kind(cases)
    _check_one_encoder(cases)
    _group_duplicates(cases)
    return [case for case in cases if not case.entry.problems]


def _slides_among(files: list[Path]) -> set[Path]:
    """A flat TIFF too large for a patch is a slide, and then so are the cohort's smaller ones."""
    slides = set(filter(is_slide, files))
    flat = {file: side for file in files if file not in slides and (side := flat_tiff_side(file))}
    return slides | set(flat) if max(flat.values(), default=0) > LARGEST_PATCH_PX else slides


def _read(entry: Entry, slides: set[Path], settings: IngestSettings) -> Case | None:
    if not entry.found:
        return None
    try:
        if is_feature_file(entry.image):
            return Case(entry, bag_contents(entry.image))
        if entry.image in slides:
            return Case(entry, slide_contents(entry.image))
        return Case(entry, image_contents(entry.image, entry.masks, settings, entry.extra.get("frame", "")))
    except CoverslipError as error:
        entry.problems.append(str(error))
        return None


def _check_one_kind(cases: list[Case]) -> None:
    slides = 2 * sum(case.contents.slide for case in cases) >= len(cases)
    for case in cases:
        if case.contents.slide != slides:
            odd = "a plain image among slides" if slides else "a slide among plain images"
            case.entry.problems.append(f"it is {odd}; a cohort holds one kind")


def _check_one_encoder(cases: list[Case]) -> None:
    """Features of two encoders share no meaning, even where they have one width."""
    kinds = [case.contents.features for case in cases]
    identities = [kind and kind.identity for kind in kinds]
    for usual, _ in Counter(identities).most_common(1):
        most = kinds[identities.index(usual)] or "images or slides"
        for case, kind, identity in zip(cases, kinds, identities, strict=True):
            if identity != usual:
                case.entry.problems.append(f"it holds {kind or 'a picture'}, and most of the cohort holds {most}")


def _group_duplicates(cases: list[Case]) -> None:
    """Sites split their cases on their own, so a copy at another site could not be kept on its side of a split."""
    groups = duplicate_groups(
        [case.contents.fingerprint for case in cases], [case.contents.image_sha256 for case in cases]
    )
    firsts: dict[int, Case] = {}
    for case, group in zip(cases, groups.tolist(), strict=True):
        case.group = group
        first = firsts.setdefault(group, case)
        if first.entry.source != case.entry.source:
            case.entry.problems.append(f"it is a near-duplicate of {first.entry.name}, at another site")


def _left_out(folder: Path, survey: Survey, allowed: bool) -> list[LeftOut]:
    bad = [
        LeftOut(case=entry.name, reason="; ".join(entry.problems) + (f" ({entry.origin})" if entry.origin else ""))
        for entry in survey.entries
        if entry.problems
    ]
    hopeless = survey.faults or len(bad) == len(survey.entries)
    if not hopeless and (allowed or not bad):
        return bad
    lines = [f"  {line}" for line in [*by_cause(bad), *survey.faults] or ["it lists no case"]]
    remedy = [] if hopeless else ["Mend them, or set ingest.leave_out_bad to true to go on without them."]
    raise CoverslipError("\n".join([f"problems in {folder}:", *lines, *remedy]))


def _table(cases: list[Case], truth: dict[str, list], by_patient: bool) -> pd.DataFrame:
    table = pd.DataFrame(
        {
            "case": [case.entry.name for case in cases],
            "image": [case.entry.image.as_posix() for case in cases],
            **truth,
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
    """Patients who share near-duplicates, each such unit named after its first patient."""
    names, patients = np.unique([case.patient for case in cases], return_inverse=True)
    _, firsts, copies = np.unique([case.group for case in cases], return_index=True, return_inverse=True)
    units = merge_groups(patients, np.arange(len(cases)), firsts[copies])
    return names[pd.Series(patients).groupby(units).transform("min")].tolist()
