"""Bounds that follow a quantile of the clients' norms, as TensorFlow Federated 0.19 defines them."""

import math
from dataclasses import dataclass

from coverslip.config.federation import FederationSettings


@dataclass(frozen=True)
class Adaptive:
    first: float  # the first estimate Q
    target: float  # the share of clients whose norm should be at most Q
    rate: float
    times: float = 1
    plus: float = 0

    def bound(self, estimate: float) -> float:
        return self.times * estimate + self.plus

    def moved(self, estimate: float, share_within: float) -> float:
        return estimate * math.exp(-self.rate * (share_within - self.target))


ADAPTIVE = {
    "zeroing": Adaptive(first=10, target=0.98, rate=math.log(10), times=2, plus=1),
    "clipping": Adaptive(first=1, target=0.8, rate=0.2),
    "privacy": Adaptive(first=0.1, target=0.5, rate=0.2),
    "secure_sum": Adaptive(first=50, target=0.95, rate=1, times=2),
}


def first_estimate(step: str, settings: FederationSettings) -> float:
    """The published start for a length is far below most networks' updates, and takes many rounds to rise."""
    return (settings.first_bound if step in ("clipping", "privacy") else None) or ADAPTIVE[step].first
