"""Whose image is whose, and what to call the cases where nobody knows."""

import re
from collections import defaultdict
from pathlib import Path

from coverslip.config.ingest import IngestSettings
from coverslip.core.errors import CoverslipError
from coverslip.formats.dicom import patient_id
from coverslip.formats.names import require_one_spelling
from coverslip.ingest.entries import Entry, Listing

NO_IDS = "the image with its near-duplicates"


def identify(listing: Listing, folder: Path, settings: IngestSettings) -> list[str]:
    """Where the layout has no patients, use the pattern or DICOM, or insist on a choice. Returns any note."""
    if not listing.unit and settings.patient_pattern:
        _apply_pattern(listing, folder, re.compile(settings.patient_pattern))
    from_headers = not listing.unit and _apply_headers(listing, required=settings.unit == "patient")
    if not (listing.unit or listing.public or settings.unit in ("case", "image")):
        raise CoverslipError(_no_patients(listing, folder))
    require_one_spelling((entry.patient for entry in listing.entries if entry.patient), f"patients in {folder}")
    return [f"The patients in {folder.name} are taken from DICOM's PatientID."] if from_headers else []


def _apply_headers(listing: Listing, required: bool) -> bool:
    """Whether DICOM's PatientID tells the patients apart. Anonymisers often give every file the same."""
    entries = [entry for entry in listing.entries if entry.found]
    patients = [patient_id(entry.image) for entry in entries]
    if len(set(patients) - {""}) < 2 or not (required or all(patients)):
        return False
    listing.unit = "patient"
    for entry, patient in zip(entries, patients, strict=True):
        entry.patient = patient
        if not patient:
            entry.problems.append("it has no DICOM PatientID, as the other images do")
    return True


def _apply_pattern(listing: Listing, folder: Path, pattern: re.Pattern[str]) -> None:
    paths = [entry.name.removeprefix(f"{entry.source}/") for entry in listing.entries]
    patients = [match[1] if (match := pattern.search(path)) else None for path in paths]
    if not any(patients):
        if listing.public or not paths:  # the pattern is another site's
            return
        raise CoverslipError(f"ingest.patient_pattern fits no image in {folder}, such as {paths[0]}")
    listing.unit = "patient"
    for entry, patient in zip(listing.entries, patients, strict=True):
        entry.patient = patient or ""
        if not patient:
            entry.problems.append("ingest.patient_pattern finds no patient in its path")


def _no_patients(listing: Listing, folder: Path) -> str:
    columns = list(dict.fromkeys(column for entry in listing.entries for column in entry.extra))
    how = f"its other columns are {', '.join(columns)}" if columns else "list the images in a cases.csv with one"
    return (
        f"{folder} does not say whose image is whose, so one patient could both train and test the model. Either:\n"
        f"  name the patients' column, with ingest.patient_column: NAME ({how}); or\n"
        "  find the patient in each image's path, with ingest.patient_pattern: REGEX (its first group); or\n"
        "  say that nobody knows, with ingest.unit: case. Figures then count images, and may be too good."
    )


def unit_in_words(listings: dict[str, Listing]) -> str:
    units = {source: listing.unit or NO_IDS for source, listing in listings.items()}
    if len(set(units.values())) == 1:
        return units.popitem()[1]
    return "; ".join(["patient", *(f"at {source}, {unit}" for source, unit in units.items() if unit != "patient")])


def shared_id_notes(entries: list[Entry]) -> list[str]:
    sources = defaultdict(set)
    for entry in entries:
        sources[entry.patient].add(entry.source)
    shared = sum(len(found) > 1 for patient, found in sources.items() if patient)
    note = (
        f"{shared} patient ids occur in more than one site folder, and each is taken for different people. "
        "If they are the same people, list all the sites in one cases.csv with a site column."
    )
    return [note] if shared else []
