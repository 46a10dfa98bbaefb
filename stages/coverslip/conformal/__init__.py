"""Sets, intervals and safe masks with a guarantee, and the audit of that guarantee: NumPy in, NumPy out."""

from coverslip.conformal.answers import Answers
from coverslip.conformal.auditing import audit, rehearse, sweep
from coverslip.conformal.calibration import Calibration, calibrate
from coverslip.conformal.familiarity import Moments, Reference, distances
from coverslip.conformal.masks import CUTS, mask_curves
from coverslip.conformal.methods import METHODS, Method
from coverslip.conformal.rows import Rows
from coverslip.conformal.scores import label_scores
from coverslip.conformal.threshold import patients_needed

__all__ = [
    "CUTS",
    "METHODS",
    "Answers",
    "Calibration",
    "Method",
    "Moments",
    "Reference",
    "Rows",
    "audit",
    "calibrate",
    "distances",
    "label_scores",
    "mask_curves",
    "patients_needed",
    "rehearse",
    "sweep",
]
