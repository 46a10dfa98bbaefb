"""Large tensors in 8 bits, rounded at random so that the error averages to zero."""

import numpy as np

from coverslip.core.arrays import Arrays

EXACT_UP_TO = 20_000  # elements


def compressed(update: np.ndarray, lengths: list[int], random: np.random.Generator) -> Arrays:
    """Three arrays, however many tensors of those `lengths` lie end to end in `update`."""
    exact = [np.zeros(0, np.float32)]
    levels = [np.zeros(0, np.uint8)]
    scales = []
    for tensor in _split(update, lengths):
        if len(tensor) <= EXACT_UP_TO:
            exact.append(tensor)
            continue
        low = tensor.min()
        step = np.ptp(tensor) / 255
        dithered = (tensor - low) / (step or 1) + random.random(len(tensor), np.float32)
        levels.append(np.minimum(dithered, 255).astype(np.uint8))
        scales.append((low, step))
    return {"exact": np.concatenate(exact), "levels": np.concatenate(levels), "scales": np.array(scales, np.float32)}


def expanded(arrays: Arrays, lengths: list[int]) -> np.ndarray:
    exact = iter(_split(arrays["exact"], [length for length in lengths if length <= EXACT_UP_TO]))
    levels = _split(arrays["levels"], [length for length in lengths if length > EXACT_UP_TO])
    large = (own * step + low for own, (low, step) in zip(levels, arrays["scales"], strict=False))
    return np.concatenate([next(exact if length <= EXACT_UP_TO else large) for length in lengths])


def _split(flat: np.ndarray, lengths: list[int]) -> list[np.ndarray]:
    return np.split(flat, np.cumsum(lengths, dtype=int)[:-1])
