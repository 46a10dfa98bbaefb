"""Input past a stated limit is refused, and input within it is served, under a cap on memory and time."""

import shutil
import struct
import sys
import zlib
from itertools import repeat

import imagecodecs
import numpy as np
import pytest
import tifffile

from project import ROOT, call

CAPS = ("prlimit", f"--data={2**30}", "--cpu=30")
PINK = (220, 150, 200)
GRAIN = 15


def png_of_ten_billion_pixels(file):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 100_000, 100_000, 8, 2, 0, 0, 0))
    file.write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(10**6))) + chunk(b"IEND", b""))


def pink_tile(grain):
    shade = np.random.default_rng(0).integers(-grain, grain + 1, (2048, 2048, 1))
    return imagecodecs.jpeg8_encode((shade + PINK).astype(np.uint8), level=80, optimize=True)


def pink_pyramid(file, side):
    """The small levels have the grain that tissue is told by. The full one is smooth, to keep the file small."""
    with tifffile.TiffWriter(file, bigtiff=True) as tiff:
        for downsample in (1, 4, 16):
            tiff.write(
                repeat(pink_tile(GRAIN if downsample > 1 else 0), (-(-side // downsample // 2048)) ** 2),
                shape=(side // downsample, side // downsample, 3),
                dtype=np.uint8,
                tile=(2048, 2048),
                compression="jpeg",
                resolution=(20_000 / downsample,) * 2,
                resolutionunit="CENTIMETER",
                subfiletype=int(downsample > 1),
                metadata=None,
            )


@pytest.fixture
def cohort(tmp_path):
    shutil.copy(ROOT / "params.yaml", tmp_path)
    (folder := tmp_path / "data/generated/grading/phantoms").mkdir(parents=True)
    (folder / "cases.csv").write_text("image,label,patient\nvast,1,p\n")
    return folder


def capped(step, folder, fails=True):
    few_threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # each one's buffers count towards the cap
    return call(*CAPS, sys.executable, ROOT / f"stages/{step}.py", "grading", cwd=folder, env=few_threads, fails=fails)


def test_too_many_pixels_in_an_image(cohort, tmp_path):
    png_of_ten_billion_pixels(cohort / "vast.png")
    assert "limit of 80,000,000 pixels" in capped("ingest", tmp_path)


def test_too_many_rows(cohort, tmp_path):
    (cohort / "cases.csv").write_text("image,label\n" + "vast,1\n" * 3_000_000)
    assert "limit of 2,000,000 rows" in capped("ingest", tmp_path)


def test_too_many_bytes(cohort, tmp_path):
    with (cohort / "cases.csv").open("a") as table:
        table.truncate(2**33)
    assert "limit of 256 MiB" in capped("ingest", tmp_path)


def test_a_pyramid_of_100000_px_a_side_is_tiled(cohort, tmp_path):
    pink_pyramid(cohort / "vast.tiff", 100_000)
    (tmp_path / "params.yaml").write_text(
        (ROOT / "params.yaml").read_text().replace("classes: null", "classes: [0, 1]")
    )
    for step in ("ingest", "tiles", "mosaic"):
        capped(step, tmp_path, fails=False)
    mosaic = imagecodecs.imread(tmp_path / "data/generated/grading/mosaic/0.png")
    patches = mosaic.reshape(-1, 32, mosaic.shape[1] // 32, 32, 3).mean(axis=(1, 3))
    assert np.abs(patches - PINK).max() < 3
