"""The report's first screen: one model, one method, and what a reader must know before trusting them."""

from collections.abc import Mapping
from typing import Any

from coverslip.conformal.verdict import BROKEN, KEPT, TOO_FEW, explanation
from coverslip.evaluation.details import MethodDetails
from coverslip.reporting import words
from coverslip.reporting.glossary import label
from coverslip.reporting.results import Results


def tone(report: MethodDetails) -> str:
    """Green is for a promise that was kept with answers worth having."""
    if report["verdict"] == BROKEN:
        return "broken"
    return "kept" if report["verdict"] == KEPT and report["beats_baseline"] else "unsure"


def _coverage(figures: Mapping[str, Any]) -> str:
    coverage, low, high = (words.percent(figures[key]) for key in ("coverage", "coverage_low", "coverage_high"))
    return f"{coverage} (between {low} and {high})"


class Opening:
    """For the model that validation prefers, with its default method. The test figures choose neither."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self.facts = results.cohort.facts
        self.model = results.featured
        self.name = self.model.default_method
        self.method = self.model.guarantees.methods[self.name]
        self.report: Any = self.model.details["methods"][self.name]

    @property
    def tone(self) -> str:
        own = tone(self.report)
        return "unsure" if own == "kept" and self._others_broken() else own

    @property
    def headline(self) -> str:
        report = self.report
        if report["verdict"] == BROKEN:
            return f"The promise was {explanation(report)}."
        if report["verdict"] is None:
            text = "There is no verdict, because there is no test part."
        elif report["verdict"] != KEPT:
            text = f"There are too few {self.facts.counted} to tell whether the promise was kept."
        else:
            text = f"The promise was kept{', but another was broken' if self._others_broken() else ''}."
        if not report["beats_baseline"]:
            text += " The answers are not shown to be better than ignoring the image."
        return text

    @property
    def paragraphs(self) -> dict[str, str]:
        """By their opening words."""
        paragraphs = {"Model and method": self._choice(), "The promise": self._promise()}
        if self.report["coverage"] is not None:
            paragraphs |= {"What happened": self._outcome(), "What the answers are worth": self._worth()}
        paragraphs["Take care"] = " ".join(filter(None, [self._weakest_group(), self._others_broken()]))
        return {opening: text for opening, text in paragraphs.items() if text}

    def _choice(self) -> str:
        preferred = ", which validation prefers," if len(self.results.models) > 1 else ""
        return f"This is about the model {self.model.name}{preferred} with its default method, {self.name}."

    def _promise(self) -> str:
        guarantees = self.model.guarantees
        promise = words.promise(self.name, self.facts, guarantees)
        if not guarantees.delta:
            return promise
        return f"{promise} It holds for {words.percent(1 - guarantees.delta)} of the cohorts that might calibrate it."

    def _outcome(self) -> str:
        report = self.report
        facts = self.facts
        promised = words.percent(1 - self.model.guarantees.alphas[self.name])
        judged = report["patients"]["test"]
        part = "out-of-fold" if facts.out_of_fold else "test"
        where = (
            f" from {', '.join(facts.held_out)}, which took no part in training or calibration"
            if facts.held_out
            else ""
        )
        sentences = [
            f"On {judged:,} {part} {words.promised_to(self.method, facts)}{where}, "
            f"coverage was {_coverage(report)}, where {promised} was promised."
        ]
        cases = self.model.outputs.part("test")
        tested = cases["unit"].nunique()
        if tested > judged:
            sentences.append(f"The promise is not about the other {tested - judged:,} of the {tested:,} tested.")
        if len(cases) > tested:
            sentences.append(f"The {tested:,} {facts.counted} count equally, and have {len(cases):,} cases in all.")
        if report["verdict"] == TOO_FEW:
            sentences.append(f"There are {explanation(report, facts.counted)}.")
        return " ".join(sentences)

    def _worth(self) -> str:
        details = self.model.details
        main = self.results.task.main
        sizes = (self.report[words.size_of(self.report)], self.report["baseline_size"])
        own, baseline = (words.size_in_words(size, self.method, self.facts) for size in sizes)
        value = words.with_interval(details["metrics"][main], *details["intervals"][main])
        return (
            f"On average there are {own}; ignoring the image would give {baseline}. "
            f"The network's {label(main)} is {value}. That is {words.worth(main, details['baseline'])}."
        )

    def _weakest_group(self) -> str:
        """A group that the promise does not speak of can be served far worse than the average."""
        promised = 1 - self.model.guarantees.alphas[self.name]
        short = {
            f"{grouping} '{name}'": figures
            for grouping, by_name in self.report["by_group"].items()
            for name, figures in by_name.items()
            if len(by_name) > 1 and figures["coverage"] < promised
        }
        if not short:
            return ""
        name = min(short, key=lambda name: short[name]["coverage_high"])  # the shortfall least likely to be chance
        tested = f"{short[name]['patients']:,} {self.facts.counted}"
        return f"In {name}, coverage was only {_coverage(short[name])}, on {tested}."

    def _others_broken(self) -> str:
        broken = [
            f"{model.name} with {name}" + (f", in {report['verdict_group']}" if report["verdict_group"] else "")
            for model in self.results.models
            for name, report in model.details["methods"].items()
            if report["verdict"] == BROKEN and report is not self.report
        ]
        return f"Another promise was broken: that of {'; '.join(broken)}." if broken else ""
