"""The marks that plots are made of: point ranges, bands, reference lines and rugs."""

from dataclasses import dataclass
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch

from bootstats.core import Array

# Okabe and Ito's colours for the colour-blind, ordered so that neighbours differ in grey too.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#777777")
LINES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)))
MARKERS = ("o", "s", "D", "P", "*", "p", "h")  # triangles and crosses are kept for odd limits
MOST_RUG_ROWS = 60  # more ticks run together, so they get a histogram
MOST_SHADED = 4  # more bands than this are drawn fainter
STRIP = 0.09  # the share of a panel's height that shows the data's x values


@dataclass(frozen=True)
class Look:
    """How one group is drawn. Each of the three tells it from its neighbours."""

    colour: Any
    line: Any
    marker: str
    crowded: bool = False

    @classmethod
    def of(cls, number: int, count: int = 1) -> "Look":
        """Return the look of one of `count` groups, in the user's colours if they chose some."""
        cycle = plt.rcParams["axes.prop_cycle"]
        default = cycle == plt.rcParamsDefault["axes.prop_cycle"]
        colours = COLOURS if default else cycle.by_key().get("color", [ink()])
        if default and count > len(COLOURS):
            colours = plt.colormaps["turbo"](np.linspace(0.03, 0.97, count)) * [0.85, 0.85, 0.85, 1]
        cycles: tuple[Any, ...] = (colours, LINES, MARKERS)
        colour, line, marker = (each[number % len(each)] for each in cycles)
        return cls(colour, line, marker, count > MOST_SHADED)


def ink() -> Any:
    """Return a neutral colour that shows on the style's background."""
    return "0.15" if np.mean(to_rgb(plt.rcParams["axes.facecolor"])) > 0.5 else "0.9"


def reach(frame: pd.DataFrame, *others: float | None, log: bool = False) -> tuple[float, float]:
    """Return where to end unbounded limits: well beyond everything finite."""
    values = np.append(frame[["estimate", "lower", "upper"]], np.array(others, dtype=float))
    finite = values[np.isfinite(values)]
    finite = np.log(finite) if log else finite
    low, high = (finite.min(), finite.max()) if finite.size else (0, 0)
    extra = 0.2 * ((high - low) or abs(high) or 1)
    return (np.exp(low - extra), np.exp(high + extra)) if log else (low - extra, high + extra)


def column(frame: pd.DataFrame, name: str) -> Array:
    """Return a column with NaN, which matplotlib leaves out, for what is not finite."""
    values = frame[name].to_numpy(dtype=float)
    return np.where(np.isfinite(values), values, np.nan)


def point_ranges(
    ax: Axes,
    at: Array,
    frame: pd.DataFrame,
    look: Look,
    ends: tuple[float, float],
    *,
    horizontal: bool = False,
    **marker: Any,
) -> Any:
    """Draw estimates as points and intervals as lines. Return a handle for the legend."""
    lower, upper = drawable_limits(ax, at, frame, look, ends, horizontal)
    lines = ax.hlines if horizontal else ax.vlines
    if "inner_lower" in frame:
        thick = plt.rcParams["lines.linewidth"]
        lines(at, lower, upper, color=look.colour, zorder=3, linewidth=0.7 * thick)
        lines(at, *inner_limits(frame, ends), color=look.colour, zorder=3, linewidth=2 * thick)
    else:
        lines(at, lower, upper, color=look.colour, zorder=3)
    estimates = np.where(np.isnan(lower + upper), np.nan, column(frame, "estimate"))
    points = (estimates, at) if horizontal else (at, estimates)
    size = plt.rcParams["lines.markersize"] * (0.7 if len(at) > 15 or look.crowded else 0.9)
    size *= 1.2 if "inner_lower" in frame else 1
    style = {"color": look.colour, "marker": look.marker, "markersize": size, **marker}
    return ax.plot(*points, linestyle="none", zorder=4, **style)[0]


def curve(ax: Axes, x: Any, y: Any, colour: Any, line: Any = "-", **style: Any) -> Any:
    """Draw a line that takes no marker or dashes from the user's property cycle."""
    return ax.plot(x, y, color=colour, linestyle=line, marker="none", **style)[0]


def band(ax: Axes, at: Array, frame: pd.DataFrame, look: Look, ends: tuple[float, float]) -> Any:
    """Draw estimates as a line and intervals as a band. Return a handle for the legend."""
    lower, upper = drawable_limits(ax, at, frame, look, ends, horizontal=False)
    shade = {"color": look.colour, "alpha": 0.07 if look.crowded else 0.2, "linewidth": 0}
    fill = ax.fill_between(at, lower, upper, **shade)
    if "inner_lower" in frame:
        ax.fill_between(at, *inner_limits(frame, ends), **shade)
    line = curve(ax, at, column(frame, "estimate"), look.colour, look.line, zorder=3)
    # Thin edges say whose band is whose where bands overlap in grey.
    for name in () if look.crowded else ("lower", "upper"):
        curve(ax, at, column(frame, name), look.colour, look.line, linewidth=0.5, alpha=0.7)
    return fill, line


def inner_limits(frame: pd.DataFrame, ends: tuple[float, float]) -> Array:
    """Return the narrower of two intervals, which ends where the wider one does at the latest."""
    return frame[["inner_lower", "inner_upper"]].to_numpy(dtype=float).T.clip(*ends)


def drawable_limits(
    ax: Axes,
    at: Array,
    frame: pd.DataFrame,
    look: Look,
    ends: tuple[float, float],
    horizontal: bool,
) -> list[Array]:
    """Return drawable limits, with arrowheads for infinity and a cross where there are none."""
    limits = [frame[name].to_numpy(dtype=float) for name in ("lower", "upper")]
    if (unknown := np.isnan(limits).any(axis=0)).any():  # a dot or a bare line would look exact
        crosses = (at[unknown], column(frame, "estimate")[unknown])[:: -1 if horizontal else 1]
        ax.plot(*crosses, linestyle="none", marker="x", color=look.colour, zorder=4)
    heads = "<>" if horizontal else "v^"
    for limit, infinity, end, head in zip(limits, (-np.inf, np.inf), ends, heads, strict=True):
        where = at[limit == infinity]
        if len(where):
            where = where[:: 1 + len(at) // 40]
            points = (where, np.full(len(where), end))[:: -1 if horizontal else 1]
            ax.plot(*points, linestyle="none", marker=head, color=look.colour)
    return [np.nan_to_num(limit, nan=np.nan, neginf=ends[0], posinf=ends[1]) for limit in limits]


def reference_line(ax: Axes, value: float, *, vertical: bool = False, line: str = "-") -> Any:
    """Draw a quiet line across a panel, behind the data."""
    draw = ax.axvline if vertical else ax.axhline
    return draw(value, color=ink(), alpha=0.6, lw=0.8, linestyle=line, marker="none", zorder=1.8)


def stripes(ax: Axes, rows: int) -> None:
    """Shade every other row of a forest plot, so that the points of one label stay together."""
    for row in range(1, rows, 2):
        ax.axhspan(row - 0.5, row + 0.5, color=ink(), alpha=0.05, linewidth=0, zorder=0.5)


def dodge(number: int, count: int, step: float = 1) -> float:
    """Return how far to move one of `count` groups from a position that they share."""
    return (number - (count - 1) / 2) * step * min(0.26, 0.7 / count)


def distribution(ax: Axes, observed: Array, weights: Array, stacks: pd.Series) -> dict[str, Any]:
    """Show where the data lie, along the bottom, without touching either axis's limits.

    Rows without weight only set the bars, which are thus alike in all panels.
    Each category of `stacks` has its own shade: return their legend entries.
    """
    low, high = sorted(ax.get_xlim())
    names, inside = stacks.cat.categories, (observed >= low) & (observed <= high)
    values, weights, codes = observed[inside], weights[inside], stacks.cat.codes.to_numpy()[inside]
    if not weights.any():
        return {}
    style: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "zorder": 1.7}
    levels, bar = np.unique(values, return_inverse=True)
    few = len(observed) <= MOST_RUG_ROWS and len(levels) > len(values) / 2
    if few and len(names) == 1 and not np.ptp(weights[weights > 0]):
        ticks = [[(value, 0), (value, STRIP / 2)] for value in values[weights > 0]]
        rug = LineCollection(ticks, color=ink(), alpha=0.6, linewidth=0.8, **style)
        ax.add_collection(rug, autolim=False)
        return {}
    gap = np.diff(levels).min(initial=(high - low) / 20)
    if gap > (high - low) / 120:
        # One bar a value, since equal bins would hold unequal numbers of values.
        left, right = levels - 0.45 * gap, levels + 0.45 * gap
    else:
        edges = np.linspace(levels[0], levels[-1], 31)
        bar = np.searchsorted(edges[1:-1], values, side="right")
        left, right = edges[:-1], edges[1:] - 0.08 * np.diff(edges)
    counts = [np.bincount(bar, weights * (codes == i), len(left)) for i in range(len(names))]
    tops = np.cumsum([np.zeros(len(left)), *counts], axis=0)
    tops *= STRIP / tops.max()
    entries = {}
    for i, alpha in enumerate(np.linspace(0.25, 0.7, len(names))):
        corners = [[left, tops[i]], [left, tops[i + 1]], [right, tops[i + 1]], [right, tops[i]]]
        shade: dict[str, Any] = {"facecolor": ink(), "alpha": alpha, "linewidth": 0}
        bars = PolyCollection(list(np.transpose(corners, (2, 0, 1))), **shade, **style)
        ax.add_collection(bars, autolim=False)
        entries[names[i]] = Patch(**shade)
    return entries if len(entries) > 1 else {}
