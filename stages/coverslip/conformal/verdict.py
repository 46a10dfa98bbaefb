"""Was the promise kept? A permutation test: where does the real split's coverage fall among the re-splits?"""

import numpy as np

KEPT, BROKEN, UNTOLD = "kept", "broken", "too few patients to tell"
LEVEL = 0.05
SHORTFALL = 0.1  # a test that could not have caught this much does not get to say "kept"
ROUNDING = 1e-9


def p_value(coverage: float, resplit: np.ndarray) -> float:
    """The share of splits, the real one among them, that cover no more than the real one."""
    return float((1 + np.sum(resplit <= coverage + ROUNDING)) / (1 + len(resplit)))


def holm(p_values: dict[str, float]) -> set[str]:
    """The names that Holm's rule rejects."""
    rejected: set[str] = set()
    for name in sorted(p_values, key=p_values.__getitem__):
        if p_values[name] * (len(p_values) - len(rejected)) > LEVEL:
            break
        rejected.add(name)
    return rejected


def verdicts(coverage: dict[str, float], resplit: dict[str, np.ndarray], alpha: float, patients: int) -> dict[str, str]:
    """Each method's verdict, from its coverage on the test patients and on every re-split."""
    p_values = {name: p_value(coverage[name], resplit[name]) for name in coverage}

    short = 1 - alpha - SHORTFALL
    # Where scores tie, re-splits hardly vary; yet a handful of patients could all have been covered by luck.
    beyond_luck = max(short, 0) ** patients <= LEVEL

    def broken(name: str, covering: float) -> bool:
        return covering < 1 - alpha - ROUNDING and name in holm(p_values | {name: p_value(covering, resplit[name])})

    def verdict(name: str) -> str:
        if broken(name, coverage[name]):
            return BROKEN
        return KEPT if beyond_luck and broken(name, short) else UNTOLD

    return {name: verdict(name) for name in coverage}
