import json

import numpy as np
import pytest
from scipy.stats import mannwhitneyu

from coverslip.conformal import Moments, Reference, distances
from coverslip.conformal.familiarity import EDGES


def test_with_plenty_of_cases_the_distance_is_nearly_mahalanobis():
    generator = np.random.default_rng(0)
    embeddings = generator.multivariate_normal([5, -3], [[1, 50], [50, 10_000]], 5000)
    centred = embeddings - embeddings.mean(axis=0)
    expected = np.sqrt(np.sum(centred @ np.linalg.inv(np.cov(embeddings.T)) * centred, axis=1))
    assert distances(embeddings, *Moments.of(embeddings).whitening()) == pytest.approx(expected, rel=0.03)


def test_few_cases_in_many_dimensions_some_of_them_constant():
    generator = np.random.default_rng(0)
    mixing = generator.normal(size=(10, 300)) * (np.arange(300) >= 20)
    train, known, new = (0.1 + generator.normal(size=(count, 10)) @ mixing for count in (40, 200, 500))
    whitening = Moments.of(train.astype(np.float32)).whitening()
    reference = Reference.of(distances(known, *whitening))
    assert reference.unfamiliar(distances(new, *whitening)).mean() < 0.1
    for change in (np.arange(300) < 20) * 5, generator.normal(size=300):  # dead features wake; correlations break
        assert reference.unfamiliar(distances(new + 2 * change, *whitening)).all()


def test_a_single_training_case_gives_finite_distances():
    assert np.isfinite(distances(np.eye(3), *Moments.of(np.ones((1, 3))).whitening())).all()


def test_sites_add_up():
    generator = np.random.default_rng(0)
    embeddings, patients = generator.normal(size=(60, 5)), np.arange(60) // 3
    whitening = Moments.of(embeddings).whitening()
    far = distances(embeddings, *whitening)
    summed = Moments.of(embeddings[:21]) + Moments.of(embeddings[21:])
    assert distances(embeddings, *summed.whitening()) == pytest.approx(far)

    parts = [Reference.of(far[part], patients[part]) for part in (slice(21), slice(21, None), slice(0))]
    first, second, empty = (Reference.from_dict(json.loads(json.dumps(part.to_dict()))) for part in parts)
    joined, whole = first + second + empty, Reference.of(far, patients)
    assert joined.p_values(far) == pytest.approx(whole.p_values(far))
    assert joined.shift_p_value(far + 0.1) == whole.shift_p_value(far + 0.1)


def test_binning_never_lowers_a_p_value():
    known, new = np.random.default_rng(0).lognormal(3, 0.3, (2, 500))
    exact = (1 + (known >= new[:, None]).sum(axis=1)) / 501
    excess = Reference.of(known).p_values(new) - exact
    assert -1e-12 < excess.min() <= excess.max() < 0.02


@pytest.mark.parametrize(("count", "level"), [(9, 0.1), (19, 0.05), (200, 0.05)])
def test_the_level_is_what_calibration_allows(count, level):
    reference = Reference.of(np.repeat(np.linspace(1, 2, count), 3), np.arange(3 * count) // 3)
    assert reference.level == level
    assert reference.unfamiliar(np.array([0, 1.5, 3, 1e9])).tolist() == [False, False, True, True]


def cohort(generator, count, shift=0.0):
    """Patients far from the training data bring fewer images, so counting images would misjudge them."""
    own = generator.normal(shift, 1, count)
    patients = np.repeat(np.arange(count), np.where(own > 0.5, 1, 8))
    return np.exp(3 + 0.3 * own[patients] + 0.03 * generator.normal(size=len(patients))), patients


def test_familiar_patients_are_flagged_at_the_level():
    generator = np.random.default_rng(0)
    new = np.exp(3 + 0.3 * generator.normal(size=5000))
    cohorts = [cohort(generator, 39) for _ in range(300)]
    assert 0.035 < np.mean([Reference.of(*each).unfamiliar(new) for each in cohorts]) < 0.056
    assert np.mean([Reference.of(far).unfamiliar(new) for far, _ in cohorts]) > 0.12


@pytest.mark.parametrize(("shift", "lowest", "highest"), [(0, 0.02, 0.07), (1, 0.95, 1), (-1, 0, 0)])
def test_cohort_alarms(shift, lowest, highest):
    generator = np.random.default_rng(0)
    found = [Reference.of(*cohort(generator, 30)).shift_p_value(*cohort(generator, 40, shift)) for _ in range(500)]
    assert lowest <= np.mean(np.array(found) <= 0.05) <= highest


def test_the_rank_test_is_scipys():
    generator = np.random.default_rng(0)
    known, new = EDGES[generator.integers(100, 110, 30)], EDGES[generator.integers(102, 111, 20)]
    expected = mannwhitneyu(new, known, alternative="greater", method="asymptotic").pvalue
    assert Reference.of(known).shift_p_value(new) == pytest.approx(expected)
    assert Reference.of(np.ones(5)).shift_p_value(np.ones(3)) == Reference.of(known).shift_p_value(new[:0]) == 1
