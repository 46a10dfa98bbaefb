"""What epsilon rests on: a bound on each patient, noise of the stated size, secret sampling, and no unpaid step."""

import random
from types import SimpleNamespace

import dp_accounting
import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

from coverslip.checks.cohort import check_models
from coverslip.cohort.cases import Cohort, Facts, ModelFacts
from coverslip.config.conformal import ConformalSettings
from coverslip.config.training import PatientPrivacySettings
from coverslip.core.errors import CoverslipError
from coverslip.federation import simulation
from coverslip.federation.learner import flat_weights
from coverslip.federation.messages import Message
from coverslip.federation.private_steps import PrivateClient
from coverslip.networks.network import Network
from coverslip.privacy import gradients
from coverslip.privacy.accounting import noise_for, privacy_facts
from coverslip.privacy.cohort import as_shipped, familiar_cases
from coverslip.privacy.gradients import Patients, each_gradient
from coverslip.training.fit import PREPARED, train, training_facts
from coverslip.training.progress import Progress
from coverslip.training.trainer import Trainer
from small_runs import SIX, bag_cases, on_bags, prepared_cases, small

PRIVATE = {"epsilon": 2, "sampling_rate": 0.5}
LOSSES = {"mask": "dice", "grades": "cumulative", "classes": "cross_entropy", "score": "l1"}


def holder(folder, settings, cases, task="classes", features=8):
    network = Network.untrained(task, SIX, settings, features)
    return Patients(Trainer(network, cases, folder / PREPARED), cases)


def seed_the_secrets(monkeypatch, seed=0):
    """For a test of learning, which an unlucky draw of the noise would fail."""
    source = random.Random(seed)
    monkeypatch.setattr(gradients, "os", SimpleNamespace(urandom=source.randbytes))
    monkeypatch.setattr(gradients, "secrets", SimpleNamespace(choice=source.choice, randbits=source.getrandbits))


@pytest.fixture
def bags(tmp_path):
    return bag_cases(tmp_path)


@pytest.fixture
def patients(tmp_path, bags):
    return holder(tmp_path, on_bags(privacy=PRIVATE), bags)


def test_the_noise_is_the_accountants_and_a_second_accountant_agrees():
    privacy = PatientPrivacySettings(epsilon=8)
    assert noise_for(privacy, 200) == pytest.approx(2.29, abs=0.011)
    facts = privacy_facts(privacy, 50, "patients")
    assert (facts["steps"], facts["sampling_rate"]) == (200, 0.25)
    step = dp_accounting.PoissonSampledDpEvent(0.25, dp_accounting.GaussianDpEvent(facts["noise"]))
    looser = dp_accounting.rdp.RdpAccountant().compose(step, 200).get_epsilon(1e-5)
    assert 0.9 * looser < facts["epsilon"] <= 8 < looser
    assert "not all known" in privacy_facts(privacy, 50, "patients or images")["protected_unit"]


@pytest.mark.parametrize("task", LOSSES)
def test_each_cases_gradient_is_its_own(task):
    network = Network.untrained(task, SIX, small(loss={"name": LOSSES[task]})).train()
    images = torch.randint(255, (3, 32, 32, 1), dtype=torch.uint8)
    targets = (images[..., 0] > 128).float() if task == "mask" else torch.tensor([0.0, 1, 1])
    network.task.losses(network(images[1:2]), targets[1:2]).sum().backward()
    alone = torch.cat([parameter.grad.flatten() for parameter in network.parameters()])
    assert each_gradient(network)(images, targets)[1] == pytest.approx(alone, abs=1e-5 * alone.norm().item())


@pytest.mark.parametrize("strangeness", [1, 1e30, np.inf, np.nan])
def test_one_patients_images_however_many_or_strange_move_the_sum_by_at_most_the_bound(tmp_path, bags, strangeness):
    theirs = bags.index[bags["part"] == "train"][:10]
    bags.loc[theirs, "unit"] = "one patient"
    for file in bags.loc[theirs, "bag"]:
        np.save(file, np.load(file) * np.float32(strangeness))
    settings = on_bags(privacy={"epsilon": 2, "sampling_rate": 1}, network={"dropout": 0})
    with_them, without = (holder(tmp_path, settings, cases) for cases in (bags, bags.drop(theirs).reindex(bags.index)))
    without.trainer = with_them.trainer
    for _ in range(5):
        moved = with_them.bounded_sum(with_them.drawn()) - without.bounded_sum(without.drawn())
        assert (0.9 if strangeness == 1 else 0) <= moved.norm() <= 1
    if strangeness == 1:  # and it would not hold if each of their images counted
        assert with_them.bounded_sum(theirs.to_numpy()).norm() > 1.5


def test_the_noise_has_the_stated_size_and_is_new_each_time(patients, monkeypatch):
    monkeypatch.setattr(patients, "drawn", lambda: np.zeros(0, int))
    first, second = (torch.cat([patients.noisy_sum() for _ in range(100)]).numpy() for _ in range(2))
    stated = training_facts(ModelFacts(task="classes"), [[{}]], on_bags(privacy=PRIVATE), simulated=True)["noise"]
    assert stats.kstest(first / stated, "norm").pvalue > 1e-6
    assert first.std() == pytest.approx(stated, rel=0.03)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.04


def test_patients_join_independently_at_the_stated_rate_whatever_the_seed(patients):
    def drawn():
        torch.manual_seed(0)
        return np.isin(np.concatenate(patients.rows), patients.drawn())

    joined = np.array([drawn() for _ in range(2000)])
    assert joined.mean(0) == pytest.approx(0.5, abs=0.07)
    assert joined.sum(1).var() == pytest.approx(joined.shape[1] / 4, rel=0.2)  # a batch of fixed size would give 0


def test_a_site_repeats_its_answer_and_refuses_a_step_that_epsilon_does_not_pay_for(tmp_path, patients):
    def asked(step, shift=0):
        client = PrivateClient("a", patients, np.zeros(0, int), tmp_path / "ledger")  # as after a restart
        reply = client.answer(Message("step", {"step": step}, weights | {"parameters": weights["parameters"] + shift}))
        assert not reply.facts
        return reply.arrays["sum"]

    weights = flat_weights(patients.trainer.network)
    first = asked(0)
    assert (asked(0) == first).all()
    assert (asked(0, shift=1e-3) - first).std() > patients.noise  # the same noise twice would cancel
    for step in range(1, patients.steps - 1):
        asked(step)
    with pytest.raises(CoverslipError, match="more than the 6 steps"):
        asked(patients.steps - 1)
    assert (asked(0) == first).all()


def test_a_patient_of_two_sites_belongs_to_one_client(tmp_path, bags, monkeypatch):
    cases = bags.assign(site=np.resize(["a", "b"], len(bags)), unit=(bags.index // 2).astype(str))
    settings = on_bags(privacy=PRIVATE, federation={})
    clients = []
    monkeypatch.setattr(simulation, "in_process", clients.extend)
    monkeypatch.setattr(simulation.PrivateCoordinator, "run", lambda *_: None)
    simulation.simulate_privately(holder(tmp_path, settings, cases).trainer, cases, settings.federation, None)
    assert sum(len(client.patients.rows) for client in clients) == cases.loc[cases["part"] == "train", "unit"].nunique()


@pytest.mark.parametrize("federation", [None, {}])
def test_it_learns_shows_no_training_loss_and_resumes_without_repeating_a_step(tmp_path, monkeypatch, federation):
    def killed(progress, *arguments):
        record(progress, *arguments)
        if len(progress.history) == 4:
            raise KeyboardInterrupt

    def counted(patients):
        steps.append(patients)
        return noisy_sum(patients)

    cases = bag_cases(tmp_path, count=400, sites=("a", "b"))
    changes = {"epochs": 10, "batch": 64, "checkpoint_seconds": 1000, "optimizer": {"lr": 0.1}}
    settings = on_bags(privacy={"epsilon": 8, "sampling_rate": 0.5}, federation=federation, **changes)
    steps, record, noisy_sum = [], Progress.record, Patients.noisy_sum
    monkeypatch.setattr(Patients, "noisy_sum", counted)
    monkeypatch.setattr(Progress, "record", killed)
    seed_the_secrets(monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        train(Network.untrained("classes", SIX, settings, 8), cases, settings, tmp_path)
    history = train(Network.untrained("classes", SIX, settings, 8), cases, settings, tmp_path)
    assert len(steps) == 20 * (1 if federation is None else 2)
    assert history[-1]["val_accuracy"] > 0.85
    assert "loss" not in history[-1]

    monkeypatch.setattr(Progress, "record", record)
    seed_the_secrets(monkeypatch)
    (unbroken := tmp_path / "unbroken").mkdir()
    cases = bag_cases(unbroken, count=400, sites=("a", "b"))
    expected = train(Network.untrained("classes", SIX, settings, 8), cases, settings, unbroken)
    assert [each["val_loss"] for each in history] == pytest.approx([each["val_loss"] for each in expected], rel=1e-3)


def test_a_whole_network_trains_privately_on_images(tmp_path):
    settings = small(privacy=PRIVATE, epochs=1)
    network = Network.untrained("mask", SIX, settings)
    before = flat_weights(network)
    train(network, prepared_cases(tmp_path, settings), settings, tmp_path)
    after = flat_weights(network)
    assert (before["statistics"] == after["statistics"]).all()
    assert (before["parameters"] != after["parameters"]).mean() > 0.99


def test_what_is_shipped_beside_the_weights_does_not_follow_the_training_cases():
    def shipped(training_blur, settings):
        cases = pd.DataFrame({"part": ["train"] * 2 + ["validation"] * 2, "blur": [training_blur] * 2 + [1, 2]})
        cohort = as_shipped(Cohort(cases, Facts(task="mask", blur_cuts=[training_blur] * 2)), settings)
        return cohort.facts.for_model(), familiar_cases(cohort, settings)["blur"].tolist()

    assert shipped(5, small(privacy=PRIVATE)) == shipped(50, small(privacy=PRIVATE))
    assert shipped(5, small()) != shipped(50, small())


def test_a_class_that_only_training_patients_have_must_be_declared():
    cases = pd.DataFrame({"part": ["train", "train", "validation"], "label": [0.0, 1, 0], "site": "a"})
    facts = Facts(task="classes", classes=["common", "rare"], classes_found=True)
    arguments = ({"mine": small(privacy=PRIVATE)}, ConformalSettings(run=["icp"]))
    with pytest.raises(CoverslipError, match="only training patients have the label 'rare'"):
        check_models("study", Cohort(cases, facts), *arguments)
    check_models("study", Cohort(cases, facts.but(classes_found=False)), *arguments)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"keep": "best"}, "keep: last"),
        ({"processes": 2}, "one process"),
        ({"federation": {"rfa": True}}, "remove federation.rfa"),
    ],
)
def test_what_epsilon_would_not_cover_is_refused(changes, cause):
    with pytest.raises(CoverslipError, match=cause):
        small(privacy=PRIVATE, **changes)
