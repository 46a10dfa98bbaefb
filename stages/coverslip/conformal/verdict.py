"""Was the promise kept? Each group that a method promises something gets two tests.

It is broken where coverage falls short by more than chance explains, and kept where the error is shown to be at most
twice what was promised. Finding no shortfall is not evidence that there is none, so neither test implies the other.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from math import ceil, floor, log10, sqrt
from statistics import NormalDist
from typing import Any

from coverslip.conformal.report import Verdict

KEPT = "kept"
BROKEN = "broken"
TOO_FEW = "too few patients to tell"
LEVEL = 0.05
POWER = 0.85  # the chance of "kept" that `patients_to_tell` plans for
ROUNDING = 1e-9


@dataclass(frozen=True)
class GroupTest:
    """What the test patients of one promised group showed. Each patient has weight 1 over all groups."""

    patients: float
    covered: float  # the patients' summed coverage
    p_value: float  # of covering no more than this, were all well

    def falls_short(self, alpha: float) -> bool:
        return self.covered < (1 - alpha - ROUNDING) * self.patients

    def shows_enough(self, alpha: float) -> bool:
        lower, _ = coverage_bounds(self.covered, self.patients)
        return self.patients > 0 and lower >= 1 - 2 * alpha


def coverage_bounds(covered: float, patients: float) -> tuple[float, float]:
    """Clopper and Pearson's one-sided 95% bounds. Exact for one row a patient, and conservative for several."""
    from scipy.special import betaincinv  # slow to import, and answering new cases has no use for it

    missed = patients - covered
    lower = betaincinv(covered, missed + 1, LEVEL) if covered > ROUNDING else 0
    upper = betaincinv(covered + 1, missed, 1 - LEVEL) if missed > ROUNDING else 1
    return float(lower), float(upper)


def from_sums(covered: float, patients: float, alpha: float) -> GroupTest:
    """Where the rows are not at hand to permute: small only if the error is shown to exceed twice alpha."""
    from scipy.special import betainc

    missed = patients - covered
    testable = missed > ROUNDING and alpha < 0.5
    return GroupTest(patients, covered, float(betainc(missed, covered + 1, 2 * alpha)) if testable else 1.0)


def holm[Key: Hashable](p_values: dict[Key, float]) -> set[Key]:
    """The keys that Holm's rule rejects."""
    rejected: set[Key] = set()
    for key, p_value in sorted(p_values.items(), key=lambda item: item[1]):
        if p_value * (len(p_values) - len(rejected)) > LEVEL:
            break
        rejected.add(key)
    return rejected


def judge(tests: dict[str, dict[str, GroupTest]], alphas: Mapping[str, float]) -> dict[str, Verdict]:
    """Each method's `verdict`, the groups that decide it, and the test patients that it would take to tell.

    `tests` holds each method's promised groups by name, less those that always get the full answer.
    """
    rejected = holm(
        {(method, group): test.p_value for method, groups in tests.items() for group, test in groups.items()}
    )
    verdicts = {}
    for method, groups in tests.items():
        alpha = alphas[method]
        broken = [group for group, test in groups.items() if (method, group) in rejected and test.falls_short(alpha)]
        verdicts[method] = _verdict(BROKEN, ", ".join(broken)) if broken else _kept_or_too_few(groups, alpha)
    return verdicts


def _kept_or_too_few(groups: dict[str, GroupTest], alpha: float) -> Verdict:
    if not groups:  # calibration was too small to promise anything but the full answer
        return _verdict(TOO_FEW)
    unproven = {group: test for group, test in groups.items() if not test.shows_enough(alpha)}
    if not unproven:
        return _verdict(KEPT)
    needed = {group: patients_to_tell(test, alpha) for group, test in unproven.items()}
    furthest = min(unproven, key=lambda group: unproven[group].patients / needed[group])
    return _verdict(TOO_FEW, furthest, needed[furthest])


def _verdict(verdict: str, group: str = "", needed: int | None = None) -> Verdict:
    return {"verdict": verdict, "verdict_group": group or None, "patients_needed": needed}


def patients_to_tell(test: GroupTest, alpha: float) -> int:
    """About how many test patients would earn "kept", were the error the one seen, within 1 to 1.5 times alpha."""
    seen = 1 - test.covered / test.patients if test.patients else alpha
    error = min(max(seen, alpha), 1.5 * alpha)
    tolerated = 2 * alpha
    spread = sum(
        NormalDist().inv_cdf(chance) * sqrt(max(rate * (1 - rate), 0))
        for chance, rate in ((1 - LEVEL, tolerated), (POWER, error))
    )
    margin = tolerated - error
    needed = max((spread / margin) ** 2 + 1 / margin, 1.5 * test.patients)  # 1 / margin corrects for continuity
    second_digit = 10 ** max(floor(log10(needed)) - 1, 0)
    return ceil(needed / second_digit) * second_digit


def explanation(report: Mapping[str, Any], counted: str = "patients") -> str:
    """A method's verdict in words, for test cases that are `counted` as patients, images or rows."""
    if report["verdict"] is None:
        return "no verdict without a test part"
    where = f" in {report['verdict_group']}" if report["verdict_group"] else ""
    if report["verdict"] != TOO_FEW:
        return report["verdict"] + where
    if report["patients_needed"] is None:
        return f"too few {counted} to tell: calibration allows only the full answer"
    kind = "positive test" if "missed_positive" in report else "test"
    return f"too few {counted} to tell: about {report['patients_needed']:,} {kind} {counted}{where} would do"
