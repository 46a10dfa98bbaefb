"""Small cohorts on disk."""

import zlib

import numpy as np
import tifffile
from PIL import Image


def noise(name):
    return np.random.default_rng(zlib.crc32(name.encode())).integers(0, 230, (32, 32, 3), dtype=np.uint8)


def make(folder, images=(), masks=(), slides=(), **tables):
    """Images that differ, masks that each cover another eighth of them, and CSV files."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in [*images, *masks, *slides]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    for name in images:
        Image.fromarray(noise(folder.name + name)).save(folder / name)
    for place, name in enumerate(masks):
        Image.fromarray(np.tile(np.arange(32) // 4 == place, (32, 1))).save(folder / name)
    for name in slides:
        tifffile.imwrite(folder / name, noise(name), tile=(16, 16), compression="zlib")
    for name, text in tables.items():
        (folder / f"{name}.csv").write_text(text, encoding="utf-8")
    return folder
