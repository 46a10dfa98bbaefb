"""Which features a bag holds. A model means nothing on those of another encoder."""

import re
from typing import Self

from pydantic import BaseModel, ConfigDict

STAMP_RELEASE = re.compile(r"^stamp-extract-[^_]*_[^_]*_")  # before the encoder's name


class FeatureKind(BaseModel):
    """All but the width are empty where a file does not state them."""

    model_config = ConfigDict(frozen=True)

    width: int
    encoder: str = ""
    sha256: str = ""  # of the encoder's weights
    settings: str = ""  # a hash of the tile size, resolution, colours and layers

    def __str__(self) -> str:
        weights = f" (weights {self.sha256[:8]}, settings {self.settings[:8]})" if self.sha256 else ""
        return f"{self.width} features from {self.encoder or 'an unnamed encoder'}{weights}"

    @property
    def identity(self) -> tuple[int, str, str]:
        """Weights tell encoders apart better than names do."""
        return self.width, self.sha256 or STAMP_RELEASE.sub("", self.encoder.casefold()), self.settings

    def contradicts(self, other: Self) -> bool:
        both_named = bool(self.encoder and other.encoder)
        return self.identity != other.identity if both_named else self.width != other.width
