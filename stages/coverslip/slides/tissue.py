"""Which pixels are tissue. Each rule takes RGB and gives a weight from 0 (none) to 255."""

import cv2
import numpy as np

GLASS = 235  # brighter in every channel is no tissue
FAINTEST_GRAIN = 3  # grey levels
EDGE_TO_RINGING = 16
LEAST_SPECKS = 0.2  # of the pixels around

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
    found = np.bitwise_or.reduce([cv2.inRange(hsv, low, high) for low, high in STAIN_COLOURS])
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
    shade = cv2.min(cv2.min(red, green), blue)  # every stain darkens some channel
    found = cv2.bitwise_and(_grainy(shade), cv2.inRange(shade, 0, GLASS))
    weight = 255 - cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) // 4
    like_h_and_e = (red > green) & (cv2.subtract(cv2.max(red, blue), green) >= 12) & (red > blue // 2)
    return cv2.bitwise_and(found, weight >> ~like_h_and_e)


def _grainy(shade: np.ndarray) -> np.ndarray:
    """A median filter keeps edges and slopes, so what it removes is grain. JPEG rings beside edges, by their height."""
    grain = cv2.absdiff(shade, cv2.medianBlur(shade, 3))
    ringing = cv2.morphologyEx(shade, cv2.MORPH_GRADIENT, np.ones((7, 7), np.uint8)) // EDGE_TO_RINGING
    specks = cv2.compare(grain, np.maximum(ringing, FAINTEST_GRAIN), cv2.CMP_GE)
    return cv2.inRange(cv2.blur(specks, (7, 7)), LEAST_SPECKS * 255, 255)
