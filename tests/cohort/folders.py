"""Small cohorts on disk."""

import zlib

import numpy as np
import tifffile
from PIL import Image
from pydicom import Dataset
from pydicom.uid import UltrasoundImageStorage, VLWholeSlideMicroscopyImageStorage, generate_uid


def noise(name):
    return np.random.default_rng(zlib.crc32(name.encode())).integers(0, 230, (32, 32, 3), dtype=np.uint8)


def make(folder, images=(), masks=(), slides=(), **tables):
    """Images that differ, masks that each cover another eighth of them, and CSV files."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in [*images, *masks, *slides]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    for name in images:
        Image.fromarray(noise(folder.name + name)).save(folder / name)
    for place, name in enumerate(masks):
        Image.fromarray(np.tile(np.arange(32) // 4 == place, (32, 1))).save(folder / name)
    for name in slides:
        tifffile.imwrite(folder / name, noise(name), tile=(16, 16), compression="zlib")
    for name, text in tables.items():
        (folder / f"{name}.csv").write_text(text, encoding="utf-8")
    return folder


def write_dicom(path, pixels, photometric="MONOCHROME2", bits=8, **stated):
    """An ultrasound image, or a clip where grey pixels have three axes."""
    header = Dataset()
    header.SOPClassUID = UltrasoundImageStorage
    header.set_pixel_data(pixels, photometric, bits)
    header.update(stated)
    path.parent.mkdir(parents=True, exist_ok=True)
    header.save_as(path, enforce_file_format=True)
    return path


def write_dicom_slide(folder, name, pixels):
    """A series of two levels, each of one frame, at 0.5 um/px."""
    series = generate_uid(entropy_srcs=[name])
    levels = {"ORIGINAL": pixels, "DERIVED": pixels[::2, ::2].copy()}
    for number, (kind, level) in enumerate(levels.items()):
        measures, shared = Dataset(), Dataset()
        measures.PixelSpacing = [0.0005 * 2**number] * 2
        shared.PixelMeasuresSequence = [measures]
        stated = {
            "SOPClassUID": VLWholeSlideMicroscopyImageStorage,
            "SeriesInstanceUID": series,
            "ImageType": [kind, "PRIMARY", "VOLUME", "RESAMPLED" if number else "NONE"],
            "DimensionOrganizationType": "TILED_FULL",
            "TotalPixelMatrixRows": level.shape[0],
            "TotalPixelMatrixColumns": level.shape[1],
            "NumberOfFrames": 1,
            "SharedFunctionalGroupsSequence": [shared],
        }
        write_dicom(folder / f"{name}{number}.dcm", level, "RGB", **stated)
