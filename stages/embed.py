"""Embed each case with the model's frozen encoder, unless that is done already. Other models pass through."""

from coverslip.cohort.cases import Cohort, stored_names
from coverslip.config.federation import ModelSettings
from coverslip.core.files import write_json
from coverslip.core.stage import Stage, run
from coverslip.inputs.features import needs_embedding


def main(stage: Stage) -> None:
    settings = ModelSettings.of(stage.study, stage.model, stage.params["train"], stage.params["models"])
    cohort = Cohort.load(stage.folder("tiles"))
    files = {}
    if needs_embedding(cohort, settings):
        from coverslip.encoders.store import embedded_in_project  # torch takes seconds

        cases = embedded_in_project(cohort, settings).cases
        files = dict(zip(cases["case"], stored_names(cases["bag"]), strict=True))
    write_json(stage.folder("embed", stage.model) / "features.json", files)


if __name__ == "__main__":
    run(main)
