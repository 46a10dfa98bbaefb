"""A synthetic case and all that the calibrating code made of it, by which other code can tell that it differs."""

from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from coverslip.cohort.cases import ModelFacts
from coverslip.core.arrays import Arrays
from coverslip.core.errors import CoverslipError
from coverslip.encoders.encoder import Encoder
from coverslip.inference.ensemble import Ensemble
from coverslip.inputs.choice import input_for

LIBRARIES = ("coverslip", "torch", "timm", "opencv-python-headless", "pillow", "numpy")
TOLERANCE = 2e-3  # of an output's largest value: far above float32's rounding, on any device
GREY_LEVELS = 0.3  # on average: processors round a few resized pixels differently
FEATURE_ERROR = 0.05  # of their length: those pixels, and 16-bit arithmetic, move an encoder's features
INPUTS = ("file", "prepared", "versions", "blur")
LOOSE = {"blur": 0.02, "area": 0.02}  # these follow rounded pixels, or count those beyond a cut
OWN_SIZE = (211, 157)


@dataclass(frozen=True)
class Prober:
    ensemble: Ensemble
    facts: ModelFacts
    encoder: Encoder | None = None  # in place of the one that the facts name

    def make(self) -> Arrays:
        source = input_for(self.facts, encoder=self.encoder)
        with TemporaryDirectory() as scratch:
            file = Path(scratch, f"probe{source.suffix}")
            source.draw_probe(file)
            content = np.fromfile(file, np.uint8)
        prepared, blur = self._prepared(content)
        versions = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
        inputs = {"file": content, "prepared": prepared, "versions": np.frombuffer(versions.encode(), np.uint8)}
        return inputs | {"blur": blur} | self._outputs(prepared)

    def fault(self, probe: Arrays) -> str | None:
        """What this code does otherwise than the code that made `probe`, if anything."""
        return self.preparation_fault(probe) or self.network_fault(probe)

    def preparation_fault(self, probe: Arrays) -> str | None:
        prepared, blur = self._prepared(probe["file"])
        if prepared.shape != probe["prepared"].shape or not _prepared_alike(prepared, probe["prepared"]):
            return "prepares images differently"
        return None if _agree("blur", blur, probe["blur"]) else "computes blur differently"

    def network_fault(self, probe: Arrays) -> str | None:
        """From the stored input, so that a processor's rounding of it is not held against the network."""
        found = self._outputs(probe["prepared"])
        stored = {name: values for name, values in probe.items() if name not in INPUTS}
        if differing := [name for name, values in stored.items() if not _agree(name, found.get(name), values)]:
            return f"computes {', '.join(differing)} differently"
        return None

    def require_same_code(self, probe: Arrays) -> None:
        if fault := self.fault(probe):
            raise other_code(fault, probe)

    def _prepared(self, content: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        source = input_for(self.facts, encoder=self.encoder).for_probe()
        with TemporaryDirectory() as scratch:
            file = Path(scratch, f"probe{source.suffix}")
            content.tofile(file)
            sample = source.sample(file)
        return self.ensemble.prepare(sample), np.array(np.nan_to_num(sample.blur))

    def _outputs(self, prepared: np.ndarray) -> Arrays:
        return self.ensemble.answering.completed(self.ensemble.inspect(prepared), OWN_SIZE)


def other_code(fault: str, probe: Arrays) -> CoverslipError:
    return CoverslipError(
        f"this code {fault} than the code that calibrated the model, so its guarantee does not hold here. "
        f"Use the same code ({probe['versions'].tobytes().decode()}; in an edited project, put its stages folder "
        "on PYTHONPATH), or renew the guarantee with `coverslip recalibrate`."
    )


def _prepared_alike(found: np.ndarray, stored: np.ndarray) -> bool:
    if stored.dtype == np.uint8:
        return bool(cv2.absdiff(found, stored).mean() <= GREY_LEVELS)
    return bool(np.linalg.norm(found - stored.astype(float)) <= FEATURE_ERROR * np.linalg.norm(stored.astype(float)))


def _agree(name: str, found: np.ndarray | None, stored: np.ndarray) -> bool:
    if found is None or found.shape != stored.shape:
        return False
    return bool(np.abs(found - stored).max() <= LOOSE.get(name, TOLERANCE) * max(np.abs(stored).max(), 1))
