"""Answers for new cases, from their raw files."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from coverslip.cohort.blur import blur_groups, blur_score
from coverslip.cohort.images import write_image
from coverslip.conformal import mask_curves
from coverslip.core.arrays import Arrays
from coverslip.core.errors import CoverslipError
from coverslip.core.parallel import each
from coverslip.inference.answers import answer_columns, guarantee_columns, review
from coverslip.inference.applying import Applied
from coverslip.inference.folder import Model
from coverslip.inference.inferring import with_distance
from coverslip.inference.masks import at_size, overlay
from coverslip.inference.outputs import conformal_rows


def unique_stems(files: list[Path]) -> dict[Path, str]:
    """Each file's stem, numbered where it is taken, even on a disk that ignores case and accents' encoding."""

    def folded(stem: str) -> str:
        return unicodedata.normalize("NFC", stem).casefold()

    originals = {folded(file.stem) for file in files}
    numbers: dict[str, Iterator[int]] = {}
    stems = {}
    for file in files:
        stem = file.stem
        if folded(stem) in numbers:
            numbered = (f"{file.stem}-{number}" for number in numbers[folded(stem)])
            stem = next(name for name in numbered if folded(name) not in originals)
        numbers.setdefault(folded(file.stem), count(2))
        stems[file] = stem
    return stems


@dataclass(frozen=True)
class Predictor:
    model: Model
    applied: Applied
    method: str
    alpha: float
    groups: dict[str, str]  # the site, and any other group that all the cases share
    out: Path

    def rows(self, files: list[Path]) -> list[dict[str, Any]]:
        """A row for each file, in order. A bad file's row holds its error. Masks are written on the way."""
        stems, rows = unique_stems(files), {}

        def read(file: Path) -> tuple[tuple[Path, np.ndarray], np.ndarray] | None:
            try:
                rgb = self.applied.picture(file)
            except CoverslipError as error:
                rows[file] = {"review": "there is no answer", "error": str(error)}
                return None
            return (file, rgb), self.applied.runner.prepare(rgb)

        for (file, rgb), outputs in self.applied.runner.run(filter(None, each(read, files, "predicting"))):
            rows[file] = self._answer(rgb, with_distance(outputs, self.model.whitening), stems[file])
        return [{"image": str(file)} | rows[file] for file in files]

    def _answer(self, rgb: np.ndarray, outputs: Arrays, stem: str) -> dict[str, Any]:
        guarantees, facts = self.model.guarantees, self.model.facts
        logits = at_size(outputs["logits"], rgb.shape) if "logits" in outputs else None
        if logits is not None:
            _, outputs["area"] = mask_curves(logits, np.zeros(logits.shape, bool))
        groups = self.groups | {"blur": blur_groups(blur_score(rgb), facts["blur_cuts"]).item()}
        batch = {name: values[None] for name, values in outputs.items()}
        rows = conformal_rows(batch, facts.get("classes", ()), groups={name: [value] for name, value in groups.items()})
        answers = guarantees.calibrations[self.method].predict(rows, self.alpha, guarantees.delta)
        unfamiliar = guarantees.reference.unfamiliar(batch["distance"])
        columns = answer_columns(rows) | guarantee_columns(rows, answers) | {"distance": batch["distance"]}
        columns |= {"unfamiliar": unfamiliar, "review": review(rows, answers, unfamiliar)}
        files = {} if logits is None else self._write_masks(rgb, logits > 0, logits > answers.cuts[0], stem)
        return {name: values[0].item() for name, values in columns.items()} | files

    def _write_masks(self, rgb: np.ndarray, mask: np.ndarray, safe: np.ndarray, stem: str) -> dict[str, str]:
        pictures = {"mask": mask * np.uint8(255), "safe_mask": safe * np.uint8(255)}
        pictures["overlay"] = overlay(rgb, safe=safe, mask=mask)
        files = {name: f"{name}s/{stem}.png" for name in pictures}
        for name, picture in pictures.items():
            write_image(self.out / files[name], picture)
        return files
