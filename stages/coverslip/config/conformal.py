"""The parameters of the guarantee."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from coverslip.conformal import METHODS, Method
from coverslip.core.settings import Label, Name, Settings

Chance = Annotated[float, Field(gt=0, lt=1)]
OneOrMore = Annotated[list[Label], BeforeValidator(lambda given: given if isinstance(given, list) else [given])]
IDENTIFIERS = ("case", "image", "masks", "patient", "patient_id", "pixels_sha256", "sha256", "slide", "unit")


class ConformalSettings(Settings):
    alpha: Chance = 0.1
    delta: Chance | None = None  # keep the promise with chance 1 - delta over the calibration draw
    positive: OneOrMore | None = None  # the classes that mean disease, for sensitivity and for rule_out
    rule_out_alpha: Chance = 0.05  # the share of positive patients that rule_out may clear
    resplits: int = Field(default=1000, ge=200)
    run: list[Name] = Field(min_length=1)  # the first is the model's default
    methods: dict[Name, Method] = {}  # more methods, or other meanings for the built-in names

    @model_validator(mode="after")
    def _methods_are_usable(self) -> Self:
        known = METHODS | self.methods
        if unknown := [name for name in self.run if name not in known]:
            raise ValueError(f"run lists {unknown[0]}, which is no method; choose from {', '.join(known)}")
        for name, method in self.chosen.items():
            if method.group in IDENTIFIERS:
                raise ValueError(f"{name} cannot be grouped by {method.group}, which identifies people")
        return self

    @property
    def chosen(self) -> dict[str, Method]:
        return {name: (METHODS | self.methods)[name] for name in self.run}
