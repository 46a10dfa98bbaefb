from math import log

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import accuracy_score, cohen_kappa_score, r2_score

from coverslip.cohort.cases import Cohort, Facts
from coverslip.networks.description import Blueprint, Description, Target
from coverslip.networks.network import Network
from coverslip.tasks import part_class
from coverslip.tasks.base.learning import Learning
from coverslip.training.augmentation import Restain
from coverslip.training.batches import epoch_rows
from coverslip.training.schedules import plateau_factor, scheduled_factor
from small_runs import small

SURE = 40.0  # a logit


def learning(task, settings, classes=0):
    target = Target(classes=list("0123")[:classes], range=(0, 1))
    description = Description(task=task, target=target, blueprint=Blueprint(architecture=""), settings=settings)
    return part_class(task, Learning)(description)


def validation(task, raw, targets):
    curves = task.validation(task.validation_terms(raw, targets).sum().to_dict())
    return {name.removeprefix("val_"): value for name, value in curves.items() if name != "val_loss"}


def test_cumulative_outputs_are_chances_of_exceeding_each_grade():
    task, raw = (
        learning("grades", small(loss={"name": "cumulative"}), 3),
        {"values": torch.tensor([[0.9, 0.2]]).logit()},
    )
    assert task.read(raw)["probabilities"][0].tolist() == pytest.approx([0.1, 0.7, 0.2], abs=1e-6)
    assert task.losses(raw, torch.tensor([1.0])).item() == pytest.approx(-log(0.9) - log(0.8))
    assert task.read({"values": raw["values"].flip(1)})["probabilities"].min() >= 0


def test_the_published_huber_weights_and_the_pinball_loss():
    loss = {"name": "huber", "bands": [[0.3, 0.7, 2], [0.7, 1, 1.5]]}
    point, targets = learning("score", small(loss=loss, network={"outputs": "point"}), 0), torch.tensor([0.1, 0.7, 0.9])
    assert point.losses({"values": targets[:, None] + 0.2}, targets).tolist() == pytest.approx(
        [0.02, 0.04, 0.03], abs=1e-6
    )
    quantiles = learning("score", small(loss=loss, network={"outputs": "quantiles"}), 0)
    raw = {"values": torch.tensor([[0.4, 0.8], [0.6, 0.4]])}
    assert quantiles.losses(raw, torch.tensor([0.5, 0.5])).tolist() == pytest.approx([0.02, 0.19 + 0.2], abs=1e-6)
    assert quantiles.read(raw)["prediction"].tolist() == pytest.approx([0.6, 0.5])


@pytest.mark.parametrize(("name", "expected"), [("dice", 1 - 2 / 3), ("tversky", 1 - 2 / (0.7 * 3 + 0.3 + 1))])
def test_overlap_losses(name, expected):
    one_of_three = {"lesion": torch.tensor([[[SURE, -SURE], [-SURE, -SURE]]])}
    losses = learning("mask", small(loss={"name": name}), 0).losses(one_of_three, torch.tensor([[[1.0, 1], [1, 0]]]))
    assert losses.item() == pytest.approx(expected)


def test_no_pixel_is_drawn_where_the_presence_head_says_none():
    raw = {"lesion": torch.full((2, 4, 4), 3.0), "presence": torch.tensor([-1.0, 5.0])}
    assert learning("mask", small(), 0).read(raw)["logits"].amax((1, 2)).tolist() == [-1, 3]


def test_validation_figures_agree_with_scikit_learn():
    torch.manual_seed(0)
    logits, grades = torch.randn(200, 4), torch.randint(4, (200,))
    logits[range(200), grades] += 1
    said = logits.argmax(1)
    expected = {"accuracy": accuracy_score(grades, said), "qwk": cohen_kappa_score(grades, said, weights="quadratic")}
    mean = (logits.softmax(1) @ torch.arange(4.0)).round().long()
    expected["qwk_of_mean"] = cohen_kappa_score(grades, mean, weights="quadratic")
    assert validation(
        learning("grades", small(loss={"name": "cross_entropy"}), 4), {"values": logits}, grades.float()
    ) == pytest.approx(expected)
    values = torch.rand(200, 3)
    r2 = validation(learning("score", small(loss={"name": "l1"}), 0), {"values": values}, values.mean(1))["r2"]
    assert r2 == pytest.approx(r2_score(values.mean(1), values[:, 0]), abs=1e-4)


def test_schedules_agree_with_torch():
    losses = np.random.default_rng(0).random(30).tolist()
    cosine, plateau = (torch.optim.SGD([torch.zeros(1)], 1) for _ in range(2))
    by_cosine = torch.optim.lr_scheduler.CosineAnnealingLR(cosine, 8)
    by_plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(plateau, factor=0.5, patience=2, threshold=0)
    for epoch, loss in enumerate(losses, 1):
        cosine.step()
        by_cosine.step()
        by_plateau.step(loss)
        assert scheduled_factor(epoch, small(schedule={"period": 8})) == pytest.approx(
            cosine.param_groups[0]["lr"], abs=1e-9
        )
        cut = plateau_factor(losses[:epoch], small(schedule={"name": "plateau", "factor": 0.5, "patience": 2}).schedule)
        assert cut == plateau.param_groups[0]["lr"]


def test_each_row_is_drawn_as_often_as_its_repeats_say():
    repeats, random = np.array([0.25, 1, 2.5, 0]), np.random.default_rng(0)
    counts = np.array([np.bincount(epoch_rows(np.arange(4), repeats, random), minlength=4) for _ in range(1000)])
    assert counts.mean(axis=0) == pytest.approx(repeats, abs=0.05)
    assert (np.abs(counts - repeats) < 1).all()


def test_restaining_changes_tissue_and_leaves_glass_white():
    image = np.array([[[255, 255, 255], [150, 80, 170]]], np.uint8)
    glass, tissue = Restain(0.3, p=1).apply(image, amounts=[1.3, 0.7, 1])[0]
    assert glass.tolist() == [255, 255, 255]
    assert tissue[0] < 140
    assert np.array_equal(Restain(0.3, p=1).apply(image, amounts=[1, 1, 1]), image)


def test_a_federated_score_takes_its_scale_from_the_range_and_from_no_label():
    def target(labels, **changes):
        cohort = Cohort(pd.DataFrame({"label": labels, "part": "train"}), Facts(task="score", range=(20, 100)))
        return Network.for_cohort(cohort, small(loss={"name": "l1"}, **changes)).description.target

    declared = Target(offset=20, scale=80, range=(20, 100))
    assert target([30, 40], federation={}) == target([70, 99], federation={}) == declared
    assert target([30, 40]) != target([70, 99])
