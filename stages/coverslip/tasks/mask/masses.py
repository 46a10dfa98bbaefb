"""False and missed masses, defined on connected components."""

import cv2
import numpy as np

BARELY = 0.1  # of a mass's area


def has_false_mass(predicted: np.ndarray, truth: np.ndarray) -> bool:
    """Whether a predicted mass lies apart from the real ones, or spills beside them by as much as they measure."""
    masses = _components(predicted)
    lesions = _components(truth)
    areas = _areas(masses)
    on_lesion = _areas(masses, truth)
    if (on_lesion < BARELY * areas).any():
        return True
    lesion_areas = _areas(lesions)
    touched = [lesion_areas[np.unique(lesions[truth & (masses == mass + 1)]) - 1].sum() for mass in range(len(areas))]
    return bool((areas - on_lesion >= touched).any())


def missed_lesions(predicted: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """For each real mass, whether it is missed or barely touched."""
    lesions = _components(truth)
    return _areas(lesions, predicted) < BARELY * _areas(lesions)


def _components(mask: np.ndarray) -> np.ndarray:
    """0 for the background, then each mass's number."""
    return cv2.connectedComponents(mask.astype(np.uint8))[1]


def _areas(components: np.ndarray, within: np.ndarray | None = None) -> np.ndarray:
    counted = components[components > 0 if within is None else within]
    return np.bincount(counted, minlength=components.max() + 1)[1:]
