"""The parameters of ingest."""

from typing import Literal

from pydantic import Field

from coverslip.core.settings import Settings


class IngestSettings(Settings):
    leave_out_bad: bool = False  # go on without the cases that have a problem, and list them in the report
    unit: Literal["patient", "slide", "image"] = "patient"  # what stays on one side of a split
    classes: list[str] | None = Field(default=None, min_length=2)  # the grades in order, where they are not numbers
