"""Named arrays with JSON facts in one safetensors file: weights, checkpoints and saved outputs. No pickle."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save

from coverslip.core.files import write_bytes

Arrays = dict[str, np.ndarray]


def write_arrays(path: Path, arrays: Arrays, facts: Any = None) -> None:
    # safetensors takes an array's memory as it lies, so a strided one must be put in order first.
    ordered = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    write_bytes(path, save(ordered, {"facts": json.dumps(facts)}))


def read_arrays(path: Path) -> Arrays:
    with safe_open(path, "numpy") as file:
        return {name: file.get_tensor(name) for name in file.offset_keys()}


def read_facts(path: Path) -> Any:
    with safe_open(path, "numpy") as file:
        return json.loads(file.metadata()["facts"])
