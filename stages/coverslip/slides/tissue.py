"""Which pixels are tissue. Each rule takes RGB and gives a weight from 0 (none) to 255."""

import cv2
import numpy as np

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
