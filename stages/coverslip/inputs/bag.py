"""A bag of features: read from a file, or made from a slide or an image by the model's frozen encoder."""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np

from coverslip.cohort.cases import Cohort
from coverslip.cohort.features import FeatureKind
from coverslip.core.errors import CoverslipError
from coverslip.encoders.embedding import embed_images, embed_slide
from coverslip.encoders.encoder import Encoder
from coverslip.encoders.store import embedded
from coverslip.formats.features import Bag, checked_bag, is_feature_file, read_bag
from coverslip.formats.raster import AS_STATED, Reading
from coverslip.inputs.image import ImageInput
from coverslip.inputs.mosaic import MosaicInput
from coverslip.inputs.sample import Sample
from coverslip.networks.preparation import resized
from coverslip.slides.resolution import with_resolution
from coverslip.slides.where import Looked


@dataclass(frozen=True)
class BagInput:
    """For a model that was trained on features made elsewhere."""

    kind: FeatureKind

    @property
    def suffix(self) -> str:
        return ".npy"

    def sample(self, file: Path, reading: Reading = AS_STATED) -> Sample:
        if not is_feature_file(file):
            raise CoverslipError(f"{file} is no file of features, and this model takes {self.kind}")
        bag = checked_bag(file)
        self._require_own_kind(bag.kind, str(file))
        return Sample(None, bag, Looked(None, bag.corners, bag.side, bag.unit))

    def prepared_cohort(self, cohort: Cohort, folder: Path, leave_out_bad: bool) -> Cohort:
        if not is_feature_file(cohort.cases["image"].iloc[0]):
            raise CoverslipError(f"this model takes files of {self.kind}, and the cohort holds images or slides")
        self._require_own_kind(read_bag(cohort.cases["image"].iloc[0]).kind, "the cohort")
        return cohort

    def draw_probe(self, file: Path) -> None:
        np.save(file, np.random.default_rng(0).normal(size=(9, self.kind.width)).astype(np.float32))

    def for_probe(self) -> Self:
        return self

    def _require_own_kind(self, found: FeatureKind, where: str) -> None:
        if self.kind.contradicts(found):
            raise CoverslipError(f"{where} holds {found}, but this model was trained on {self.kind}")


@dataclass(frozen=True)
class EncodedInput(BagInput):
    """For a model whose own encoder made its features. It takes that encoder's files too."""

    raw: ImageInput
    encoder: Encoder

    @property
    def suffix(self) -> str:
        return self.raw.suffix

    def sample(self, file: Path, reading: Reading = AS_STATED) -> Sample:
        if is_feature_file(file):
            return super().sample(file, reading)
        rgb = self.raw.picture(file, reading)
        bag = self._bag(file, rgb, reading)
        return Sample(rgb, bag, Looked(file, bag.corners, bag.side) if isinstance(self.raw, MosaicInput) else None)

    def prepared_cohort(self, cohort: Cohort, folder: Path, leave_out_bad: bool) -> Cohort:
        if is_feature_file(cohort.cases["image"].iloc[0]):
            return super().prepared_cohort(cohort, folder, leave_out_bad)
        return embedded(self.raw.prepared_cohort(cohort, folder, leave_out_bad), self._checked_encoder(), folder)

    def draw_probe(self, file: Path) -> None:
        self.raw.draw_probe(file)

    def for_probe(self) -> Self:
        return replace(self, raw=self.raw.for_probe())

    def _bag(self, file: Path, rgb: np.ndarray, reading: Reading) -> Bag:
        encoder = self._checked_encoder()
        with TemporaryDirectory() as scratch:
            out = Path(scratch, "features.h5")
            if isinstance(self.raw, MosaicInput):
                embed_slide(file, with_resolution(self.raw.tiles, reading.microns_per_pixel), encoder, out)
            else:
                embed_images([resized(rgb, encoder.settings.pixels)], encoder, [out])
            return read_bag(out)

    def _checked_encoder(self) -> Encoder:
        if self.encoder.sha256 != self.kind.sha256:
            raise CoverslipError(
                f"this model was trained on {self.kind}, but the encoder at hand has the weights "
                f"{self.encoder.sha256[:8]}. Give the folder of the right ones with --encoder."
            )
        return self.encoder
