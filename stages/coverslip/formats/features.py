"""Bags of tile features: the files of TRIDENT, CLAM and STAMP, and bare arrays."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from coverslip.cohort.features import FeatureKind
from coverslip.core.errors import CoverslipError
from coverslip.core.files import atomic_write

HDF5_SUFFIXES = (".h5", ".hdf5")
FEATURE_SUFFIXES = (*HDF5_SUFFIXES, ".npy", ".pt")
MOST_VALUES = 2**29  # in one bag, which is held whole: 2 GB
STAMP_1_MICRONS = 256 / 224  # in each step of its coordinates


@dataclass(frozen=True)
class Bag:
    features: np.ndarray  # [tiles, width]
    kind: FeatureKind
    corners: np.ndarray | None = None  # [tiles, 2]: x and y
    unit: str = "px"  # of the corners: pixels of level 0, or um
    side: int | None = None  # of a tile in pixels of level 0, where the file states it


def is_feature_file(path: Path | str) -> bool:
    return Path(path).suffix.lower() in FEATURE_SUFFIXES


def read_bag(path: Path | str) -> Bag:
    path = Path(path)
    if not path.is_file():
        raise CoverslipError(f"{path} is missing.")
    try:
        return _from_hdf5(path) if path.suffix.lower() in HDF5_SUFFIXES else _from_array(path)
    except CoverslipError:
        raise
    except Exception as error:  # each of the three libraries raises kinds of its own
        raise CoverslipError(
            f"{path} is damaged, or holds more than plain numbers ({type(error).__name__}). Python objects are never "
            "unpickled: save one array of tiles by features."
        ) from None


def checked_bag(path: Path | str) -> Bag:
    """For a file that comes from outside."""
    bag = read_bag(path)
    if not np.isfinite(bag.features).all():
        raise CoverslipError(f"{path} holds features that are NaN or infinite. Extract them again.")
    if not bag.features.any():
        raise CoverslipError(f"{path} holds only zeros. Extract its features again.")
    return bag


def write_bag(
    path: Path, batches: Iterable[np.ndarray], corners: np.ndarray, side: int, kind: FeatureKind, name: str
) -> None:
    """In TRIDENT's layout, a batch of features at a time."""
    import h5py

    with atomic_write(path) as draft, h5py.File(draft, "w") as file:
        file.create_dataset("coords", data=corners).attrs.update(name=name, patch_size_level0=side)
        done = 0
        for batch in batches:
            features = file.require_dataset("features", (len(corners), kind.width), batch.dtype)
            features[done : done + len(batch)] = batch
            done += len(batch)
        features.attrs.update(name=name, encoder=kind.encoder, encoder_sha256=kind.sha256, settings=kind.settings)


def _from_array(path: Path) -> Bag:
    if path.suffix.lower() == ".npy":
        array = np.load(path, mmap_mode="r")
    else:
        import torch  # slow to import

        tensor = torch.load(path, map_location="cpu", weights_only=True)
        array = tensor.float().numpy(force=True) if tensor.is_floating_point() else tensor.numpy()
    features = _features(path, array)
    return Bag(features, FeatureKind(width=features.shape[1]))


def _from_hdf5(path: Path) -> Bag:
    import h5py

    with h5py.File(path) as file:
        name = next((name for name in ("features", "feats") if name in file), None)
        if not name:
            raise CoverslipError(
                f"{path} holds {', '.join(file) or 'nothing'}, but no `features` or `feats`. "
                "Give the files that feature extraction wrote, and not those of tiling."
            )
        features = _features(path, file[name])
        corners = file["coords"][:] if "coords" in file and file["coords"].shape == (len(features), 2) else None
        stated = {
            key: _text(value)
            for part in (file, file.get("coords", file), file[name])
            for key, value in part.attrs.items()
        }
        plain = (
            ~file["augmented"][:].astype(bool) if "augmented" in file else slice(None)
        )  # STAMP 1 adds altered copies
    kind = FeatureKind(
        width=features.shape[1],
        encoder=stated.get("encoder", stated.get("extractor", "")),
        sha256=stated.get("encoder_sha256", ""),
        settings=stated.get("settings", ""),
    )
    if corners is None:
        return Bag(features[plain], kind)
    if name == "feats":
        return Bag(features[plain], kind, corners[plain] * (1 if "unit" in stated else STAMP_1_MICRONS), "um")
    return Bag(features, kind, corners, side=round(float(stated.get("patch_size_level0", 0))) or None)


def _features(path: Path, stored: np.ndarray) -> np.ndarray:
    """Checked before it is read. Half precision stays as it is, to save memory."""
    *outer, tiles, width = (1, 1, *stored.shape)
    if not stored.ndim or np.prod(outer) > 1 or stored.dtype.kind != "f":
        raise CoverslipError(
            f"{path} holds {stored.dtype} values of shape {tuple(stored.shape)}, not features [tiles, width]."
        )
    if not tiles * width:
        raise CoverslipError(f"{path} holds no tile. Check its slide, or leave it out.")
    if tiles * width > MOST_VALUES:
        raise CoverslipError(f"{path} holds {tiles:,} x {width:,} values, above the limit of {MOST_VALUES:,}.")
    return np.array(stored, np.float16 if stored.dtype.itemsize == 2 else np.float32).reshape(tiles, width)


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
