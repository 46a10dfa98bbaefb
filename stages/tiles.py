"""Choose each slide's tiles. A slide with no tissue is left out and listed. Plain images pass through."""

import json
from pathlib import Path

from coverslip.cohort.cases import Cohort
from coverslip.cohort.problems import LeftOut, by_cause
from coverslip.config.tiles import TileSettings
from coverslip.core.errors import CoverslipError
from coverslip.core.parallel import thread_map
from coverslip.core.stage import Stage, run
from coverslip.slides.tiles import TooLittleTissue, choose_tiles


def main(stage: Stage) -> None:
    cohort = ingested = Cohort.load(stage.folder("ingest"))
    if ingested.facts.slides:
        cohort = tiled(ingested, TileSettings(**stage.params["tiles"]), stage.params["ingest"].get("leave_out_bad"))
    cohort.facts.tell(since=ingested.facts)
    cohort.save(stage.folder("tiles"))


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


if __name__ == "__main__":
    run(main)
