"""A method is a score and, optionally, the groups that each get a threshold of their own."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from coverslip.conformal.rows import BY_CLASS, Rows
from coverslip.core.errors import CoverslipError

Score = Literal["icp", "aps", "aps_randomised", "aps_inclusive", "ordinal", "cqr", "cqr_floored", "risk", "rule_out"]

NEEDS: dict[Score, str] = {
    "icp": "class probabilities, a prediction or quantiles",
    "aps": "class probabilities",
    "aps_randomised": "class probabilities",
    "aps_inclusive": "class probabilities",
    "ordinal": "class probabilities",
    "cqr": "quantiles",
    "cqr_floored": "quantiles",
    "risk": "mask curves",
    "rule_out": "class probabilities, or the probability of no lesion",
}
SET_SCORES = ("icp", "aps", "aps_randomised", "aps_inclusive", "ordinal")
INTERVAL_SCORES = ("icp", "cqr", "cqr_floored")


@dataclass(frozen=True)
class Method:
    score: Score
    group: str | None = None  # a key of `Rows.groups`, or "class" for the label
    pooled_cut: bool = False  # masks: one cut for the mixture of the groups, from each group's sums alone
    percentile: bool = False  # as published: a plain percentile in place of the exact rank
    pool_small_groups: bool = False  # as published: a small or unseen group borrows everyone's threshold
    clip: bool = True  # keep intervals within the limits of the label
    positive: tuple[str, ...] = ()  # rule_out: the classes that mean disease

    def __post_init__(self) -> None:
        object.__setattr__(self, "positive", tuple(map(str, self.positive)))
        masks = self.score == "risk"
        mistakes = {
            f"unknown score '{self.score}'; choose from {', '.join(get_args(Score))}": self.score not in NEEDS,
            "group is empty; name one or leave it out": self.group == "",
            f"the score {self.score} has no classes to group by": (
                self.group == BY_CLASS and self.score not in SET_SCORES
            ),
            "pooled_cut needs the score risk and a group to pool": self.pooled_cut and not (masks and self.group),
            "percentile and pool_small_groups do not apply to masks": (
                masks and (self.percentile or self.pool_small_groups)
            ),
            "pool_small_groups needs a group": self.pool_small_groups and not self.group,
            "positive applies only to rule_out": bool(self.positive) and not self.rules_out,
            "clip applies only to intervals": not self.clip and self.score not in INTERVAL_SCORES,
        }
        for mistake, made in mistakes.items():
            if made:
                raise CoverslipError(mistake)

    @property
    def forfeits(self) -> list[str]:
        """What the published shortcuts give up, in plain words."""
        costs = {
            "The threshold is a plain percentile of rows, not the exact rank among patients, "
            "so coverage can fall short of the promise.": self.percentile,
            "A small or unseen group borrows everyone's threshold, "
            "so nothing is promised for that group.": self.pool_small_groups,
            "Intervals are not clipped, so they can hold impossible values.": not self.clip,
        }
        return [cost for cost, paid in costs.items() if paid]

    @property
    def takes_a_shortcut(self) -> bool:
        return self.percentile or self.pool_small_groups

    @property
    def needs_group(self) -> bool:
        """Whether a new case must say which group it is in."""
        return self.promises_each_group and self.group != BY_CLASS

    @property
    def rules_out(self) -> bool:
        return self.score == "rule_out"

    def view(self, rows: Rows) -> Rows:
        """The rows as this method sees them. Ruling out asks only whether each case is positive."""
        self.require_fit(rows)
        if not self.rules_out or rows.are_screened:
            return rows
        known = {name: getattr(rows, name) for name in ("patients", "groups", "folds", "by_fold")}
        if rows.probabilities is None:
            return Rows(negative=rows.negative, labels=rows.labels, **known)
        if not set() < set(self.positive) < set(rows.classes):
            raise CoverslipError(
                f"rule_out needs some, but not all, of the classes {rows.classes} to be named positive"
            )
        positive = np.isin(rows.classes, self.positive)
        negative = rows.probabilities[:, ~positive].sum(axis=1)
        labels = None if rows.labels is None else positive[rows.labels]
        return Rows(negative=negative, labels=labels, **known)

    @property
    def promises_each_group(self) -> bool:
        return self.group is not None and not self.pooled_cut

    def group_name(self, group: str) -> str:
        """A promised group in words, or nothing where the promise is to everyone."""
        return f"{self.group} '{group}'" if self.promises_each_group else ""

    def fits(self, rows: Rows) -> bool:
        """Whether `rows` hold the outputs that this method needs."""
        if self.rules_out:
            return rows.probabilities is not None or rows.negative is not None
        if rows.are_masks or rows.are_screened:
            return rows.are_masks and self.score == "risk"
        if rows.probabilities is not None:
            return self.score in SET_SCORES
        if self.score == "icp":
            return self.group != BY_CLASS
        return self.score in INTERVAL_SCORES and rows.quantile_low is not None

    def require_fit(self, rows: Rows) -> None:
        if not self.fits(rows):
            needs = "class probabilities" if self.group == BY_CLASS else NEEDS[self.score]
            name = f"{self.score} by {self.group}" if self.group else self.score
            raise CoverslipError(f"the method {name} works on {needs}; give those, or choose another method")


METHODS = {
    "icp": Method("icp"),
    "aps": Method("aps"),
    "aps_randomised": Method("aps_randomised"),
    "aps_inclusive": Method("aps_inclusive"),
    "ordinal": Method("ordinal"),
    "mondrian_site": Method("icp", "site"),
    "mondrian_blur": Method("icp", "blur"),
    "mondrian_class": Method("icp", BY_CLASS),
    "cqr": Method("cqr"),
    "risk_site": Method("risk", "site"),
    "risk_federated": Method("risk", "site", pooled_cut=True),
    "rule_out": Method("rule_out"),
}
