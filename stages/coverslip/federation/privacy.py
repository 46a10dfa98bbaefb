"""Differential privacy for whole clients, with adaptive clipping (Andrew et al. 2021)."""

import math
from typing import Any

import numpy as np
from scipy.special import ndtri

from coverslip.config.federation import PrivacySettings
from coverslip.federation.keystream import Keystream


def noise_scales(noise: float, clients: int) -> tuple[float, float]:
    """Deviations for the sum (in units of the bound) and for the count, which together cost what `noise` does."""
    count = 0.05 * clients
    if 2 * count <= noise:  # the count alone would spend the whole budget
        count = noise
    return (noise**-2 - (2 * count) ** -2) ** -0.5, count


def gaussian(key: bytes, count: int) -> np.ndarray:
    """Standard normal noise that only the holder of `key` can predict."""
    top_52_bits = Keystream(key).words(2 * count).view("<u8") >> np.uint64(12)
    return ndtri((top_52_bits + 0.5) / 2**52).astype(np.float32)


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
