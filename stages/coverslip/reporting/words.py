"""What the report, the model card and the terminal say in plain words."""

from typing import Any

from coverslip.cohort.unit_words import caveat
from coverslip.conformal.verdict import explanation

SYNTHETIC = "These figures come from synthetic phantoms. They show that the pipeline works, and nothing about patients."
TITLES = {"grading": "Grading", "cellularity": "Tumour cellularity", "segmentation": "Ultrasound segmentation"}
HEADLINE = {
    "grading": ("qwk", "accuracy"),
    "cellularity": ("r2", "mae", "pk"),
    "segmentation": ("dice", "missed_lesions", "false_mass"),
}
LABELS = {
    "qwk": "QWK",
    "val_qwk": "Validation QWK",
    "r2": "R²",
    "val_r2": "Validation R²",
    "mae": "MAE",
    "mse": "MSE",
    "pk": "PK",
    "val_dice": "Validation Dice",
    "pooled_dice": "Pooled Dice",
    "iou": "IoU",
    "two_class_iou": "Two-class IoU",
    "false_mass_lesion_free": "False mass, no lesion",
    "missed_lesions": "Lesions missed",
    "missed_mass": "Missed mass, as published",
    "lowest_coverage": "Lowest by group",
    "fsc": "FSC, as published",
    "ssc": "Lowest by set size",
    "single_share": "Single grade",
    "single_accuracy": "Right when single",
    "area_ratio": "Area against the mask",
}
METHOD_COLUMNS = (
    *("coverage", "miss_rate", "mean_size", "mean_width", "mean_area", "lowest_coverage", "fsc", "ssc"),
    *("single_share", "single_accuracy", "area_ratio", "false_mass"),
)


def label(metric: str) -> str:
    return LABELS.get(metric, metric.replace("_", " ").capitalize())


def shown(value: Any) -> str:
    return "n/a" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def promise(task: str, alpha: float) -> str:
    return {
        "grading": f"The set of grades holds the true grade for {percent(1 - alpha)} of new cases.",
        "cellularity": f"The interval holds the true score for {percent(1 - alpha)} of a new patient's patches, "
        "on average.",
        "segmentation": f"The safe mask misses at most {percent(alpha)} of an image's lesion area, on average. "
        "Images with no lesion are outside this promise.",
    }[task]


def forfeits(facts: dict[str, Any], of_methods: list[str]) -> list[str]:
    """The guarantees that a recipe gives up."""
    costs = {
        "The split is by image, so one patient can be in several parts and a patient's images count as independent. "
        "Nothing is promised for a new patient.": not facts["by_patient"],
        "The validation part both chose the model and calibrates it, so coverage can fall short of the promise.": (
            facts["calibrates_on"] == "validation"
        ),
    }
    return [cost for cost, paid in costs.items() if paid] + list(dict.fromkeys(of_methods))


def worth(main: str, metrics: dict[str, Any]) -> str:
    """How a model's main metric compares with the baseline's."""
    low, high = metrics["gain_low"], metrics["gain_high"]
    reading = "better" if low is not None and low > 0 else "not shown to be better"
    return (
        f"{reading} than ignoring the image, which gives {label(main)} {shown(metrics[f'baseline_{main}'])} "
        f"(a gain of {shown(low)} to {shown(high)})"
    )


def summary(task: str, models: dict[str, Any]) -> list[str]:
    """A study's tracked metrics in a few lines."""
    first = next(iter(models.values()))
    lines = [task + (" (synthetic phantoms)" if first["synthetic"] else "")]
    for model, metrics in models.items():
        lines.append(f"  {model}: " + ", ".join(f"{name} {shown(metrics[name])}" for name in HEADLINE[task]))
        lines.append(f"    {worth(HEADLINE[task][0], metrics)}")
        methods = {name: figures for name, figures in metrics.items() if isinstance(figures, dict)}
        lines += [f"    {name:<16}{_method_line(figures, metrics['counted'])}" for name, figures in methods.items()]
    return lines + [f"  {line}" for line in [caveat(first["counted"])] if line]


def _method_line(figures: dict[str, Any], counted: str) -> str:
    size = next(name for name in figures if name.startswith("mean_"))
    coverage = "coverage {} ({} to {})".format(*(shown(figures[f"coverage{end}"]) for end in ("", "_low", "_high")))
    against = "" if figures["beats_baseline"] else ", not shown to beat ignoring the image"
    return f"{coverage}, {size} {shown(figures[size])}{against}: {explanation(figures, counted)}"
