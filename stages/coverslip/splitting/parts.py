"""Divide a cohort into training, validation, calibration and test, by unit and at random."""

import hashlib
from collections.abc import Iterable

import numpy as np
import pandas as pd

from coverslip.blur.groups import blur_cuts, blur_groups
from coverslip.cohort.cases import Cohort
from coverslip.cohort.problems import LeftOut
from coverslip.config.split import PARTS, SplitSettings
from coverslip.core.errors import CoverslipError
from coverslip.tasks import part_class
from coverslip.tasks.base.sampling import Sampling

MOST_FOR_CALIBRATION = 0.4  # of a cohort too small for the minimum


def split(cohort: Cohort, settings: SplitSettings) -> Cohort:
    """Adds the column `part`. With folds, every case that is not tested calibrates."""
    cases = cohort.cases.copy()
    sampling = part_class(cohort.facts.task, Sampling)(settings, cohort.facts)
    given = _given_parts(cases, settings.hold_out_sites)
    shares = settings.shares | ({"test": 0} if settings.hold_out_sites else {})
    for source, rows in by_source(cases):
        parts = _deal(given[shuffled_units(rows, source, sampling)], shares, settings.min_calibration)
        cases.loc[rows.index, "part"] = rows["unit"].map(parts)
    cases, dropped = _without_twins_of_held_out(cases, settings.hold_out_sites)
    if settings.folds:
        cases["part"] = cases["part"].where(cases["part"] == "test", "calibration")
    facts = cohort.facts.but(
        calibrates_on="calibration" if settings.calibration or "calibration" in set(cases["part"]) else "validation",
        folds=settings.folds,
        out_of_fold=bool(settings.folds) and "test" not in set(cases["part"]),
        held_out=settings.hold_out_sites,
        left_out=cohort.facts.left_out + dropped,
        notes=cohort.facts.notes + _changes_to_marks(cases, settings),
    )
    divided = Cohort(cases.reset_index(drop=True), facts)
    return divided if settings.folds else with_training_choices(divided, sampling)


def by_source(cases: pd.DataFrame) -> Iterable[tuple[str, pd.DataFrame]]:
    """Each site folder is divided by itself, as it would be on its hospital's own machine."""
    return cases.groupby(cases.groupby("unit")["source"].transform("min"))


def with_training_choices(cohort: Cohort, sampling: Sampling) -> Cohort:
    """Adds the columns `blur_group` and `repeats`, which follow from the training part alone."""
    cases = cohort.cases
    facts = cohort.facts
    needed = ["train", "validation", facts.calibrates_on, *([] if facts.out_of_fold else ["test"])]
    if empty := [part for part in needed if part not in set(cases["part"])]:
        raise CoverslipError(
            f"the {empty[0]} part is empty: {cases['unit'].nunique()} {facts.counted} are too few to split"
        )
    training = cases[cases["part"] == "train"]
    cuts = blur_cuts(training["blur"])
    repeats = sampling.repeats(training).reindex(cases.index, fill_value=0)
    return Cohort(cases.assign(blur_group=blur_groups(cases["blur"], cuts), repeats=repeats), facts.but(blur_cuts=cuts))


def _changes_to_marks(cases: pd.DataFrame, settings: SplitSettings) -> list[str]:
    """In words, each way in which a case's part is not the one that the user marked."""
    moved = cases[(cases["split"] != "") & (cases["split"] != cases["part"])]

    def reason(marked: str, part: str) -> str:
        if settings.hold_out_sites and "test" in (marked, part):
            return "the held-out sites are the test part"
        if settings.folds and part == "calibration":
            return "with folds, every case that is not tested both trains and calibrates"
        return f"no case is marked {part}. To choose them yourself, mark some"

    return [
        f"{count} cases marked {marked} were moved to {part}, because {reason(marked, part)}."
        for (marked, part), count in moved.value_counts(["split", "part"], sort=False).items()
    ]


def _given_parts(cases: pd.DataFrame, held_out: list[str]) -> pd.Series:
    """For each unit, the part that the user chose for it, or ""."""
    if unknown := set(held_out) - set(cases["site"]):
        sites = ", ".join(sorted(set(cases["site"])))
        raise CoverslipError(f"split.hold_out_sites: {', '.join(sorted(unknown))} is not among the sites ({sites})")
    wanted = cases["split"]
    if held_out:
        at_held_out = cases["site"].isin(held_out).groupby(cases["unit"]).transform("any")
        wanted = wanted.replace("test", "").mask(at_held_out, "test")
    marked = cases.assign(split=wanted)[wanted != ""]
    if len(torn := marked[marked.groupby("unit")["split"].transform("nunique") > 1]):
        listed = "\n".join(f"  {row.case}: {row.split}" for row in torn.sort_values("unit").head(50).itertuples())
        raise CoverslipError(f"the split column puts one patient, or near-duplicates, in two parts:\n{listed}")
    return wanted.groupby(cases["unit"]).max()


def _without_twins_of_held_out(cases: pd.DataFrame, held_out: list[str]) -> tuple[pd.DataFrame, list[LeftOut]]:
    """A held-out patient's cases at other sites can neither train nor stand for the held-out site."""
    twins = (cases["part"] == "test") & ~cases["site"].isin(held_out) & bool(held_out)
    reason = "the same patient, or a near-duplicate, is at a held-out site"
    return cases[~twins], [LeftOut(case=case, reason=reason) for case in cases.loc[twins, "case"]]


def shuffled_units(cases: pd.DataFrame, source: str, sampling: Sampling, draw: str = "") -> pd.Index:
    """The units in a random order along which every stratum is spread evenly.

    Any stretch of that order is a stratified sample. It comes from hashes, so most units stay put as a cohort grows.
    The site folder's name stays out of them, so that renaming it changes nothing. Each `draw` has its own order.
    """
    seed = f"{sampling.settings.seed}{draw}"
    strata = _strata(cases.assign(site=cases["site"].replace(source, "")), sampling)
    names = strata.index.to_series().str.removeprefix(f"{source}/")
    hashes = names.map(lambda name: _unit_hash(seed, name)).groupby(strata)
    offsets = strata.map(lambda stratum: _unit_hash(seed, f"stratum {stratum}"))
    return ((hashes.rank() - offsets) / hashes.transform("size")).sort_values(kind="stable").index


def _strata(cases: pd.DataFrame, sampling: Sampling) -> pd.Series:
    units = cases.groupby("unit")
    kinds = {
        "label": sampling.strata(cases),
        "site": units["site"].min(),
        "blur": blur_groups(units["blur"].mean(), blur_cuts(cases["blur"])),
    }
    strata = pd.Series("", units.size().index)
    for name in sampling.settings.stratify:
        strata += "/" + pd.Series(kinds[name], strata.index).astype(str)
    return strata


def _unit_hash(seed: str, name: str) -> float:
    """A number in [0, 1) that depends on nothing else."""
    return int.from_bytes(hashlib.sha256(f"{seed} {name}".encode()).digest()[:6]) / 2**48


def _deal(given: pd.Series, shares: dict[str, float], min_calibration: int) -> pd.Series:
    """Complete `given`, whose units are in shuffled order, with the parts that the user did not name."""
    free = given == "" if (given == "").any() else given == "train"
    drawn = {part: share for part, share in shares.items() if share and (part == "train" or part not in set(given))}
    total = int(free.sum())
    counts = {part: max(1, round(total * share / sum(drawn.values()))) for part, share in drawn.items()}
    if "calibration" in counts:
        counts["calibration"] = max(counts["calibration"], min(min_calibration, int(MOST_FOR_CALIBRATION * total)))
    counts["train"] = max(min(total, 1), total - sum(count for part, count in counts.items() if part != "train"))
    dealt = np.repeat(PARTS, [counts.get(part, 0) for part in PARTS])[:total]
    return pd.concat([given[~free], pd.Series(dealt, given.index[free])])
