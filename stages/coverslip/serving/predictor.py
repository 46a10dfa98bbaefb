"""Answers for new cases from their raw files, for `coverslip predict` and `coverslip.load` alike."""

import math
from collections.abc import Collection, Iterable
from contextlib import nullcontext
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from coverslip.cohort.units import caveat
from coverslip.config.encoder import code_file
from coverslip.conformal.familiarity import LEVEL
from coverslip.core.arrays import split_numbered
from coverslip.core.errors import CoverslipError
from coverslip.core.files import atomic_write, require_vacant, write_bytes, write_json
from coverslip.formats.features import is_feature_file
from coverslip.formats.raster import Reading
from coverslip.formats.tables import csv_text
from coverslip.inference.outputs import answering_for
from coverslip.serving.files import files_in, patients_of, require_outside
from coverslip.serving.folder import Model
from coverslip.serving.request import Request

if TYPE_CHECKING:
    from coverslip.encoders.encoder import Encoder
    from coverslip.inference.ensemble import Ensemble
    from coverslip.inputs.choice import Input

AnyPath = str | PathLike[str]

LAST_COLUMNS = ["unfamiliar", "review", "error"]
SYNTHETIC = "This model was trained or calibrated on synthetic phantoms. Its answers say nothing about patients."
UNCHECKED = "This folder has format 1, so the code cannot be checked against what calibrated it."


class Predictor:
    """A model folder, ready for new cases."""

    def __init__(self, folder: AnyPath, network_code: AnyPath | None = None, encoder: AnyPath | None = None) -> None:
        self.folder = Path(folder)
        self.model = Model.load(self.folder)
        self.network_code = Path(network_code) if network_code else None
        self.encoder_location = Path(encoder) if encoder else None

    def predict(
        self,
        files: AnyPath | Iterable[AnyPath],
        *,
        out: AnyPath | None = None,
        method: str | None = None,
        alpha: float | None = None,
        site: str | None = None,
        group: str | None = None,
        positive: Collection[str] = (),
        patients: AnyPath | None = None,
        slide_microns_per_pixel: float | None = None,
        microns_per_pixel: float | None = None,
        white_level: float | None = None,
        frame: int | None = None,
    ) -> pd.DataFrame:
        """A row for each image or slide, as in predictions.csv. `attrs["summary"]` holds what summary.json does.

        Args:
            files: files and folders, or one of either. A bad file's row holds its `error`.
            out: a new folder for the table, the summary, and any masks or maps. Without it nothing is written.
            method: one of the model's conformal methods; by default the first that fits.
            alpha: that method's error rate; by default the model's own.
            site: where the cases come from, for that site's own guarantee.
            group: the cases' group, for a method that is grouped by a column of your own.
            positive: chooses the model's rule_out method for these classes.
            patients: a table of `image` and `patient`, so that the batch's test counts each patient once.
            slide_microns_per_pixel: for slides that state no resolution.
            microns_per_pixel: the slides' resolution, whatever they state.
            white_level: the value of white in images of more than 8 bits; by default the model's.
            frame: the frame to take from each DICOM clip, from 1.
        """
        inputs = [Path(files)] if isinstance(files, str | PathLike) else list(map(Path, files))
        if out:
            require_vacant(Path(out))
            require_outside(Path(out), [self.folder, *inputs])
        found, skipped = files_in(inputs, self.model.facts)
        owners = patients_of(found, Path(patients) if patients else None)
        request = Request.of(self.model, method, alpha, site, group, positive)
        if white_level is not None and not 0 < white_level < math.inf:
            raise CoverslipError("the white level must be a number above 0")
        reading = Reading(white_level, str(frame or ""), "" if microns_per_pixel is None else str(microns_per_pixel))

        from coverslip.serving.cases import answer_files  # torch takes seconds, so mistakes come first

        sample_of = partial(self.input(found, slide_microns_per_pixel).sample, reading=reading)
        with atomic_write(Path(out).resolve()) if out else nullcontext() as draft:
            rows = answer_files(self.model, self.ensemble, request, found, sample_of, draft)
            table = self._table(rows)
            table.attrs["summary"] = self._summary(pd.DataFrame(rows), pd.Series(owners), request, len(skipped))
            if draft:
                _save(table, draft)
        return table

    @cached_property
    def ensemble(self) -> "Ensemble":
        """Built on first use, and checked against the code that calibrated the model."""
        from coverslip.inference.probe import Prober, other_code

        model = self.model
        ensemble = self.unchecked_ensemble()
        if model.probe and (
            fault := Prober(ensemble, model.facts).network_fault(model.probe) or model.answers_fault(self.folder)
        ):
            raise other_code(fault, model.probe)
        return ensemble

    def input(self, files: Iterable[Path | str], slide_microns_per_pixel: float | None) -> "Input":
        """How those files are read. Files of features need no encoder at hand."""
        from coverslip.inputs.choice import input_for

        if self.model.facts.encoder and all(map(is_feature_file, files)):
            return input_for(self.model.facts.but(encoder=None))
        if self._preparation_fault:
            raise self._preparation_fault
        return input_for(self.model.facts, slide_microns_per_pixel, self.encoder)

    @cached_property
    def encoder(self) -> "Encoder | None":
        from coverslip.encoders.encoder import Encoder

        settings = self.model.facts.encoder
        if settings and code_file(settings.name) and not self.encoder_location:
            raise CoverslipError(
                f"a model folder holds no code: give its encoder's {code_file(settings.name)} with --encoder"
            )
        return Encoder(settings, location=self.encoder_location) if settings else None

    @cached_property
    def _preparation_fault(self) -> CoverslipError | None:
        from coverslip.inference.probe import Prober, other_code

        probe = self.model.probe
        fault = probe and Prober(self.ensemble, self.model.facts, self.encoder).preparation_fault(probe)
        return other_code(fault, probe) if fault else None

    def unchecked_ensemble(self) -> "Ensemble":
        from coverslip.inference.ensemble import Ensemble, runners_for

        model = self.model
        own_code = self.model.settings.network.code
        if own_code and not self.network_code:
            raise CoverslipError(f"a model folder holds no code: give this network's {own_code} with --network-code")
        runners = runners_for(model.networks, model.weights, self.network_code if own_code else None)
        return Ensemble(runners, split_numbered(model.whitening), answering_for(model.facts))

    def _table(self, rows: list[dict[str, Any]]) -> pd.DataFrame:
        table = pd.DataFrame({"error": ""} | row for row in rows)
        if self.model.facts.synthetic:
            table["trained_on"] = "synthetic phantoms"
        first_columns = table.columns.drop([*LAST_COLUMNS, "distance"], errors="ignore")
        return table.reindex(columns=[*first_columns, *LAST_COLUMNS])

    def _summary(self, rows: pd.DataFrame, patients: pd.Series, request: Request, skipped: int) -> dict[str, Any]:
        from coverslip.slides.where import NOT_AN_OUTLINE

        facts = self.model.facts
        reference = self.model.guarantees.reference
        answered = rows.reindex(columns=["distance", "unfamiliar"]).dropna()
        p_value = reference.shift_p_value(answered["distance"].to_numpy(), patients[answered.index])
        notes = [SYNTHETIC if facts.synthetic else "", caveat(facts.counted), "" if self.model.probe else UNCHECKED]
        notes.append(NOT_AN_OUTLINE if self.model.settings.network.pools_tiles and "where" in rows else "")
        return {
            "method": request.method,
            "alpha": request.alpha,
            "answered": len(answered),
            "failed": len(rows) - len(answered),
            "skipped": skipped,
            "to_review": int((rows["review"] != "").sum()),
            "unfamiliar": int(answered["unfamiliar"].sum()),
            "unfamiliar_level": reference.level,
            "batch_unfamiliar": p_value <= LEVEL,
            "batch_p_value": p_value,
            "synthetic": facts.synthetic,
            "notes": list(filter(None, notes)),
        }


def _save(table: pd.DataFrame, folder: Path) -> None:
    flags = table.columns.intersection(["cleared", "unfamiliar"])
    written = table.assign(**{flag: table[flag].map({True: "true", False: "false"}) for flag in flags})
    write_bytes(folder / "predictions.csv", csv_text(written).encode(errors="backslashreplace"))
    write_json(folder / "summary.json", table.attrs["summary"])
