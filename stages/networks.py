"""Build and run every chosen network once, before any of them trains. The output never changes."""

from coverslip.checks.networks import check_networks
from coverslip.config.federation import ModelSettings
from coverslip.core.files import write_bytes
from coverslip.core.stage import Stage, run


def main(stage: Stage) -> None:
    models = ModelSettings.of_each(stage.study, stage.params["run"], stage.params["train"], stage.params["models"])
    check_networks(stage.study, stage.params["task"], models.items())
    write_bytes(stage.folder("networks") / "passed", b"Every network can be built and run.\n")


if __name__ == "__main__":
    run(main)
