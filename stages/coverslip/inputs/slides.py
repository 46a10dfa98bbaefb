"""A whole cohort's slides: their tiles, and the mosaics that stand for them from then on."""

import json
from pathlib import Path
from typing import Any

from coverslip.cohort.cases import Cohort
from coverslip.cohort.problems import LeftOut, by_cause
from coverslip.config.tiles import TileSettings
from coverslip.core.errors import CoverslipError
from coverslip.core.files import sha256
from coverslip.core.parallel import thread_map
from coverslip.formats.images import write_image
from coverslip.slides.mosaic import draw_mosaic
from coverslip.slides.tiles import TooLittleTissue, choose_tiles


def tiled(cohort: Cohort, settings: TileSettings, leave_out_bad: bool) -> Cohort:
    def corners(slide: str) -> str | CoverslipError:
        try:
            return json.dumps(choose_tiles(Path(slide), settings))
        except CoverslipError as error:
            return error.with_traceback(None)  # which would keep the slide's pixels alive

    cases = cohort.cases.assign(corners=list(thread_map(corners, cohort.cases["image"], "choosing tiles")))
    failed = cases[[isinstance(result, CoverslipError) for result in cases["corners"]]]
    faults = [error for error in failed["corners"] if not isinstance(error, TooLittleTissue)]
    left_out = [LeftOut(case=case.case, reason=str(case.corners)) for case in failed.itertuples()]
    if len(failed) == len(cases) or (faults and not leave_out_bad):
        raise CoverslipError("\n  ".join(["these slides give no tiles:", *by_cause(left_out)]))
    return Cohort(cases.drop(failed.index), cohort.facts.but(tiles=settings, left_out=cohort.facts.left_out + left_out))


def with_mosaics(cohort: Cohort, settings: TileSettings, folder: Path) -> Cohort:
    def pack(case: Any) -> tuple[str, str]:
        file = folder / f"{case.Index}.png"
        write_image(file, draw_mosaic(Path(case.image), json.loads(case.corners), settings))
        return file.as_posix(), sha256(file)

    cases = cohort.cases.assign(slide_file=cohort.cases["image"])
    cases[["image", "sha256"]] = list(thread_map(pack, list(cases.itertuples()), "packing mosaics"))
    return Cohort(cases, cohort.facts)
