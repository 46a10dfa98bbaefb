"""Every metric and method, in a plain sentence."""

from typing import NamedTuple

from coverslip.conformal import Method
from coverslip.conformal.rows import BY_CLASS

HIGHER = "Higher is better."
LOWER = "Lower is better."
REACH = "It should come near the promise, or exceed it."


class Term(NamedTuple):
    label: str
    meaning: str = ""
    better: str = ""

    @property
    def explained(self) -> str:
        return f"{self.meaning} {self.better}".strip()


OF_A_MODEL = {
    "auc": Term("AUC", "The chance that a positive case is ranked above a negative one. Guessing gives 0.5.", HIGHER),
    "balanced_accuracy": Term("Balanced accuracy", "The share of each class that is found, averaged.", HIGHER),
    "sensitivity": Term("Sensitivity", "The share of positive cases that are called positive.", HIGHER),
    "specificity": Term("Specificity", "The share of negative cases that are called negative.", HIGHER),
    "accuracy": Term("Accuracy", "The share of cases, or for masks of pixels, that are predicted rightly.", HIGHER),
    "brier": Term("Brier score", "The squared error of the probabilities.", LOWER),
    "qwk": Term(
        "QWK",
        "Quadratically weighted kappa: agreement with the true grade, in which far misses count most. "
        "Chance gives 0, and full agreement 1.",
        HIGHER,
    ),
    "qwk_of_mean": Term("QWK of the mean grade", "QWK where the prediction is the rounded mean grade.", HIGHER),
    "r2": Term("R²", "The share of the scores' variation that is explained. Giving everyone the mean gives 0.", HIGHER),
    "mae": Term("MAE", "Mean absolute error: how far a prediction lies from the true score, on average.", LOWER),
    "mse": Term("MSE", "Mean squared error, in which large errors count most.", LOWER),
    "pk": Term("PK", "The share of pairs of cases that are put in the right order. Guessing gives 0.5.", HIGHER),
    "dice": Term("Dice", "How well the mask overlaps the true one, from 0 to 1, over images with a lesion.", HIGHER),
    "resized_dice": Term("Dice, resized", "Dice at the size at which the network sees an image.", HIGHER),
    "pooled_dice": Term("Pooled Dice", "Dice over all pixels together, so that large lesions count most.", HIGHER),
    "iou": Term("IoU", "The pixels in both the mask and the true one, as a share of those in either.", HIGHER),
    "two_class_iou": Term("Two-class IoU", "The mean of the IoU of lesions and that of the background.", HIGHER),
    "recall": Term("Lesion pixels found", "The share of all lesion pixels that lie in the mask.", HIGHER),
    "missed_lesions": Term("Lesions missed", "The share of lesions of which the mask holds under a tenth.", LOWER),
    "missed_mass": Term(
        "Images with a missed lesion", "Their share of all images, those without a lesion included.", LOWER
    ),
    "false_mass": Term(
        "False mass in the mask",
        "The share of images whose mask has a mass that is no lesion, or that spills far beside one.",
        LOWER,
    ),
    "false_mass_lesion_free": Term(
        "False mass where there is no lesion", "The share of lesion-free images on which a mask is drawn.", LOWER
    ),
    "unfamiliar": Term(
        "Flagged as unfamiliar",
        "The share of cases that look unlike the training data. Some are flagged by chance; many mean a shift.",
        LOWER,
    ),
}

OF_A_METHOD = {
    "coverage": Term(
        "Coverage",
        "How often the answer held the truth. For a safe mask it is the share of the lesion inside, and for ruling "
        "out the share of positives that were not cleared.",
        REACH,
    ),
    "miss_rate": Term("Lesion area missed", "The share of a lesion that lies outside the safe mask.", LOWER),
    "missed_positive": Term("Positives cleared", "The share of positives that were wrongly cleared.", LOWER),
    "cleared_negative": Term("Negatives cleared", "The share of negatives that were rightly cleared.", HIGHER),
    "mean_size": Term("Mean set size", "How many labels an answer holds, on average.", LOWER),
    "mean_width": Term("Mean width", "How wide an interval is, on average.", LOWER),
    "mean_area": Term("Safe mask's area", "The share of an image that the safe mask takes up.", LOWER),
    "lowest_coverage": Term(
        "Lowest coverage in a group",
        "The worst among sites, levels of blur, and true classes or ranges of the score. Small groups vary by chance.",
        HIGHER,
    ),
    "fsc": Term(
        "Lowest coverage, labels aside",
        "The same without the groups of true labels. Papers call it feature-stratified coverage (FSC).",
        HIGHER,
    ),
    "ssc": Term(
        "Lowest coverage by set size",
        "The worst among sets of 1, 2, 3 and more labels. Papers call it size-stratified coverage (SSC).",
        HIGHER,
    ),
    "single_share": Term("Single answers", "The share of sets that hold just one label.", HIGHER),
    "single_accuracy": Term("Right when single", "How often that one label is the true one.", HIGHER),
    "area_ratio": Term("Safe mask against mask", "How many times larger the safe mask is than the mask.", LOWER),
    "false_mass": Term(
        "False mass in the safe mask",
        "The share of images whose safe mask has a mass that is no lesion, or that spills far beside one.",
        LOWER,
    ),
}

SCORES = {
    "aps": "Adds labels from the likeliest down, until their probabilities add up to enough.",
    "aps_randomised": "Adds labels from the likeliest down, and lets a draw decide on the last one.",
    "aps_inclusive": "Adds labels from the likeliest down, and always keeps the one that crosses the threshold.",
    "ordinal": "Grows a run of neighbouring grades around the likeliest, so that it never skips one.",
    "cqr": "Starts from the network's own low and high estimates, so that harder cases get wider intervals.",
    "cqr_floored": "Starts from the network's own low and high estimates, and only ever widens them.",
    "risk": "Widens the mask into a safe mask, until little enough of a lesion lies outside it.",
    "rule_out": "Clears a case as negative only where disease is unlikely enough.",
}


def term(metric: str) -> Term:
    """Of a model. One that a new task brings is shown by its name."""
    if metric.startswith("val_"):
        tested = term(metric.removeprefix("val_"))
        meaning = "The same on the validation part, which is there to choose between models."
        return Term(f"{tested.label} on validation", meaning, tested.better)
    return OF_A_MODEL.get(metric, Term(metric.replace("_", " ").capitalize()))


def method_term(metric: str) -> Term:
    return OF_A_METHOD.get(metric) or term(metric)


def label(metric: str) -> str:
    return term(metric).label


def method_in_words(method: Method, has_classes: bool) -> str:
    plain = "Keeps every label that is likely enough." if has_classes else "Puts one margin around every prediction."
    how = SCORES.get(method.score, plain)
    if not method.group:
        return how
    group = {BY_CLASS: "true label", "blur": "level of blur"}.get(method.group, method.group)
    if method.pooled_cut:
        return f"{how} The promise is for every {group} taken together, and a single {group} may do worse."
    return f"{how} The promise is made for each {group} separately."
