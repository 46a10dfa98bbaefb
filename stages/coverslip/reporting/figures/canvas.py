"""The look that all figures share."""

import math
import textwrap
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.rcsetup import cycler

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000", "#999999")
BLUE, ORANGE, GREEN, _, _, RED, _, GREY = COLOURS

matplotlib.rcParams.update(
    {
        "axes.prop_cycle": cycler(linestyle=["-", "--", ":", "-."]) * cycler(color=COLOURS),
        "axes.spines.right": False,
        "axes.spines.top": False,
        "axes.titlesize": "medium",
        "axes.titley": 1,  # finding a title's place is slow
        "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
        "font.size": 9.5,
        "legend.frameon": False,
        "svg.fonttype": "none",  # text stays text, for editing
        "svg.hashsalt": "coverslip",  # the same figure gives the same bytes
        "text.parse_math": False,  # a site called "$a$" is no formula
    }
)

PANEL_INCHES = 3.5  # a figure is one or two of these wide, so that a phone can still show its text
LINE_INCHES = 0.17
MARKERS = "os^Dv<>P"


class Drawn(NamedTuple):
    name: str
    caption: str
    figure: Figure
    numbers: pd.DataFrame  # all that is plotted, and nothing else
    files: Mapping[str, bytes] = {}  # more to save beside it and link to, by suffix, such as "geojson"


def panels(
    count: int, across: int = 2, height: float = 2.9, wide: bool = False, **shared: Any
) -> tuple[Figure, list[Axes]]:
    """`count` axes in rows of at most `across`. A single one takes half of the page, unless it is `wide`."""
    across = min(across, count)
    down = math.ceil(count / across)
    figure = Figure((PANEL_INCHES * (2 if wide or across > 1 else 1), height * down))
    axes = list(figure.subplots(down, across, squeeze=False, **shared).flat)
    for unused in axes[count:]:
        unused.remove()
    return figure, axes[:count]


def save(figure: Figure, path: Path) -> None:
    ConstrainedLayoutEngine().execute(figure)  # were it the figure's own engine, saving would draw everything twice
    figure.savefig(path, dpi=150, metadata={"Date": None})


def wrapped(name: str, width: int = 18) -> str:
    """A user's name on lines short enough to keep clear of its neighbours."""
    return textwrap.fill(name, width)


def lines_in(names: Iterable[str]) -> int:
    """The most that any of these wrapped names takes."""
    return max((name.count("\n") + 1 for name in names), default=1)


def shrunk(picture: np.ndarray, pixels: int) -> np.ndarray:
    scale = min(1, pixels / max(picture.shape[:2]))
    width, height = (max(1, round(scale * side)) for side in picture.shape[1::-1])
    return cv2.resize(picture.astype(np.uint8), (width, height), interpolation=cv2.INTER_AREA)


def show(axis: Axes, picture: np.ndarray, title: str = "", pixels: int = 600) -> None:
    axis.imshow(shrunk(picture, pixels), cmap="gray", vmin=0, vmax=255, interpolation="none")
    axis.set(title=title, xticks=[], yticks=[])
    axis.set_axis_off()


def shared_legend(figure: Figure, handles: Mapping[str, Any]) -> None:
    """Under the figure, in as many columns as fit."""
    names = [wrapped(name, 30) for name in handles]
    longest = max(len(line) for name in names for line in name.split("\n"))
    columns = max(1, int(figure.get_figwidth() / (0.6 + 0.085 * longest)))
    figure.legend(handles.values(), names, loc="outside lower center", ncols=columns)
    figure.set_figheight(figure.get_figheight() + LINE_INCHES * lines_in(names) * math.ceil(len(names) / columns))


def dot_plot(table: pd.DataFrame) -> tuple[Figure, Axes]:
    """From the columns row, series, value, low and high: a dot with its interval for each series in each row."""
    rows, names = pd.factorize(table.iloc[:, 0])
    labels = [wrapped(name, 26) for name in names]
    by_series = table.assign(place=rows).groupby(table.columns[1], sort=False)
    row_inches = max(LINE_INCHES * lines_in(labels), 0.07 * len(by_series)) + 0.12
    figure, (axis,) = panels(1, height=0.9 + row_inches * len(labels), wide=True)
    handles = {}
    for index, (name, own) in enumerate(by_series):
        value, low, high, place = own.iloc[:, 2:].to_numpy(float).T
        place = place + 0.7 * ((index + 0.5) / len(by_series) - 0.5)
        colour = COLOURS[index % len(COLOURS)]
        marker = MARKERS[(index + index // len(COLOURS)) % len(MARKERS)]
        axis.hlines(place, low, high, colour, linewidth=1)
        (handles[name],) = axis.plot(value, place, marker, color=colour, markersize=4, clip_on=False)
    axis.hlines(np.arange(1, len(labels)) - 0.5, 0, 1, "#e3e3e3", linewidth=0.6, transform=axis.get_yaxis_transform())
    axis.set_yticks(range(len(labels)), labels)
    axis.set_ylim(max(len(labels), 1) - 0.5, -0.5)
    if len(handles) > 1:
        shared_legend(figure, handles)
    return figure, axis
