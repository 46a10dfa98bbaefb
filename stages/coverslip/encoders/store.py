"""Features, kept once for each encoder and case, whichever study, model or experiment asks for them.

They lie outside DVC's outputs, which are emptied before a stage and copied into its cache.
"""

from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import Any

from tqdm import tqdm

from coverslip.cohort.cases import Cohort
from coverslip.config.training import TrainSettings
from coverslip.core.files import sha256
from coverslip.core.fingerprints import LIBRARY, digest
from coverslip.core.parallel import thread_map
from coverslip.core.paths import FEATURES, project_root
from coverslip.encoders.embedding import embed_images, embed_slide
from coverslip.encoders.encoder import Encoder
from coverslip.formats.features import read_bag
from coverslip.formats.images import case_image
from coverslip.formats.raster import Reading
from coverslip.networks.preparation import resized
from coverslip.slides.resolution import with_resolution

SHAPING_FEATURES = (
    *("encoders/embedding.py", "encoders/encoder.py", "encoders/modules.py", "networks/preparation.py"),
    *("slides/grid.py", "slides/reading.py", "slides/tiff.py", "slides/tiles.py", "slides/tissue.py"),
    "formats/images.py",
)
OF_THE_RESOLUTION = {"slide_microns_per_pixel", "trust_stated_resolution"}


def embedded(cohort: Cohort, encoder: Encoder, store: Path) -> Cohort:
    """Adds the column `bag`, making whichever files are not yet in `store`."""
    folder = store / _folder_name(encoder)
    cases = list(cohort.cases.itertuples())
    known = {file.stem.rpartition(".")[2]: file for file in folder.glob("[!.]*.h5")}
    keys = [_case_key(case, cohort) for case in cases]
    missing = {key: case for key, case in zip(keys, cases, strict=True) if key not in known}
    known |= {key: folder / f"{_raw_file(case).stem[:200]}.{key}.h5" for key, case in missing.items()}
    if missing:
        print(f"embedding {len(missing):,} of {len(cases):,} cases on {encoder.device}, into {folder}", flush=True)
        _embed(list(missing.values()), [known[key] for key in missing], cohort, encoder)
    files = [known[key].as_posix() for key in keys]
    kind = read_bag(files[0]).kind.model_copy(update={"encoder": encoder.settings.name})
    return Cohort(cohort.cases.assign(bag=files), cohort.facts.but(features=kind, encoder=encoder.settings))


def embedded_in_project(cohort: Cohort, settings: TrainSettings) -> Cohort:
    return embedded(cohort, Encoder(settings.encoder, settings.device), project_root() / FEATURES)


def _folder_name(encoder: Encoder) -> str:
    code = (sha256(LIBRARY / file) for file in SHAPING_FEATURES)
    name = Path(encoder.settings.name.replace(":", "/")).name
    return f"{name}-{digest(encoder.sha256, encoder.settings_hash, *code)[:12]}"


def _raw_file(case: Any) -> Path:
    return Path(getattr(case, "slide_file", case.image))


def _case_key(case: Any, cohort: Cohort) -> str:
    """Follows the pixels and how they are read, and not the file's name."""
    tiles = cohort.facts.tiles
    reading = replace(Reading.of(case), white_level=None) if tiles else Reading.of(case)
    return digest(case.pixels_sha256, str(reading), tiles.model_dump_json(include=OF_THE_RESOLUTION) if tiles else "")[
        :16
    ]


def _embed(cases: list[Any], files: list[Path], cohort: Cohort, encoder: Encoder) -> None:
    if tiles := cohort.facts.tiles:
        for case, file in zip(tqdm(cases, "embedding slides", mininterval=1), files, strict=True):
            embed_slide(_raw_file(case), with_resolution(tiles, Reading.of(case).microns_per_pixel), encoder, file)
        return
    settings = encoder.settings
    images = thread_map(lambda case: resized(case_image(case), settings.pixels), cases, "embedding images")
    for batch, outs in zip(batched(images, settings.batch), batched(files, settings.batch), strict=True):
        embed_images(batch, encoder, outs)
