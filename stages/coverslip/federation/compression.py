"""Large tensors in 8 bits, rounded at random so that the error averages to zero."""

import numpy as np

from coverslip.core.arrays import Arrays

EXACT_UP_TO = 20_000  # elements


def compressed(update: np.ndarray, lengths: list[int], random: np.random.Generator) -> Arrays:
    """`lengths` are those of the tensors that lie end to end in `update`."""
    arrays = {}
    for index, tensor in enumerate(np.split(update, np.cumsum(lengths)[:-1])):
        if len(tensor) <= EXACT_UP_TO:
            arrays[f"{index}"] = tensor
            continue
        low, step = tensor.min(), np.ptp(tensor) / 255
        levels = (tensor - low) / (step or 1) + random.random(len(tensor), np.float32)
        arrays[f"{index}"] = np.minimum(levels, 255).astype(np.uint8)
        arrays[f"{index}.scale"] = np.array([low, step], np.float32)
    return arrays


def expanded(arrays: Arrays, lengths: list[int]) -> np.ndarray:
    def tensor(index: int) -> np.ndarray:
        low, step = arrays.get(f"{index}.scale", (0, 1))
        return arrays[f"{index}"] * step + low

    return np.concatenate([tensor(index) for index in range(len(lengths))])
