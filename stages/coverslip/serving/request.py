"""Which guarantee new cases are to be answered under. It is checked before any network is built."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Self

from coverslip.conformal import Calibration, Method
from coverslip.core.errors import CoverslipError
from coverslip.formats.names import folded
from coverslip.inference.guarantees import Guarantees
from coverslip.inference.outputs import answering_for
from coverslip.serving.folder import Model


@dataclass(frozen=True)
class Request:
    guarantees: Guarantees  # at the error rate asked for
    method: str
    groups: dict[str, str]  # the site, and any other group that all the cases share

    @classmethod
    def of(
        cls,
        model: Model,
        method: str | None = None,
        alpha: float | None = None,
        site: str | None = None,
        group: str | None = None,
        positive: Collection[str] = (),
    ) -> Self:
        guarantees = model.guarantees
        name = _method_name(guarantees.methods, method or (_ruling_out(model, positive) if positive else None), site)
        if alpha is not None:
            guarantees = guarantees.with_alpha(name, alpha)
        guarantees.thresholds(name)  # refuses a bad alpha
        return cls(guarantees, name, _groups(name, guarantees, site, group))

    @property
    def alpha(self) -> float:
        return self.guarantees.alphas[self.method]

    @property
    def rule_out(self) -> str | None:
        """The method, if the model has one, that adds whether each case is cleared to another method's answer."""
        methods = self.guarantees.methods
        usable = (name for name, method in methods.items() if method.rules_out and method.group in (None, *self.groups))
        return None if methods[self.method].rules_out else next(usable, None)


def _ruling_out(model: Model, positive: Collection[str]) -> str:
    wanted = tuple(answering_for(model.facts).positive(list(positive)))
    for name, method in model.guarantees.methods.items():
        if method.rules_out and method.positive == wanted:
            return name
    raise CoverslipError(f"this model has no rule_out for {', '.join(positive)}; see conformal.positive")


def _method_name(methods: dict[str, Method], chosen: str | None, site: str | None) -> str:
    if chosen and chosen not in methods:
        raise CoverslipError(f"this model has no method {chosen}; choose from {', '.join(methods)}")
    by_site = [name for name, method in methods.items() if site and method.needs_group and method.group == "site"]
    needing_none = [name for name, method in methods.items() if not method.needs_group or method.group == "blur"]
    return chosen or [*by_site, *needing_none, *methods][0]


def _groups(name: str, guarantees: Guarantees, site: str | None, group: str | None) -> dict[str, str]:
    method = guarantees.methods[name]
    column = str(method.group)
    by_own_column = method.needs_group and column not in ("site", "blur")
    if group and not by_own_column:
        raise CoverslipError(f"--group does not apply to the method {name}; name one that it does with --method")
    groups = {}
    if site:
        groups["site"] = _calibrated_group("site", site, guarantees.calibrations.values())
    if group:
        groups[column] = _calibrated_group(column, group, [guarantees.calibrations[name]])
    if method.needs_group and column not in ("blur", *groups):
        option = "--group" if by_own_column else "--site"
        raise CoverslipError(f"the method {name} needs each case's {column}: give {option}")
    return groups


def _calibrated_group(column: str, given: str, calibrations: Iterable[Calibration]) -> str:
    """A mistyped name would get the full set, range or image for every case."""
    known = [name for each in calibrations if each.method.group == column for name in each.evidence if name]
    if given in known:
        return given
    if alike := [name for name in known if folded(name) == folded(given)]:
        return alike[0]
    have = f"it has one for {', '.join(dict.fromkeys(known))}" if known else f"it has none by {column}"
    raise CoverslipError(
        f"this model has no guarantee for the {column} {given!r}; {have}. "
        f"For a new {column}, leave the option out, or make it one with `coverslip recalibrate`"
    )
