"""The model folder: all that answering a new case takes, with no identifier, code or pickle."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from coverslip.core.arrays import Arrays, read_arrays, read_facts, write_arrays
from coverslip.core.errors import CoverslipError
from coverslip.core.files import read_json, require_vacant, sha256, whole, write_bytes, write_json
from coverslip.inference.guarantees import CALIBRATION, Guarantees
from coverslip.inference.outputs import PROBE, WHITENING
from coverslip.inference.seen import SeenFilter

FORMAT_VERSION = 2
WEIGHTS, DESCRIPTION, CARD, MANIFEST = "weights.safetensors", "model.json", "README.md", "manifest.json"
FORMAT_1_FILES = (WEIGHTS, WHITENING, CALIBRATION, DESCRIPTION, CARD)
FILES = (*FORMAT_1_FILES, PROBE)
# The cohort's facts that a model needs. The others can name cases.
KEPT_FACTS = ("task", "synthetic", "unit", "by_patient", "calibrates_on", "classes", "tiles", "blur_cuts")


@dataclass(frozen=True)
class Model:
    network: dict[str, Any]  # a Network's description
    facts: dict[str, Any]  # of the cohort
    weights: Arrays
    whitening: Arrays  # for the distance from the training data
    guarantees: Guarantees
    probe: Arrays | None  # format 1 has none
    seen: SeenFilter | None = None  # none in format 1, for a private model, or from a federation across machines

    def save(self, folder: Path, card: str) -> None:
        assert self.probe
        require_vacant(folder)
        description = {
            "format_version": FORMAT_VERSION,
            "network": self.network,
            "facts": {key: self.facts[key] for key in KEPT_FACTS if key in self.facts},
            "seen": self.seen and self.seen.to_text(),
        }
        with whole(folder) as draft:
            write_json(draft / DESCRIPTION, description)
            write_arrays(draft / WEIGHTS, self.weights)
            write_arrays(draft / WHITENING, self.whitening)
            write_arrays(draft / PROBE, self.probe, self._probe_answers())
            write_json(draft / CALIBRATION, self.guarantees.to_dict())
            write_bytes(draft / CARD, card.encode())
            hashes = {name: sha256(draft / name) for name in FILES}
            write_json(draft / MANIFEST, {"format_version": FORMAT_VERSION, "sha256": hashes})

    @classmethod
    def load(cls, folder: Path) -> Self:
        files, description = _verify(folder), read_json(folder / DESCRIPTION)
        return cls(
            network=description["network"],
            facts=description["facts"],
            weights=read_arrays(folder / WEIGHTS),
            whitening=read_arrays(folder / WHITENING),
            guarantees=Guarantees.from_dict(read_json(folder / CALIBRATION)),
            probe=read_arrays(folder / PROBE) if PROBE in files else None,
            seen=SeenFilter.from_text(description["seen"]) if description.get("seen") else None,
        )

    def require_same_answers(self, folder: Path) -> None:
        """That this code takes the probe's outputs to the answers that the calibrating code did."""
        stored = read_facts(folder / PROBE)
        for name, found in self._probe_answers().items():
            if len(found) != len(stored[name]) or not np.allclose(found, stored[name], rtol=1e-5):
                raise CoverslipError(
                    f"this code computes {name} differently than the code that calibrated the model, so its guarantee "
                    "does not hold here. Use the same code, or renew the guarantee with `coverslip recalibrate`."
                )

    def _probe_answers(self) -> dict[str, list[float]]:
        assert self.probe
        return self.guarantees.applied_to(self.probe, self.facts.get("classes", ()), self.whitening)


def _verify(folder: Path) -> tuple[str, ...]:
    """The files that the folder holds, each of which matches its hash."""
    if not (folder / MANIFEST).is_file():
        raise CoverslipError(f"{folder} is not a model folder, such as models/grading/resnet18: it has no {MANIFEST}")
    try:
        manifest = read_json(folder / MANIFEST)
        version, hashes = int(manifest["format_version"]), dict(manifest["sha256"])
    except (ValueError, KeyError, TypeError):
        raise CoverslipError(f"{folder / MANIFEST} is damaged; copy the model folder again") from None
    if version > FORMAT_VERSION:
        raise CoverslipError(f"{folder} has format version {version}, which needs a newer Coverslip")
    files = FORMAT_1_FILES if version == 1 else FILES
    for name in files:
        if not (folder / name).is_file() or sha256(folder / name) != hashes.get(name):
            raise CoverslipError(f"{folder / name} is missing or does not match its hash; copy the model folder again")
    return files
