"""What the report, the model card and the terminal say in plain words."""

from typing import Any

SYNTHETIC = "These figures come from synthetic phantoms. They show that the pipeline works, and nothing about patients."
TITLES = {"grading": "Grading", "cellularity": "Tumour cellularity", "segmentation": "Ultrasound segmentation"}
HEADLINE = {"grading": ("qwk", "accuracy"), "cellularity": ("r2", "mae", "pk"), "segmentation": ("dice", "false_mass")}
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
    "fsc": "Lowest by group",
    "ssc": "Lowest by set size",
    "single_share": "Single grade",
    "single_accuracy": "Right when single",
    "area_ratio": "Area against the mask",
}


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


def summary(task: str, models: dict[str, Any]) -> list[str]:
    """A study's tracked metrics in a few lines."""
    lines = [task + " (synthetic phantoms)" * any(metrics["synthetic"] for metrics in models.values())]
    for model, metrics in models.items():
        lines.append(f"  {model}: " + ", ".join(f"{name} {shown(metrics[name])}" for name in HEADLINE[task]))
        for method, figures in metrics.items():
            if isinstance(figures, dict):
                size = next(name for name in figures if name.startswith("mean_"))
                numbers = f"coverage {shown(figures['coverage'])}, {size} {shown(figures[size])}"
                lines.append(f"    {method:<16}{numbers}: {figures['verdict']}")
    return lines
