"""From a network's logits to masks at an image's own size, and pictures of them."""

import cv2
import numpy as np

COLOURS = {"truth": (60, 220, 120), "safe": (90, 180, 255), "mask": (255, 190, 0)}  # green, blue, amber


def at_size(logits: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The mask is where these exceed 0, and the safe mask where they exceed its cut."""
    return cv2.resize(np.ascontiguousarray(logits), (shape[1], shape[0]), interpolation=cv2.INTER_LINEAR)


def overlay(rgb: np.ndarray, **masks: np.ndarray) -> np.ndarray:
    """The image with the outline of each mask, named as in COLOURS."""
    picture = rgb.copy()
    for name, mask in masks.items():
        outlines, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(picture, outlines, -1, COLOURS[name], max(1, round(max(rgb.shape) / 250)))
    return picture
