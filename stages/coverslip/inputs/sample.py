"""One case as it has been read, before any network prepares it."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from coverslip.blur.sharpness import blur_score
from coverslip.formats.features import Bag, is_feature_file, read_bag
from coverslip.formats.images import case_image
from coverslip.slides.where import Looked


@dataclass(frozen=True)
class Sample:
    rgb: np.ndarray | None  # the image or the mosaic; features made elsewhere come without
    bag: Bag | None = None  # for a network on features
    looked: Looked | None = None  # the tiles behind a new case's mosaic or bag

    @classmethod
    def of(cls, case: Any) -> Self:
        """From a row of the table of cases."""
        rgb = None if is_feature_file(case.image) else case_image(case)
        return cls(rgb, read_bag(case.bag) if hasattr(case, "bag") else None)

    @property
    def shape(self) -> tuple[int, ...]:
        return () if self.rgb is None else self.rgb.shape

    @property
    def blur(self) -> float:
        return math.nan if self.rgb is None else blur_score(self.rgb)
