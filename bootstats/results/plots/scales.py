"""Axes for categories, numbers, dates and ratios, with ticks that leave each other room."""

from typing import Any

import matplotlib.dates as mdates
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.ticker import Locator, MaxNLocator, NullLocator

from bootstats.core import Array
from bootstats.core.text import SHORT, distinct_labels, width
from bootstats.results.plots.canvas import plain

LABEL_CELLS = 36  # letters in a line of a category's name
MOST_NAMED = 8  # discrete numbers that each get a tick, round or not
STEPS = [1, 2, 5, 10]


def listed_size(labels: list[str], groups: int) -> dict[str, Any]:
    """The height, and the extra width, of a panel that lists these labels downwards."""
    em = FontProperties(size=plt.rcParams["ytick.labelsize"]).get_size_in_points() / 72
    texts = [plain(label, LABEL_CELLS).split("\n") for label in labels]
    row = max(em * (0.6 + 1.2 * max(map(len, texts))), 0.05 + 0.11 * groups)
    longest = max(width(line) for text in texts for line in text)
    return {"row_height": 0.8 + len(labels) * row, "margin": 0.55 * em * max(longest - 16, 0)}


def category_axis(ax: Axes, labels: list[str], *, horizontal: bool, slanted: bool = False) -> None:
    """Name the positions 0, 1, ..., reading rightwards or, in a forest plot, downwards."""
    axis = ax.yaxis if horizontal else ax.xaxis
    axis.set_ticks(range(len(labels)), [plain(label, LABEL_CELLS) for label in labels])
    axis.set_ticks([], minor=True)
    if horizontal:
        ax.set_ylim(len(labels) - 0.5, -0.5)
    else:
        ax.set_xlim(-0.5, len(labels) - 0.5)
        if slanted:
            axis.set_tick_params(labelrotation=90)


def number_axis(ax: Axes, values: pd.Series, at: Array, step: float) -> None:
    """Set up a numeric x axis. `step` is the gap between discrete values, or 0 for curves."""
    levels = np.unique(at[np.isfinite(at)])
    if step and levels.size:
        ax.update_datalim([(levels[0] - step / 2, 1), (levels[-1] + step / 2, 1)], updatey=False)
        ax.autoscale_view()
    if pd.api.types.is_datetime64_any_dtype(values):
        locator = mdates.AutoDateLocator(minticks=3, maxticks=8)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(mdates.ConciseDateFormatter(locator))
        return
    if step and len(levels) <= MOST_NAMED and 10 * step >= np.sum(np.diff(levels)):
        texts = distinct_labels(pd.Index(levels), SHORT)
        ax.set_xticks(levels, [text.replace("-", "\N{MINUS SIGN}") for text in texts])
    else:
        whole = bool(np.all(levels == np.round(levels)))
        ax.xaxis.set_major_locator(Spaced(whole, most=24 if step and whole else 9))


def few_ticks(ax: Axes, integer: bool = False) -> None:
    ax.xaxis.set_major_locator(Spaced(integer))


class Spaced(Locator):
    """As many round numbers as their labels have room for, at the size that the axis is drawn."""

    axis: Any

    def __init__(self, integer: bool = False, most: int = 9) -> None:
        self.integer, self.most = integer, most

    def __call__(self) -> Any:
        low, high = sorted(self.axis.get_view_interval())
        space = self.axis.get_tick_space()  # for labels of about five letters, or of two lines
        for ticks in self.candidates(low, high):
            ticks = ticks[(ticks >= low) & (ticks <= high)]
            letters = max((len(f"{tick:.10g}") for tick in ticks), default=0)
            size = (min(letters, 8) + 2) / 4.7 if self.axis.axis_name == "x" else 1
            ends, places = (self.axis.get_transform().transform(v) for v in ([low, high], ticks))
            if space * np.diff(places).min(initial=np.inf) >= size * np.ptp(ends):
                break
        return ticks

    def candidates(self, low: float, high: float) -> list[Array]:
        """Sets of ticks, from the finest."""
        counts = (self.most, 12, 9, 7, 5, 4, 3, 2)
        locators = (
            MaxNLocator(n, integer=self.integer, steps=STEPS) for n in counts if n <= self.most
        )
        return [np.asarray(locator.tick_values(low, high)) for locator in locators]


class Ratios(Spaced):
    """Round ratios on a log axis, 1 among them."""

    def candidates(self, low: float, high: float) -> list[Array]:
        if high < 2.5 * low:
            return super().candidates(low, high)
        powers = np.arange(np.floor(np.log10(low)), np.ceil(np.log10(high)) + 1)
        within = ([1, 1.5, 2, 3, 5, 7], [1, 2, 5], [1, 3])[int(high > 12 * low) :]
        fine = [np.outer(10**powers, steps).ravel() for steps in within]
        return fine + [10 ** powers[powers % n == 0] for n in (1, 2, 5, 10, 20, 50, 100)]

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        return (v0, v1) if 0 < v0 < v1 < np.inf else (0.5, 2)


def log_axis(ax: Axes, *, horizontal: bool) -> None:
    """Give a ratio and its inverse the same distance from 1."""
    (ax.set_xscale if horizontal else ax.set_yscale)("log")
    axis = ax.xaxis if horizontal else ax.yaxis
    axis.set_major_locator(Ratios())
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter("{x:g}")
