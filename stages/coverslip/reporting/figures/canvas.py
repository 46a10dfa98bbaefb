"""The look that all figures share."""

import math
from typing import NamedTuple

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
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
        "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
        "font.size": 9,
        "legend.frameon": False,
        "svg.fonttype": "none",  # text stays text, for editing
        "svg.hashsalt": "coverslip",  # the same figure gives the same bytes
        "text.parse_math": False,  # a site called "$a$" is no formula
    }
)


class Drawn(NamedTuple):
    name: str
    caption: str
    figure: Figure
    numbers: pd.DataFrame


def panels(count: int, across: int = 3, height: float = 2.7, **shared: bool) -> tuple[Figure, list[Axes]]:
    """A figure of page width with `count` axes in rows of at most `across`."""
    across = min(across, count)
    down = math.ceil(count / across)
    figure = Figure((9, height * down), layout="constrained")
    axes = list(figure.subplots(down, across, squeeze=False, **shared).flat)  # type: ignore[call-overload]
    for unused in axes[count:]:
        unused.remove()
    return figure, axes[:count]


def show(axis: Axes, picture: np.ndarray, title: str = "") -> None:
    axis.imshow(picture, cmap="gray", vmin=0, vmax=255)
    axis.set_title(title)
    axis.set_axis_off()


def shared_legend(figure: Figure, axis: Axes) -> None:
    handles, labels = axis.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=min(6, max(1, len(labels))))
