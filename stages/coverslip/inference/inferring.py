"""Run a network over a cohort once, and save what every later step needs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from coverslip.cohort.blur import blur_groups, blur_score
from coverslip.cohort.cases import Cohort
from coverslip.cohort.images import read_image, read_mask
from coverslip.conformal import Moments, distances, mask_curves
from coverslip.core.arrays import Arrays, record_writer, write_arrays
from coverslip.core.parallel import each
from coverslip.inference.masks import at_size
from coverslip.inference.outputs import RECORDS, WHITENING
from coverslip.inference.running import Runner

MOST_FOR_MOMENTS = 1000  # training cases; more hardly move the covariance
TRUTH_PX = 64  # the side of each true mask's small copy, which shows the baseline where lesions usually lie


def training_moments(runner: Runner, training: pd.DataFrame) -> Moments:
    """What the training cases look like to the network."""
    files = training["image"].to_numpy()[np.random.default_rng(0).permutation(len(training))[:MOST_FOR_MOMENTS]]
    prepared = each(lambda file: (None, runner.prepare(read_image(file))), files, "training cases")
    return Moments.of(np.stack([outputs["embedding"] for _, outputs in runner.run(prepared, flips=False)]))


def whitening_of(moments: Moments) -> Arrays:
    return dict(zip(("mean", "matrix"), moments.whitening(), strict=True))


def with_distance(outputs: Arrays, whitening: Arrays) -> Arrays:
    """A case's outputs, with its distance from the training data in place of its embedding."""
    distance = distances(outputs["embedding"], **whitening)
    return {name: values for name, values in outputs.items() if name != "embedding"} | {"distance": distance}


def infer(
    runner: Runner, cohort: Cohort, whitening: Arrays, folder: Path, picture: Callable[[Path], np.ndarray] = read_image
) -> None:
    """Save the outputs for all but the training cases in `folder`, for `Outputs` to load."""
    cases = cohort.cases[cohort.cases["part"] != "train"].reset_index(drop=True)

    def prepared(case: Any) -> tuple[tuple[float, np.ndarray | None], np.ndarray]:
        rgb = picture(Path(case.image))
        truth = read_mask(case.masks, rgb.shape) if "masks" in cases else None
        return (blur_score(rgb), truth), runner.prepare(rgb)

    blur = []
    with record_writer(folder / RECORDS, len(cases)) as write:
        for (score, truth), outputs in runner.run(each(prepared, list(cases.itertuples()), "inferring")):
            if truth is not None:
                outputs["missed"], outputs["area"] = mask_curves(at_size(outputs["logits"], truth.shape), truth)
                outputs["truth"] = at_size(truth.astype(np.float32), (TRUTH_PX, TRUTH_PX)) >= 0.5
            write(with_distance(outputs, whitening))
            blur.append(score)
    write_arrays(folder / WHITENING, whitening)
    Cohort(cases.assign(blur_group=blur_groups(blur, cohort.facts["blur_cuts"])), cohort.facts).save(folder)
