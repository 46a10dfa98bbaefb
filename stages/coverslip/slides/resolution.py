"""How many microns a slide's pixel covers."""

import math
from collections.abc import Mapping
from pathlib import Path

from coverslip.config.tiles import TileSettings
from coverslip.core.errors import CoverslipError
from coverslip.formats.names import to_number

PLAUSIBLE_MICRONS = (0.05, 10)  # image editors write 72 to 1,200 dpi, which is 353 to 21 um/px
FAR = 5  # times; scans at 10x and at 40x differ by 4, and a wrong unit by 10
OWN_VALUE = "in a `microns_per_pixel` column of cases.csv or with predict's --microns-per-pixel"


def microns_of(path: Path, properties: Mapping[str, str], settings: TileSettings) -> float:
    stated = stated_microns(path, properties) if settings.trust_stated_resolution else None
    given = settings.slide_microns_per_pixel
    if not (microns := stated or given):
        raise CoverslipError(
            f"{path} states no usable resolution. Set slide_microns_per_pixel to the scanner's, "
            "usually about 0.5 at 20x and 0.25 at 40x."
        )
    expected = given or settings.usual_microns_per_pixel or microns
    if not 1 / FAR <= microns / expected <= FAR:
        source = "slide_microns_per_pixel" if given else "the cohort's usual resolution"
        raise CoverslipError(
            f"{path} states {microns:.3g} microns a pixel, far from {source} ({expected:.3g}). "
            f"Give its true resolution {OWN_VALUE}."
        )
    return microns


def stated_microns(path: Path, properties: Mapping[str, str]) -> float | None:
    across, down = (float(properties.get(f"openslide.mpp-{axis}", 0)) for axis in "xy")
    if not PLAUSIBLE_MICRONS[0] <= across <= PLAUSIBLE_MICRONS[1]:
        return None
    if down and abs(down / across - 1) > 0.05:
        raise CoverslipError(
            f"{path} states pixels of {across:.3g} by {down:.3g} microns. Export it with square pixels."
        )
    return across


def with_resolution(settings: TileSettings, microns: str) -> TileSettings:
    """For one slide, whose resolution its user has written down. Blank changes nothing."""
    if not microns:
        return settings
    value = to_number(microns)
    if not (math.isfinite(value) and value >= PLAUSIBLE_MICRONS[0]):
        raise CoverslipError(f"its microns_per_pixel {microns!r} is not a number of at least {PLAUSIBLE_MICRONS[0]}")
    return settings.model_copy(update={"slide_microns_per_pixel": value, "trust_stated_resolution": False})
