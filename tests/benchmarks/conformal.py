"""200 re-splits of 929 calibration and 1,725 test rows: each one's threshold, sets, coverage and mean size."""

import sys
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec, module_from_spec
from pathlib import Path

import numpy as np
from mapie.classification import SplitConformalClassifier
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from timing import best_in_turn

from coverslip.conformal import METHODS, Rows, audit

PEERS = ["torchcp==1.2.1"]
CALIBRATION, TEST, CLASSES, RESPLITS, ALPHA, REPEATS = 929, 1725, 6, 200, 0.1, 7


def measure(scratch: Path) -> Iterator[tuple[str, float, str, float]]:
    generator = np.random.default_rng(0)
    probabilities = generator.dirichlet(np.full(CLASSES, 0.15), CALIBRATION + TEST)
    labels = generator.multinomial(1, probabilities).argmax(axis=1)
    for name, peer in {"MAPIE": with_mapie, "TorchCP": with_torchcp}.items():
        assert np.allclose(ours(probabilities, labels), peer(probabilities, labels), atol=0.02), name
        times = best_in_turn({work: partial(work, probabilities, labels) for work in (ours, peer)}, REPEATS)
        yield f"{RESPLITS} conformal re-splits", times[ours], name, times[peer]


def ours(probabilities, labels):
    """A whole audit, with its checks, its figures by class and its verdict."""
    rows = Rows(probabilities=probabilities, labels=labels)
    report = audit(rows[:CALIBRATION], rows[CALIBRATION:], {"icp": METHODS["icp"]}, ALPHA, resplits=RESPLITS)
    return report["icp"]["resplit"]["coverage"], report["icp"]["resplit"]["size"]


def mean_over_splits(sets_of, labels):
    generator, figures = np.random.default_rng(0), []
    for _ in range(RESPLITS):
        order = generator.permutation(len(labels))
        calibration, test = order[:CALIBRATION], order[CALIBRATION:]
        sets = sets_of(calibration, test)
        figures.append((sets[np.arange(TEST), labels[test]].mean(), np.count_nonzero(sets) / TEST))
    return np.mean(figures, axis=0)


class SavedOutputs(ClassifierMixin, BaseEstimator):
    """A model that costs MAPIE nothing: its input is its output."""

    def fit(self, probabilities, labels):
        self.classes_, self.n_features_in_ = np.arange(CLASSES), CLASSES
        return self

    def predict_proba(self, probabilities):
        return probabilities

    def predict(self, probabilities):
        return probabilities.argmax(axis=1)


def with_mapie(probabilities, labels):
    model = SavedOutputs().fit(probabilities, labels)

    def sets_of(calibration, test):
        peer = SplitConformalClassifier(model, confidence_level=1 - ALPHA, conformity_score="lac")
        peer.conformalize(probabilities[calibration], labels[calibration])
        return peer.predict_set(probabilities[test])[1][..., 0]

    with config_context(assume_finite=True, skip_parameter_validation=True):
        return mean_over_splits(sets_of, labels)


def with_torchcp(probabilities, labels):
    # These two __init__ files import compiled extras and language models that split prediction never calls.
    for package in ("torchcp", "torchcp.classification"):
        if package not in sys.modules:
            sys.modules[package] = module_from_spec(find_spec(package))
    import torch
    from torchcp.classification.predictor import SplitPredictor
    from torchcp.classification.score import LAC

    peer = SplitPredictor(LAC(score_type="identity"), alpha=ALPHA, device="cpu")
    outputs, truth = torch.from_numpy(probabilities).float(), torch.from_numpy(labels)

    def sets_of(calibration, test):
        calibration, test = torch.from_numpy(calibration), torch.from_numpy(test)
        peer.calculate_threshold(outputs.index_select(0, calibration), truth.index_select(0, calibration))
        return peer.predict_with_logits(outputs.index_select(0, test)).numpy()

    with torch.inference_mode():
        return mean_over_splits(sets_of, labels)
