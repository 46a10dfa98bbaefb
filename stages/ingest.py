"""Turn a folder in any known layout into one checked table of cases."""

from pathlib import Path

from coverslip.config.ingest import IngestSettings
from coverslip.core.stage import Stage, run
from coverslip.ingest.cohort import ingest


def main(stage: Stage) -> None:
    folder = Path(str(stage.params["data"]))
    settings = IngestSettings(**stage.params["ingest"])
    cohort = ingest(folder, stage.params["task"], settings, slides=bool(stage.params.get("tiles")))
    cohort.facts.tell()
    cohort.save(stage.folder("ingest"))


if __name__ == "__main__":
    run(main)
