"""From epsilon to the noise, by the privacy loss distribution of dp-accounting."""

import math
from bisect import bisect_left
from functools import cache
from typing import Any

from coverslip.cohort.units import PATIENTS
from coverslip.config.training import PatientPrivacySettings
from coverslip.core.errors import CoverslipError

HUNDREDTHS = range(30, 100_000)  # of noise; in such steps every site finds the same value, whatever its rounding
NOT_COVERED = (
    "the validation, calibration and test patients, on whom the curves, the thresholds, the unfamiliar flag and the "
    "metrics rest, and the cohort's white level"
)


def steps_of(privacy: PatientPrivacySettings, epochs: int) -> int:
    return epochs * privacy.steps_an_epoch


@cache
def noise_for(privacy: PatientPrivacySettings, steps: int) -> float:
    """The least deviation, in units of one patient's bound, that keeps those steps within epsilon."""
    place = bisect_left(HUNDREDTHS, True, key=lambda noise: epsilon_of(privacy, noise / 100, steps) <= privacy.epsilon)
    if place == len(HUNDREDTHS):
        raise CoverslipError(f"no usable noise gives an epsilon of {privacy.epsilon:g} in {steps} steps; raise it")
    return HUNDREDTHS[place] / 100


def epsilon_of(privacy: PatientPrivacySettings, noise: float, steps: int) -> float:
    """For adding or removing one patient. The accountant rounds pessimistically, so this is an upper bound."""
    import dp_accounting as dp  # slow to import

    step = dp.PoissonSampledDpEvent(privacy.sampling_rate, dp.GaussianDpEvent(noise))
    accountant = dp.pld.PLDAccountant(value_discretization_interval=min(privacy.epsilon, 1) / 1000)
    return accountant.compose(step, steps).get_epsilon(privacy.delta)


def privacy_facts(privacy: PatientPrivacySettings, epochs: int, counted: str) -> dict[str, Any]:
    """What the metrics and the model folder say. `counted` is the cohort's unit, as a plural noun."""
    steps = steps_of(privacy, epochs)
    noise = noise_for(privacy, steps)
    unknown = f"one of the training {counted} with its near-duplicates, as patients are not all known"
    return {
        "epsilon": min(math.ceil(100 * epsilon_of(privacy, noise, steps)) / 100, privacy.epsilon),
        "delta": privacy.delta,
        "noise": noise,
        "sampling_rate": privacy.sampling_rate,
        "steps": steps,
        "protected_unit": "one training patient, with all their images" if counted == PATIENTS else unknown,
        "not_covered": NOT_COVERED,
    }
