"""Privacy for patients across real processes, in a run whose coordinator and one site die inside an epoch."""

import json
import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from coverslip.federation.messages import Message
from coverslip.federation.remote import wire
from coverslip.federation.remote.cohort import own_cohort
from coverslip.federation.remote.keys import SiteKeys
from coverslip.federation.remote.site import Site
from coverslip.serving.folder import Model

pytestmark = pytest.mark.distributed

STEPS = 8


@pytest.fixture(scope="module")
def private(federations):
    return federations("private")


@pytest.fixture(scope="module")
def asked(private):
    """What the two coordinators sent, in order."""
    messages, content_of = [], wire.content_of

    def noted(message):
        messages.append(message)
        return content_of(message)

    def dying(message):
        if message.facts.get("step") == 6:
            raise KeyboardInterrupt
        return noted(message)

    north, south = (private.site(name, "fedavg") for name in private.sites)
    with pytest.raises(KeyboardInterrupt):
        private.lead(content_of=dying)
    south.is_killed()
    south = private.site("south", "fedavg")
    private.lead(content_of=noted)
    north.succeeds()
    south.succeeds()
    return messages


def north(private, data, folder, **changes):
    terms = private.terms(**changes)
    cohort = own_cohort(data, "north", terms, folder)
    return Site(SiteKeys.load(private.folder / "keys/north"), terms, cohort, folder, folder)


def test_a_repeated_step_is_replayed_and_never_drawn_again(private, asked):
    steps = [message.facts["step"] for message in asked if message.kind == "step"]
    assert steps == [0, 1, 2, 3, 4, 5, 4, 5, 6, 7]
    for site in private.sites:
        sent = [entry for entry in private.sent_by(site, "fedavg") if entry["kind"] == "step"]
        assert not any(entry["facts"] for entry in sent)
        sums = defaultdict(set)
        for step, entry in zip(steps, sent, strict=True):
            sums[entry["arrays"]["sum"]["sha256"]].add(step)
        assert list(sums.values()) == [{step} for step in range(STEPS)]


def test_every_party_has_the_model_and_its_epsilon(private, asked):
    expected = Model.load(private.folder / "fedavg/coordinator/model")
    assert (expected.training["steps"], expected.training["delta"]) == (STEPS, 1e-5)
    assert 1.9 < expected.training["epsilon"] <= 2
    assert pd.read_csv(private.folder / "fedavg/coordinator/curves.csv")["loss"].isna().all()
    for site in private.sites:
        found = Model.load(private.folder / "fedavg" / site / "model")
        assert found.training == expected.training
        np.testing.assert_equal(found.weights, expected.weights)


@pytest.mark.parametrize("is_private", [True, False])
def test_nothing_else_that_a_private_site_sends_depends_on_its_training_cases(private, asked, tmp_path, is_private):
    """The same questions to a site with fewer training cases, whose images and labels are all others."""
    data = shutil.copytree(private.folder / "cohort/north", tmp_path / "data")
    changes = {} if is_private else {"train": {"privacy": None}}
    cases = own_cohort(data, "north", private.terms(), tmp_path).cases
    table = cases[["image", "label", "patient_id"]].assign(split=cases["part"])
    questions = [message for message in asked if message.kind in ("validate", "moments", "calibrate", "evaluate")]

    def told(table, folder):
        table.to_csv(data / "cases.csv", index=False)
        folder.mkdir()
        site = north(private, data, folder, **changes)
        joined = site.answer(Message("join", {"terms": site.listed})).facts
        assert all(site.answer(question).kind == question.kind for question in questions)
        log = [json.loads(line) | {"time": ""} for line in (folder / "sent.jsonl").read_text().splitlines()]
        return {"join": joined | {"fingerprint": ""}} | {entry["kind"]: entry for entry in log[1:]}

    before = told(table, tmp_path / "before")
    training = table.index[table["split"] == "train"]
    for row in training:
        Image.fromarray(np.random.default_rng(row).integers(255, size=(40, 40, 3), dtype="u1")).save(
            table["image"][row]
        )
    table.loc[training, "label"] = 300
    for file in table["image"][training[::2]]:
        Path(file).unlink()
    after = told(table.drop(training[::2]), tmp_path / "after")
    assert {kind for kind in before if before[kind] != after[kind]} == (set() if is_private else {"join", "moments"})


def test_a_restarted_site_keeps_to_its_budget(private, asked, tmp_path):
    def joined(**changes):
        site = north(private, private.folder / "cohort/north", tmp_path, **changes)
        return site, site.answer(Message("join", {"terms": site.listed})).kind

    weights = next(message.arrays for message in asked if message.kind == "step")
    for steps, last in [(range(5), "step"), (range(5, STEPS), "step"), ([STEPS], "stopped")]:
        site, _ = joined()
        assert [site.answer(Message("step", {"step": step}, weights)).kind for step in steps][-1] == last
    assert "more than the 8 steps" in str(site.fault)
    assert joined()[0].answer(Message("train", {}, weights)).kind == "stopped"
    site, answer = joined(train={"epochs": 3})
    assert answer == "stopped"
    assert "terms of privacy have changed" in str(site.fault)
