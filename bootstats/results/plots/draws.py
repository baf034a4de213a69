"""Plots of the draws themselves: their densities, their intervals and their convergence."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter
from scipy.ndimage import gaussian_filter1d
from scipy.stats import norm

from bootstats.core import Array
from bootstats.results.plots import marks
from bootstats.results.plots.canvas import AxesLike, Canvas
from bootstats.results.plots.marks import Look
from bootstats.results.plots.scales import category_axis, few_ticks, listed_size

GRID = 512  # points of a density: about one a pixel
MOST_BARS = 80  # whole numbers over a wider range get a curve
MOST_STRIPS = 8  # more quantities share one panel
REACH = 4.5  # standard errors on each side of an estimate, within which the null is marked


def plot_densities(
    draws: pd.DataFrame,
    frame: pd.DataFrame,
    *,
    note: str,
    normal: pd.DataFrame | None,
    xlabel: str,
    ax: AxesLike = None,
) -> Any:
    """Plot the distribution of each quantity's draws, above its estimate and interval.

    `draws` has a column a quantity. `frame` ("estimate", "lower", "upper") and `normal` (the
    "mean" and "sd" of a curve to compare with) have a row each.
    """
    canvas = Canvas(draws.shape[1], ax)
    entries: dict[str, Any] = {}
    for i, axes in enumerate(canvas.axes):
        values, row = draws.iloc[:, i].to_numpy(dtype=float), frame.iloc[[i]]
        finite = values[np.isfinite(values)]
        if finite.size:
            entries.setdefault("Draws", _draw_distribution(axes, finite))
        if normal is not None:
            mean, sd = normal["mean"].iloc[i], normal["sd"].iloc[i]
            if np.isfinite(mean) and 0 < sd < np.inf:
                along = mean + sd * np.linspace(-3.7, 3.7, 201)
                entries["Normal from the fit"] = marks.curve(
                    axes, along, norm.pdf(along, mean, sd), marks.ink(), "--", linewidth=1.1
                )
        # The point range sits just under the curve, where it hides nothing.
        under = np.array([-0.05 * axes.get_ylim()[1]])
        ends = marks.reach(row, *(axes.dataLim.intervalx if finite.size else ()))
        look = Look(marks.ink(), "-", "o")
        entries["Estimate, interval"] = marks.point_ranges(
            axes, under, row, look, ends, horizontal=True
        )
        axes.set_yticks([])
        few_ticks(axes, integer=_are_counts(finite))
        lost = len(values) - len(finite)
        name = f"{draws.columns[i]}" + (f" ({lost:,} not finite)" if lost else "")
        if len(canvas.axes) > 1 or f" {name} " not in f" {xlabel} ":  # else it would repeat
            canvas.label(axes, title=name)
    canvas.label_edges(x=xlabel, y="Density")
    return canvas.finish(note, entries)


def _are_counts(values: Array) -> bool:
    return bool(values.size and np.ptp(values) <= MOST_BARS and np.all(values == values.round()))


def _draw_distribution(ax: Axes, values: Array) -> Any:
    colour = Look.of(0).colour
    low, first, third, high = np.quantile(values, [0.0005, 0.25, 0.75, 0.9995])
    if high - low <= 1e-14 * abs(high):  # constant, but for rounding
        ax.update_datalim([(high + side * (abs(high) or 1) / 2, 0) for side in (-1, 1)])
        return marks.curve(ax, [high, high], [0, 1], colour)
    if _are_counts(values):
        levels, counts = np.unique(values, return_counts=True)
        return ax.bar(levels, counts / len(values), width=0.85, color=colour, alpha=0.5)

    # A few wild draws, as a ratio has, must not squeeze the rest into a spike.
    spread = (third - first) or (high - low)
    low, high = max(low, first - 6 * spread), min(high, third + 6 * spread)
    deviation = min(np.clip(values, low, high).std(), spread / 1.34)
    bandwidth = 0.9 * deviation * len(values) ** -0.2  # Silverman's rule
    edges = (low - 3 * bandwidth, high + 3 * bandwidth)
    step = (edges[1] - edges[0]) / GRID
    # Centring keeps the bins distinct when the draws are huge beside their spread.
    counts, _ = np.histogram(values - edges[0], bins=GRID, range=(0, GRID * step))
    density = gaussian_filter1d(counts / (len(values) * step), bandwidth / step, mode="nearest")
    along = edges[0] + step * (np.arange(GRID) + 0.5)
    fill = ax.fill_between(along, density, color=colour, alpha=0.2, linewidth=0)
    return fill, marks.curve(ax, along, density, colour)


def plot_intervals(
    frame: pd.DataFrame,
    *,
    note: str,
    xlabel: str,
    zero: float | None,
    errors: Array,
    ax: AxesLike = None,
) -> Any:
    """Plot each quantity's intervals from several sources side by side.

    `frame` has "quantity", "source", "estimate", "lower" and "upper". A single Axes gets a forest
    plot on a common scale. Otherwise each quantity has a strip with its own or, where there are
    many, a row in units of its standard error in `errors`.
    """
    quantities, sources = list(frame["quantity"].unique()), list(frame["source"].unique())
    if ax is None and len(quantities) > MOST_STRIPS:
        return _plot_widths(frame, np.tile(errors, len(sources)), note, xlabel, zero)
    strips = [quantities] if isinstance(ax, Axes) else [[name] for name in quantities]
    margin = listed_size(quantities, len(sources))["margin"]
    canvas = Canvas(len(strips), ax, 1, 0.35 + 0.15 * len(sources), margin)
    entries = {}
    for axes, names in zip(canvas.axes, strips, strict=True):
        strip = frame[frame["quantity"].isin(names)]
        ends = marks.reach(strip)
        for number, source in enumerate(sources):
            rows = strip[strip["source"] == source]
            shift = marks.dodge(number, len(sources), 1.4 if len(names) == 1 else 1)
            at = pd.Index(names).get_indexer(rows["quantity"]) + shift
            entries[source] = marks.point_ranges(
                axes, at, rows, Look.of(number), ends, horizontal=True
            )
        # A distant zero would shrink the intervals that the plot is there to compare.
        if zero is not None and max(ends[0] - zero, zero - ends[1]) < (ends[1] - ends[0]) / 2:
            marks.reference_line(axes, zero, vertical=True)
        category_axis(axes, names, horizontal=True)
        few_ticks(axes)
    canvas.label_edges(x=xlabel)
    return canvas.finish(note, entries)


def _plot_widths(
    frame: pd.DataFrame, errors: Array, note: str, xlabel: str, zero: float | None
) -> Any:
    """One panel, in which every interval is readable whatever its units. Numbers go beside it."""
    by_source = frame.groupby("source", sort=False).indices
    first = frame.iloc[next(iter(by_source.values()))]
    size = listed_size(list(first["quantity"]), len(by_source))
    canvas = Canvas(1, None, row_height=size["row_height"] + 0.5, margin=size["margin"] + 2)
    (axes,), at = canvas.axes, np.arange(len(first))
    units = np.where(errors > 0, errors, np.nan)
    limits = frame.filter(regex="lower|upper").sub(frame["estimate"], axis=0).div(units, axis=0)
    scaled = limits.assign(estimate=0.0)
    ends, entries = marks.reach(scaled), {}
    for number, (source, rows) in enumerate(by_source.items()):
        shift, look = marks.dodge(number, len(by_source), 1.2), Look.of(number)
        entries[source] = marks.point_ranges(
            axes, at + shift, scaled.iloc[rows], look, ends, horizontal=True
        )
    if zero is not None:
        null = (zero - first["estimate"].to_numpy()) / units[at]
        for side, head in ((-1, "<"), (1, ">")):  # it lies further out
            far = at[side * null > REACH]
            style = {"marker": head, "markersize": 4, "color": marks.ink(), "linestyle": "none"}
            axes.plot(np.full(len(far), side * (REACH + 0.2)), far, **style)
        null[np.abs(null) > REACH] = np.nan
        tick = {"marker": "|", "markersize": 13, "markeredgewidth": 1.5, "color": marks.ink()}
        (entries[f"Where {zero:g} lies"],) = axes.plot(null, at, linestyle="none", zorder=5, **tick)
    category_axis(axes, list(first["quantity"]), horizontal=True)
    numbers = map(_interval_text, first[["estimate", "lower", "upper"]].to_numpy(), errors)
    beside = axes.secondary_yaxis("right")
    beside.set_ticks(at, list(numbers), fontsize="small")
    beside.tick_params(length=0)
    canvas.label(axes, x="Distance from the estimate, in bootstrap standard errors")
    note = f"On the right: {xlabel[:1].lower()}{xlabel[1:]} [bootstrap interval]. {note}" * bool(
        note
    )
    return canvas.finish(note, entries, above=True)


def _interval_text(numbers: Array, error: float) -> str:
    """An estimate and its limits, to the second digit of the standard error."""
    decimals = 1 - int(np.floor(np.log10(error))) if 0 < error < np.inf else 3
    style = f",.{max(decimals, 0)}f" if -7 < decimals < 7 else ".2e"
    estimate, *limits = (format(n, style).replace("-", "\N{MINUS SIGN}") for n in numbers)
    return estimate if np.isnan(numbers[1:]).any() else f"{estimate}  [{', '.join(limits)}]"


def plot_convergence(frame: pd.DataFrame, *, note: str, ax: AxesLike = None) -> Any:
    """Plot each quantity's limits against the number of draws they were computed from.

    `frame` has "quantity", "draws", "estimate", "lower" and "upper", and the limits' Monte Carlo
    standard errors "lower_error" and "upper_error".
    """
    quantities = frame.groupby("quantity", sort=False, observed=True)
    canvas = Canvas(quantities.ngroups, ax)
    entries: dict[str, Any] = {}
    for axes, (name, unsorted) in zip(canvas.axes, quantities, strict=True):
        rows = unsorted.sort_values("draws")
        at, colour, ends = marks.column(rows, "draws"), Look.of(0).colour, marks.reach(rows)
        for side in ("lower", "upper"):
            limit, error = marks.column(rows, side), 2 * marks.column(rows, f"{side}_error")
            (entries["Limits"],) = axes.plot(at, limit, color=colour, linestyle="-", marker=".")
            entries["\N{PLUS-MINUS SIGN}2 Monte Carlo errors"] = axes.fill_between(
                at, limit - error, limit + error, color=colour, alpha=0.25, linewidth=0
            )
        marks.drawable_limits(axes, at, rows, Look.of(0), ends, horizontal=False)
        if np.isfinite(estimate := rows["estimate"].iloc[-1]):
            entries["Estimate"] = marks.reference_line(axes, estimate, line="--")
        if at[-1] >= 20 * at[0]:
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator())
            axes.xaxis.set_minor_formatter(NullFormatter())
        else:
            few_ticks(axes, integer=True)
        axes.xaxis.set_major_formatter("{x:,.0f}")
        canvas.label(axes, title=name)
    canvas.label_edges(x="Number of draws", y="Interval limits")
    return canvas.finish(note, entries)
