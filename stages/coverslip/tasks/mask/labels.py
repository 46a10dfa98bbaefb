"""Masks as files beside their images."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from coverslip.core.errors import CoverslipError
from coverslip.formats.masks import DIMMEST_PAINT
from coverslip.formats.names import MOST_LISTED, in_natural_order
from coverslip.ingest.entries import Case
from coverslip.ingest.layouts import masked_table, paired_folders
from coverslip.ingest.public_layouts import breast_files, breast_table, bus_bra, busi
from coverslip.tasks.base.labels import Labels

OFTEN_IGNORED = "255"  # beside label numbers, many tools mark unlabelled pixels so


class MaskLabels(Labels):
    layouts = (masked_table, bus_bra, breast_table, paired_folders, breast_files, busi)
    has_site_folders = True

    def read(self, cases: list[Case]) -> tuple[dict[str, list[Any]], dict[str, Any]]:
        if cases[0].contents.features:
            raise CoverslipError("masks need their images, and this cohort holds files of features")
        chosen = self.settings.lesion_values
        masks = [[mask.as_posix() for mask in case.entry.masks] for case in cases]
        truth: dict[str, list[Any]] = {"masks": masks, "lesion_share": [case.contents.lesion_share for case in cases]}
        if chosen:
            _require_found_at_each_site(cases, chosen)
            truth["lesion_values"] = [json.dumps(chosen)] * len(cases)
        else:
            _require_no_ignore_value(cases)
        return truth, {"lesion_values": chosen}

    def notes(self, cases: list[Case]) -> list[str]:
        found = _values(cases)
        chosen = self.settings.lesion_values
        if len(found) < 2:
            return []
        taken = f"Only {', '.join(chosen)} is" if chosen else "Each is"
        return [f"The masks hold the values {_counted(found)}. {taken} taken as lesion (ingest.lesion_values)."]


def _require_no_ignore_value(cases: list[Case]) -> None:
    for case in cases:
        for path, values in zip(case.entry.masks, case.contents.mask_values, strict=True):
            numbers = [value for value in values if value.isdecimal() and int(value) < DIMMEST_PAINT]
            if numbers and OFTEN_IGNORED in values:
                raise CoverslipError(
                    f"{path} holds {OFTEN_IGNORED} beside the label {numbers[0]}, so it may mean lesion or 'ignore'. "
                    f"The masks hold {_counted(_values(cases))}: name the lesion's values in ingest.lesion_values"
                )


def _require_found_at_each_site(cases: list[Case], chosen: list[str]) -> None:
    """A site that paints its lesions otherwise would seem to have none."""
    sites = defaultdict(list)
    for case in cases:
        sites[case.entry.site or case.entry.source].append(case)
    for site, own in sites.items():
        if (found := _values(own)) and found.keys().isdisjoint(chosen):
            raise CoverslipError(
                f"no mask in {site} holds {' or '.join(chosen)}, the lesion's value; they hold {_counted(found)}. "
                "Change ingest.lesion_values, or give --lesion-values"
            )


def _values(cases: Iterable[Case]) -> Counter[str]:
    """How many masks hold each."""
    return Counter(value for case in cases for values in case.contents.mask_values for value in values)


def _counted(found: Counter[str]) -> str:
    listed = [f"{value} (in {found[value]:,})" for value in in_natural_order(found)[:MOST_LISTED]]
    return ", ".join(listed) + (f" and {len(found) - MOST_LISTED:,} more" if len(found) > MOST_LISTED else "")
