"""Which patients trained or chose a model, kept so that the model's folder identifies nobody."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from coverslip.core.errors import CoverslipError
from coverslip.core.files import read_json, sha256
from coverslip.core.paths import GENERATED, WEIGHTS
from coverslip.formats.names import folded

BITS_A_PATIENT, HASHES = 6.25, 4  # a Bloom filter with about one false match in twenty
LEVEL = 0.001
RECORDS = "*/package/*.json"  # under a project's generated data
REMEDY = "Its errors on them are too small, so the guarantee would be false. Use only patients that it has never seen."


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

    def require_unseen(self, cases: pd.DataFrame) -> None:
        """Looks at each patient's one image, which a patient's many others would drown, and at every image."""
        from scipy.special import bdtrc  # slow to import, and `predict` has no use for it

        chance = self.bits.mean() ** HASHES
        samples = {frozenset(_one_a_patient(cases)), frozenset(cases["pixels_sha256"])}
        for digests in sorted(samples, key=len):
            matches = int(self.matches(digests).sum())
            if bdtrc(matches - 1, len(digests), chance) * len(samples) < LEVEL:
                raise CoverslipError(
                    f"this cohort overlaps the cases that trained or chose the model: {matches} of {len(digests)} "
                    f"images match, where chance gives {chance * len(digests):.1f}. {REMEDY}"
                )


def _one_a_patient(cases: pd.DataFrame) -> list[str]:
    """The image with the lowest hash, so that another copy of a patient's images picks the same one."""
    return cases.groupby("unit")["pixels_sha256"].min().tolist()


def _places(digests: Iterable[str], size: int) -> np.ndarray:
    words = b"".join(hashlib.sha256(digest.encode()).digest()[: 4 * HASHES] for digest in digests)
    return np.frombuffer(words, "<u4").reshape(-1, HASHES) % size


def exact_record(cases: pd.DataFrame, weights_sha256: str) -> dict[str, Any]:
    """The ids and images themselves. It stays in the project, beside the cohort's own tables."""
    known = cases[cases["patient_id"] != ""]
    patients = {source: sorted(set(rows["patient_id"])) for source, rows in known.groupby("source")}
    return {"weights_sha256": weights_sha256, "patients": patients, "images": sorted(set(cases["pixels_sha256"]))}


def require_unseen(cases: pd.DataFrame, model_folder: Path, seen: SeenFilter | None, compare_ids: bool) -> str:
    """Refuse an overlap by the best check at hand, and return what that check is worth."""
    if record := _find_record(model_folder, sha256(model_folder / WEIGHTS)):
        _require_unrecorded(cases, record, compare_ids)
        return "None of these cases trained or chose the model."
    if not seen:
        return "note: this folder keeps no trace of its training cases, so an overlap with them cannot be checked."
    seen.require_unseen(cases)
    return "No overlap with the model's training cases was found, but a few shared patients would go unnoticed."


def _find_record(model_folder: Path, weights_sha256: str) -> dict[str, Any] | None:
    """The exact record for these weights, in a project that holds the model or the working folder."""
    places = dict.fromkeys([*model_folder.resolve().parents, Path.cwd(), *Path.cwd().parents])
    records = (read_json(file) for place in places for file in (place / GENERATED).glob(RECORDS))
    return next((record for record in records if record["weights_sha256"] == weights_sha256), None)


def _require_unrecorded(cases: pd.DataFrame, record: dict[str, Any], compare_ids: bool) -> None:
    if len(same := cases[cases["pixels_sha256"].isin(record["images"])]):
        raise CoverslipError(
            f"this cohort overlaps the cases that trained or chose the model, in {len(same)} images "
            f"such as {same['case'].iloc[0]}. {REMEDY}"
        )
    if compare_ids and (shared := _shared_ids(cases, record["patients"])):
        raise CoverslipError(
            f"this cohort overlaps the patients that trained or chose the model, in {len(shared)} ids such as "
            f"{shared[0]!r}. {REMEDY} If these are other people with the same ids, give --other-patients."
        )


def _shared_ids(cases: pd.DataFrame, seen: dict[str, list[str]]) -> list[str]:
    """A site folder's ids are its own. Cases from any other place could be anyone's."""
    by_source = {source: set(map(folded, ids)) for source, ids in seen.items()}
    anywhere = set().union(*by_source.values())
    pairs = set(zip(cases["site"], cases["patient_id"], strict=True))
    return sorted({patient for site, patient in pairs if folded(patient) in by_source.get(site, anywhere)})
