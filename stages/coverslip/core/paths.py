"""The names of the files that one stage writes and another reads."""

from pathlib import Path

PARAMS = Path("params.yaml")
GENERATED = Path("data/generated")
ENVIRONMENT = GENERATED / "environment"
MODELS = Path("models")
REPORTS = Path("reports")

CASES = "cases.csv"
FACTS = "facts.json"
WEIGHTS = "weights.safetensors"
TRAINING = "training.json"
SITES = "sites.json"  # those that a model trained on
OUTPUTS = "outputs.npy"
WHITENING = "whitening.safetensors"
PROBE = "probe.safetensors"
CALIBRATION = "calibration.json"
DETAILS = "details.json"
