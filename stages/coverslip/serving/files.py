"""The files that a model is asked about, and the names of what is written for each."""

import unicodedata
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path

from coverslip.cohort.cases import ModelFacts
from coverslip.core.errors import CoverslipError
from coverslip.formats.features import is_feature_file
from coverslip.formats.files import find_files, is_image, slide_files, without_parts, without_suffix
from coverslip.formats.names import require_one_spelling
from coverslip.formats.tables import PATIENT_COLUMNS, read_table


def files_in(inputs: list[Path], facts: ModelFacts) -> tuple[list[Path], list[Path]]:
    """The cases, a slide of several files counting once, and the folders' files that are of no kind that is read."""
    every = dict.fromkeys(file for given in inputs for file in (find_files(given) if given.is_dir() else [given]))
    named = set(inputs)
    files = without_parts(file for file in every if file in named or _is_case(file, facts))
    if not files:
        kind = "file of features" if facts.features and not facts.encoder else "image or slide"
        kinds = ", ".join(sorted({file.suffix or file.name for file in every}))
        others = f"; its files are of kinds that Coverslip does not read ({kinds})" if every else ""
        raise CoverslipError(f"there is no {kind} in {', '.join(map(str, inputs))}{others}")
    used = {part for file in files for part in slide_files(file)}
    return files, [file for file in every if file not in used]


def _is_case(file: Path, facts: ModelFacts) -> bool:
    if is_feature_file(file):
        return bool(facts.features)
    return is_image(file) and bool(facts.encoder or not facts.features)


def patients_of(files: list[Path], table: Path | None) -> list[str]:
    """Each file's patient. Without a table, each file is a patient."""
    if not table:
        return list(map(str, files))
    listed = read_table(table, PATIENT_COLUMNS)
    column = listed.patient_column() or "patient"
    listed.require("image", column)
    require_one_spelling(listed.cells[column], f"patients in {table}")
    images = [(table.parent / image.replace("\\", "/")).resolve() for image in listed.cells["image"]]
    named = zip(images, listed.cells[column], strict=True)
    patients = {part: patient for image, patient in named for part in slide_files(image)}
    if unknown := [file for file in files if not patients.get(file.resolve())]:
        raise CoverslipError(f"{table} names no patient for {unknown[0]}; its paths count from its own folder")
    return [patients[file.resolve()] for file in files]


def require_outside(out: Path, inputs: Iterable[Path]) -> None:
    """Results among the images would be taken for cases next time."""
    for folder in inputs:
        if out.resolve().is_relative_to(folder.resolve()):
            raise CoverslipError(f"--out lies inside {folder}, and Coverslip never writes to its inputs")


def unique_stems(files: list[Path]) -> dict[Path, str]:
    """Each file's stem, numbered where it is taken, even on a disk that ignores case and accents' encoding."""

    def folded(stem: str) -> str:
        return unicodedata.normalize("NFC", stem).casefold()

    own = {file: without_suffix(file).name for file in files}
    originals = set(map(folded, own.values()))
    numbers: dict[str, Iterator[int]] = {}
    stems = {}
    for file in files:
        stem = own[file]
        if folded(stem) in numbers:
            numbered = (f"{own[file]}-{number}" for number in numbers[folded(stem)])
            stem = next(name for name in numbered if folded(name) not in originals)
        numbers.setdefault(folded(own[file]), count(2))
        stems[file] = stem
    return stems
