"""Run a network over a cohort once, and save what every later step needs."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from coverslip.blur.groups import blur_groups
from coverslip.cohort.cases import Cohort
from coverslip.conformal import Moments
from coverslip.core.arrays import Arrays, mask_to_text, merge_numbered, record_writer, write_arrays
from coverslip.core.parallel import thread_map
from coverslip.core.paths import OUTPUTS, WHITENING
from coverslip.inference.ensemble import Ensemble
from coverslip.inference.runner import Runner
from coverslip.inference.where import save_examples
from coverslip.inputs.sample import Sample
from coverslip.tasks.base.answers import BY_FOLD

MOST_FOR_MOMENTS = 1000  # training cases; more hardly move the covariance


class Seen(NamedTuple):
    """What is kept of a case's full-size picture while its batch runs."""

    shape: tuple[int, ...]
    blur: float
    truth: np.ndarray | None


def training_moments(runner: Runner, training: pd.DataFrame) -> Moments:
    """What the training cases look like to the network."""
    cases = list(training.iloc[np.random.default_rng(0).permutation(len(training))[:MOST_FOR_MOMENTS]].itertuples())
    prepared = thread_map(lambda case: (None, runner.prepare(Sample.of(case))), cases, "training cases")
    return Moments.of(np.stack([outputs["embedding"] for _, outputs in runner.run(prepared, flips=False)]))


def whitening_of(moments: Moments) -> Arrays:
    mean, matrix = moments.whitening()
    return {"mean": mean, "matrix": matrix}


def infer(ensemble: Ensemble, cohort: Cohort, folder: Path) -> None:
    """Save the outputs for all but the training cases in `folder`, for `Outputs` to load."""
    cases = cohort.cases[cohort.cases["part"] != "train"]
    by_fold = list(cases.groupby("fold")) if "fold" in cases else [(-1, cases)]
    cases = pd.concat(own for _, own in by_fold).reset_index(drop=True)
    blur = []
    true_masks = []
    with record_writer(folder / OUTPUTS, len(cases)) as write:
        for fold, own in by_fold:
            for seen, outputs in _outputs(ensemble if fold < 0 else ensemble.only(int(fold)), own):
                write(_for_every_network(outputs, len(ensemble.runners)))
                blur.append(seen.blur)
                true_masks += [] if seen.truth is None else [mask_to_text(seen.truth)]
    write_arrays(folder / WHITENING, merge_numbered(ensemble.whitenings))
    if true_masks:  # so that judging another alpha needs no raw data
        cases["true_mask"] = true_masks
    if "blur_group" not in cases:
        cases["blur_group"] = blur_groups(blur, cohort.facts.blur_cuts)
    Cohort(cases.drop(columns="bag", errors="ignore"), cohort.facts).save(folder)
    save_examples(ensemble, Cohort(cases, cohort.facts), folder)


def _outputs(ensemble: Ensemble, cases: pd.DataFrame) -> Iterator[tuple[Seen, Arrays]]:
    answering = ensemble.answering

    def prepared(case: Any) -> tuple[Seen, np.ndarray]:
        sample = Sample.of(case)
        return Seen(sample.shape, sample.blur, answering.truth(case, sample.shape)), ensemble.prepare(sample)

    for seen, outputs in ensemble.run(thread_map(prepared, list(cases.itertuples()), "inferring")):
        yield seen, answering.completed(outputs, seen.shape, seen.truth)


def _for_every_network(outputs: Arrays, networks: int) -> Arrays:
    """All records have one shape, though an out-of-fold case has met only one network."""
    own = {name: values for name, values in outputs.items() if name.startswith(BY_FOLD)}
    return outputs | {name: np.broadcast_to(values, (networks, *values.shape[1:])) for name, values in own.items()}
