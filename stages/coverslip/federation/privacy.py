"""Differential privacy for whole clients, with adaptive clipping (Andrew et al. 2021)."""

import math
from typing import Any

from coverslip.config.federation import PrivacySettings


def noise_scales(noise: float, clients: int) -> tuple[float, float]:
    """Deviations for the sum (in units of the bound) and for the count, which together cost what `noise` does."""
    count = 0.05 * clients
    if 2 * count <= noise:  # the count alone would spend the whole budget
        count = noise
    return (noise**-2 - (2 * count) ** -2) ** -0.5, count


def privacy_report(settings: PrivacySettings, rounds: int, simulated: bool) -> dict[str, Any]:
    from dp_accounting import get_epsilon_gaussian  # slow to import, and only a private run needs it

    # Every client is in every round, so the rounds compose into exactly one Gaussian mechanism.
    epsilon = get_epsilon_gaussian(settings.noise / math.sqrt(rounds), settings.delta)
    return {
        "epsilon": math.ceil(100 * epsilon) / 100,
        "delta": settings.delta,
        "protected_unit": "a whole client, not a patient",
        "not_covered": "the coordinator's view, case counts, losses, validation sums, calibration, metrics",
        "noise": "simulated from the seed, so it protects nothing" if simulated else "from the operating system",
    }
