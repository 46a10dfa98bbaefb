import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from coverslip.core.errors import CoverslipError
from coverslip.formats import raster
from coverslip.formats.files import find_images, is_slide
from coverslip.formats.images import read_image, write_image
from coverslip.formats.masks import read_mask

GREY = np.random.default_rng(0).integers(0, 256, (20, 30), dtype=np.uint8)
LESION = cv2.circle(np.zeros((60, 90), np.uint8), (40, 30), 18, 1, -1)
RIGHT = np.arange(90) >= 40


def saved(folder, picture, name="a.png", **options):
    (picture if isinstance(picture, Image.Image) else Image.fromarray(picture)).save(folder / name, **options)
    return folder / name


def painted(lesion, background):
    return np.where(LESION[..., None], lesion, background).astype(np.uint8)


@pytest.mark.parametrize(
    ("picture", "name"),
    [
        (GREY, "a.bmp"),
        (np.dstack([GREY] * 3), "é b.TIF"),
        (np.dstack([GREY, GREY, GREY, GREY[::-1]]), "a.png"),
        (Image.fromarray(GREY).convert("P"), "a.png"),
        (GREY.astype(np.uint16), "a.png"),
        (np.rint(GREY * (4095 / 255)).astype(np.uint16), "a.png"),
        (GREY * np.uint16(257), "a.tif"),
        (GREY / np.float32(255), "a.tif"),
    ],
)
def test_an_image_reads_the_same_however_it_was_saved(tmp_path, picture, name):
    np.testing.assert_array_equal(read_image(saved(tmp_path, picture, name)), np.dstack([GREY] * 3), strict=True)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_an_image_is_turned_upright(tmp_path, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    np.testing.assert_array_equal(read_image(saved(tmp_path, np.rot90(GREY), name, exif=exif))[..., 0], GREY)


def test_a_written_image_reads_back(tmp_path):
    colour = np.dstack([GREY, GREY[::-1], 255 - GREY])
    write_image(tmp_path / "new" / "a.png", colour)
    np.testing.assert_array_equal(read_image(tmp_path / "new" / "a.png"), colour)


def test_bad_images_are_refused(tmp_path, monkeypatch):
    path = saved(tmp_path, GREY)
    path.write_bytes(path.read_bytes()[:100])
    stack = saved(tmp_path, GREY, "a.tif", save_all=True, append_images=[Image.fromarray(GREY)])
    signed = saved(tmp_path, GREY - np.float32(9), "b.tif")
    for bad, message in [(path, "truncated"), (tmp_path / "b.png", "No such"), (stack, "frames"), (signed, "outside")]:
        with pytest.raises(CoverslipError, match=message):
            read_image(bad)
    monkeypatch.setattr(raster, "MAX_PIXELS", 599)
    with pytest.raises(CoverslipError, match="limit of 599 pixels"):  # and not "truncated": nothing was decoded
        read_image(path)


@pytest.mark.parametrize(
    "picture",
    [
        LESION,
        LESION * 255,
        LESION > 0,
        LESION * np.uint16(65535),
        LESION * np.where(RIGHT, 1, 3).astype(np.uint8),
        LESION * np.where(RIGHT, 1, 255).astype(np.uint8),
        painted(np.where(RIGHT[:, None], (0, 0, 100), (255, 0, 0)), 0),
        painted((253, 231, 36), (68, 1, 84)),
        painted((255, 0, 0, 100), (255, 255, 255, 0)),
        painted((0, 0, 0, 255), 0),
        Image.fromarray(painted((128, 0, 0), 0)).quantize(2),
        LESION.repeat(2, 0).repeat(2, 1),
    ],
)
def test_a_mask_reads_the_same_however_it_was_drawn(tmp_path, picture):
    np.testing.assert_array_equal(read_mask([saved(tmp_path, picture)], (60, 90)), LESION > 0, strict=True)


def test_a_soft_edge_is_cut_halfway(tmp_path):
    soft = cv2.GaussianBlur(LESION * 255, (0, 0), 1.5)
    np.testing.assert_array_equal(read_mask([saved(tmp_path, soft)], (60, 90)), soft >= 128)


@pytest.mark.parametrize("quality", [40, 70, 95, 100])
@pytest.mark.parametrize("lesion", [LESION, 0 * LESION])
def test_jpeg_noise_is_no_lesion(tmp_path, lesion, quality):
    np.testing.assert_array_equal(
        read_mask([saved(tmp_path, lesion * 255, "a.jpg", quality=quality)], (60, 90)), lesion
    )


def test_masks_are_joined(tmp_path):
    halves = [saved(tmp_path, LESION * RIGHT), saved(tmp_path, LESION * ~RIGHT, "b.png")]
    np.testing.assert_array_equal(read_mask(halves, (60, 90, 3)), LESION)
    assert not read_mask([], (60, 90)).any()


@pytest.mark.parametrize(("picture", "message"), [(LESION.T, "60 x 90 pixels"), (255 - LESION * 255, "background")])
def test_a_turned_or_inverted_mask_is_refused(tmp_path, picture, message):
    with pytest.raises(CoverslipError, match=message):
        read_mask([saved(tmp_path, picture)], (60, 90))


def test_only_images_are_found(tmp_path):
    for name in ["b/a.PNG", "a.svs", ".DS_Store", "b/._a.PNG", "Thumbs.db", ".cache/a.png", "notes.txt"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    assert find_images(tmp_path) == [tmp_path / "a.svs", tmp_path / "b/a.PNG"]


def test_a_tiled_tiff_is_a_slide_and_a_plain_one_is_not(tmp_path):
    tifffile.imwrite(tmp_path / "tiled.TIFF", np.dstack([GREY] * 3), tile=(16, 16))
    assert is_slide(tmp_path / "tiled.TIFF")
    assert not is_slide(saved(tmp_path, GREY, "plain.tiff"))


def test_published_files_match_their_clean_copies(public_data):
    published = find_images(public_data / "as-published")
    assert len(published) == 19
    for path in published:
        copy = public_data / "ultrasound" / path.relative_to(public_data / "as-published")
        clean = read_image(copy)[..., 0]
        if "_" in path.name:
            assert (read_mask([path], clean.shape) != (clean > 0)).mean() < 0.003
        else:
            grey = cv2.cvtColor(read_image(path), cv2.COLOR_RGB2GRAY)
            coarse = [cv2.resize(each, (16, 16), interpolation=cv2.INTER_AREA) for each in (grey, clean)]
            assert cv2.absdiff(*coarse).max() <= 3
