"""One row of answers for each new file."""

from pathlib import Path
from typing import Any

import numpy as np

from coverslip.cohort.blur import blur_groups
from coverslip.cohort.sharpness import blur_score
from coverslip.core.arrays import Arrays
from coverslip.core.errors import CoverslipError
from coverslip.core.parallel import thread_map
from coverslip.formats.images import write_image
from coverslip.inference.ensemble import Ensemble
from coverslip.inference.outputs import answering_for
from coverslip.inputs import input_for
from coverslip.serving.files import unique_stems
from coverslip.serving.folder import Model
from coverslip.serving.request import Request

Row = dict[str, Any]


def answer_files(
    model: Model, ensemble: Ensemble, request: Request, files: list[Path], microns: float | None, out: Path | None
) -> list[Row]:
    """In the order of `files`. A bad file's row holds its error. Pictures are written to `out` on the way."""
    source = input_for(model.facts, microns)
    stems = unique_stems(files)
    rows: dict[Path, Row] = {}

    def read(file: Path) -> tuple[tuple[Path, np.ndarray], np.ndarray] | None:
        try:
            rgb = source.picture(file)
        except CoverslipError as error:
            rows[file] = {"review": "there is no answer", "error": str(error)}
            return None
        return (file, rgb), ensemble.prepare(rgb)

    for (file, rgb), outputs in ensemble.run(filter(None, thread_map(read, files, "predicting"))):
        rows[file], pictures = _answer(model, request, rgb, outputs)
        for name, picture in pictures.items() if out else ():
            rows[file][name] = f"{name}s/{stems[file]}.png"
            write_image(out / rows[file][name], picture)
    return [{"image": str(file)} | rows[file] for file in files]


def _answer(model: Model, request: Request, rgb: np.ndarray, outputs: Arrays) -> tuple[Row, Arrays]:
    answering, guarantees = answering_for(model.facts), request.guarantees
    outputs = answering.completed(outputs, rgb.shape)
    groups = request.groups | {"blur": blur_groups(blur_score(rgb), model.facts.blur_cuts).item()}
    batch = {name: values[None] for name, values in outputs.items()}
    rows = answering.rows(batch, groups={name: [value] for name, value in groups.items()})
    answers = guarantees.answers(request.method, rows)
    unfamiliar = guarantees.reference.unfamiliar(batch["distance"])
    columns = answering.network_columns(rows) | answering.guarantee_columns(rows, answers)
    if request.rule_out:
        columns |= answering.guarantee_columns(rows, guarantees.answers(request.rule_out, rows))
    columns |= {"distance": batch["distance"], "unfamiliar": unfamiliar}
    columns["review"] = answering.review(rows, answers, unfamiliar)
    return {name: values[0].item() for name, values in columns.items()}, answering.pictures(rgb, outputs, answers)
