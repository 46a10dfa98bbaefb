"""Turn a folder in any known layout into one checked table of cases."""

from pathlib import Path

from coverslip.cohort.ingest import ingest
from coverslip.cohort.settings import IngestSettings
from coverslip.core.stage import Stage, run


def main(stage: Stage) -> None:
    cohort = ingest(Path(str(stage.params["data"])), stage.study, IngestSettings(**stage.params["ingest"]))
    for note in cohort.facts["notes"]:
        print(f"note: {note}")
    cohort.save(stage.folder("ingest"))


if __name__ == "__main__":
    run(main)
