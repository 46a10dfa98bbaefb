"""A whole cohort's slides: their tiles, and the mosaics that stand for them from then on."""

import json
from pathlib import Path
from statistics import median_low
from typing import Any

from coverslip.cohort.cases import Cohort
from coverslip.cohort.problems import LeftOut, by_cause
from coverslip.config.tiles import TileSettings
from coverslip.core.errors import CoverslipError
from coverslip.core.files import sha256
from coverslip.core.parallel import thread_map
from coverslip.formats.images import write_image
from coverslip.formats.names import to_number
from coverslip.formats.raster import Reading
from coverslip.slides.mosaic import draw_mosaic
from coverslip.slides.reading import slide_microns
from coverslip.slides.resolution import with_resolution
from coverslip.slides.tiles import TooLittleTissue, choose_tiles


def tiled(cohort: Cohort, settings: TileSettings | None, leave_out_bad: bool) -> Cohort:
    """Adds the column `corners` to a cohort of slides. Any other passes through."""
    if not (settings and cohort.facts.slides):
        return cohort
    settings = _with_usual_resolution(settings, cohort)

    def corners(case: Any) -> str | CoverslipError:
        try:
            own = with_resolution(settings, Reading.of(case).microns_per_pixel)
            return json.dumps(choose_tiles(Path(case.image), own))
        except CoverslipError as error:
            return error.with_traceback(None)  # which would keep the slide's pixels alive

    cases = cohort.cases.assign(corners=list(thread_map(corners, list(cohort.cases.itertuples()), "choosing tiles")))
    failed = cases[[isinstance(result, CoverslipError) for result in cases["corners"]]]
    faults = [error for error in failed["corners"] if not isinstance(error, TooLittleTissue)]
    left_out = [LeftOut(case=case.case, reason=str(case.corners)) for case in failed.itertuples()]
    if len(failed) == len(cases) or (faults and not leave_out_bad):
        raise CoverslipError("\n  ".join(["these slides give no tiles:", *by_cause(left_out)]))
    return Cohort(cases.drop(failed.index), cohort.facts.but(tiles=settings, left_out=cohort.facts.left_out + left_out))


def _with_usual_resolution(settings: TileSettings, cohort: Cohort) -> TileSettings:
    """Which each slide's own is then held against, in `predict` too."""
    if settings.usual_microns_per_pixel:
        return settings
    usual = settings.slide_microns_per_pixel
    if settings.trust_stated_resolution:
        known = list(filter(None, thread_map(_resolution, list(cohort.cases.itertuples()))))
        usual = median_low(known) if known else usual
    return settings.model_copy(update={"usual_microns_per_pixel": usual})


def _resolution(case: Any) -> float | None:
    written = to_number(Reading.of(case).microns_per_pixel)
    return written if written > 0 else slide_microns(Path(case.image))


def with_mosaics(cohort: Cohort, folder: Path) -> Cohort:
    """Each tiled slide's mosaic becomes its `image`. Any other cohort passes through."""
    if not (settings := cohort.facts.tiles):
        return cohort

    def pack(case: Any) -> tuple[str, str]:
        file = folder / f"{case.Index}.png"
        own = with_resolution(settings, Reading.of(case).microns_per_pixel)
        write_image(file, draw_mosaic(Path(case.image), json.loads(case.corners), own))
        return file.as_posix(), sha256(file)

    cases = cohort.cases.assign(slide_file=cohort.cases["image"])
    cases[["image", "sha256"]] = list(thread_map(pack, list(cases.itertuples()), "packing mosaics"))
    return Cohort(cases, cohort.facts)
