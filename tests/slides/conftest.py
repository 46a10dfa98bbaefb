import cv2
import numpy as np
import pytest
import tifffile


@pytest.fixture
def save_slide(tmp_path):
    """Save an array as a tiled TIFF: by default a lossless pyramid at 0.5 um/px."""

    def save(pixels, downsamples=(1, 4, 16), resolution=(20_000, 20_000), unit="CENTIMETER", **options):
        path = tmp_path / f"biópsia {len(list(tmp_path.iterdir()))}.tiff"
        with tifffile.TiffWriter(path) as tiff:
            for downsample in downsamples:
                tiff.write(
                    cv2.resize(pixels, None, fx=1 / downsample, fy=1 / downsample, interpolation=cv2.INTER_AREA),
                    resolution=[each / downsample for each in resolution],
                    resolutionunit=unit,
                    subfiletype=int(downsample > 1),
                    **{"tile": (128, 128), "photometric": "rgb", "metadata": None} | options,
                )
        return path

    return save


@pytest.fixture
def glass():
    return np.full((1024, 1536, 3), 255, np.uint8)


@pytest.fixture
def mottled():
    """Smooth colours that differ everywhere, so that a misplaced pixel shows."""
    coarse = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)
    return cv2.resize(coarse, (1104, 816), interpolation=cv2.INTER_CUBIC)
