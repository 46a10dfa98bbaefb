"""Masks as files beside their images."""

from typing import Any

from coverslip.cohort.ingest.entries import Case
from coverslip.cohort.ingest.layouts import masked_table, paired_folders
from coverslip.cohort.ingest.public_layouts import breast_files, breast_table, bus_bra, busi
from coverslip.tasks.base.labels import Labels


class MaskLabels(Labels):
    layouts = (masked_table, bus_bra, breast_table, paired_folders, breast_files, busi)
    has_site_folders = True

    def read(self, cases: list[Case]) -> tuple[dict[str, list[Any]], dict[str, Any]]:
        masks = [[mask.as_posix() for mask in case.entry.masks] for case in cases]
        return {"masks": masks, "lesion_share": [case.contents.lesion_share for case in cases]}, {}
