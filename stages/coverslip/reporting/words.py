"""What the report, the model card and the terminal say in plain words."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from coverslip.cohort.cases import ModelFacts
from coverslip.cohort.units import caveat
from coverslip.conformal import Method
from coverslip.conformal.verdict import explanation
from coverslip.evaluation.details import SIZES, preferred
from coverslip.inference.guarantees import Guarantees
from coverslip.inference.outputs import answering_for
from coverslip.tasks import Task, task_named

SYNTHETIC = "These figures come from synthetic phantoms. They show that the pipeline works, and nothing about patients."
MEASURED = "This model calibrates across folds. Coverage under that rule is measured, not proved."
OUT_OF_FOLD = (
    "There is no test part, so the figures are out-of-fold and there is no verdict. "
    "`coverslip evaluate` gives one on another cohort."
)
LABELS = {
    **{name: name.upper() for name in ("auc", "mae", "mse", "pk", "qwk")},
    "r2": "R²",
    "pooled_dice": "Pooled Dice",
    "iou": "IoU",
    "two_class_iou": "Two-class IoU",
    "false_mass_lesion_free": "False mass, no lesion",
    "missed_lesions": "Lesions missed",
    "missed_mass": "Missed mass, as published",
    "lowest_coverage": "Lowest by group",
    "fsc": "FSC, as published",
    "ssc": "Lowest by set size",
    "single_share": "Single answer",
    "single_accuracy": "Right when single",
    "area_ratio": "Area against the mask",
    "missed_positive": "Positives cleared",
    "cleared_negative": "Negatives cleared",
}


def label(metric: str) -> str:
    if metric.startswith("val_"):
        return f"Validation {label(metric.removeprefix('val_'))}"
    return LABELS.get(metric, metric.replace("_", " ").capitalize())


def shown(value: Any) -> str:
    if not isinstance(value, float):
        return "n/a" if value is None else str(value)
    return f"{value:.3f}" if value == 0 or abs(value) >= 0.001 else f"{value:.2g}"


def significant(value: float) -> str:
    """Three digits, or all that stand before the point."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}"


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def plain_markdown(text: str) -> str:
    """A user's words, which Markdown must not take for markup."""
    return re.sub(r"([\\`*\[\]<>&|]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(text.split()))


def promised_to(method: Method, facts: ModelFacts) -> str:
    return f"positive {facts.counted}" if method.rules_out else answering_for(facts).promised_to.format(facts.counted)


def size_of(report: Mapping[str, Any]) -> str:
    """The name of the figure that says how large a method's answers are."""
    return next(name for name in SIZES if name in report)


def size_in_words(size: float | None, method: Method, facts: ModelFacts) -> str:
    if size is None:
        return "answers of no bounded size"
    if method.rules_out:
        return f"{percent(size)} of the negative cases cleared"
    return task_named(facts.task).size.format(
        size=f"{significant(size)} {facts.label_unit}".strip(), share=percent(size)
    )


def promises(facts: ModelFacts, guarantees: Guarantees) -> list[str]:
    """A sentence for each kind of answer, that of the default method first."""

    def promise(method: Method, alpha: float) -> str:
        if not method.rules_out:
            return task_named(facts.task).promise.format(covered=percent(1 - alpha), missed=percent(alpha))
        disease = f"labelled {' or '.join(method.positive)}" if method.positive else "with a lesion"
        return f"At most {percent(alpha)} of new cases {disease} are cleared as negative."

    sentences = (promise(method, guarantees.alphas[name]) for name, method in guarantees.methods.items())
    return list(dict.fromkeys(sentences))


def forfeits(facts: ModelFacts, methods: Iterable[Method]) -> list[str]:
    """The guarantees that a recipe gives up."""
    costs = []
    if not facts.by_patient:
        costs.append(
            "The split is by image, so one patient can be in several parts and a patient's images count as "
            "independent. Nothing is promised for a new patient."
        )
    if facts.calibrates_on == "validation":
        costs.append(
            "The validation part both chose the model and calibrates it, so coverage can fall short of the promise."
        )
    return list(dict.fromkeys(costs + [cost for method in methods for cost in method.forfeits]))


def worth(main: str, metrics: Mapping[str, Any]) -> str:
    """How a model's main metric compares with the baseline's."""
    low, high = metrics["gain_low"], metrics["gain_high"]
    reading = "better" if low is not None and low > 0 else "not shown to be better"
    return (
        f"{reading} than ignoring the image, which gives {label(main)} {shown(metrics[f'baseline_{main}'])} "
        f"(a gain of {shown(low)} to {shown(high)})"
    )


def summary(study: str, task: Task, models: dict[str, Any]) -> list[str]:
    """A study's tracked metrics in a few lines."""
    first = next(iter(models.values()))
    lines = [f"{study} (synthetic phantoms)" if first["synthetic"] else study]
    best = preferred(task, models)
    for model in sorted(models, key=lambda model: model != best):
        name = f"{model}, which validation prefers" if model == best and len(models) > 1 else model
        lines += [f"  {line}" for line in model_summary(name, task, models[model])]
    if warning := caveat(first["counted"]):
        lines.append(f"  {warning}")
    return lines


def model_summary(model: str, task: Task, metrics: dict[str, Any]) -> list[str]:
    headline = ", ".join(f"{name} {shown(metrics[name])}" for name in task.headline)
    methods = {name: report for name, report in metrics.items() if isinstance(report, dict)}
    validation = f"val_{task.main}"
    if next(iter(methods.values()))["verdict"] is None:
        headline = f"out of fold, {headline}"
    elif validation in metrics:
        headline = f"{validation} {shown(metrics[validation])}; on the test part, {headline}"
    return [
        f"{model}: {headline}",
        f"  {worth(task.main, metrics)}",
        *(f"  {name:<15} {_method_line(report, metrics['counted'])}" for name, report in methods.items()),
    ]


def _method_line(report: dict[str, Any], counted: str) -> str:
    size = size_of(report)
    coverage = "coverage {} ({} to {})".format(*(shown(report[f"coverage{end}"]) for end in ("", "_low", "_high")))
    against = "" if report["beats_baseline"] else ", not shown to beat ignoring the image"
    return f"{coverage}, {size} {shown(report[size])}{against}: {explanation(report, counted)}"
