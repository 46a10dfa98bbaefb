"""The model folder: all that answering a new case takes, with no identifier, code or pickle."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from coverslip.cohort.cases import ModelFacts
from coverslip.config.training import TrainSettings
from coverslip.conformal import label_scores
from coverslip.core.arrays import Arrays, read_arrays, read_facts, write_arrays
from coverslip.core.errors import CoverslipError
from coverslip.core.files import atomic_write, read_json, require_vacant, sha256, write_bytes, write_json
from coverslip.core.paths import CALIBRATION, PROBE, WEIGHTS, WHITENING
from coverslip.inference.guarantees import Guarantees, groups_of
from coverslip.inference.outputs import answering_for
from coverslip.networks.description import Description
from coverslip.serving.migrations import from_format_1
from coverslip.serving.seen import SeenFilter

FORMAT_VERSION = 2
DESCRIPTION = "model.json"
CARD = "README.md"
MANIFEST = "manifest.json"
FORMAT_1_FILES = (WEIGHTS, WHITENING, CALIBRATION, DESCRIPTION, CARD)
FILES = (*FORMAT_1_FILES, PROBE)


@dataclass(frozen=True)
class Model:
    study: str
    name: str
    title: str
    training: dict[str, Any]  # what the metrics say of the run
    networks: list[Description]  # one, or one for each fold; the arrays of all are merged by number
    facts: ModelFacts
    weights: Arrays
    whitening: Arrays  # for the distance from the training data
    guarantees: Guarantees
    probe: Arrays  # empty in format 1
    seen: dict[str, SeenFilter]  # by role; none in format 1, for a private model, or from a federation across machines

    @property
    def settings(self) -> TrainSettings:
        """Which all its networks share."""
        return self.networks[0].settings

    def save(self, folder: Path, card: str) -> None:
        require_vacant(folder)
        description = {
            "format_version": FORMAT_VERSION,
            "study": self.study,
            "name": self.name,
            "title": self.title,
            "training": self.training,
            "networks": [network.model_dump() for network in self.networks],
            "facts": self.facts.model_dump(include=set(ModelFacts.model_fields)),
            "seen": {role: seen.to_text() for role, seen in self.seen.items()},
        }
        with atomic_write(folder) as draft:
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
        version = _verified_version(folder)
        description = read_json(folder / DESCRIPTION)
        calibration = read_json(folder / CALIBRATION)
        if version == 1:
            description, calibration = from_format_1(description, calibration, folder.resolve().name)
        return cls(
            **{key: description[key] for key in ("study", "name", "title", "training")},
            networks=[Description(**network) for network in description["networks"]],
            facts=ModelFacts(**description["facts"]),
            weights=read_arrays(folder / WEIGHTS),
            whitening=read_arrays(folder / WHITENING),
            guarantees=Guarantees.from_dict(calibration),
            probe=read_arrays(folder / PROBE) if version > 1 else {},
            seen={role: SeenFilter.from_text(text) for role, text in description["seen"].items()},
        )

    def answers_fault(self, folder: Path) -> str | None:
        """Where this code takes the probe's outputs to other answers than the code that saved `folder` did."""
        stored = read_facts(folder / PROBE)
        for name, found in self._probe_answers().items():
            if len(found) != len(stored[name]) or not np.allclose(found, stored[name], rtol=1e-5):
                return f"computes {name} differently"
        return None

    def _probe_answers(self) -> dict[str, list[float]]:
        """The numbers between the probe's outputs and its answers."""
        guarantees = self.guarantees
        rows = answering_for(self.facts).rows({name: values[None] for name, values in self.probe.items()})
        steps = {"unfamiliar": [guarantees.reference.p_values(self.probe["distance"][None])]}
        for name, method in guarantees.methods.items():
            thresholds = guarantees.thresholds(name)
            in_a_group = replace(rows, groups={group: [next(iter(thresholds), "")] for group in groups_of([method])})
            steps[name] = [np.array(list(thresholds.values())), guarantees.answers(name, in_a_group).sizes(rows)]
            if method.view(rows).classes:
                steps[name].append(label_scores(rows, method)[0])
        return {name: np.nan_to_num(np.concatenate(numbers)).tolist() for name, numbers in steps.items()}


def _verified_version(folder: Path) -> int:
    """The folder's format, once each of its files has been found to match its hash."""
    if not (folder / MANIFEST).is_file():
        raise CoverslipError(f"{folder} is not a model folder, such as models/STUDY/MODEL: it has no {MANIFEST}")
    try:
        manifest = read_json(folder / MANIFEST)
        version = int(manifest["format_version"])
        hashes = dict(manifest["sha256"])
    except (ValueError, KeyError, TypeError):
        raise CoverslipError(f"{folder / MANIFEST} is damaged; copy the model folder again") from None
    if version > FORMAT_VERSION:
        raise CoverslipError(f"{folder} has format version {version}, which needs a newer Coverslip")
    for name in FORMAT_1_FILES if version == 1 else FILES:
        if not (folder / name).is_file() or sha256(folder / name) != hashes.get(name):
            raise CoverslipError(f"{folder / name} is missing or does not match its hash; copy the model folder again")
    return version
