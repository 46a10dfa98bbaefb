"""The model card."""

from typing import Any

from coverslip.cohort.unit_words import caveat, counted
from coverslip.inference.folder import Model
from coverslip.reporting import words


def model_card(model: Model, metrics: dict[str, Any] | None) -> str:
    """`metrics` are the model's tracked ones, or None where this calibration has had no test part."""
    facts, guarantees, task = model.facts, model.guarantees, model.facts["task"]
    network, pixels = model.network["settings"]["network"]["name"], model.network["settings"]["image"]["pixels"]
    given_up = words.forfeits(facts, [cost for method in guarantees.methods.values() for cost in method.forfeits])
    tested = ["This model was recalibrated, and the new calibration has not been checked on a test part."]
    if metrics:
        tested = ["```", *words.summary(task, {"this model": metrics})[1:], "```"]
    noun = counted(facts["unit"])
    paragraphs = [
        f"# {words.TITLES[task]} model",
        f"**{words.SYNTHETIC}**" * facts["synthetic"],
        f"For research, not for diagnosis. The network is `{network}` at {pixels} px, and it takes "
        f"{'whole slides' if facts.get('tiles') else 'images'}.",
        "```sh\ncoverslip predict THIS_FOLDER FILES_OR_FOLDERS --out DIR\n```",
        "## Promise",
        f"{words.promise(task, guarantees.alpha)} That assumes new {noun} like the "
        f"{guarantees.reference.patients.sum():.0f} in calibration; it is an average, and no statement about one case. "
        "At another hospital, or where many cases are flagged as unfamiliar, run `coverslip recalibrate`.",
        caveat(noun),
        f"Methods: {', '.join(guarantees.methods)}. The unfamiliar flag is raised on up to "
        f"{words.percent(guarantees.reference.level)} of familiar cases.",
        "\n".join(f"- Forfeited: {cost}" for cost in given_up),
        "## On the test part",
        "\n".join(tested),
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"
