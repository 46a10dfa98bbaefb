"""The parameters of ingest."""

import re
from typing import Literal

from pydantic import Field, field_validator

from coverslip.config.base import Label, Settings


class IngestSettings(Settings):
    leave_out_bad: bool = False  # go on without the cases that have a problem, and list them in the report
    unit: Literal["patient", "case", "slide", "image"] = "patient"  # what stays on one side of a split
    patient_column: str | None = None  # of cases.csv, where it has another name than `patient`
    patient_pattern: str | None = None  # its first group, in an image's path, is the patient
    label_column: str | None = None  # where it has another name than `label`
    classes: list[Label] | None = Field(default=None, min_length=2)  # in order; grades that are not numbers need it
    range: tuple[float, float] | None = None  # the values that a score can take
    label_unit: str | None = None  # of a score, such as mm

    @field_validator("range")
    @classmethod
    def _runs_upwards(cls, limits: tuple[float, float] | None) -> tuple[float, float] | None:
        if limits and limits[0] >= limits[1]:
            raise ValueError("it must run from low to high")
        return limits

    @field_validator("patient_pattern")
    @classmethod
    def _has_a_group(cls, pattern: str | None) -> str | None:
        try:
            if pattern is not None and not re.compile(pattern).groups:
                raise ValueError("put brackets around the patient, as in ^([^_]+)_")
        except re.error as error:
            raise ValueError(f"not a regular expression: {error}") from None
        return pattern
