"""Which pixels are tissue. Each rule takes RGB and gives a weight from 0 (none) to 255."""

from functools import reduce

import cv2
import numpy as np

GLASS = 240  # whatever is brighter in every channel is no tissue
FAINTEST_GRAIN = 2  # grey levels
EDGE_TO_RINGING = 20  # JPEG rings beside an edge, by up to this fraction of its height
RINGING_PX = 15  # within this square
LEAST_GRAINY = 0.28  # of the pixels around

# Ranges of OpenCV's HSV, whose hue is in degrees / 2. Glass and grey dirt have no saturation, black has no value,
# and green and blue ink have other hues. Red ink shares eosin's hue but is more saturated.
STAIN_COLOURS = [
    ((123, 12, 70), (172, 255, 255)),  # violet to pink
    ((173, 12, 70), (180, 150, 255)),  # pink to red
    ((0, 24, 70), (6, 150, 255)),  # salmon
]


def stained(pixels: np.ndarray) -> np.ndarray:
    """Whatever has the colour of H&E, however pale. Darker tissue holds more nuclei, so it weighs a little more."""
    hsv = cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV)
    found = reduce(cv2.bitwise_or, [cv2.inRange(hsv, low, high) for low, high in STAIN_COLOURS])
    # Where ink fades into glass, a thin rim can take a stain's colour.
    found = cv2.morphologyEx(found, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    return np.minimum(found, 255 - cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) // 4)


def darker_than(grey: int, pixels: np.ndarray) -> np.ndarray:
    """The published rule. It misses pale tissue and takes ink for tissue."""
    return (cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) < grey) * np.uint8(255)


def textured(pixels: np.ndarray) -> np.ndarray:
    """Whatever has a fine grain, in any stain. Glass and ink are smooth, whatever their colour.

    The colours of H&E weigh more, so that tissue under a pen's stroke comes after clean tissue.
    """
    red, green, blue = cv2.split(pixels)
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    not_glass = cv2.min(cv2.min(red, green), blue) <= GLASS
    like_h_and_e = (red > green) & (red > blue // 2) & (cv2.subtract(cv2.max(red, blue), green) >= 12)
    weight = np.where(like_h_and_e, 255 - grey // 4, 128 - grey // 8)
    return weight * (not_glass & (_grainy(grey) > 0))


def _grainy(grey: np.ndarray) -> np.ndarray:
    """A median filter keeps edges and slopes, so what it removes is grain."""
    grain = cv2.absdiff(grey, cv2.medianBlur(grey, 3))
    ringing = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, _square(RINGING_PX)) // EDGE_TO_RINGING
    surely = _often(grain >= np.maximum(ringing, FAINTEST_GRAIN), within=11)
    # Near its own edge, tissue's grain could be ringing. It counts where sure tissue is close.
    near = cv2.dilate(cv2.erode(surely, _square(7), borderValue=(0,)), _square(2 * RINGING_PX + 1))
    return near & _often(grain >= FAINTEST_GRAIN, within=5)


def _often(found: np.ndarray, within: int) -> np.ndarray:
    return (cv2.blur(found * np.uint8(255), (within, within)) >= LEAST_GRAINY * 255).view(np.uint8)


def _square(side: int) -> np.ndarray:
    return np.ones((side, side), np.uint8)
