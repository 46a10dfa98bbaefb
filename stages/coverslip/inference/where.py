"""The tiles behind a few test slides' answers, drawn once so that a report needs no slide."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from coverslip.cohort.cases import Cohort
from coverslip.config.tiles import TileSettings
from coverslip.core.paths import WHERE
from coverslip.formats.raster import Reading
from coverslip.inference.ensemble import Ensemble
from coverslip.inputs.mosaic import mosaic_tiles
from coverslip.inputs.sample import Sample
from coverslip.slides.resolution import with_resolution
from coverslip.slides.where import Looked, save_where

EXAMPLES = 4


def save_examples(ensemble: Ensemble, inferred: Cohort, folder: Path) -> None:
    """From the lowest label to the highest, each in a folder called NUMBER-ROW."""
    shutil.rmtree(folder / WHERE, ignore_errors=True)  # of an earlier run, whose rows were others
    cases = inferred.cases
    if not (inferred.facts.tiles and "slide_file" in cases):
        return
    tested = cases[cases["part"] == ("calibration" if inferred.facts.out_of_fold else "test")]
    ranked = tested.sort_values("label", kind="stable")
    chosen = ranked.iloc[np.linspace(0, len(ranked) - 1, min(EXAMPLES, len(ranked))).astype(int)]
    for number, case in enumerate(chosen.itertuples(), 1):
        own = ensemble.only(int(case.fold)) if getattr(case, "fold", -1) >= 0 else ensemble
        save_where(_looked(own, case, inferred.facts.tiles), folder / WHERE / f"{number}-{case.Index}")


def _looked(ensemble: Ensemble, case: Any, tiles: TileSettings) -> Looked:
    slide = Path(case.slide_file)
    sample = Sample.of(case)
    if not sample.bag:
        return mosaic_tiles(slide, json.loads(case.corners), with_resolution(tiles, Reading.of(case).microns_per_pixel))
    return Looked(slide, sample.bag.corners, sample.bag.side, attention=ensemble.attention(ensemble.prepare(sample)))
