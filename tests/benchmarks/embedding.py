"""All of a slide's tissue tiles, of 224 px at 0.5 um/px: reading them, and embedding them with the default encoder.

Every reader gets the same corners. LazySlide brings an older pandas, so it runs in an environment of its own, and its
time leaves out imports. Embedding includes finding the tissue and writing the features, but not loading the encoder.
"""

import json
import subprocess
import sys
import sysconfig
import venv
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import openslide
import tifffile
import torch
from timing import best_in_turn

from coverslip.config.encoder import EncoderSettings
from coverslip.config.tiles import TileSettings
from coverslip.core.parallel import CORES
from coverslip.encoders.embedding import embed_slide
from coverslip.encoders.encoder import Encoder
from coverslip.slides.grid import read_tiles, tissue_tiles
from coverslip.slides.reading import open_slide
from slides import PEERS as SLIDE_PEERS
from slides import encoded, texture, write_level

PEERS = [peer for peer in SLIDE_PEERS if "vips" not in peer]
LAZYSLIDE = "lazyslide==0.13.0"
PX, MICRONS, STORED_PX = 224, 0.5, 256
GRID = TileSettings(microns_per_pixel=MICRONS, tile_px=PX, per_side=1)
TINY_ENCODER = (
    "from torch import nn\ndef build(pretrained):\n    return nn.Sequential(nn.AdaptiveAvgPool2d(23), nn.Flatten())\n"
)


def write_slide(path, side, tissue, microns=MICRONS):
    """A disc of tissue on a square slide. Each tile gets bytes of its own, so that none comes from a cache."""
    blank = encoded(np.full((STORED_PX, STORED_PX, 3), 255, np.uint8))
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for downsample in (1, 4, 16):
            shrunk = np.pad(
                cv2.resize(tissue, None, fx=1 / downsample, fy=1 / downsample, interpolation=cv2.INTER_AREA),
                [(0, 2 * STORED_PX)] * 2 + [(0, 0)],
                "wrap",
            )
            pieces = [
                encoded(np.ascontiguousarray(shrunk[at : at + STORED_PX, at : at + STORED_PX]))
                for at in range(0, 256, 8)
            ]
            edges = range(0, side // downsample, STORED_PX)
            inside = (
                np.hypot(*(np.add(corner, STORED_PX / 2) * downsample / side - 0.5)) < 0.45
                for corner in product(edges, edges)
            )
            tiles = (
                with_comment(pieces[index % len(pieces)], index) if has else blank for index, has in enumerate(inside)
            )
            write_level(tiff, tiles, (side, side), downsample, STORED_PX, microns)
    return path


def with_comment(jpeg, number):
    return jpeg[:2] + b"\xff\xfe\x00\x06" + number.to_bytes(4) + jpeg[2:]


def corners_of(path):
    with open_slide(path) as slide:
        return tissue_tiles(slide, GRID, 0.25), slide.tile_side(GRID)


def ours(path, corners, side):
    with open_slide(path) as slide:
        for _ in read_tiles(slide, corners, side, PX, 32):
            pass


def peer(opened, threads, path, corners, side):
    def read(corner):
        return np.asarray(slide.read_region(corner, 0, (side, side)).convert("RGB").resize((PX, PX)))

    with opened(path) as slide, ThreadPoolExecutor(threads) as pool:
        for _ in (map if threads == 1 else pool.map)(read, sorted(map(tuple, corners.tolist()))):
            pass


def lazyslide(*arguments):
    """Seconds a tile."""
    environment = Path(sys.prefix, "peers", LAZYSLIDE)
    if not environment.exists():
        venv.create(environment, with_pip=True, symlinks=True)
        next(environment.glob("lib/*/site-packages")).joinpath("borrowed.pth").write_text(sysconfig.get_path("purelib"))
        subprocess.run([environment / "bin/python", "-m", "pip", "install", "-q", LAZYSLIDE], check=True)
    command = [environment / "bin/python", Path(__file__).with_name("lazyslide_peer.py"), *arguments]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])


def reading(scratch, tissue):
    import tiffslide

    for magnification, microns in (("20x", 0.5), ("40x", 0.25)):
        path = write_slide(scratch / f"{magnification}.tiff", 12_288, tissue, microns)
        corners, side = corners_of(path)
        works = {"ours": partial(ours, path, corners, side)}
        for (name, opened), threads in product(
            {"OpenSlide": openslide.OpenSlide, "tiffslide": tiffslide.TiffSlide}.items(), {1, CORES}
        ):
            works[f"{name}, {threads} threads"] = partial(peer, opened, threads, path, corners, side)
        times = best_in_turn(works, 2) | {"LazySlide": len(corners) * lazyslide("read", path)}
        own = times.pop("ours")
        yield from ((f"reading {len(corners):,} tiles at {magnification}", own, *theirs) for theirs in times.items())


def embedding(scratch, tissue):
    path = write_slide(scratch / "small.tiff", 2560, tissue)
    count = len(corners_of(path)[0])
    encoder = Encoder(EncoderSettings())
    ready = torch.randn(count, 3, PX, PX, device=encoder.device)
    print(encoder.kind)

    @torch.inference_mode()
    def bare():
        return [encoder._built.module(batch).cpu() for batch in ready.split(32)]

    times = best_in_turn({"ours": partial(embed_slide, path, GRID, encoder, scratch / "small.h5"), "bare": bare}, 2)
    work = f"slide to features, {count} tiles"
    yield work, times["ours"], "the bare encoder", times["bare"]
    yield work, times["ours"], "LazySlide", count * lazyslide("embed", path)


def memory(scratch, tissue):
    """A trivial encoder as wide as the largest, since a real one would take hours and hold the same throughout."""
    path = write_slide(scratch / "vast.tiff", 100_096, tissue)
    (scratch / "networks").mkdir()
    (scratch / "networks/tiny.py").write_text(TINY_ENCODER)
    script = (
        "import resource; from embedding import *\n"
        "encoder = Encoder(EncoderSettings(name='networks/tiny.py:build'))\n"
        "embed_slide(Path('vast.tiff'), GRID, encoder, Path('vast.h5'))\n"
        "print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20)"
    )
    prelude = f"import sys; sys.path[:] = {sys.path!r}\n"
    peak = subprocess.run([sys.executable, "-c", prelude + script], cwd=scratch, check=True, stdout=subprocess.PIPE)
    print(
        f"100,096 px a side, {len(corners_of(path)[0]):,} tiles of 1,587 features: {float(peak.stdout):.2f} GB at most"
    )


def measure(scratch: Path) -> Iterator[tuple[str, float, str, float]]:
    tissue = texture(np.random.default_rng(0))
    yield from reading(scratch, tissue)
    yield from embedding(scratch, tissue)
    memory(scratch, tissue)
