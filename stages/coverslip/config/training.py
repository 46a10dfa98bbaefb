"""The parameters of training."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from coverslip.config.encoder import Deviation, EncoderSettings, Mean, NetworkName, code_file
from coverslip.core.settings import Settings, Share

PUBLISHED_UNET = "unet"
ATTENTION = "attention"  # this and the next are small networks on a frozen encoder's features
PIXEL_HEAD = "pixel_head"


class NetworkSettings(Settings):
    name: NetworkName  # or one of the three above
    pretrained: bool = True
    mean: Mean | None = None  # by default the backbone's own, or ImageNet's where it states none
    std: Deviation | None = None
    width: PositiveInt = 64  # of a network on features
    head: list[PositiveInt] = []  # widths of the hidden layers after the backbone
    dropout: Share = 0
    freeze_batchnorm: bool = False  # keep the pretrained statistics
    outputs: Literal["both", "point", "quantiles"] = "both"  # of a score
    presence: bool = False  # a head that says whether there is a lesion at all

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        if self.name == PUBLISHED_UNET and (self.pretrained or self.presence):
            raise ValueError("the published U-Net has no pretrained weights and no presence head: set both to false")
        return self

    @property
    def code(self) -> Path | None:
        """The file that defines the backbone, where it is the user's own."""
        return code_file(self.name)

    @property
    def on_features(self) -> bool:
        return self.name in (ATTENTION, PIXEL_HEAD)

    @property
    def pools_tiles(self) -> bool:
        return self.name == ATTENTION


class ImageSettings(Settings):
    pixels: int = Field(ge=32, le=4096)  # the side that every image is resized to
    grey: bool = False
    clahe: PositiveFloat | None = None  # the clip limit of local contrast equalisation

    @property
    def channels(self) -> int:
        return 1 if self.grey else 3

    @model_validator(mode="after")
    def _clahe_is_grey(self) -> Self:
        if self.clahe and not self.grey:
            raise ValueError("clahe needs grey: true")
        return self


class LossSettings(Settings):
    name: str  # each task lists its own
    label_smoothing: Share = 0
    huber_delta: PositiveFloat = 1
    bands: list[tuple[float, float, PositiveFloat]] = []  # [low, high, weight]; the first band that fits counts
    quantiles: tuple[Share, Share] = (0.05, 0.95)
    crossing_penalty: NonNegativeFloat = 1
    miss_weight: Share = 0.7  # Tversky: the weight of missed pixels against false ones
    cross_entropy_weight: NonNegativeFloat = 0  # added to Dice or Tversky


class OptimizerSettings(Settings):
    name: Literal["adamw", "adam", "sgd"] = "adamw"
    lr: PositiveFloat
    backbone_share: Share = 1  # of lr, for the pretrained backbone; new layers need larger steps than it can bear
    weight_decay: NonNegativeFloat = 0
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.9  # Adam's first beta
    reset: bool = False  # start afresh every epoch, as a federated client does


class ScheduleSettings(Settings):
    name: Literal["cosine", "plateau", "constant"] = "cosine"
    warmup: NonNegativeFloat = 0  # epochs
    period: PositiveInt | None = None  # cosine: epochs from the top to zero; by default the whole run
    factor: Share = 0.1  # plateau: the cut, once the validation loss has stalled
    patience: NonNegativeInt = 4  # plateau: for more epochs than this


class AugmentSettings(Settings):
    flip: Literal["none", "horizontal", "both"] = "none"
    quarter_turns: bool = False
    shift: Share = 0  # share of the side
    scale: Annotated[float, Field(ge=0, lt=1)] = 0
    rotate: NonNegativeFloat = 0  # degrees
    brightness: Share = 0
    contrast: Share = 0
    stain: Share = 0  # how far the amounts of haematoxylin and eosin vary
    chance: Share = 0.5  # of each of: shift-scale-rotate, brightness and contrast, stain
    drop_tiles: Annotated[float, Field(ge=0, lt=1)] = 0  # attention: the share of a bag that a step leaves out
    most_tiles: PositiveInt = 1024  # attention: of a bag, in a step; answers use them all


class PatientPrivacySettings(Settings):
    epsilon: float = Field(ge=0.01, le=1000)
    delta: Annotated[float, Field(ge=1e-12, lt=1)] = 1e-5
    sampling_rate: Annotated[float, Field(ge=0.001, le=1)] = 0.25  # each patient's chance of joining a step

    @property
    def steps_an_epoch(self) -> int:
        return round(1 / self.sampling_rate)


class TrainSettings(Settings):
    seed: NonNegativeInt = 0
    epochs: PositiveInt  # rounds, in a federation
    batch: int = Field(ge=2)  # over all processes together
    patience: PositiveInt | None = None  # stop after this many epochs without a better validation metric
    keep: Literal["best", "last"] = "best"
    average_flips: bool = False  # at inference, average over the flips that training saw
    single_grade: Literal["likeliest", "mean", "auto"] = "likeliest"  # auto takes whichever validation prefers
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    processes: PositiveInt = 1  # on each machine; more than one in all runs under torchrun
    machines: PositiveInt = 1
    checkpoint_seconds: NonNegativeFloat = 30  # the least time between checkpoints
    network: NetworkSettings
    encoder: EncoderSettings = EncoderSettings()  # for a network on features
    image: ImageSettings
    loss: LossSettings
    optimizer: OptimizerSettings
    schedule: ScheduleSettings = ScheduleSettings()
    augment: AugmentSettings = AugmentSettings()
    privacy: PatientPrivacySettings | None = None

    @property
    def hides_labels(self) -> bool:
        """Whether the training labels may shape the model through its gradients alone."""
        return bool(self.privacy)

    @property
    def chooses_on_validation(self) -> bool:
        return self.keep == "best" or bool(self.patience) or self.schedule.name == "plateau"

    def own(self) -> "TrainSettings":
        """Without whatever a subclass adds."""
        return TrainSettings(**{name: getattr(self, name) for name in TrainSettings.model_fields})

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if self.augment.stain and self.image.grey:
            raise ValueError("augment.stain needs colour, but image.grey is true")
        if self.network.name == PUBLISHED_UNET and self.image.pixels % 16:
            raise ValueError("the published U-Net needs image.pixels to be a multiple of 16")
        if self.network.name == PIXEL_HEAD and not (self.encoder.layers or code_file(self.encoder.name)):
            raise ValueError(f"{PIXEL_HEAD} needs the encoder's maps: set encoder.layers, such as [6, 9, 12]")
        return self
