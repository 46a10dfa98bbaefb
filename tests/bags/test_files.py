"""Features made elsewhere: each tool's files, and cohorts of them."""

import h5py
import numpy as np
import pytest
import torch

from coverslip.config.ingest import IngestSettings
from coverslip.core.errors import CoverslipError
from coverslip.formats.features import checked_bag
from coverslip.ingest.cohort import ingest
from small_runs import Payload

FEATURES = np.random.default_rng(0).normal(size=(5, 8)).astype(np.float16)
CORNERS = 224 * np.arange(10).reshape(5, 2)


def hdf5(path, attributes=(), on=None, **datasets):
    with h5py.File(path, "w") as file:
        file.update(datasets)
        for key, value in dict(attributes).items():
            file[on.get(key, "/") if on else "/"].attrs[key] = value
    return path


def trident(path, features=FEATURES, encoder="uni_v1"):
    on = {"encoder": "features", "patch_size_level0": "coords"}
    return hdf5(
        path, {"encoder": encoder, "patch_size_level0": 512}, on, features=features.astype("f4"), coords=CORNERS
    )


def test_every_tools_file_gives_the_same_features(tmp_path):
    np.save(tmp_path / "big-endian.npy", np.asfortranarray(FEATURES.astype(">f8")))
    torch.save(torch.tensor(FEATURES[None], requires_grad=True), tmp_path / "batch of one.pt")
    altered = {"feats": np.tile(FEATURES, (2, 1)), "coords": np.tile(CORNERS, (2, 1)), "augmented": np.arange(10) > 4}
    files = {
        trident(tmp_path / "trident.h5"): ("uni_v1", CORNERS, "px", 512),
        hdf5(tmp_path / "clam.H5", features=FEATURES, coords=CORNERS): ("", CORNERS, "px", None),
        hdf5(tmp_path / "2.h5", {"extractor": "uni", "unit": "um"}, feats=FEATURES, coords=CORNERS): (
            "uni",
            CORNERS,
            "um",
            None,
        ),
        hdf5(tmp_path / "1.h5", {"extractor": np.bytes_("uni")}, **altered): ("uni", CORNERS * 256 / 224, "um", None),
        tmp_path / "big-endian.npy": ("", None, "px", None),
        tmp_path / "batch of one.pt": ("", None, "px", None),
    }
    for file, (encoder, corners, unit, side) in files.items():
        bag = checked_bag(file)
        assert (bag.features == FEATURES).all()
        assert (bag.kind.encoder, bag.kind.width, bag.unit, bag.side) == (encoder, 8, unit, side)
        assert bag.corners is None if corners is None else bag.corners == pytest.approx(corners)


def test_the_public_files(public_data):
    folder = public_data / "formats/features"
    shapes = {"stamp-1.h5": (1896, 768), "bare-tensor.pt": (71, 192), "one-row.pt": (1, 192)}
    assert {name: checked_bag(folder / name).features.shape for name in shapes} == shapes
    with pytest.raises(CoverslipError, match="holds coords, but no `features`"):
        checked_bag(folder / "clam-coordinates-only.h5")


def test_no_code_is_unpickled(tmp_path):
    torch.save(Payload(tmp_path / "ran"), tmp_path / "a.pt")
    np.save(tmp_path / "a.npy", np.array([Payload(tmp_path / "ran")]), allow_pickle=True)
    for name in ("a.pt", "a.npy"):
        with pytest.raises(CoverslipError, match="never unpickled"):
            checked_bag(tmp_path / name)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros((0, 8)), "no tile"),
        (np.zeros((3, 8)), "only zeros"),
        (np.full((3, 8), np.nan), "NaN"),
        (np.ones((3, 8, 8)), r"shape \(3, 8, 8\)"),
        (np.ones((3, 2), int), "int64 values"),
    ],
)
def test_what_is_no_bag_is_refused(tmp_path, array, cause):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(CoverslipError, match=cause):
        checked_bag(tmp_path / "a.npy")


def cohort(folder, names):
    rows = [f"{name},{index % 2},p{index}" for index, name in enumerate(names)]
    (folder / "cases.csv").write_text("\n".join(["image,label,patient", *rows]))
    return ingest(folder, "classes", IngestSettings())


@pytest.fixture
def three(tmp_path):
    (tmp_path / "features").mkdir()
    for index in range(3):
        trident(tmp_path / f"features/{index}.h5", FEATURES + index)
    return [f"features/{index}" for index in range(3)]


def test_a_tools_folder_is_a_cohort_with_its_thumbnails_and_coordinates(tmp_path, three):
    (tmp_path / "thumbnail.jpg").touch()
    hdf5(tmp_path / "0_patches.h5", coords=CORNERS)
    assert str(cohort(tmp_path, three).facts.features) == "8 features from uni_v1"
    with pytest.raises(CoverslipError, match=r"features/2\.h5: no row lists it"):
        cohort(tmp_path, three[:2])


@pytest.mark.parametrize(
    ("odd", "cause"),
    [({"encoder": "virchow"}, "8 features from virchow"), ({"features": FEATURES[:, :4]}, "4 features from uni_v1")],
)
def test_another_encoder_or_width_is_refused(tmp_path, three, odd, cause):
    trident(tmp_path / "features/odd.h5", **odd)
    with pytest.raises(CoverslipError, match=f"odd.h5: it holds {cause}, and most of the cohort holds 8 features"):
        cohort(tmp_path, [*three, "features/odd.h5"])


def test_a_copy_stays_on_its_originals_side_of_the_split(tmp_path, three):
    trident(tmp_path / "features/copy.h5")
    assert cohort(tmp_path, [*three, "features/copy"]).cases["unit"].nunique() == 3
