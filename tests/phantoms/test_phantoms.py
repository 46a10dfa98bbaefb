import cv2
import numpy as np
import openslide
import pandas as pd
import pytest
from PIL import Image

from coverslip.config.phantoms import PhantomSettings
from coverslip.config.tiles import TileSettings
from coverslip.phantoms import biopsies, patches, ultrasound
from coverslip.slides.mosaic import draw_mosaic
from coverslip.slides.tiles import choose_tiles

ISUP = {"0+0": 0, "negative": 0, "3+3": 1, "3+4": 2, "4+3": 3, "4+4": 4, "3+5": 4, "4+5": 5, "5+4": 5, "5+5": 5}


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def pixels(path):
    with Image.open(path) as image:
        return np.asarray(image)


@pytest.mark.parametrize("phantom", [biopsies, patches, ultrasound])
def test_the_seed_decides_every_byte(tmp_path, phantom):
    for name, seed in {"first": 1, "again": 1, "other": 2}.items():
        phantom.draw(tmp_path / name, PhantomSettings(patients=5, seed=seed))
    assert contents(tmp_path / "first") == contents(tmp_path / "again") != contents(tmp_path / "other")


def test_biopsies_are_pyramids_whose_mosaics_show_the_grade(tmp_path):
    biopsies.draw(tmp_path, PhantomSettings(patients=40))
    table = pd.read_csv(tmp_path / "train.csv")
    assert list(table) == ["image_id", "data_provider", "isup_grade", "gleason_score"]
    assert table.gleason_score.map(ISUP).tolist() == table.isup_grade.tolist()
    assert set(table.isup_grade) == set(range(6))

    settings = TileSettings(microns_per_pixel=2, tile_px=64, per_side=3, drop_short=True)
    resolutions, redness = set(), []
    for case in table.itertuples():
        path = tmp_path / "train_images" / f"{case.image_id}.tiff"
        with openslide.OpenSlide(path) as slide:
            assert slide.level_downsamples == (1, 4, 16)
            resolutions.add((case.data_provider, round(float(slide.properties["openslide.mpp-x"]), 3)))
        redness.append(draw_mosaic(path, choose_tiles(path, settings), settings)[..., 0].mean())
    assert resolutions == {("north", 0.503), ("south", 0.486)}
    assert -0.95 < np.corrcoef(redness, table.isup_grade)[0, 1] < -0.5  # haematoxylin absorbs red


def test_patches_belong_to_patients_and_show_their_cellularity(tmp_path):
    patches.draw(tmp_path, PhantomSettings(patients=40))
    labels = pd.read_csv(tmp_path / "datasets" / "train_labels.csv")
    table = labels.merge(pd.read_csv(tmp_path / "patient_ids.csv"), on="slide", validate="many_to_one")
    images = np.array([pixels(tmp_path / f"datasets/train/{case.slide}_{case.rid}.tif") for case in table.itertuples()])
    assert images.shape == (len(labels), 128, 128, 3)
    assert table.patient_id.nunique() == 40
    assert set(table.groupby("patient_id").slide.nunique()) == {1, 2}
    assert table.y.between(0, 1).all()
    assert 0.15 < (table.y == 0).mean() < 0.35
    assert -0.95 < np.corrcoef(images[..., 0].mean(axis=(1, 2)), table.y)[0, 1] < -0.5

    sharpness = pd.Series([cv2.Laplacian(image, cv2.CV_32F).var() for image in images]).groupby(table.patient_id)
    assert (sharpness.max() / sharpness.min()).median() > 3


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ultrasound")
    ultrasound.draw(folder, PhantomSettings(patients=48))
    return folder


def test_the_north_has_busis_layout_and_faults(sites):
    root = sites / "north" / "Dataset_BUSI_with_GT"
    assert len(list(root.glob("*/*).png"))) == len(list(root.glob("*/*_mask.png"))) == 20 + 1
    assert len(list(root.glob("*/*_mask_1.png"))) == 2
    assert [pixels(path).max() for path in root.glob("normal/*_mask.png")] == [0, 0, 0]
    original, copy = (pixels(next(root.glob(f"*/* ({case}).png"))).ravel() for case in (2, 100_002))
    assert not np.array_equal(original, copy)
    assert np.corrcoef(original, copy)[0, 1] > 0.99


def test_the_south_has_two_views_of_each_dark_lesion(sites):
    root = sites / "south" / "BUSBRA"
    table = pd.read_csv(root / "bus_data.csv")
    assert table.Case.value_counts().tolist() == [2] * 16
    contrasts = []
    for view in table.itertuples():
        image = pixels(root / "Images" / f"{view.ID}.png")
        mask = pixels(root / "Masks" / f"{view.ID.replace('bus', 'mask')}.png")
        assert image.shape == mask.shape == (view.Height, view.Width)
        contrasts.append(image[mask == 255].mean() / image[mask == 0].mean())
    assert np.median(contrasts) < 0.7


def test_the_west_has_a_quarter_of_the_patients(sites):
    root = sites / "west" / "BrEaST-Lesions_USG-images_and_masks"
    assert len(list(root.glob("case???.png"))) == len(list(root.glob("*_tumor.png"))) == 12
    assert [path.name for path in root.glob("*_other*")] == ["case004_other1.png"]
