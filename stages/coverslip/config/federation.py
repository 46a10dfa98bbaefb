"""The parameters of a federation, and of a model that may be trained by one."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from coverslip.config.training import TrainSettings
from coverslip.core.settings import Settings, for_data, merged

UNSOUND = {
    ("rfa", "secure_sum"): "the median needs each update in the clear",
    ("rfa", "privacy"): "the noise is sized for a sum, not a median",
    ("compression", "secure_sum"): "masks cancel only on one shared scale",
    ("compression", "privacy"): "random rounding can carry an update past its bound",
    ("zeroing", "privacy"): "zeroing's bound adapts to the updates without noise",
    ("clipping", "privacy"): "privacy clips by itself",
}


class PrivacySettings(Settings):
    noise: PositiveFloat  # the noise multiplier z
    delta: Annotated[float, Field(gt=0, lt=1)] = 1e-5


class SecureSumSettings(Settings):
    bound: Literal["adaptive"] | PositiveFloat = "adaptive"  # on each coordinate of the weighted update


class FederationSettings(Settings):
    divide: list[PositiveInt] = []  # clients to make of the largest site, of the next largest, and so on
    server_lr: PositiveFloat = 1
    server_momentum: Annotated[float, Field(ge=0, lt=1)] = 0
    proximal: NonNegativeFloat = 0  # FedProx's mu
    rfa: bool = False
    zeroing: bool = False
    clipping: bool = False
    first_bound: PositiveFloat | None = None  # on an update's length, for clipping or privacy; it then adapts
    compression: bool = False
    privacy: PrivacySettings | None = None
    secure_sum: SecureSumSettings | None = None

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        for (first, second), reason in UNSOUND.items():
            if getattr(self, first) and getattr(self, second):
                raise ValueError(f"{first} cannot join {second}: {reason}")
        if self.privacy and "secure_sum" in self.adaptive_steps:
            raise ValueError(
                "privacy needs a fixed secure_sum.bound: an adaptive one follows the updates without noise"
            )
        return self

    @property
    def adaptive_steps(self) -> list[str]:
        """The chosen steps whose bound follows the updates."""
        steps = [step for step in ("zeroing", "clipping", "privacy") if getattr(self, step)]
        if self.secure_sum and self.secure_sum.bound == "adaptive":
            steps.append("secure_sum")
        return steps


class ModelSettings(TrainSettings):
    """A study's `train` section with one entry of its `models` laid over it."""

    sites: list[str] = []  # train on these alone, by name or by place in alphabetical order from 1; by default on all
    federation: FederationSettings | None = None

    @property
    def hides_labels(self) -> bool:
        return bool(self.federation) or super().hides_labels

    @classmethod
    def of(cls, study: str, model: str, shared: dict[str, Any], models: dict[str, Any]) -> Self:
        """From the `train` and `models` sections. A mistake is named under the section that holds it."""
        shared, own = (for_data(section, "real") for section in (shared, models[model] or {}))
        cls.parse(shared, f"{study}.train")
        return cls.parse(merged(shared, own), f"{study}.models.{model}")

    @classmethod
    def of_each(cls, study: str, run: list[str], shared: dict[str, Any], models: dict[str, Any]) -> dict[str, Self]:
        return {model: cls.of(study, model, shared, models) for model in run}

    @model_validator(mode="after")
    def _can_federate(self) -> Self:
        if not self.federation:
            return self
        if self.processes * self.machines > 1:
            raise ValueError("a federation trains in one process: set processes and machines to 1 for this model")
        if self.privacy and (rules := self.federation.model_dump(exclude_defaults=True, exclude={"divide"})):
            raise ValueError(f"with privacy for patients a round is one plain step: remove federation.{min(rules)}")
        return self

    @model_validator(mode="after")
    def _can_be_private(self) -> Self:
        if (self.privacy or (self.federation and self.federation.privacy)) and self.chooses_on_validation:
            raise ValueError(
                "epsilon does not cover choices made on validation: privacy needs keep: last, no patience "
                "and a schedule other than plateau"
            )
        if self.privacy and self.processes * self.machines > 1:
            raise ValueError("private training runs in one process: set processes and machines to 1 for this model")
        return self
