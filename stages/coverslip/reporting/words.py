"""What the report, the model card and the terminal say in plain words."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from coverslip.cohort.cases import ModelFacts
from coverslip.cohort.units import caveat
from coverslip.conformal import Method
from coverslip.conformal.verdict import explanation
from coverslip.evaluation.details import SIZES, preferred
from coverslip.inference.guarantees import Guarantees
from coverslip.inference.outputs import answering_for
from coverslip.reporting.glossary import label
from coverslip.tasks import Task, task_named

SYNTHETIC = (
    "These figures come from synthetic phantoms, which are images drawn by a program. "
    "They show that the pipeline works, and nothing about patients."
)
MEASURED = "This model calibrates across folds. Coverage under that rule is measured, not proved."
OUT_OF_FOLD = (
    "There is no test part, so the figures are out-of-fold and there is no verdict. "
    "`coverslip evaluate` gives one on another cohort."
)
MEAN_GRADE = "Its prediction is the mean of the grades by their probabilities, rounded, and not always the likeliest."
NOT_BETTER = "not shown to beat ignoring the image"


def shown(value: Any) -> str:
    if not isinstance(value, float):
        return "n/a" if value is None else str(value)
    return f"{value:.3f}" if value == 0 or abs(value) >= 0.001 else f"{value:.2g}"


def with_interval(value: float | None, low: float | None, high: float | None) -> str:
    return shown(value) + ("" if low is None else f" ({shown(low)} to {shown(high)})")


def significant(value: float) -> str:
    """Three digits, or all that stand before the point."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}"


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def plain_markdown(text: str) -> str:
    """A user's words, which Markdown must not take for markup."""
    return re.sub(r"([\\`*\[\]<>&|]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(text.split()))


def markdown_rows(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    top, *lines = (f"| {' | '.join(map(plain_markdown, cells))} |" for cells in (header, *rows))
    return "\n".join([top, "|---" * len(header) + "|", *lines])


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


def part_name(part: str, facts: ModelFacts) -> str:
    if part == "calibration" and facts.folds:
        return f"Training and calibration, in {facts.folds} folds"
    return "Training" if part == "train" else part.capitalize()


def promise(name: str, facts: ModelFacts, guarantees: Guarantees) -> str:
    method = guarantees.methods[name]
    alpha = guarantees.alphas[name]
    if not method.rules_out:
        return task_named(facts.task).promise.format(covered=percent(1 - alpha), missed=percent(alpha))
    disease = f"labelled {' or '.join(method.positive)}" if method.positive else "with a lesion"
    return f"At most {percent(alpha)} of new cases {disease} are cleared as negative."


def promises(facts: ModelFacts, guarantees: Guarantees) -> list[str]:
    """A sentence for each kind of answer, that of the default method first."""
    sentences = list(dict.fromkeys(promise(name, facts, guarantees) for name in guarantees.methods))
    sites = max((each.sites for each in guarantees.calibrations.values() if each.is_on_grid), default=1)
    mixture = f"Unless a method goes by site, that is over the {facts.counted} of {sites} sites together."
    return [*sentences, f"{mixture} One site may do worse."] if sites > 1 else sentences


def privacy(training: Mapping[str, Any]) -> str:
    noise = f" The noise is {training['noise']}."
    if "steps" in training:
        noise = " Each of {steps} steps drew a share of {sampling_rate:g}, under noise of {noise:g}.".format(**training)
    return (
        f"It was trained with differential privacy: epsilon {training['epsilon']:g} at delta {training['delta']:g}. "
        f"A lower epsilon protects more. The protected unit is {training['protected_unit']}. "
        f"Epsilon does not cover {training['not_covered']}.{noise}"
    )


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
    against = "" if report["beats_baseline"] else f", {NOT_BETTER}"
    return f"{coverage}, {size} {shown(report[size])}{against}: {explanation(report, counted)}"
