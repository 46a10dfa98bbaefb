"""The one preparation of a case, for training, inference and new cases alike."""

import cv2
import numpy as np

from coverslip.config.training import ImageSettings


def prepare_image(rgb: np.ndarray, settings: ImageSettings) -> np.ndarray:
    """uint8 [H, W, 3] to the network's uint8 [pixels, pixels, channels]."""
    image = resized(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) if settings.grey else rgb, settings.pixels)
    if settings.clahe:
        image = cv2.createCLAHE(settings.clahe).apply(image)
    return np.atleast_3d(image)


def resized(image: np.ndarray, side: int) -> np.ndarray:
    shrinking = max(image.shape[:2]) > side
    return cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)
