"""Every message that reached the coordinator, for each task and input."""

import hashlib
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from coverslip.cohort.cases import Cohort
from coverslip.conformal import CUTS, calibrate
from coverslip.conformal.across_sites import ERROR_EDGES, PROBABILITY_EDGES
from coverslip.inference.outputs import Outputs
from coverslip.serving.folder import Model
from federation.remote.studies import ENCODER

pytestmark = pytest.mark.distributed


def leaves(value):
    if isinstance(value, dict | list):
        members = [*value, *value.values()] if isinstance(value, dict) else value
        return [leaf for member in members for leaf in leaves(member)]
    return [value]


def model_of(federation):
    assert federation.received
    return Model.load(federation.folder / "fedavg/coordinator/model")


def sent_evidence(federation):
    """Each group of each method at each site."""
    calibrated = [message.facts["guarantees"] for message in federation.received if message.kind == "calibrate"]
    return [group for site in calibrated for method in site["methods"].values() for group in method["groups"].values()]


def test_no_message_holds_an_identifier_or_a_path(each):
    cases = Cohort.load(each.generated("ingest")).cases
    private = {*cases["case"], *cases["patient"], *cases["sha256"], *(Path(file).stem for file in cases["image"])}
    private |= {name for name in cases["patient_id"] if len(name) > 4}
    text = json.dumps([[message.facts, list(message.arrays)] for message in each.received], ensure_ascii=False)
    text = text.replace(ENCODER["name"], "")  # which is among the terms
    assert len(private) > len(cases)
    assert not [name for name in (*private, each.folder.name, Path(cases["image"][0]).suffix, "/") if name in text]


def test_no_message_holds_an_image_or_a_row_a_case(each):
    model = model_of(each)
    width = len(model.whitening["mean"])
    (parameters,) = {message.arrays["update"].size for message in each.received if message.kind == "train"}
    assert parameters <= sum(weights.size for weights in model.weights.values())
    shapes = {(message.kind, name, array.shape) for message in each.received for name, array in message.arrays.items()}
    sums = {("moments", "count", ()), ("moments", "total", (width,)), ("moments", "outer", (width, width))}
    assert shapes == {("train", "update", (parameters,)), *sums}
    for message in each.received:
        facts = message.facts | {"guarantees": None}  # whose histograms leave out their empty bins
        lengths = {len(json.loads(listed)) for listed in re.findall(r"\[[^][]*\]", json.dumps(facts))}
        assert lengths <= {0, 2, 3, len(model.facts.classes), len(PROBABILITY_EDGES)}  # 2 for a ratio, 3 for a gain


def test_calibration_sends_only_sums_on_a_fixed_grid(each):
    low, high = model_of(each).facts.range or (0, 0)
    for group in sent_evidence(each):
        if "loss" in group:
            assert (list(group), len(group["loss"])) == (["loss", "patients"], len(CUTS))
        else:
            assert list(group) == ["scores", "weights", "overflow", "sites"]
            assert np.isin(group["scores"], (high - low) * ERROR_EDGES if high else PROBABILITY_EDGES).all()
            assert (np.diff(group["scores"]) > 0).all()  # so their order tells nothing of the cases'


def test_no_message_holds_a_single_cases_score(each):
    outputs = Outputs.load(each.generated("infer/fedavg"))
    table = pd.read_csv(each.generated("evaluate/fedavg.csv"))
    scores = [
        outputs.arrays["distance"],
        outputs.cases["blur"],
        *table.filter(regex="^(prob_|prediction|dice)").T.values,
    ]
    for part in ("validation", "calibration", "test"):
        for method in model_of(each).guarantees.methods.values():
            exact = calibrate(outputs.rows(part), method).evidence.values()
            scores += [group.scores for group in exact if hasattr(group, "scores")]
    telling = np.array([score for score in np.concatenate(scores) if abs(score - round(score, 2)) > 1e-4])
    numbers = np.array([leaf for message in each.received for leaf in leaves(message.facts) if isinstance(leaf, float)])
    assert len(telling) > 100
    assert not np.isclose(numbers[:, None], telling, rtol=1e-7, atol=0).any()


def test_no_curve_of_losses_is_a_single_cases(federation):
    missed = Outputs.load(federation.generated("infer/fedavg")).arrays["missed"]
    curves = [group["loss"] for group in sent_evidence(federation) if "loss" in group]
    assert len(curves) == 2 * 3
    assert not any(np.allclose(curve, own) for curve in curves for own in missed if own.any())


def test_the_logs_hold_exactly_what_arrived(each):
    received = each.received
    logged = [
        (entry["kind"], json.dumps(entry["facts"]), sorted(array["sha256"] for array in entry["arrays"].values()))
        for site in each.sites
        for entry in each.sent_by(site, "fedavg")
    ]
    arrived = [
        (
            message.kind,
            json.dumps(message.facts),
            sorted(hashlib.sha256(a.tobytes()).hexdigest() for a in message.arrays.values()),
        )
        for message in received
    ]
    farewells = [("finish", "{}", [])] * len(each.sites)  # the coordinator counts these without opening them
    assert sorted(logged) == sorted(arrived + farewells)
