from itertools import combinations

import cv2
import numpy as np
import pytest

from coverslip.formats.files import find_images
from coverslip.formats.images import read_image
from coverslip.formats.tables import read_table
from coverslip.ingest import duplicates


def groups(pictures, digests=None):
    prints = [duplicates.fingerprint(picture) for picture in pictures]
    return duplicates.duplicate_groups(prints, digests or [str(i) for i in range(len(prints))]).tolist()


def tissue(rng, shape):
    texture = cv2.GaussianBlur(rng.normal(size=shape), (0, 0), 1.5)
    return np.dstack([170 + 15 * texture / texture.std()] * 3).clip(0, 255).astype(np.uint8)


def biopsy(rng, outline):
    return np.where(outline[..., None], tissue(rng, outline.shape), 255)


def exported_again(picture):
    smaller = cv2.resize(picture, None, fx=0.8, fy=0.8, interpolation=cv2.INTER_AREA)
    return cv2.imdecode(cv2.imencode(".jpg", smaller, [cv2.IMWRITE_JPEG_QUALITY, 80])[1], cv2.IMREAD_COLOR)


@pytest.mark.parametrize("block", [3, 2048])
def test_copies_are_found_in_any_block(monkeypatch, block):
    monkeypatch.setattr(duplicates, "BLOCK", block)
    rng = np.random.default_rng(0)
    originals = [tissue(rng, (100, 120)) for _ in range(5)]
    found = groups([*originals, *map(exported_again, originals), *(picture // 2 for picture in originals)])
    assert len(set(found)) == 5
    assert found[:5] == found[5:10] == found[10:]


def test_blank_images_match_only_when_their_bytes_do():
    rng = np.random.default_rng(0)
    shade = np.linspace(0, 12, 64)[:, None]
    blanks = [np.full((64, 64, 3), level, np.uint8) for level in (0, 0, 128, 255, 255)]
    blanks += [
        (level + shade + rng.normal(size=(64, 64, 3))).astype(np.uint8) for level in (10, 10, 200, 200, 238, 238)
    ]
    assert len(set(groups(blanks))) == len(blanks)
    assert len(set(groups(blanks[:2], ["same", "same"]))) == 1


def test_biopsies_of_one_outline_are_told_apart_by_their_tissue():
    rng = np.random.default_rng(0)
    outline = cv2.line(np.zeros((256, 128), np.uint8), (50, 20), (75, 235), 1, 12)
    biopsies = [biopsy(rng, outline) for _ in range(50)]
    found = groups([*biopsies, exported_again(biopsies[0])])
    assert len(set(found)) == 50
    assert found[0] == found[-1]


def test_real_outlines_do_not_make_biopsies_match(public_data):
    rng = np.random.default_rng(0)
    outlines = [read_image(path)[::24, ::24, 0] for path in find_images(public_data / "grading/outlines")]
    assert len(set(groups([biopsy(rng, outline) for outline in outlines * 3]))) == 36


def test_the_known_duplicates_of_busi_are_found(public_data):
    paths = [path for path in find_images(public_data / "ultrasound/busi") if "mask" not in path.name]
    group = dict(zip((path.stem for path in paths), groups(map(read_image, paths)), strict=True))
    listed = read_table(public_data / "busi_duplicates.csv", ["filename"]).cells["filename"]
    known = {frozenset(pair) for names in listed for pair in combinations(names.strip("{}").split("&"), 2)}
    found = {frozenset((a, b)) for a, b in combinations(group, 2) if group[a] == group[b]}
    assert len(known) == 254
    assert len(found & known) >= 0.8 * len(known)
    assert len(found - known) <= 5
