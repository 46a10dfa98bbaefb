"""The model folder: all that answering a new case takes, with no identifier, code or pickle."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from coverslip.core.arrays import Arrays, read_arrays, write_arrays
from coverslip.core.errors import CoverslipError
from coverslip.core.files import read_json, require_vacant, sha256, whole, write_bytes, write_json
from coverslip.inference.guarantees import CALIBRATION, Guarantees
from coverslip.inference.outputs import WHITENING

FORMAT_VERSION = 1
WEIGHTS, DESCRIPTION, CARD, MANIFEST = "weights.safetensors", "model.json", "README.md", "manifest.json"
CHECKED = (WEIGHTS, WHITENING, CALIBRATION, DESCRIPTION, CARD)
# The cohort's facts that a model needs. The others can name cases.
KEPT_FACTS = ("task", "synthetic", "unit", "by_patient", "calibrates_on", "classes", "tiles", "blur_cuts")


@dataclass(frozen=True)
class Model:
    network: dict[str, Any]  # a Network's description
    facts: dict[str, Any]  # of the cohort
    weights: Arrays
    whitening: Arrays  # for the distance from the training data
    guarantees: Guarantees

    def save(self, folder: Path, card: str) -> None:
        require_vacant(folder)
        with whole(folder) as draft:
            facts = {key: self.facts[key] for key in KEPT_FACTS if key in self.facts}
            write_json(draft / DESCRIPTION, {"format_version": FORMAT_VERSION, "network": self.network, "facts": facts})
            write_arrays(draft / WEIGHTS, self.weights)
            write_arrays(draft / WHITENING, self.whitening)
            write_json(draft / CALIBRATION, self.guarantees.to_dict())
            write_bytes(draft / CARD, card.encode())
            hashes = {name: sha256(draft / name) for name in CHECKED}
            write_json(draft / MANIFEST, {"format_version": FORMAT_VERSION, "sha256": hashes})

    @classmethod
    def load(cls, folder: Path) -> Self:
        _verify(folder)
        description, guarantees = read_json(folder / DESCRIPTION), Guarantees.from_dict(read_json(folder / CALIBRATION))
        weights, whitening = read_arrays(folder / WEIGHTS), read_arrays(folder / WHITENING)
        return cls(description["network"], description["facts"], weights, whitening, guarantees)


def _verify(folder: Path) -> None:
    if not (folder / MANIFEST).is_file():
        raise CoverslipError(f"{folder} is not a model folder, such as models/grading/resnet18: it has no {MANIFEST}")
    try:
        manifest = read_json(folder / MANIFEST)
        version, hashes = int(manifest["format_version"]), dict(manifest["sha256"])
    except (ValueError, KeyError, TypeError):
        raise CoverslipError(f"{folder / MANIFEST} is damaged; copy the model folder again") from None
    if version > FORMAT_VERSION:
        raise CoverslipError(f"{folder} has format version {version}, which needs a newer Coverslip")
    for name in CHECKED:
        if not (folder / name).is_file() or sha256(folder / name) != hashes.get(name):
            raise CoverslipError(f"{folder / name} is missing or does not match its hash; copy the model folder again")
