"""The names of the files that one stage writes and another reads."""

import os
from pathlib import Path

PARAMS = Path("params.yaml")
GENERATED = Path("data/generated")
ENVIRONMENT = GENERATED / "environment"
FEATURES = GENERATED / "features"
MODELS = Path("models")
REPORTS = Path("reports")

CASES = "cases.csv"
FACTS = "facts.json"
WEIGHTS = "weights.safetensors"
TRAINING = "training.json"
SITES = "sites.json"  # those that a model trained on
FEDERATION = "federation.json"  # those that calibrate it together, if it is federated
OUTPUTS = "outputs.npy"
WHITENING = "whitening.safetensors"
PROBE = "probe.safetensors"
CALIBRATION = "calibration.json"
DETAILS = "details.json"
WHERE = "where"  # the folder of the tiles behind slides' answers


def project_root() -> Path:
    """The real project even for a queued run, whose own copy of it is deleted when the run ends."""
    return Path(os.environ.get("DVC_ROOT", "."))
