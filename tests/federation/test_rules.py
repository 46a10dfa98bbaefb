"""Each rule against an example worked by hand."""

from math import exp, log

import numpy as np
import pytest
import torch
from scipy import stats

from coverslip.config.federation import FederationSettings, PrivacySettings
from coverslip.core.errors import CoverslipError
from coverslip.core.keystream import gaussian
from coverslip.federation.bounds import ADAPTIVE
from coverslip.federation.masking import fresh_keys, masked
from coverslip.federation.privacy import noise_scales, privacy_report
from coverslip.federation.rules import Contribution, Rules
from small_runs import small

KEY = bytes(32)
RANDOM = np.random.default_rng(0)
EVERY_RULE = [
    {},
    {"rfa": True},
    {"zeroing": True},
    {"clipping": True},
    {"compression": True},
    {"privacy": {"noise": 0.1}},
    {"secure_sum": {}},
]


def contributed(updates, examples=None, **chosen):
    settings, keys = FederationSettings(**chosen), [fresh_keys() for _ in updates]
    estimates = {step: ADAPTIVE[step].first for step in settings.adaptive_steps}
    rules = Rules(settings, [len(updates[0])], estimates, [public for _, public in keys])
    clients = zip(torch.from_numpy(np.array(updates, np.float32)), examples or [1] * len(updates), keys, strict=True)
    return rules, [rules.contribute(update, count, RANDOM, private) for update, count, (private, _) in clients]


def combined(*arguments, **chosen):
    rules, contributions = contributed(*arguments, **chosen)
    mean, estimates = rules.combine(contributions, KEY)
    return mean.numpy(), estimates


def test_fedavg_weights_by_examples():
    assert combined([[1, 0], [5, 8]], [3, 1])[0].tolist() == [2, 2]


def test_zeroing_drops_an_update_past_21_and_keeps_its_weight():
    mean, estimates = combined([[21, 0], [0, -22], [3, 3]], zeroing=True)
    assert mean.tolist() == [8, 1]
    assert estimates == {"zeroing": pytest.approx(10 * exp(-log(10) * (1 / 3 - 0.98)))}


def test_clipping_scales_to_the_bound_from_before_the_round():
    mean, estimates = combined([[3, 4], [0, 0.4]], [1, 3], clipping=True)
    assert mean == pytest.approx([0.6 / 4, (0.8 + 1.2) / 4])
    assert estimates == {"clipping": pytest.approx(exp(-0.2 * (0.5 - 0.8)))}


def test_zeroing_comes_before_clipping():
    assert combined([[30, 40], [3, 4]], zeroing=True, clipping=True)[0] == pytest.approx([0.3, 0.4])


def test_rfa_takes_four_weiszfeld_steps_from_the_mean():
    # With two clients at 0 and one at 3, a step takes x to 3x / (6 - x): 1, 3/5, 1/3, 3/17, 1/11.
    assert combined([[0], [0], [3]], rfa=True)[0] == pytest.approx([1 / 11])


def test_rfa_has_a_tenth_of_fedavgs_error_when_one_of_three_sends_garbage():
    truth = RANDOM.normal(size=1000)
    updates = [truth + RANDOM.normal(0, scale, 1000) for scale in (0.1, 0.1, 100)]
    fedavg, rfa = (np.linalg.norm(combined(updates, rfa=rfa)[0] - truth) for rfa in (False, True))
    assert rfa <= fedavg / 10


def test_privacy_clips_ignores_weights_and_adds_the_stated_noise():
    updates = np.zeros((4, 40_000))
    updates[:, 0] = [5, 0.05, 0.05, 0]
    mean, estimates = combined(updates, [100, 1, 1, 1], privacy={"noise": 0.01})
    deviation = 0.1 * (0.01**-2 - 0.4**-2) ** -0.5 / 4
    assert mean[0] == pytest.approx(0.2 / 4, abs=4 * deviation)
    assert mean[1:].std() == pytest.approx(deviation, rel=0.02)
    noised_count = 3 + 0.2 * gaussian(KEY, 1)[0]
    assert estimates == {"privacy": pytest.approx(0.1 * exp(-0.2 * (noised_count / 4 - 0.5)))}


@pytest.mark.parametrize("noise", [0.1, 0.3, 1, 5])
def test_the_sum_and_the_count_together_cost_the_stated_noise(noise):
    of_sum, of_count = noise_scales(noise, 3)
    assert of_sum**-2 + (2 * of_count) ** -2 == pytest.approx(noise**-2)


def test_the_noise_is_normal():
    assert stats.kstest(gaussian(KEY, 100_000), "norm").pvalue > 0.01


@pytest.mark.parametrize(("noise", "epsilon"), [(0.1, 5400), (1, 92)])
def test_epsilon_after_100_rounds(noise, epsilon):
    report = privacy_report(PrivacySettings(noise=noise), 100, simulated=True)
    assert report["epsilon"] == pytest.approx(epsilon, rel=0.01)
    assert "protects nothing" in report["noise"]


def test_compression_sends_a_quarter_and_rounds_without_bias():
    update = np.r_[0, 255, np.full(40_000, 7.25)]
    rules, (sent,) = contributed([update], compression=True)
    mean = rules.combine([sent], KEY)[0].numpy()
    assert sum(array.nbytes for array in sent.arrays.values()) == len(update) + 8
    assert set(mean) == {0, 7, 8, 255}
    assert mean[2:].mean() == pytest.approx(7.25, abs=0.01)
    assert combined([update[:20_000]], compression=True)[0].tolist() == update[:20_000].tolist()


@pytest.mark.parametrize("bound", [1000, "adaptive"])
def test_a_masked_sum_is_the_plain_one_and_one_update_alone_is_noise(bound):
    updates, examples = RANDOM.normal(size=(3, 50_000)), [2, 5, 9]
    rules, sent = contributed(updates, examples, secure_sum={"bound": bound})
    np.testing.assert_allclose(rules.combine(sent, KEY)[0], combined(updates, examples)[0], atol=1e-6)
    for update, contribution in zip(updates, sent, strict=True):
        words = contribution.arrays["masked"]
        assert abs(np.corrcoef(update, words.view(np.int32))[0, 1]) < 0.025
        assert stats.kstest(words / 2**32, "uniform").statistic < 0.015
    with pytest.raises(CoverslipError, match="lacks a client"):
        rules.combine(sent[:2], KEY)


def test_a_secure_sum_clips_each_coordinate_and_never_overflows():
    mean, estimates = combined([[500, -500, 1], [500, -500, 2], [20, -20, 3]], [1, 1, 2], secure_sum={})
    assert mean == pytest.approx([240 / 4, -240 / 4, 9 / 4])
    assert estimates == {"secure_sum": pytest.approx(50 * exp(-(1 / 3 - 0.95)))}
    assert combined([[9, -9]] * 7, secure_sum={"bound": 1})[0] == pytest.approx([1, -1])


def test_a_client_never_sends_its_update_unmasked():
    private, public = fresh_keys()
    with pytest.raises(CoverslipError, match="two clients or more"):
        masked(np.ones(3), 1, private, [public])


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e38])
@pytest.mark.parametrize("chosen", EVERY_RULE, ids=str)
def test_an_update_that_is_not_finite_counts_as_zero(chosen, bad):
    assert combined([[bad, 1], [0.02, 0.04]], **chosen)[0] == pytest.approx(
        combined([[0, 0], [0.02, 0.04]], **chosen)[0]
    )


def test_the_server_does_not_rely_on_a_client_to_catch_nan():
    rules, sent = contributed([[2, 4]])
    rogue = Contribution({"update": np.array([np.nan, 1], np.float32)}, 1, {})
    assert rules.combine([*sent, rogue], KEY)[0].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"federation": {"rfa": True, "secure_sum": {}}}, "in the clear"),
        ({"federation": {"privacy": {"noise": 1}, "secure_sum": {}}}, "fixed secure_sum.bound"),
        ({"federation": {"privacy": {"noise": 1}}, "keep": "best"}, "keep: last"),
    ],
)
def test_unsound_combinations_are_refused(changes, words):
    with pytest.raises(CoverslipError, match=words):
        small(**changes)
