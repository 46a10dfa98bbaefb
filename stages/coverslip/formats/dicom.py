"""DICOM files, as ultrasound machines and archives write them."""

import warnings
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from coverslip.core.errors import CoverslipError
from coverslip.formats.raster import Raster, require_fitting

if TYPE_CHECKING:
    from pydicom import Dataset

PREAMBLE = 128  # bytes
WHOLE_SLIDE = "1.2.840.10008.5.1.4.1.1.77.1.6"  # a SOP class

warnings.filterwarnings("ignore", module="pydicom")  # they quote a header's values, which may identify a patient


def is_dicom(path: Path | str) -> bool:
    """By its content, since archives give these files any suffix or none."""
    try:
        with Path(path).open("rb") as file:
            return file.read(PREAMBLE + 4)[PREAMBLE:] == b"DICM"
    except OSError:  # reading it will say what is wrong
        return False


def patient_id(path: Path) -> str:
    """Blank where the file is not DICOM, or names nobody."""
    return _header(path, "PatientID")[0]


def slide_series(path: Path) -> str:
    """What the files of one DICOM slide share, and blank for any other file."""
    kind, series = _header(path, "SOPClassUID", "SeriesInstanceUID")
    return series if kind == WHOLE_SLIDE else ""


def _header(path: Path, *keywords: str) -> list[str]:
    if not is_dicom(path):
        return [""] * len(keywords)
    from pydicom import dcmread

    try:
        header = dcmread(path, stop_before_pixels=True, specific_tags=list(keywords))
        return [str(header.get(keyword) or "").strip() for keyword in keywords]
    except Exception:  # pydicom raises many kinds, and decoding the file will say what is wrong
        return [""] * len(keywords)


def decode_dicom(path: Path | str, frame: str) -> Raster:
    """The whole picture, with no crop to its ultrasound region, so that masks drawn on it stay aligned."""
    from pydicom import dcmread, pixels

    header = dcmread(path, stop_before_pixels=True)
    if "Rows" not in header:
        raise CoverslipError(f"{path} is a DICOM file that holds no picture, such as a report")
    require_fitting(path, header.Columns, header.Rows)
    _require_decoder(path, header)
    values = pixels.pixel_array(dcmread(path), index=_frame_index(path, header, frame))
    lossy = header.get("LossyImageCompression") == "01"
    if header.PhotometricInterpretation == "PALETTE COLOR":
        return Raster(_through_palette(values, header), lossy=lossy)
    inverted = header.PhotometricInterpretation == "MONOCHROME1"
    if header.BitsStored > 8 and header.get("WindowWidth"):
        return Raster(_windowed(values, header), white_level=1, white_is_zero=inverted, lossy=lossy)
    stated = 2**header.BitsStored - 1 if header.BitsStored < 16 else None  # 16 bits often hold 12
    return Raster(values, white_level=stated, white_is_zero=inverted, lossy=lossy)


def _require_decoder(path: Path | str, header: "Dataset") -> None:
    from pydicom.pixels import get_decoder

    from coverslip.formats import lossless_jpeg  # noqa: F401 (it adds its decoders)

    encoding = header.file_meta.TransferSyntaxUID
    with suppress(NotImplementedError):
        if get_decoder(encoding).is_available:
            return
    raise CoverslipError(
        f"{path} is in an encoding that cannot be decoded here ({encoding.name}). Export it uncompressed"
    )


def _frame_index(path: Path | str, header: "Dataset", frame: str) -> int:
    frames = int(header.get("NumberOfFrames") or 1)
    if frames == 1:
        return 0
    number = frame.removesuffix(".0")  # as pandas writes a column with blanks
    if not (number.isdecimal() and 1 <= int(number) <= frames):
        raise CoverslipError(
            f"{path} is a clip of {frames} frames; name one from 1 to {frames}, "
            "in a `frame` column of cases.csv or with predict's --frame"
        )
    return int(number) - 1


def _through_palette(indices: np.ndarray, header: "Dataset") -> np.ndarray:
    from pydicom.pixels import apply_color_lut

    colours = apply_color_lut(indices, header)[..., :3]
    # Some machines put 8-bit colours into the palette's 16-bit entries.
    brightest = apply_color_lut(np.arange(2**header.BitsStored, dtype=indices.dtype), header).max()
    return (colours >> 8 if brightest > 255 else colours).astype(np.uint8)


def _windowed(values: np.ndarray, header: "Dataset") -> np.ndarray:
    """From 0 to 1 across the first window that the file states."""
    from pydicom.pixels import apply_modality_lut

    centre, width = (float(np.ravel(header[name].value)[0]) for name in ("WindowCenter", "WindowWidth"))
    return np.clip((apply_modality_lut(values, header) - (centre - 0.5)) / max(width - 1, 1) + 0.5, 0, 1)
