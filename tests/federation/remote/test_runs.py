"""Whole runs of three sites: one undisturbed with FedAvg, and one with a secure sum that is killed twice."""

import copy
import hashlib
import json
import re
import socket
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import beta

from coverslip.cohort.cases import Cohort
from coverslip.conformal import CUTS
from coverslip.core.files import read_json
from coverslip.federation.remote import wire
from coverslip.federation.remote.coordinator import lead
from coverslip.federation.remote.keys import CoordinatorKeys
from coverslip.federation.remote.sums import metrics_of
from coverslip.federation.remote.terms import Terms
from coverslip.inference.outputs import Outputs
from coverslip.serving.folder import Model

pytestmark = pytest.mark.distributed


@pytest.fixture(scope="module")
def simulated(federation, run_stage):
    """The pipeline's own stages on the pooled folders."""
    steps = [["ingest"], ["tiles"], ["mosaic"], ["blur"], ["split"]]
    steps += [[step, model] for model in ("fedavg", "secure") for step in ("train", "infer", "calibrate")]
    steps += [["evaluate"], ["package", "fedavg"], ["package", "secure"]]
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # as the sites have: Adam magnifies a difference in rounding
    for step, *model in steps:
        run_stage(federation.folder, step, "segmentation", *model)
    torch.set_num_threads(threads)
    return federation.folder


@pytest.fixture(scope="module")
def received(federation):
    """Every message that reaches the coordinator of the FedAvg run, which lives in this process to be listened to."""
    folder, messages, unpacked = federation.folder, [], wire.unpacked
    sites = [federation.site(name, "fedavg") for name in federation.sites]
    terms, keys = Terms.read(folder / "params.yaml", "fedavg"), CoordinatorKeys.load(folder / "keys/coordinator")
    with pytest.MonkeyPatch.context() as patch, socket.create_server(("127.0.0.1", federation.port)) as listener:
        patch.setattr(wire, "unpacked", lambda *parts: messages.append(unpacked(*parts)) or messages[-1])
        lead(terms, keys, listener, folder / "fedavg/coordinator", timeout=600)
    for site in sites:
        site.succeeds()
    return messages


@pytest.fixture(scope="module")
def battered(federation):
    """The secure run, whose two coordinators are returned."""
    north, south, west = (federation.site(name, "secure") for name in federation.sites)
    first = federation.coordinator("secure")
    first.says("epoch 1/8")
    south.is_killed()
    south = federation.site("south", "secure")
    first.says("the round starts again")
    first.says("epoch 4/8")
    first.is_killed()
    second = federation.coordinator("secure")
    for command in (second, north, south, west):
        command.succeeds()
    return first, second


def sent_by(federation, model, site):
    return [json.loads(line) for line in (federation.folder / model / site / "sent.jsonl").read_text().splitlines()]


def leaves(value):
    if isinstance(value, dict | list):
        members = [*value, *value.values()] if isinstance(value, dict) else value
        return [leaf for member in members for leaf in leaves(member)]
    return [value]


@pytest.mark.parametrize(("model", "run"), [("fedavg", "received"), ("secure", "battered")])
def test_three_sites_give_the_simulations_model(federation, simulated, model, run, request):
    request.getfixturevalue(run)
    expected = Model.load(simulated / "models/segmentation" / model)
    for party in ("coordinator", *federation.sites):
        found = Model.load(federation.folder / model / party / "model")
        assert found.networks == expected.networks
        assert not found.seen
        assert found.weights.keys() == expected.weights.keys()
        for name, weights in expected.weights.items():
            np.testing.assert_allclose(found.weights[name], weights, atol=1e-6, err_msg=name)
        np.testing.assert_allclose(found.whitening["mean"], expected.whitening["mean"], atol=1e-5)
        for name, calibration in expected.guarantees.calibrations.items():
            assert found.guarantees.calibrations[name].thresholds(0.3) == calibration.thresholds(0.3)
        assert found.guarantees.reference.level == expected.guarantees.reference.level


def test_the_metrics_are_the_simulations(federation, simulated, received):
    found = pd.json_normalize(read_json(federation.folder / "fedavg/coordinator/metrics.json")).iloc[0]
    expected = pd.json_normalize(read_json(simulated / "reports/segmentation.json")).iloc[0].filter(like=".fedavg.")
    assert set(found.index) == set(expected.index)
    assert found["segmentation.fedavg.dice"] > 0
    reckoned_otherwise = found.filter(
        regex="(verdict.*|patients_needed|fsc|lowest_coverage|false_mass_lesion_free|baseline.*|gain_.*)$"
    ).index
    same = found.drop(reckoned_otherwise).to_dict()
    assert same == pytest.approx(expected.drop(reckoned_otherwise).to_dict(), abs=2e-4)


def test_each_site_judges_its_own_test_part(federation, simulated, received):
    expected = read_json(simulated / "data/generated/segmentation/evaluate/details.json")["models"]["fedavg"]
    for site in federation.sites:
        own = read_json(federation.folder / "fedavg" / site / "metrics.json")["segmentation"]["fedavg"]
        assert own["dice"] == pytest.approx(expected["by_site"][site]["dice"], abs=2e-4)
        for method, report in expected["methods"].items():
            assert own[method]["coverage"] == pytest.approx(report["by_group"]["site"][site]["coverage"], abs=2e-4)


def test_the_coordinators_verdict_follows_what_the_sites_sent(federation, received):
    """The real messages, with the counts of a larger federation in place of theirs."""
    model = Model.load(federation.folder / "fedavg/coordinator/model")
    sent = [message.facts for message in received if message.kind == "evaluate"]

    def verdicts(patients, *coverages):
        sums = dict(zip(federation.sites, copy.deepcopy(sent), strict=True))
        for site, coverage in zip(sums.values(), coverages, strict=True):
            for method in site["methods"].values():
                method |= {"patients": patients, "covered": coverage * patients}
        metrics = metrics_of(sums, model.guarantees, model.facts, {})
        return [(metrics[name]["verdict"], metrics[name]["verdict_group"]) for name in ("risk_site", "risk_federated")]

    assert verdicts(100, 0.7, 0.7, 0.7) == [("kept", None)] * 2  # alpha is 0.3
    assert verdicts(100, 0.9, 0.2, 0.9) == [("broken", "site 'south'"), ("kept", None)]
    assert verdicts(100, 0.3, 0.3, 0.3)[1] == ("broken", None)
    assert verdicts(8, 1, 1, 0.6) == [("too few patients to tell", "site 'west'"), ("kept", None)]
    written = read_json(federation.folder / "fedavg/coordinator/metrics.json")["segmentation"]["fedavg"]
    for name in model.guarantees.methods:
        pooled = sum(site["methods"][name]["covered"] for site in sent)
        patients = sum(site["methods"][name]["patients"] for site in sent)
        assert written[name]["coverage_low"] == pytest.approx(beta.ppf(0.05, pooled, patients - pooled + 1), abs=1e-4)
    assert (written["risk_federated"]["verdict"] == "kept") == (written["risk_federated"]["coverage_low"] >= 0.4)


def test_the_model_folder_answers_new_cases(federation, received, tmp_path, coverslip):
    image = next((federation.folder / "data/south").rglob("bus_*.png"))
    model = federation.folder / "fedavg/coordinator/model"
    coverslip("predict", model, image, "--out", tmp_path / "out")
    assert len(pd.read_csv(next((tmp_path / "out").glob("*.csv")))) == 1


def test_no_message_holds_an_identifier_or_a_path(federation, simulated, received):
    cases = Cohort.load(simulated / "data/generated/segmentation/split").cases
    private = {*cases["case"], *cases["patient"], *cases["sha256"], *(Path(file).stem for file in cases["image"])}
    text = json.dumps([[message.facts, list(message.arrays)] for message in received], ensure_ascii=False)
    assert len(private) > len(cases)
    assert not [name for name in (*private, federation.folder.name, ".png", "/") if name in text]


def test_no_message_holds_an_image_or_a_row_a_case(federation, received):
    model = Model.load(federation.folder / "fedavg/coordinator/model")
    width = len(model.whitening["mean"])
    (parameters,) = {message.arrays["update"].size for message in received if message.kind == "train"}
    assert parameters <= sum(weights.size for weights in model.weights.values())
    shapes = {(message.kind, name, array.shape) for message in received for name, array in message.arrays.items()}
    sums = {("moments", "count", ()), ("moments", "total", (width,)), ("moments", "outer", (width, width))}
    assert shapes == {("train", "update", (parameters,)), *sums}
    for message in received:
        facts = json.loads(json.dumps(message.facts))
        facts.get("guarantees", {}).pop("reference", None)  # the histogram, whose empty bins are left out
        lengths = {len(json.loads(listed)) for listed in re.findall(r"\[[^][]*\]", json.dumps(facts))}
        assert lengths <= {0, 2, 3, len(CUTS)}  # no classes, two blur cuts, a gain, a loss at each cut


def test_no_message_holds_a_single_cases_score(federation, simulated, received):
    generated = simulated / "data/generated/segmentation"
    outputs, table = Outputs.load(generated / "infer/fedavg"), pd.read_csv(generated / "evaluate/fedavg.csv")
    scores = [outputs.arrays["distance"], outputs.cases["blur"], outputs.cases["lesion_share"], table["dice"].dropna()]
    telling = np.array([score for score in np.concatenate(scores) if abs(score - round(score, 2)) > 1e-4])
    numbers = np.array([leaf for message in received for leaf in leaves(message.facts) if isinstance(leaf, float)])
    assert len(telling) > 100
    assert not np.isclose(numbers[:, None], telling, rtol=1e-7, atol=0).any()
    curves = [
        np.array(group["loss"])
        for message in received
        if message.kind == "calibrate"
        for group in message.facts["guarantees"]["methods"]["risk_site"]["groups"].values()
    ]
    assert len(curves) == 3
    assert not any(
        np.allclose(curve, missed) for curve in curves for missed in outputs.arrays["missed"] if missed.any()
    )


def test_the_logs_hold_exactly_what_arrived(federation, received):
    logged = [
        (entry["kind"], json.dumps(entry["facts"]), sorted(array["sha256"] for array in entry["arrays"].values()))
        for site in federation.sites
        for entry in sent_by(federation, "fedavg", site)
    ]
    arrived = [
        (
            each.kind,
            json.dumps(each.facts),
            sorted(hashlib.sha256(a.tobytes()).hexdigest() for a in each.arrays.values()),
        )
        for each in received
    ]
    farewells = [("finish", "{}", [])] * 3  # the coordinator counts these without opening them
    assert sorted(logged) == sorted(arrived + farewells)


def test_a_secure_sum_sends_only_masked_updates_under_fresh_keys(federation, battered):
    sent = [entry for site in federation.sites for entry in sent_by(federation, "secure", site)]
    updates = [entry["arrays"] for entry in sent if entry["kind"] == "train"]
    keys = [entry["facts"]["public_key"] for entry in sent if entry["kind"] == "keys"]
    assert all(list(arrays) == ["masked"] for arrays in updates)
    assert (
        len(set(keys)) == len(keys) >= len({arrays["masked"]["sha256"] for arrays in updates}) == len(updates) >= 3 * 8
    )


def test_a_restarted_coordinator_goes_on_from_the_last_whole_round(battered):
    before, after = (re.findall(r"epoch (\d)/8", command.output.read_text()) for command in battered)
    assert before[:4] == ["1", "2", "3", "4"]
    assert after[-1] == "8"
    assert sorted(set(before + after)) == before + after


def test_nothing_is_left_behind(federation, received, battered):
    assert not federation.survivors()
    assert not list(federation.folder.glob("*/*/unfinished"))
    assert not [command for command in federation.started if "Traceback" in command.output.read_text()]
