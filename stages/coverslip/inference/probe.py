"""A synthetic case and all that the calibrating code made of it, by which other code can tell that it differs."""

from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from coverslip.cohort.blur import blur_score
from coverslip.cohort.images import write_image
from coverslip.conformal import mask_curves
from coverslip.core.arrays import Arrays
from coverslip.core.errors import CoverslipError
from coverslip.inference.applying import Applied
from coverslip.inference.masks import at_size
from coverslip.slides.settings import TileSettings

LIBRARIES = ("coverslip", "torch", "timm", "opencv-python-headless", "pillow", "numpy")
TOLERANCE = 2e-3  # of the largest value. Devices differ by about 1e-5 in float32
GREY_LEVELS = 0.3  # on average: processors round a few resized pixels differently
LOOSE = {"blur": 0.02, "area": 0.02}  # these follow rounded pixels, or count those beyond a cut


def make_probe(applied: Applied) -> Arrays:
    with TemporaryDirectory() as scratch:
        file = Path(scratch, "probe")
        _draw_slide(file, applied.tiles) if applied.tiles else write_image(file, _tissue(211, 157))
        content = np.fromfile(file, np.uint8)
    prepared, blur = _prepared(applied, content)
    versions = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    kept = {"file": content, "prepared": prepared, "versions": np.frombuffer(versions.encode(), np.uint8)}
    return kept | {"blur": blur} | _outputs(applied, prepared)


def require_same_code(applied: Applied, probe: Arrays) -> None:
    if fault := probe_fault(applied, probe):
        raise CoverslipError(
            f"this code {fault} than the code that calibrated the model, so its guarantee does not hold here. "
            f"Use the same code ({probe['versions'].tobytes().decode()}; in an edited project, put its stages folder "
            "on PYTHONPATH), or renew the guarantee with `coverslip recalibrate`."
        )


def probe_fault(applied: Applied, probe: Arrays) -> str | None:
    """What this code does otherwise than the code that made `probe`, if anything."""
    prepared, blur = _prepared(applied, probe["file"])
    if prepared.shape != probe["prepared"].shape or cv2.absdiff(prepared, probe["prepared"]).mean() > GREY_LEVELS:
        return "prepares images differently"
    # From the stored pixels, so that a processor's rounding of them is not held against the network.
    found = {"blur": blur} | _outputs(applied, probe["prepared"])
    stored = {name: values for name, values in probe.items() if name not in ("file", "prepared", "versions")}
    if differing := [name for name, values in stored.items() if not _agree(name, found.get(name), values)]:
        return f"computes {', '.join(differing)} differently"
    return None


def _agree(name: str, found: np.ndarray | None, stored: np.ndarray) -> bool:
    if found is None or found.shape != stored.shape:
        return False
    return bool(np.abs(found - stored).max() <= LOOSE.get(name, TOLERANCE) * max(np.abs(stored).max(), 1))


def _prepared(applied: Applied, content: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    with TemporaryDirectory() as scratch:
        file = Path(scratch, "probe.tiff" if applied.tiles else "probe.png")
        content.tofile(file)
        tiles = applied.tiles and applied.tiles.model_copy(update={"drop_short": False})
        rgb = replace(applied, tiles=tiles).picture(file)
    return applied.runner.prepare(rgb), np.array(blur_score(rgb))


def _outputs(applied: Applied, prepared: np.ndarray) -> Arrays:
    outputs = applied.runner.inspect(prepared)
    if "logits" in outputs:
        logits = at_size(outputs["logits"], (211, 157))
        outputs["area"] = mask_curves(logits, np.zeros(logits.shape, bool))[1]
    return outputs


def _tissue(height: int, width: int) -> np.ndarray:
    """Pink and violet blotches with a fine grain, which no flip or turn leaves the same."""
    random = np.random.default_rng(0)
    blotches = cv2.resize(random.random((height // 24 + 2, width // 24 + 2)), (width, height))
    shade = (0.8 * blotches + 0.2 * random.random((height, width)))[..., None]
    return ((235, 175, 210) - shade * (130, 130, 70)).astype(np.uint8)


def _draw_slide(file: Path, tiles: TileSettings) -> None:
    """A row of tiles with less and less tissue, so that their order cannot rest on rounding."""
    import tifffile

    side = 2 * tiles.tile_px
    count = min(tiles.per_side**2, 4)
    pixels = _tissue(side, count * side)
    for index in range(1, count):
        pixels[: index * side // 5, index * side : (index + 1) * side] = 245
    a_centimetre = 2e4 / tiles.microns_per_pixel
    options = {"resolution": (a_centimetre, a_centimetre), "resolutionunit": "CENTIMETER", "metadata": None}
    tifffile.imwrite(file, pixels, tile=(256, 256), compression="jpeg", **options)  # type: ignore[arg-type]
