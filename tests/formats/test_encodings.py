"""One image and one mask in every mode and depth that the usual libraries write."""

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from imagecodecs import jpeg8_encode, jpegls_encode
from PIL import Image, ImageOps
from pydicom import dcmread
from pydicom.encaps import encapsulate
from pydicom.uid import MPEG2MPML, JPEGLosslessSV1, JPEGLSLossless, RLELossless

from cohort.folders import write_dicom
from coverslip.core.errors import CoverslipError
from coverslip.formats.files import find_images
from coverslip.formats.images import read_image
from coverslip.formats.masks import open_mask, read_mask
from coverslip.formats.raster import Reading

SHAPE = (48, 64)
GREY = np.random.default_rng(0).integers(0, 256, SHAPE, dtype=np.uint8)
DISC = cv2.circle(np.zeros(SHAPE, np.uint8), (30, 24), 12, 1, -1)
WHITES = {"u1": [255], "u2": [255, 4095, 65535], "i2": [4095], "i4": [65535], "u4": [4095], "f4": [1, 255], "f8": [1]}
PILLOW_MODES = {
    "png": ["1", "L", "LA", "P", "RGB", "RGBA", "I;16"],
    "tif": ["1", "L", "LA", "P", "PA", "RGB", "RGBA", "CMYK", "I", "I;16", "I;16B", "F"],
    "bmp": ["1", "L", "P", "RGB", "RGBA"],
    "gif": ["1", "L", "P", "RGB"],
    "webp": ["L", "RGB", "RGBA"],
}
PILLOW = [(suffix, mode) for suffix, modes in PILLOW_MODES.items() for mode in modes]
OPENCV_TYPES = {"png": ["u1", "u2"], "bmp": ["u1"], "tif": ["u1", "u2", "i2", "i4", "f4", "f8"]}
ARRAYS = [
    *(
        (f"opencv.{suffix}", kind, count)
        for suffix, kinds in OPENCV_TYPES.items()
        for kind in kinds
        for count in (1, 3, 4)
    ),
    *(("tifffile.tif", kind, count) for kind in WHITES for count in (1, 2, 3, 4)),
    *(("planar.tif", kind, 3) for kind in WHITES),
]
few_seeds = settings(max_examples=3)
seeds = st.integers(0, 2**32 - 1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("encodings")


def drawn_mask(seed):
    random = np.random.default_rng(seed)
    return np.pad(random.random((5, 7)) < random.choice([0, 0.2, 0.7]), 1).repeat(7, 0).repeat(7, 1)


def with_pillow(folder, grey, suffix, mode):
    image = Image.fromarray(grey.astype(">u2")) if mode == "I;16B" else Image.fromarray(grey).convert(mode)
    image.save(folder / f"a.{suffix}", lossless=True)
    return folder / f"a.{suffix}"


def as_array(path, grey, channels, opaque):
    planes = [grey] * (1 if channels < 3 else 3) + [np.full_like(grey, opaque)] * (channels % 2 == 0)
    if path.stem == "opencv":
        assert cv2.imwrite(str(path), np.dstack(planes), [cv2.IMWRITE_TIFF_COMPRESSION, 5] * (path.suffix == ".tif"))
    elif path.stem == "planar":
        tifffile.imwrite(path, np.stack(planes), photometric="rgb", planarconfig="separate", byteorder=">")
    else:
        alpha = {"extrasamples": ["unassalpha"]} if channels % 2 == 0 else {}
        tifffile.imwrite(path, np.dstack(planes).squeeze(), photometric="rgb" if channels > 2 else 1, **alpha)
    return path


@pytest.mark.parametrize(("suffix", "mode"), PILLOW)
@few_seeds
@given(seed=seeds)
def test_whatever_pillow_writes_reads_back(folder, suffix, mode, seed):
    mask = drawn_mask(seed)
    for value in (255,) if mode == "1" else (1, 255):
        path = with_pillow(folder, mask * np.uint8(value), suffix, mode)
        np.testing.assert_array_equal(read_mask([path], mask.shape), mask)
    grey = mask * np.uint8(255) if mode == "1" else np.random.default_rng(seed).permutation(GREY)
    np.testing.assert_array_equal(read_image(with_pillow(folder, grey, suffix, mode)), np.dstack([grey] * 3))


@pytest.mark.parametrize(("name", "kind", "channels"), ARRAYS)
@few_seeds
@given(seed=seeds)
def test_whatever_opencv_and_tifffile_write_reads_back(folder, name, kind, channels, seed):
    mask, grey = drawn_mask(seed), np.random.default_rng(seed).permutation(GREY)
    for white in WHITES[kind]:
        for value in (1, white):
            path = as_array(folder / name, (mask * value).astype(kind), channels, white)
            np.testing.assert_array_equal(read_mask([path], mask.shape), mask)
        scaled = grey * (white / 255)
        path = as_array(folder / name, (scaled if white == 1 else scaled.round()).astype(kind), channels, white)
        np.testing.assert_array_equal(read_image(path), np.dstack([grey] * 3), strict=True)


@pytest.mark.parametrize("kind", [bool, "i1", "i8"])
@pytest.mark.parametrize("mask", [DISC, 0 * DISC])
def test_a_mask_straight_from_numpy(tmp_path, kind, mask):
    tifffile.imwrite(tmp_path / "a.tif", mask.astype(kind))
    np.testing.assert_array_equal(read_mask([tmp_path / "a.tif"], SHAPE), mask)


@pytest.mark.parametrize(
    "labels",
    [
        DISC * (np.arange(64, dtype="u1") // 2),
        DISC * np.where(np.arange(64) > 30, 300, 1).astype("u2"),
        np.pad(np.arange(1, 201, dtype="u1").reshape(10, 20).repeat(3, 0).repeat(3, 1), ((9, 9), (2, 2))),
    ],
)
def test_every_label_number_is_lesion(tmp_path, labels):
    cv2.imwrite(str(tmp_path / "a.png"), labels)
    np.testing.assert_array_equal(read_mask([tmp_path / "a.png"], SHAPE), labels > 0)


@pytest.mark.parametrize("palette", [[0] * 6, [255, 255, 255, 200, 0, 0], [68, 1, 84, 253, 231, 36]])
@pytest.mark.parametrize("mask", [DISC, 0 * DISC])
def test_a_palette_is_read_by_its_indices(tmp_path, palette, mask):
    image = Image.fromarray(mask)
    image.putpalette(palette)
    image.save(tmp_path / "a.png")
    np.testing.assert_array_equal(read_mask([tmp_path / "a.png"], SHAPE), mask)


@pytest.mark.parametrize(("paint", "name"), [((255, 0, 0), "#ff0000"), ((0, 0, 0), "0")])
@pytest.mark.parametrize("mask", [DISC, 0 * DISC])
def test_paint_on_white_is_refused_until_it_is_named(tmp_path, paint, name, mask):
    Image.fromarray(np.where(mask[..., None], paint, 255).astype("u1")).save(tmp_path / "a.png")
    with pytest.raises(CoverslipError, match=r"background is not black.*lesion_values"):
        read_mask([tmp_path / "a.png"], SHAPE)
    np.testing.assert_array_equal(read_mask([tmp_path / "a.png"], SHAPE, [name]), mask)


def test_values_that_compression_has_blurred_are_not_picked_from(tmp_path):
    for name, mask in {"labels.jpg": DISC * 3, "paint.jpg": DISC * 255}.items():
        Image.fromarray(mask).save(tmp_path / name)
        with pytest.raises(CoverslipError, match="lossy compression"):
            open_mask(tmp_path / name, SHAPE, ["3"])


@pytest.mark.parametrize(("white", "hot", "kind"), [(4095, 4096, "u2"), (4095, 65535, "u2"), (1, 1.0001, "f4")])
def test_a_hot_pixel_changes_no_other(tmp_path, white, hot, kind):
    values = (GREY * (white / 255)).astype(kind)
    values[0, 0] = hot
    tifffile.imwrite(tmp_path / "a.tif", values)
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif")[1:, :, 0], GREY[1:])


@pytest.mark.parametrize(
    ("values", "stated"),
    [
        (~GREY, {"photometric": "miniswhite"}),
        (~GREY * np.uint16(257), {"photometric": "miniswhite"}),
        (np.rint(GREY * (1023 / 255)).astype("u2"), {"extratags": [(281, "H", 1, 1023)]}),
    ],
)
def test_what_a_tiff_states_is_honoured(tmp_path, values, stated):
    tifffile.imwrite(tmp_path / "a.tif", values, **stated)
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif", Reading(65535))[..., 0], GREY)


def test_each_image_can_still_be_scaled_by_its_own_brightest_pixel(tmp_path):
    values = GREY * np.uint16(16)
    values[0, 0] = 4096
    for pixels, expected in [(values, np.rint(values / 257)), (np.dstack([values] * 3), values >> 8)]:
        cv2.imwrite(str(tmp_path / "a.png"), pixels)
        np.testing.assert_array_equal(read_image(tmp_path / "a.png", Reading("each"))[..., 0], expected)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    ("name", "mode"),
    [("a.png", "L"), ("a.png", "P"), ("a.png", "I;16"), ("a.tif", "L"), ("a.tif", "P"), ("a.tif", "CMYK")],
)
def test_every_orientation_is_as_pillow_shows_it(tmp_path, orientation, name, mode):
    image = Image.fromarray(GREY)
    image.getexif()[0x0112] = orientation
    image.convert(mode).save(tmp_path / name, exif=image.getexif())
    np.testing.assert_array_equal(read_image(tmp_path / name)[..., 0], ImageOps.exif_transpose(image))


@pytest.mark.parametrize(
    ("values", "stated"),
    [
        (GREY, {}),
        (~GREY, {"photometric": "MONOCHROME1"}),
        (np.dstack([GREY] * 3), {"photometric": "RGB"}),
        (np.rint(GREY * (1023 / 255)).astype("u2"), {"bits": 10}),
        (
            GREY.astype("i2") + 900,
            {"bits": 16, "RescaleIntercept": -1000, "RescaleSlope": 1, "WindowCenter": 28, "WindowWidth": 256},
        ),
    ],
)
@pytest.mark.parametrize("name", ["a.dcm", "IM0001", "1.2.840.1"])
def test_dicom_gives_one_picture_in_any_encoding(tmp_path, values, stated, name):
    path = write_dicom(tmp_path / name, values, **stated)
    (tmp_path / "LICENSE").write_text("Not an image. " * 20)
    assert find_images(tmp_path) == [path]
    header = dcmread(path)
    header.compress(RLELossless)
    header.save_as(tmp_path / "packed.dcm")
    for each in (path, tmp_path / "packed.dcm"):
        np.testing.assert_array_equal(read_image(each), np.dstack([GREY] * 3), strict=True)


def test_a_clip_needs_its_frame(tmp_path):
    path = write_dicom(tmp_path / "a.dcm", np.stack([~GREY, GREY]))
    np.testing.assert_array_equal(read_image(path, Reading(frame="2"))[..., 0], GREY)
    for frame in ("", "0", "3", "last"):
        with pytest.raises(CoverslipError, match="a clip of 2 frames"):
            read_image(path, Reading(frame=frame))


@pytest.mark.parametrize("encoding", [JPEGLosslessSV1, JPEGLSLossless])
@pytest.mark.parametrize("photometric", ["MONOCHROME2", "RGB"])
def test_lossless_jpeg_in_dicom(tmp_path, encoding, photometric):
    pixels = np.dstack([GREY, ~GREY, GREY[::-1]]) if photometric == "RGB" else GREY
    header = dcmread(write_dicom(tmp_path / "plain.dcm", pixels, photometric))
    colours = {"colorspace": "RGB", "outcolorspace": "RGB"} if photometric == "RGB" else {}
    packed = jpegls_encode(pixels) if encoding == JPEGLSLossless else jpeg8_encode(pixels, lossless=True, **colours)
    header.PixelData = encapsulate([bytes(packed)])
    header.file_meta.TransferSyntaxUID = encoding
    header.save_as(tmp_path / "packed.dcm")
    np.testing.assert_array_equal(read_image(tmp_path / "packed.dcm"), read_image(tmp_path / "plain.dcm"))


def test_a_sound_file_that_cannot_be_read_is_not_called_damaged(tmp_path):
    header = dcmread(write_dicom(tmp_path / "a.dcm", GREY))
    header.compress(RLELossless)
    header.file_meta.TransferSyntaxUID = MPEG2MPML
    header.save_as(tmp_path / "a.dcm")
    with pytest.raises(CoverslipError, match=r"an encoding that cannot be decoded here \(MPEG2"):
        read_image(tmp_path / "a.dcm")
    (tmp_path / "a.nii").write_bytes(bytes(400))
    with pytest.raises(CoverslipError, match=r"a kind that Coverslip does not read \(.nii\)"):
        read_image(tmp_path / "a.nii")


@pytest.mark.parametrize("pattern", ["OBXXXX1A*", "US1_*", "color-*"])
def test_real_ultrasound_gives_one_picture_in_two_encodings(public_data, pattern):
    first, second = map(read_image, (public_data / "formats/dicom-ultrasound").glob(pattern))
    np.testing.assert_array_equal(first, second, strict=True)
    assert first.max() > 200
