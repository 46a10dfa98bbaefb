"""The parameters of a frozen encoder, and the names by which any network's weights are found."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, model_validator

from coverslip.core.settings import Settings, Share


def code_file(name: str) -> Path | None:
    """The file in networks/FILE.py:FUNCTION, where the name has that form."""
    file, _, _ = name.rpartition(":")
    return Path(file) if file.endswith(".py") else None


def _watched_by_dvc(name: str) -> str:
    path = name.removeprefix("local-dir:")
    if (path != name or code_file(name)) and (not path.startswith("networks/") or ".." in path):
        raise ValueError(f"{name} must lie in networks/, where DVC sees it change")
    return name


# A timm name, hf-hub:OWNER/NAME, local-dir:networks/NAME or networks/FILE.py:FUNCTION.
NetworkName = Annotated[str, AfterValidator(_watched_by_dvc)]
Mean = tuple[Share, Share, Share]  # of red, green and blue, from 0 to 1
Deviation = tuple[PositiveFloat, PositiveFloat, PositiveFloat]


class EncoderSettings(Settings):
    name: NetworkName = "dinov2-small"  # or any other short name in encoders/known.py
    pixels: int = Field(default=224, ge=16, le=2048)  # the side of a tile, or of a whole image once resized
    microns_per_pixel: float = Field(default=0.5, ge=0.05, le=20)  # of a slide's tiles
    least_tissue: Share = 0.25  # of a tile
    mean: Mean | None = None  # by default the encoder's own
    std: Deviation | None = None
    arguments: dict[str, Any] = {}  # for building it
    pooling: Literal["own", "class_and_mean"] | None = None  # the second joins the class token and the others' mean
    layers: list[PositiveInt] = []  # for plain images: keep these blocks' maps, from 1, and not one pooled vector
    precision: Literal["float32", "bfloat16", "float16"] = "float32"
    batch: PositiveInt = 32

    @model_validator(mode="after")
    def _runs_no_strangers_code(self) -> Self:
        if "trust_remote_code" in self.arguments:  # a model folder holds these arguments, and may come from anyone
            raise ValueError("to run a hub's own code, load the encoder in networks/FILE.py:FUNCTION")
        return self
