"""Where an answer came from: the tiles that a network looked at, and the attention that it gave each."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd

from coverslip.core.files import write_bytes
from coverslip.formats.images import write_image
from coverslip.slides.reading import Slide, open_slide

NOT_AN_OUTLINE = "Attention shows which tiles the answer leaned on. It is not an outline of the tumour."
TILES = "tiles.png"
HEAT_MAP = "attention.png"
TOP_TILES = "top_tiles.png"
GEOJSON = "tiles.geojson"
TABLE = "attention.csv"
OVERVIEW_PX = 768
TOP_ACROSS = 3
TOP_PX = 224
OUTLINE = (0, 110, 60)
OPACITY = 0.55  # of the heat map


@dataclass(frozen=True)
class Looked:
    """The tiles of one case. Features made elsewhere may come without a slide, or any place on it."""

    slide: Path | None
    corners: np.ndarray | None  # [tiles, 2]
    side: int | None  # in pixels of level 0
    unit: str = "px"  # of the corners
    attention: np.ndarray | None = None  # [tiles], adding up to 1; a mosaic's tiles have none, and come fullest first

    @property
    def ranking(self) -> np.ndarray:
        return np.arange(len(self.corners)) if self.attention is None else np.argsort(-self.attention, kind="stable")  # type: ignore[arg-type]

    @property
    def colours(self) -> np.ndarray:
        """RGB for each tile, from dark violet at no attention to yellow at the slide's highest."""
        if self.attention is None:
            return np.tile(OUTLINE, (len(self.ranking), 1))
        levels = np.rint(255 * self.attention / self.attention.max()).astype(np.uint8)
        return cv2.applyColorMap(levels[:, None], cv2.COLORMAP_VIRIDIS)[:, 0, ::-1]


def save_where(looked: Looked, folder: Path) -> None:
    """Whichever of the table, the pictures and the GeoJSON can be made."""
    origin = (0, 0)
    if looked.attention is not None:
        write_bytes(folder / TABLE, _table(looked).to_csv(index_label="tile").encode())
    if looked.slide:
        with open_slide(looked.slide) as slide:
            origin = slide.bounds[:2]  # QuPath counts from the corner of what was scanned
            for name, picture in _pictures(slide, looked).items():
                write_image(folder / name, picture)
    if looked.corners is not None and looked.side and looked.unit == "px":
        write_bytes(folder / GEOJSON, json.dumps(_geojson(looked, looked.corners - origin, looked.side)).encode())


def outlined(slide: Slide, corners: np.ndarray, side: int) -> np.ndarray:
    """The whole slide as RGB, with those tiles outlined."""
    picture = slide.thumbnail(OVERVIEW_PX)
    boxes = _boxes(slide, corners, side)
    for left, top, right, bottom in boxes:
        if right - left > 3:
            cv2.rectangle(picture, (left, top), (right, bottom), OUTLINE, 2 if right - left > 40 else 1)
    if boxes and boxes[0][2] - boxes[0][0] <= 4:  # too small to tell apart, so the region that they cover is outlined
        region = _painted(np.zeros(picture.shape[:2], np.uint8), boxes, np.ones(len(boxes)))
        cv2.drawContours(picture, cv2.findContours(region, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0], -1, OUTLINE)
    return picture


def _pictures(slide: Slide, looked: Looked) -> dict[str, np.ndarray]:
    assert looked.corners is not None and looked.side
    pictures = {TILES: outlined(slide, looked.corners, looked.side)}
    if looked.attention is not None:
        thumbnail = slide.thumbnail(OVERVIEW_PX)
        rising = looked.ranking[::-1]  # where tiles share a pixel, the highest shows
        heat = _painted(thumbnail.copy(), _boxes(slide, looked.corners[rising], looked.side), looked.colours[rising])
        pictures[HEAT_MAP] = cv2.addWeighted(heat, OPACITY, thumbnail, 1 - OPACITY, 0)
    top = np.full((TOP_ACROSS**2, TOP_PX + 4, TOP_PX + 4, 3), 255, np.uint8)
    for tile, (x, y) in zip(top, looked.corners[looked.ranking].tolist(), strict=False):
        tile[2:-2, 2:-2] = slide.read(x, y, TOP_PX, TOP_PX, looked.side / TOP_PX)
    return pictures | {TOP_TILES: np.vstack([np.hstack(list(row)) for row in np.split(top, TOP_ACROSS)])}


def _boxes(slide: Slide, corners: np.ndarray, side: int) -> list[list[int]]:
    """Each tile's left, top, right and bottom in the thumbnail."""
    left, top, right, bottom = slide.bounds
    scale = max(right - left, bottom - top) / OVERVIEW_PX
    shifted = corners - (left, top)
    return np.rint(np.hstack([shifted, shifted + side]) / scale).astype(int).tolist()


def _painted(picture: np.ndarray, boxes: list[list[int]], colours: np.ndarray) -> np.ndarray:
    for (left, top, right, bottom), colour in zip(boxes, colours, strict=True):
        picture[top : max(bottom, top + 1), left : max(right, left + 1)] = colour
    return picture


def _table(looked: Looked) -> pd.DataFrame:
    places = (
        {}
        if looked.corners is None
        else dict(zip((f"x_{looked.unit}", f"y_{looked.unit}"), looked.corners.T, strict=True))
    )
    return pd.DataFrame(places | {"attention": looked.attention}).iloc[looked.ranking]


def _geojson(looked: Looked, corners: np.ndarray, side: int) -> dict[str, Any]:
    square = side * np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])
    colours = looked.colours.tolist()
    features = []
    for rank, tile in enumerate(looked.ranking, 1):
        measurements: dict[str, float] = {"rank": rank}
        if looked.attention is not None:
            measurements["attention"] = float(looked.attention[tile])
        geometry = {"type": "Polygon", "coordinates": [(corners[tile] + square).tolist()]}
        properties = {"objectType": "detection", "color": colours[tile], "measurements": measurements}
        features.append({"type": "Feature", "geometry": geometry, "properties": properties})
    return {"type": "FeatureCollection", "features": features}
