"""Build each model's network and run it once, so that no model trains before a later one is found to be wrong."""

from collections.abc import Iterable

import numpy as np

from coverslip.cohort.features import FeatureKind
from coverslip.config.federation import ModelSettings
from coverslip.core.errors import CoverslipError
from coverslip.formats.features import Bag
from coverslip.hardware.devices import choose_device
from coverslip.inference.runner import Runner
from coverslip.inputs.sample import Sample
from coverslip.networks.description import Target
from coverslip.networks.network import Network

SOME_BAG = Bag(np.eye(16, dtype=np.float32), FeatureKind(width=16))


def check_networks(study: str, task: str, models: Iterable[tuple[str, ModelSettings]]) -> None:
    built: dict[str, Network] = {}
    for name, settings in models:
        try:
            choose_device(settings.device)
            shape = settings.model_dump_json(include={"network", "image", "loss"})
            built[shape] = built.get(shape) or _tried(task, settings)
            if settings.federation or settings.privacy:
                built[shape].require_frozen_statistics()
        except CoverslipError as error:
            raise CoverslipError(f"{study}.models.{name}: {error}") from None


def _tried(task: str, settings: ModelSettings) -> Network:
    network = Network.untrained(task, Target(classes=["one", "another"]), settings, SOME_BAG.kind.width)
    runner = Runner.of(network, "cpu")
    grey = runner.prepare(Sample(np.full((64, 64, 3), 128, np.uint8), SOME_BAG))
    list(runner.run([(None, grey)] * 2, flips=False))
    return network
