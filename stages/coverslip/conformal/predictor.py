"""Rows seen through one method: from weights to evidence, and from thresholds to answers."""

from functools import cached_property

import numpy as np

from coverslip.conformal.answers import Answers, require_truth
from coverslip.conformal.methods import Method
from coverslip.conformal.rows import BY_CLASS, Rows, coded
from coverslip.conformal.scores import Band, entry_thresholds, label_scores, without_gaps
from coverslip.conformal.threshold import EVERYONE, Evidence, Losses, Scores, Thresholds
from coverslip.core.errors import CoverslipError


class ConformalPredictor:
    """Scores and sorts once, however many re-splits or values of alpha follow."""

    def __init__(self, rows: Rows, method: Method) -> None:
        self.rows = method.view(rows)
        self.method = method

    @cached_property
    def groups(self) -> tuple[list[str], np.ndarray]:
        """The groups' names, and each row's index among them; by class, that is its label."""
        if self.method.group == BY_CLASS:
            return list(self.rows.classes), self.rows.labels
        if self.method.group is None:
            return [EVERYONE], np.zeros(len(self.rows), np.intp)
        return coded(self.rows.group(self.method.group))

    @property
    def promised_groups(self) -> tuple[list[str], np.ndarray]:
        """As `groups`, but for a pooled cut, which promises nothing to a single site."""
        return self.groups if self.method.promises_each_group else ([EVERYONE], np.zeros(len(self.rows), np.intp))

    @property
    def promised_members(self) -> dict[str, np.ndarray | slice]:
        """The rows of each group that is promised something."""
        return dict(self._members) if self.method.promises_each_group else {EVERYONE: slice(None)}

    def evidence(self, weights: np.ndarray) -> Evidence:
        """Each group's evidence. Weights [..., n] are not renormalised within a group: that would lose coverage."""
        require_truth(self.rows)
        if self.method.group not in (None, BY_CLASS, *self.rows.groups):
            raise CoverslipError(f"the calibration rows have no group '{self.method.group}'; add it or choose another")
        return {name: self._evidence(name, members, weights.take(members, axis=-1)) for name, members in self._members}

    def answers(self, thresholds: Thresholds) -> Answers:
        names, codes = self.groups
        by_group = np.moveaxis(np.array(np.broadcast_arrays(*(thresholds[name] for name in names))), 0, -1)
        if self.method.group == BY_CLASS:
            return self._sets(by_group[..., :, None])
        by_row = by_group if len(names) == 1 else by_group.take(codes, axis=-1)
        if self.method.rules_out:
            return Answers(cleared=self.rows.negative > by_row)
        if self.rows.are_masks:
            return Answers(cuts=by_row + np.zeros(len(self.rows)))
        if self.rows.probabilities is not None:
            return self._sets(by_row[..., None, :])
        lower, upper = self._band.interval(by_row)
        limits = self.rows.limits if self.method.clip else (-np.inf, np.inf)
        return Answers(lower=lower.clip(*limits), upper=upper.clip(*limits))

    def _evidence(self, group: str, members: np.ndarray, weights: np.ndarray) -> Scores | Losses:
        if self.rows.are_masks:
            return Losses(weights @ self.rows.missed[members], weights.sum(axis=-1))
        return Scores(self._sorted_scores[group], weights)

    def _sets(self, thresholds: np.ndarray) -> Answers:
        sets = self._entry <= thresholds  # [..., C, n]: NumPy is quickest with the long axis last
        if self.method.score == "ordinal" and self.method.group == BY_CLASS:  # unequal thresholds can reopen a gap
            sets = without_gaps(sets, axis=-2)
        return Answers(sets=sets.swapaxes(-1, -2))

    @cached_property
    def _members(self) -> list[tuple[str, np.ndarray]]:
        """Each group's rows, in order of score."""
        names, codes = self.groups
        order = np.lexsort([codes] if self.rows.are_masks else [self._true_scores, codes])
        ends = np.bincount(codes, minlength=len(names)).cumsum()
        return list(zip(names, np.split(order, ends)[:-1], strict=True))

    @cached_property
    def _sorted_scores(self) -> dict[str, np.ndarray]:
        return {name: self._true_scores[members] for name, members in self._members}

    @cached_property
    def _true_scores(self) -> np.ndarray:
        if self.method.rules_out:
            return self.rows.negative
        if self.rows.probabilities is None:
            return self._band.scores(self.rows.labels)
        return label_scores(self.rows, self.method)[np.arange(len(self.rows)), self.rows.labels]

    @cached_property
    def _entry(self) -> np.ndarray:
        return np.ascontiguousarray(entry_thresholds(self.rows, self.method).T)

    @cached_property
    def _band(self) -> Band:
        return Band.of(self.rows, self.method.score)
