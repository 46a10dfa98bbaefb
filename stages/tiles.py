"""Choose each slide's tiles. A slide with no tissue is left out and listed. Plain images pass through."""

import json
from pathlib import Path
from statistics import median_low
from typing import Any

from coverslip.cohort.cases import Cohort
from coverslip.cohort.problems import LeftOut, by_cause
from coverslip.config.tiles import TileSettings
from coverslip.core.errors import CoverslipError
from coverslip.core.parallel import thread_map
from coverslip.core.stage import Stage, run
from coverslip.formats.names import to_number
from coverslip.formats.raster import Reading
from coverslip.slides.reading import slide_microns
from coverslip.slides.resolution import with_resolution
from coverslip.slides.tiles import TooLittleTissue, choose_tiles


def main(stage: Stage) -> None:
    cohort = ingested = Cohort.load(stage.folder("ingest"))
    if ingested.facts.slides:
        cohort = tiled(ingested, TileSettings(**stage.params["tiles"]), stage.params["ingest"].get("leave_out_bad"))
    cohort.facts.tell(since=ingested.facts)
    cohort.save(stage.folder("tiles"))


def tiled(cohort: Cohort, settings: TileSettings, leave_out_bad: bool) -> Cohort:
    settings = with_usual_resolution(settings, cohort)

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


def with_usual_resolution(settings: TileSettings, cohort: Cohort) -> TileSettings:
    """Which each slide's own is then held against, in `predict` too."""
    if not settings.trust_stated_resolution:
        usual = settings.slide_microns_per_pixel
    else:
        usual = median_low(list(filter(None, thread_map(resolution, list(cohort.cases.itertuples())))) or [0])
    return settings.model_copy(update={"usual_microns_per_pixel": settings.usual_microns_per_pixel or usual or None})


def resolution(case: Any) -> float | None:
    written = to_number(Reading.of(case).microns_per_pixel)
    return written if written > 0 else slide_microns(Path(case.image))


if __name__ == "__main__":
    run(main)
