"""The parameters of the split."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from coverslip.core.settings import Settings, Share

PARTS = ("train", "validation", "calibration", "test")


class OversampleSettings(Settings):
    balance: bool = False  # draw each class equally often
    per_bin: NonNegativeInt = 0  # draws from each tenth of the range, in place of the cases as they are
    extra: list[tuple[float, float, PositiveInt]] = []  # [low, high, further draws]; the first band that fits counts
    blurry_swaps: NonNegativeInt = 0  # draws moved to a blurrier case with a like score
    lesion_free: PositiveFloat = 1  # draws of each image with no lesion


class SplitSettings(Settings):
    seed: int = 0
    validation: Annotated[float, Field(gt=0, lt=1)] = 0.1  # shares of the patients; training gets the rest
    calibration: Share = 0.15  # at 0 the validation part calibrates too, which forfeits the guarantee
    test: Annotated[float, Field(ge=0, lt=1)] = 0.15  # with folds it may be 0
    folds: Annotated[int, Field(ge=2, le=50)] | None = None  # of all who are not tested; they then all calibrate
    min_calibration: NonNegativeInt = 10  # patients
    stratify: list[Literal["label", "site", "blur"]] = ["label", "site"]
    label_bins: PositiveInt = 4  # quantile bins to stratify by
    hold_out_sites: list[str] = []  # these sites, whole, are the test part
    oversample: OversampleSettings = OversampleSettings()

    @model_validator(mode="after")
    def _leaves_training(self) -> Self:
        if self.shares["train"] < 0.01:
            raise ValueError("validation, calibration and test leave nothing to train on")
        if not (self.test or self.folds or self.hold_out_sites):
            raise ValueError("test is 0, which leaves nothing to judge the model on; set folds too")
        return self

    @property
    def shares(self) -> dict[str, float]:
        others = (0, 0, self.test) if self.folds else (self.validation, self.calibration, self.test)
        return dict(zip(PARTS, (1 - sum(others), *others), strict=True))
