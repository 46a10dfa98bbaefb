"""A plugin with which pydicom decodes lossless JPEG and JPEG-LS, as archives store them. pydicom fixes its names."""

import imagecodecs
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import DecodeRunner
from pydicom.uid import JPEGLossless, JPEGLosslessSV1, JPEGLSLossless, JPEGLSNearLossless

DECODER_DEPENDENCIES = dict.fromkeys(
    (JPEGLossless, JPEGLosslessSV1, JPEGLSLossless, JPEGLSNearLossless), ("imagecodecs",)
)


def is_available(encoding: str) -> bool:
    return encoding in DECODER_DEPENDENCIES


def decode_frame(stored: bytes, runner: DecodeRunner) -> bytes:
    if runner.transfer_syntax in (JPEGLossless, JPEGLosslessSV1):
        as_stored = "RGB" if runner.samples_per_pixel == 3 else None  # DICOM's header says what the colours are
        pixels = imagecodecs.jpeg8_decode(stored, colorspace=as_stored, outcolorspace=as_stored)
    else:
        pixels = imagecodecs.jpegls_decode(stored)
    runner.set_option("bits_allocated", 8 * pixels.itemsize)
    runner.set_option("planar_configuration", 0)
    return pixels.tobytes()


for _encoding in DECODER_DEPENDENCIES:
    get_decoder(_encoding).add_plugin("imagecodecs", (__name__, decode_frame.__name__))
