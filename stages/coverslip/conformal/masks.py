"""A mask's misses and area at every cut of one fixed grid, so that curves add up within a site and across sites."""

import numpy as np

from coverslip.core.errors import CoverslipError

STEP = 1 / 8  # a power of two, so that dividing by it is exact
DEEPEST = -30

CUTS = np.append(np.arange(0, DEEPEST - STEP, -STEP), -np.inf)
"""A mask is `logits > cut`. The first cut gives the ordinary mask, which every other contains; the last, the image."""


def mask_curves(logits: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From logits and truth [H, W]: the share of the lesion missed, and of the image masked, at each cut [G]."""
    if logits.shape != truth.shape:
        raise CoverslipError(f"the logits have shape {logits.shape}, but the true mask has shape {truth.shape}")
    if np.isnan(logits).any():
        raise CoverslipError("the logits hold NaN; check the network that made them")
    first_cut = np.floor(logits.clip(DEEPEST, STEP) / -STEP).astype(np.intp) + 1

    def pixels_inside(first_cuts: np.ndarray) -> np.ndarray:
        return np.bincount(first_cuts.ravel(), minlength=len(CUTS)).cumsum()

    found = pixels_inside(first_cut[truth.astype(bool, copy=False)])
    return (found[-1] - found) / max(found[-1], 1), pixels_inside(first_cut) / logits.size


def at_cuts(curves: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Each curve [n, G] read at its own cut [..., n]."""
    return curves[np.arange(len(curves)), np.searchsorted(-CUTS, -cuts)]
