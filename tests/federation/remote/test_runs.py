"""Whole runs of real processes: FedAvg for each task and input, and a secure sum that is killed twice."""

import copy
import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta

from coverslip.cohort.cases import Cohort
from coverslip.core.files import read_json
from coverslip.federation.remote.pooling import metrics_of
from coverslip.serving.folder import Model

pytestmark = pytest.mark.distributed

AS_READ = {"unit": True, "tiles": {"usual_microns_per_pixel"}}
RECKONED_OTHERWISE = "fsc|lowest_coverage|false_mass_lesion_free|baseline.*|gain_.*|pk|auc"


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


def assert_same_model(federation, model):
    expected = Model.load(federation.simulated / "models" / federation.study / model)
    thresholds = {name: expected.guarantees.thresholds(name) for name in expected.guarantees.methods}
    assert all(np.isfinite(list(own.values())).any() for own in thresholds.values())
    for party in ("coordinator", *federation.sites):
        found = Model.load(federation.folder / model / party / "model")
        assert found.networks == expected.networks
        assert found.facts.model_dump(exclude=AS_READ) == expected.facts.model_dump(exclude=AS_READ)
        assert not found.seen
        assert found.weights.keys() == expected.weights.keys()
        for name, weights in expected.weights.items():
            np.testing.assert_allclose(found.weights[name], weights, atol=1e-6, err_msg=name)
        np.testing.assert_allclose(found.whitening["mean"], expected.whitening["mean"], atol=1e-5)
        assert {name: found.guarantees.thresholds(name) for name in found.guarantees.methods} == thresholds
        assert found.guarantees.reference.level == expected.guarantees.reference.level


def test_real_sites_give_the_simulations_weights_and_thresholds(each):
    assert_same_model(each, "fedavg")


def test_and_so_they_do_when_killed(federation, battered):
    assert_same_model(federation, "secure")


def test_the_metrics_are_the_simulations(each):
    found = pd.json_normalize(each.metrics("coordinator")).iloc[0]
    expected = pd.json_normalize(read_json(each.simulated / f"reports/{each.study}.json")[each.study]["fedavg"]).iloc[0]
    assert set(found.index) == set(expected.index)
    otherwise = found.filter(regex=f"({RECKONED_OTHERWISE})$").index
    assert found.drop(otherwise).to_dict() == pytest.approx(expected.drop(otherwise).to_dict(), abs=2e-3)


def test_the_auc_of_the_sites_histograms_is_that_of_their_cases(federations):
    bags = federations("bags")
    expected = read_json(bags.simulated / "reports/bags.json")["bags"]["fedavg"]["auc"]
    assert bags.metrics("coordinator")["auc"] == pytest.approx(expected, abs=0.005)
    assert 0.6 < expected < 0.99


def test_each_site_judges_its_own_test_part(each):
    expected = read_json(each.generated("evaluate/details.json"))["models"]["fedavg"]
    for site in each.sites:
        own = each.metrics(site)
        assert {name: own[name] for name in expected["by_site"][site]} == pytest.approx(
            expected["by_site"][site], abs=2e-4
        )
        for method, report in expected["methods"].items():
            assert own[method]["coverage"] == pytest.approx(report["by_group"]["site"][site]["coverage"], abs=2e-4)


def test_the_coordinators_verdict_follows_what_the_sites_sent(federation):
    """The real messages, with the counts of a larger federation in place of theirs."""
    sent = [message.facts for message in federation.received if message.kind == "evaluate"]
    model = Model.load(federation.folder / "fedavg/coordinator/model")

    def verdicts(patients, *coverages):
        sums = dict(zip(federation.sites, copy.deepcopy(sent), strict=True))
        for (name, site), coverage in zip(sums.items(), coverages, strict=True):
            site["methods"]["risk_site"]["promised"][name] = (coverage * patients, patients)
            site["methods"]["risk_federated"]["promised"]["all"] = (coverage * patients, patients)
        metrics = metrics_of(sums, model.guarantees, model.facts, {})
        return [(metrics[name]["verdict"], metrics[name]["verdict_group"]) for name in ("risk_site", "risk_federated")]

    assert verdicts(100, 0.7, 0.7, 0.7) == [("kept", None)] * 2  # alpha is 0.3
    assert verdicts(100, 0.9, 0.2, 0.9) == [("broken", "site 'south'"), ("kept", None)]
    assert verdicts(100, 0.3, 0.3, 0.3)[1] == ("broken", None)
    assert verdicts(8, 1, 1, 0.6) == [("too few patients to tell", "site 'west'"), ("kept", None)]
    written = federation.metrics("coordinator")
    for name in model.guarantees.methods:
        pooled, patients = np.sum([site["methods"][name]["ratios"]["coverage"] for site in sent], axis=0)
        assert written[name]["coverage_low"] == pytest.approx(beta.ppf(0.05, pooled, patients - pooled + 1), abs=1e-4)
    assert (written["risk_federated"]["verdict"] == "kept") == (written["risk_federated"]["coverage_low"] >= 0.4)


def test_the_model_folder_answers_new_cases(each, tmp_path, coverslip):
    file = each.folder / Cohort.load(each.generated("ingest")).cases["image"][0]
    code = [argument for file in each.folder.glob("networks/*.py") for argument in ("--encoder", file)]
    coverslip("predict", each.folder / "fedavg/coordinator/model", file, "--out", tmp_path / "out", *code)
    assert len(pd.read_csv(tmp_path / "out/predictions.csv")) == 1


def test_a_secure_sum_sends_only_masked_updates_under_fresh_keys(federation, battered):
    sent = [entry for site in federation.sites for entry in federation.sent_by(site, "secure")]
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


def test_nothing_is_left_behind(federation, battered):
    assert not federation.survivors()
    assert not list(federation.folder.glob("*/*/unfinished"))
    assert not [command for command in federation.started if "Traceback" in command.output.read_text()]
