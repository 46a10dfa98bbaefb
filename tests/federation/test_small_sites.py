"""A simulated federation of one large site, two middling ones and a dozen of a patient or two."""

import json

import numpy as np
import pandas as pd
import pytest

from coverslip.core.files import read_json
from coverslip.core.settings import merged
from coverslip.serving.folder import Model
from federation.remote.studies import STUDIES

SIZES = {"large": 60, "middle": 30, "other": 30} | {f"tiny {index}": 1 + index % 2 for index in range(12)}
MODELS = {"all": {"federation": {"clipping": True}}, "two": {"federation": {}, "sites": ["large", "middle"]}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, run_stage):
    folder = tmp_path_factory.mktemp("small sites")
    sites = np.repeat(list(SIZES), list(SIZES.values()))
    rows = np.arange(len(sites))
    table = pd.DataFrame({"image": [f"{row}.npy" for row in rows], "label": rows % 3, "patient": rows, "site": sites})
    (folder / "cohort").mkdir()
    table.to_csv(folder / "cohort/cases.csv", index=False)
    for row, file in enumerate(table["image"]):
        np.save(folder / "cohort" / file, np.random.default_rng(row).normal(size=(4, 12)).astype("f4"))
    changes = {"train": {"epochs": 2}, "conformal": {"alpha": 0.1, "run": ["ordinal"]}}
    study = merged(STUDIES["bags"], changes) | {"models": MODELS, "run": list(MODELS)}
    (folder / "params.yaml").write_text(json.dumps({"study": study}))
    steps = [[step] for step in ("ingest", "tiles", "mosaic", "blur", "split")]
    steps += [[step, model] for model in MODELS for step in ("train", "infer", "calibrate")]
    for step, *model in [*steps, ["evaluate"], *(["package", model] for model in MODELS)]:
        run_stage(folder, step, "study", *model)
    return folder


@pytest.fixture(scope="module")
def cases(folder):
    return pd.read_csv(folder / "data/generated/study/split/cases.csv")


def test_only_sites_with_training_cases_are_clients(folder, cases):
    training, validating = (set(cases["site"][cases["part"] == part]) for part in ("train", "validation"))
    assert training - validating
    assert validating - training
    assert set(pd.read_csv(folder / "reports/study/curves/all.csv")["clients"]) == {len(training)}


def test_the_chosen_sites_alone_calibrate_and_all_are_tested(folder, cases):
    calibration = Model.load(folder / "models/study/two").guarantees.calibrations["ordinal"]
    own = cases[cases["site"].isin(["large", "middle"])]
    assert (calibration.sites, calibration.patients) == (2, (own["part"] == "calibration").sum())
    report = read_json(folder / "data/generated/study/evaluate/details.json")["models"]["two"]["methods"]["ordinal"]
    assert report["patients"]["test"] == (cases["part"] == "test").sum()
    assert "of 2 sites together" in (folder / "models/study/two/README.md").read_text()


def test_the_plan_foretells_what_the_calibration_lacks(folder, run_stage, capsys):
    guarantees = Model.load(folder / "models/study/all").guarantees
    calibration = guarantees.calibrations["ordinal"]
    assert guarantees.thresholds("ordinal") == {"all": np.inf}
    run_stage(folder, "plan", "study")
    lack = f"across the sites of all, ordinal needs {9 * calibration.sites} calibration patients"
    assert f"{lack}, but it has {calibration.patients}." in capsys.readouterr().out
