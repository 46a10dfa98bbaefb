"""The parameters of ingest."""

import re
from typing import Annotated, Literal

from pydantic import Field, field_validator

from coverslip.core.settings import Label, Settings


class IngestSettings(Settings):
    leave_out_bad: bool = False  # go on without the cases that have a problem, and list them in the report
    unit: Literal["patient", "case", "slide", "image"] = "patient"  # what stays on one side of a split
    patient_column: str | None = None  # of cases.csv, where it has another name than `patient`
    patient_pattern: str | None = None  # its first group, in an image's path, is the patient
    table: str | None = None  # a table of cases that lies outside the cohort's folder
    white_level: Annotated[float, Field(gt=0)] | Literal["each"] | None = None  # of images of more than 8 bits
    lesion_values: list[str] | None = Field(default=None, min_length=1)  # of masks; by default all but the background
    label_column: str | None = None  # where it has another name than `label`
    classes: list[Label] | None = Field(default=None, min_length=2)  # in order; grades that are not numbers need it
    range: tuple[float, float] | None = None  # the values that a score can take
    label_unit: str | None = None  # of a score, such as mm

    @field_validator("lesion_values")
    @classmethod
    def _are_numbers_or_colours(cls, values: list[str] | None) -> list[str] | None:
        return values and [_mask_value(value.lower()) for value in values]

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


def _mask_value(text: str) -> str:
    """As masks' values are named: a grey is a number."""
    if grey := re.fullmatch(r"#([0-9a-f]{2})\1\1", text):
        return str(int(grey[1], 16))
    if not re.fullmatch(r"-?\d+|#([0-9a-f]{6}){1,2}", text):
        raise ValueError('each is a whole number, or a colour in quotes such as "#ff0000"')
    return text
