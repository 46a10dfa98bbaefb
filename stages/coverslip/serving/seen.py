"""Which patients trained, chose or calibrated a model, kept so that the model's folder identifies nobody."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from coverslip.core.errors import CoverslipError
from coverslip.core.files import read_json, sha256
from coverslip.core.paths import CALIBRATION, GENERATED, WEIGHTS
from coverslip.formats.names import folded

# A Bloom filter with about one false match in twenty.
BITS_A_PATIENT = 6.25
HASHES = 4
LEVEL = 0.001
RECORDS = "*/package/*.json"  # under a project's generated data
TRAINED = "trained"
CALIBRATED = "calibrated"
ROLES = {TRAINED: "trained or chose", CALIBRATED: "calibrated"}
FIXED_BY = {TRAINED: WEIGHTS, CALIBRATED: CALIBRATION}  # the file of a model folder that each role's cases shaped
REMEDY = "They would flatter it. Use only patients that it has never seen."


@dataclass(frozen=True, eq=False)
class SeenFilter:
    """A Bloom filter of one image a patient. A single match says little, but a cohort's many matches do."""

    bits: np.ndarray

    @classmethod
    def of(cls, cases: pd.DataFrame) -> Self:
        digests = _one_a_patient(cases)
        bits = np.zeros(8 * ceil(BITS_A_PATIENT * len(digests) / 8), bool)
        bits[_places(digests, len(bits))] = True
        return cls(bits)

    def to_text(self) -> str:
        return np.packbits(self.bits).tobytes().hex()

    @classmethod
    def from_text(cls, text: str) -> Self:
        return cls(np.unpackbits(np.frombuffer(bytes.fromhex(text), np.uint8)).astype(bool))

    def matches(self, digests: Iterable[str]) -> np.ndarray:
        return self.bits[_places(digests, len(self.bits))].all(axis=1)

    def require_unseen(self, cases: pd.DataFrame, role: str = TRAINED) -> None:
        """Looks at each patient's one image, which a patient's many others would drown, and at every image."""
        from scipy.special import bdtrc  # slow to import, and `predict` has no use for it

        chance = self.bits.mean() ** HASHES
        samples = {frozenset(_one_a_patient(cases)), frozenset(cases["pixels_sha256"])}
        for digests in sorted(samples, key=len):
            matches = int(self.matches(digests).sum())
            if bdtrc(matches - 1, len(digests), chance) * len(samples) < LEVEL:
                raise CoverslipError(
                    f"this cohort overlaps the cases that {ROLES[role]} the model: {matches} of {len(digests)} "
                    f"images match, where chance gives {chance * len(digests):.1f}. {REMEDY}"
                )


def _one_a_patient(cases: pd.DataFrame) -> list[str]:
    """The image with the lowest hash, so that another copy of a patient's images picks the same one."""
    return cases.groupby("unit")["pixels_sha256"].min().tolist()


def _places(digests: Iterable[str], size: int) -> np.ndarray:
    words = b"".join(hashlib.sha256(digest.encode()).digest()[: 4 * HASHES] for digest in digests)
    return np.frombuffer(words, "<u4").reshape(-1, HASHES) % size


def filters_of(training: Mapping[str, Any], **cases: pd.DataFrame) -> dict[str, SeenFilter]:
    """A filter for each role's cases, but none for a private model: its epsilon does not cover them."""
    return {} if "epsilon" in training else {role: SeenFilter.of(own) for role, own in cases.items()}


def exact_record(model_folder: Path, **cases: pd.DataFrame) -> dict[str, Any]:
    """For each role, the ids and images themselves. It stays in the project, beside the cohort's own tables."""
    record = {}
    for role, own in cases.items():
        by_source = own[own["patient_id"] != ""].groupby("source")
        record[role] = {
            "sha256": sha256(model_folder / FIXED_BY[role]),
            "patients": {source: sorted(set(rows["patient_id"])) for source, rows in by_source},
            "images": sorted(set(own["pixels_sha256"])),
        }
    return record


def require_unseen(
    cases: pd.DataFrame,
    model_folder: Path,
    filters: Mapping[str, SeenFilter],
    compare_ids: bool,
    roles: Iterable[str] = ROLES,
) -> list[str]:
    """Refuse an overlap with each role's cases by the best check at hand, and say what that check is worth."""
    notes = []
    for role in roles:
        those = f"the cases that {ROLES[role]} the model"
        if record := _find_record(model_folder, role):
            _require_unrecorded(cases, record, role, compare_ids)
            notes.append(f"None of {those} is in this cohort.")
        elif role in filters:
            filters[role].require_unseen(cases, role)
            notes.append(f"No overlap with {those} was found, but a few shared patients would go unnoticed.")
        else:
            notes.append(f"The folder keeps no trace of {those}, so an overlap with them cannot be checked.")
    return notes


def _find_record(model_folder: Path, role: str) -> dict[str, Any] | None:
    """In a project that holds the model or the working folder."""
    places = dict.fromkeys([*model_folder.resolve().parents, Path.cwd(), *Path.cwd().parents])
    records = (read_json(file)[role] for place in places for file in (place / GENERATED).glob(RECORDS))
    wanted = sha256(model_folder / FIXED_BY[role])
    return next((record for record in records if record["sha256"] == wanted), None)


def _require_unrecorded(cases: pd.DataFrame, record: dict[str, Any], role: str, compare_ids: bool) -> None:
    if len(same := cases[cases["pixels_sha256"].isin(record["images"])]):
        raise CoverslipError(
            f"this cohort overlaps the cases that {ROLES[role]} the model, in {len(same)} images "
            f"such as {same['case'].iloc[0]}. {REMEDY}"
        )
    if compare_ids and (shared := _shared_ids(cases, record["patients"])):
        raise CoverslipError(
            f"this cohort overlaps the patients that {ROLES[role]} the model, in {len(shared)} ids such as "
            f"{shared[0]!r}. {REMEDY} If these are other people with the same ids, give --other-patients."
        )


def _shared_ids(cases: pd.DataFrame, seen: dict[str, list[str]]) -> list[str]:
    """A site folder's ids are its own. Cases from any other place could be anyone's."""
    by_source = {source: set(map(folded, ids)) for source, ids in seen.items()}
    anywhere = set().union(*by_source.values())
    pairs = set(zip(cases["site"], cases["patient_id"], strict=True))
    return sorted({patient for site, patient in pairs if folded(patient) in by_source.get(site, anywhere)})
