"""One row of answers for each new file."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from coverslip.blur.groups import blur_groups
from coverslip.conformal import Answers
from coverslip.conformal.answers import cleared_among
from coverslip.core.arrays import Arrays
from coverslip.core.errors import CoverslipError
from coverslip.core.parallel import thread_map
from coverslip.core.paths import WHERE
from coverslip.formats.images import write_image
from coverslip.inference.ensemble import Ensemble
from coverslip.inference.outputs import answering_for
from coverslip.inputs.sample import Sample
from coverslip.serving.files import unique_stems
from coverslip.serving.folder import Model
from coverslip.serving.request import Request
from coverslip.slides.where import Looked, save_where

MOST_PIXELS_HELD = 4_000_000  # a larger image is read again for its overlay, so that no batch of them is held

Row = dict[str, Any]


class Waiting(NamedTuple):
    """What is kept of a file while its batch runs."""

    file: Path
    shape: tuple[int, ...]
    blur: float
    rgb: np.ndarray | None
    looked: Looked | None


def answer_files(
    model: Model,
    ensemble: Ensemble,
    request: Request,
    files: list[Path],
    sample_of: Callable[[Path], Sample],
    out: Path | None,
) -> list[Row]:
    """In the order of `files`. A bad file's row holds its error. Pictures are written to `out` on the way."""
    answering = answering_for(model.facts)
    stems = unique_stems(files)
    rows: dict[Path, Row] = {}

    def read(file: Path) -> tuple[Waiting, np.ndarray] | None:
        try:
            sample = sample_of(file)
            if answering.has_pictures and sample.rgb is None:
                raise CoverslipError(f"{file} holds only features, and this model draws on the image itself")
        except CoverslipError as error:
            rows[file] = {"review": "there is no answer", "error": str(error)}
            return None
        prepared = ensemble.prepare(sample)
        held = sample.rgb if answering.has_pictures and math.prod(sample.shape[:2]) <= MOST_PIXELS_HELD else None
        looked = sample.looked and replace(sample.looked, attention=ensemble.attention(prepared))
        return Waiting(file, sample.shape, sample.blur, held, looked), prepared

    for case, outputs in ensemble.run(filter(None, thread_map(read, files, "predicting"))):
        outputs = answering.completed(outputs, case.shape)
        row, answers = _answer(model, request, case.blur, outputs)
        if out and answering.has_pictures:
            rgb = sample_of(case.file).rgb if case.rgb is None else case.rgb
            assert rgb is not None
            for name, drawn in answering.pictures(rgb, outputs, answers, row.get("cleared", False)).items():
                row[name] = f"{name}s/{stems[case.file]}.png"
                write_image(out / row[name], drawn)
        if out and case.looked:
            row[WHERE] = f"{WHERE}/{stems[case.file]}"
            save_where(case.looked, out / row[WHERE])
        rows[case.file] = row
    return [{"image": str(file)} | rows[file] for file in files]


def _answer(model: Model, request: Request, blur: float, outputs: Arrays) -> tuple[Row, Answers]:
    answering = answering_for(model.facts)
    guarantees = request.guarantees
    groups = request.groups | {"blur": blur_groups(blur, model.facts.blur_cuts).item()}
    batch = {name: values[None] for name, values in outputs.items()}
    rows = answering.rows(batch, groups={name: [value] for name, value in groups.items()})
    answers = guarantees.answers(request.method, rows)
    unfamiliar = guarantees.reference.unfamiliar(batch["distance"])
    every = [answers, guarantees.answers(request.rule_out, rows)] if request.rule_out else [answers]
    columns = answering.plain_columns(rows, cleared_among(every, len(rows)))
    for each in every:
        columns |= answering.guarantee_columns(rows, each)
    columns |= {"distance": batch["distance"], "unfamiliar": unfamiliar}
    columns["review"] = answering.review(rows, answers, unfamiliar)
    return {name: values[0].item() for name, values in columns.items()}, answers
