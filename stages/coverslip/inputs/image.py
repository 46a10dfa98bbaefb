"""A plain image, which the network sees whole."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from coverslip.cohort.cases import Cohort
from coverslip.core.errors import CoverslipError
from coverslip.formats.decoding import decode
from coverslip.formats.files import is_whole_slide
from coverslip.formats.images import needed_white_level, to_rgb, usual_white_level, write_image
from coverslip.formats.raster import AS_STATED, Reading, WhiteLevel
from coverslip.inputs.sample import Sample


@dataclass(frozen=True)
class ImageInput:
    white_level: WhiteLevel  # of the model's cohort
    suffix = ".png"  # of the probe

    def picture(self, file: Path, reading: Reading = AS_STATED) -> np.ndarray:
        """What the network looks at, as RGB."""
        if is_whole_slide(file):
            raise CoverslipError(f"{file} is a whole slide, and this model was trained on patches or plain images")
        raster = decode(file, reading.frame)
        if not reading.white_level:
            self._require_known_scale(file, needed_white_level(raster))
        return to_rgb(raster, reading.white_level or self.white_level, file)

    def sample(self, file: Path, reading: Reading = AS_STATED) -> Sample:
        return Sample(self.picture(file, reading))

    def _require_known_scale(self, file: Path, needed: float | None) -> None:
        level = self.white_level
        if needed and level != "each" and not (level and usual_white_level(level) == needed):
            own = f"is {level:g}" if level else "cohort had none"
            raise CoverslipError(
                f"{file} has more than 8 bits, and its values fit a white level of {needed:g}, "
                f"but this model's {own}; give the value of white with --white-level"
            )

    def prepared_cohort(self, cohort: Cohort, folder: Path, leave_out_bad: bool) -> Cohort:
        """The cohort with the file of each case's picture, written in `folder` if need be, as its `image`."""
        if "bag" in cohort.cases:
            raise CoverslipError("this model was trained on images, and the cohort holds files of features")
        return cohort

    def draw_probe(self, file: Path) -> None:
        write_image(file, blotches(211, 157))

    def for_probe(self) -> Self:
        """Without any rule that would refuse the probe as a case."""
        return self


def blotches(height: int, width: int) -> np.ndarray:
    """Pink and violet with a fine grain, which no flip or turn leaves the same."""
    random = np.random.default_rng(0)
    coarse = cv2.resize(random.random((height // 24 + 2, width // 24 + 2)), (width, height))
    shade = (0.8 * coarse + 0.2 * random.random((height, width)))[..., None]
    return ((235, 175, 210) - shade * (130, 130, 70)).astype(np.uint8)
