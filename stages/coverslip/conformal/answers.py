"""Sets, intervals or safe masks, and how they compare with the truth."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from coverslip.conformal.masks import at_cuts
from coverslip.conformal.rows import Column, Rows
from coverslip.core.errors import CoverslipError


@dataclass(frozen=True, kw_only=True, eq=False)
class Answers:
    """One kind of answer for each row; the other kinds are None. Re-splits add a leading batch axis."""

    sets: Column = None  # [n, C], bool
    lower: Column = None  # [n]
    upper: Column = None  # [n]
    cuts: Column = None  # [n]: the safe mask is `logits > cut`
    cleared: Column = None  # [n], bool: the case is called negative
    reasons: Column = None  # [n]: why an answer could rule nothing out, and otherwise ""

    def covered(self, rows: Rows) -> np.ndarray:
        """1 where the answer holds the label and 0 where not; for masks, the share of the lesion that is inside.

        Ruling out promises nothing about negative cases, and covers a positive one by not clearing it.
        """
        require_truth(rows)
        if self.cleared is not None:
            return 1.0 - self.cleared
        if self.sets is not None:
            by_class = self.sets.swapaxes(-1, -2)  # as they lie in memory, where one flat look-up is quickest
            cells = by_class.reshape(*by_class.shape[:-2], -1)
            return cells.take(rows.labels * len(rows) + np.arange(len(rows)), axis=-1).astype(float)
        if self.cuts is not None:
            return 1 - at_cuts(rows.missed, self.cuts)
        return ((self.lower <= rows.labels) & (rows.labels <= self.upper)).astype(float)

    def sizes(self, rows: Rows) -> np.ndarray:
        """The number of labels, the width, the share of the image, or whether the case is cleared."""
        if self.cleared is not None:
            return self.cleared.astype(float)
        if self.sets is not None:
            # Bytes add up several times faster than booleans do.
            return self.sets.view(np.uint8).sum(axis=-1, dtype=np.min_scalar_type(self.sets.shape[-1])).astype(np.int32)
        if self.cuts is None:
            return self.upper - self.lower
        if rows.area is None:
            raise CoverslipError("the rows have no area curves; make them with mask_curves")
        return at_cuts(rows.area, self.cuts)


def cleared_among(answers: Iterable[Answers], count: int) -> np.ndarray:
    """By the first of those answers that rules out. With none, no case is cleared."""
    return next((each.cleared for each in answers if each.cleared is not None), np.zeros(count, bool))


def require_truth(rows: Rows) -> None:
    if rows.labels is None or (rows.are_masks and rows.missed is None):
        raise CoverslipError("calibrating and auditing need the truth: give labels, and for masks `missed` too")
