"""Run a network over a cohort once, and save what every later step needs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from coverslip.cohort.blur import blur_groups
from coverslip.cohort.cases import Cohort
from coverslip.cohort.sharpness import blur_score
from coverslip.conformal import Moments, distances
from coverslip.core.arrays import Arrays, record_writer, write_arrays
from coverslip.core.parallel import thread_map
from coverslip.core.paths import OUTPUTS, WHITENING
from coverslip.formats.images import case_image, read_image
from coverslip.formats.raster import Reading
from coverslip.inference.outputs import answering_for
from coverslip.inference.runner import Runner

MOST_FOR_MOMENTS = 1000  # training cases; more hardly move the covariance


class Seen(NamedTuple):
    """What is kept of a case's full-size picture while its batch runs."""

    shape: tuple[int, ...]
    blur: float
    truth: np.ndarray | None


def training_moments(runner: Runner, training: pd.DataFrame) -> Moments:
    """What the training cases look like to the network."""
    cases = list(training.iloc[np.random.default_rng(0).permutation(len(training))[:MOST_FOR_MOMENTS]].itertuples())
    prepared = thread_map(lambda case: (None, runner.prepare(case_image(case))), cases, "training cases")
    return Moments.of(np.stack([outputs["embedding"] for _, outputs in runner.run(prepared, flips=False)]))


def whitening_of(moments: Moments) -> Arrays:
    mean, matrix = moments.whitening()
    return {"mean": mean, "matrix": matrix}


def with_distance(outputs: Arrays, whitening: Arrays) -> Arrays:
    """A case's outputs, with its distance from the training data in place of its embedding."""
    distance = distances(outputs["embedding"], **whitening)
    return {name: values for name, values in outputs.items() if name != "embedding"} | {"distance": distance}


def infer(
    runner: Runner,
    cohort: Cohort,
    whitening: Arrays,
    folder: Path,
    picture: Callable[[Path, Reading], np.ndarray] = read_image,
) -> None:
    """Save the outputs for all but the training cases in `folder`, for `Outputs` to load."""
    cases = cohort.cases[cohort.cases["part"] != "train"].reset_index(drop=True)
    answering = answering_for(cohort.facts)

    def prepared(case: Any) -> tuple[Seen, np.ndarray]:
        rgb = picture(Path(case.image), Reading.of(case))
        return Seen(rgb.shape, blur_score(rgb), answering.truth(case, rgb)), runner.prepare(rgb)

    blur = []
    with record_writer(folder / OUTPUTS, len(cases)) as write:
        for seen, outputs in runner.run(thread_map(prepared, list(cases.itertuples()), "inferring")):
            write(with_distance(answering.completed(outputs, seen.shape, seen.truth), whitening))
            blur.append(seen.blur)
    write_arrays(folder / WHITENING, whitening)
    Cohort(cases.assign(blur_group=blur_groups(blur, cohort.facts.blur_cuts)), cohort.facts).save(folder)
