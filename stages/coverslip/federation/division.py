"""Which simulated client holds each case."""

import pandas as pd

from coverslip.core.errors import CoverslipError


def client_names(cases: pd.DataFrame, divide: list[int]) -> pd.Series:
    """Each case's client: its site, or a share of it where `divide` deals a large site's patients out in turn."""
    names = cases["site"].copy()
    largest_first = cases["site"].value_counts().sort_index().sort_values(ascending=False, kind="stable").index
    if len(divide) > len(largest_first):
        raise CoverslipError(f"federation.divide lists {len(divide)} sites, but the cohort has {len(largest_first)}")
    for site, shares in zip(largest_first, divide, strict=False):
        for _, rows in cases[cases["site"] == site].groupby("part"):
            turns = pd.factorize(rows["unit"], sort=True)[0] % shares
            names[rows.index] = [f"{site} {turn + 1}" for turn in turns]
    return names
