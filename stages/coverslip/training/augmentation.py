"""Random changes that should not change the answer."""

import os
from typing import Any

import cv2
import numpy as np

from coverslip.config.training import AugmentSettings

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or it calls home on import
import albumentations as A

# Optical density in red, green and blue of haematoxylin, eosin and the rest (Ruifrok and Johnston 2001).
STAINS = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]], np.float32)
DENSITY = -np.log((np.arange(256, dtype=np.float32) + 1) / 256)


class Restain(A.ImageOnlyTransform):
    """Scale each stain's amount. That is one linear map of optical density, so white stays white."""

    def __init__(self, spread: float, p: float) -> None:
        super().__init__(p=p)
        self.spread = spread

    def get_params(self) -> dict[str, Any]:
        return {"amounts": self.random_generator.uniform(1 - self.spread, 1 + self.spread, 3)}

    def apply(self, img: np.ndarray, *_: Any, **params: Any) -> np.ndarray:
        restain = np.linalg.inv(STAINS) @ np.diag(params["amounts"]) @ STAINS
        light = cv2.exp(cv2.transform(cv2.LUT(img, DENSITY), -restain.T))
        return cv2.convertScaleAbs(light, alpha=256, beta=-1)


def augmentation(settings: AugmentSettings) -> A.Compose:
    steps: list[A.BasicTransform] = []
    if settings.flip != "none":
        steps.append(A.HorizontalFlip())
    if settings.flip == "both":
        steps.append(A.VerticalFlip())
    if settings.quarter_turns:
        steps.append(A.RandomRotate90())
    if settings.shift or settings.scale or settings.rotate:
        affine = A.Affine(
            translate_percent=(-settings.shift, settings.shift),
            scale=(1 - settings.scale, 1 + settings.scale),
            rotate=(-settings.rotate, settings.rotate),
            border_mode=cv2.BORDER_REFLECT_101,
            p=settings.chance,
        )
        steps.append(affine)
    if settings.stain:
        steps.append(Restain(settings.stain, p=settings.chance))
    if settings.brightness or settings.contrast:
        steps.append(A.RandomBrightnessContrast(settings.brightness, settings.contrast, p=settings.chance))
    return A.Compose(steps)
