"""Named arrays on disk, without pickle: safetensors with JSON facts, and long files of records."""

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save

from coverslip.core.files import atomic_write, write_bytes

Arrays = dict[str, np.ndarray]


def mask_to_text(mask: np.ndarray) -> str:
    """For a cell of a table, since masks differ in size and records may not."""
    height, width = mask.shape
    return f"{height} {width} {b64encode(zlib.compress(np.packbits(mask).tobytes())).decode()}"


def mask_from_text(text: str) -> np.ndarray:
    height, width, packed = text.split()
    bits = np.unpackbits(np.frombuffer(zlib.decompress(b64decode(packed)), np.uint8), count=int(height) * int(width))
    return bits.view(bool).reshape(int(height), int(width))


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


@contextmanager
def record_writer(path: Path, count: int) -> Iterator[Callable[[Arrays], None]]:
    """Writes `count` records of like arrays to a .npy file, to be read back through a memory map.

    It streams, so they need not fit in memory; and writing through a map would die without a word on a full disk.
    """
    with atomic_write(path) as draft, draft.open("wb") as file:

        def write(record: Arrays) -> None:
            if not file.tell():
                fields = np.dtype([(name, array.dtype, array.shape) for name, array in record.items()]).descr
                np.lib.format.write_array_header_1_0(file, {"descr": fields, "fortran_order": False, "shape": (count,)})
            file.writelines(array.tobytes() for array in record.values())

        yield write


def merge_numbered(members: list[Arrays]) -> Arrays:
    """Several networks' arrays as one file's. The first keeps its names, so one network needs no numbers."""
    return {
        f"{index}/{name}" if index else name: array for index, own in enumerate(members) for name, array in own.items()
    }


def split_numbered(arrays: Arrays) -> list[Arrays]:
    members: dict[int, Arrays] = {}
    for key, array in arrays.items():
        number, _, name = key.rpartition("/")
        members.setdefault(int(number or 0), {})[name] = array
    return [members[index] for index in range(len(members))]
