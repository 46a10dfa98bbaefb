"""Choose each slide's tiles. A slide with no tissue is left out and listed. Plain images pass through."""

from coverslip.cohort.cases import Cohort
from coverslip.config.tiles import TileSettings
from coverslip.core.stage import Stage, run
from coverslip.inputs.slides import tiled


def main(stage: Stage) -> None:
    ingested = Cohort.load(stage.folder("ingest"))
    settings = TileSettings(**stage.params["tiles"]) if stage.params.get("tiles") else None
    cohort = tiled(ingested, settings, stage.params["ingest"].get("leave_out_bad"))
    cohort.facts.tell(since=ingested.facts)
    cohort.save(stage.folder("tiles"))


if __name__ == "__main__":
    run(main)
