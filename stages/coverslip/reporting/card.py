"""The model card."""

from typing import Any

from coverslip.cohort.units import caveat
from coverslip.reporting import words
from coverslip.serving.folder import Model
from coverslip.tasks import task_named


def model_card(model: Model, metrics: dict[str, Any] | None) -> str:
    """`metrics` are the model's tracked ones, or None where this calibration has had no test part."""
    facts = model.facts
    guarantees = model.guarantees
    settings = model.settings
    networks = f"It averages {len(model.networks)} networks, each" if len(model.networks) > 1 else "The network is"
    paragraphs = [
        f"# {words.plain_markdown(model.title)} model",
        f"**{words.SYNTHETIC}**" if facts.synthetic else "",
        f"For research, not for diagnosis. {networks} `{settings.network.name}` at {settings.image.pixels} px, "
        f"and it takes {'whole slides' if facts.tiles else 'images'}.",
        "```sh\ncoverslip predict THIS_FOLDER FILES_OR_FOLDERS --out DIR\n```",
        "## Promise",
        words.plain_markdown(" ".join(words.promises(facts, guarantees))),
        f"That assumes new {facts.counted} like the {guarantees.reference.patients.sum():.0f} in calibration; it is an "
        "average, and no statement about one case. At another hospital, or where many cases are flagged as "
        "unfamiliar, run `coverslip recalibrate`.",
        words.MEASURED if facts.folds else "",
        caveat(facts.counted),
        f"Methods: {', '.join(guarantees.methods)}. The unfamiliar flag is raised on up to "
        f"{words.percent(guarantees.reference.level)} of familiar cases.",
        "\n".join(f"- Forfeited: {cost}" for cost in words.forfeits(facts, guarantees.methods.values())),
        "## How it did",
        _tested(model, metrics),
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _tested(model: Model, metrics: dict[str, Any] | None) -> str:
    if not metrics:
        return "This model was recalibrated, and the new calibration has not been checked on a test part."
    lines = words.model_summary("this model", task_named(model.facts.task), metrics)
    return "\n".join(f"    {line}" for line in "\n".join(lines).splitlines())
