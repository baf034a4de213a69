"""Quantities along a variable: interaction, first-difference and marginal-effect plots."""

from collections.abc import Hashable, Sequence
from typing import Any

import matplotlib.dates as mdates
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bootstats.core import Array
from bootstats.core.text import SHORT, distinct_labels, label_text, width
from bootstats.quantities.origins import Event
from bootstats.results.plots import marks, scales
from bootstats.results.plots.canvas import AxesLike, Canvas, make_room, plain
from bootstats.results.plots.marks import Look
from bootstats.results.plots.observed import Observed
from bootstats.results.plots.roles import Unnamed

MOST_UPRIGHT_LABELS = 8  # more are listed downwards, as in a forest plot


def plot_curves(
    frame: pd.DataFrame,
    *,
    x: Hashable,
    group: Hashable | None,
    panels: Sequence[Hashable],
    discrete: bool,
    ylabel: str,
    note: str,
    zero: float | None,
    observed: Observed | None = None,
    forest: bool = False,
    log: bool = False,
    share: bool = True,
    event: Event | None = None,
    bins: pd.DataFrame | None = None,
    regions: pd.DataFrame | None = None,
    ax: AxesLike = None,
) -> Any:
    """Plot estimates and their intervals along one variable, which a `forest` lists downwards.

    `frame` has a row a quantity: keys, "estimate", "lower", "upper" and, for a second interval,
    "inner_lower" and "inner_upper". The keys `x`, `group` and `panels` vary along the axis, within
    a panel and between panels, which `share` the estimates' scale. Over the curves go a line at
    `zero`, the `observed` values of x, point ranges for `bins` (like `frame`, with a "label"), the
    `regions` ("start" to "end") in which the effect differs from zero, and an `event`, whose own
    rows are true in a "reference" column.
    """
    at, ticks = _positions(frame[x], forest)
    discrete = discrete or bool(ticks)
    by_panel = _split(frame, panels)
    by_group = _split(frame, [] if group is None else [group], named=False)
    # With two panel keys, each column of the grid is one value of the last.
    columns = frame[panels[-1]].nunique(dropna=False) if len(panels) > 1 else 0
    columns = columns if 1 < columns <= 6 and not len(by_panel) % columns else 0
    longest = max(map(width, ticks), default=0)
    crowded = len(ticks) * (longest + 1) > 56 / min(len(by_panel) or 1, 3)
    crowded = crowded or len(ticks) > MOST_UPRIGHT_LABELS
    horizontal = forest or (crowded and event is None)
    size = scales.listed_size(ticks, len(by_group)) if horizontal else {}
    shared: Any = True if share else "y" if horizontal else "x"
    canvas = Canvas(len(by_panel), ax, columns, share=shared, **size)
    gaps = np.diff(np.unique(at[np.isfinite(at)]))
    step = gaps.min() if gaps.size else 1

    entries = {}
    for axes, (title, panel) in zip(canvas.axes, by_panel.items(), strict=True):
        if log:
            scales.log_axis(axes, horizontal=horizontal)
        scaled = frame if share else frame[_matches(frame, panel)]
        ends = marks.reach(pd.concat([scaled, bins]), zero, log=log)
        for number, (name, member) in enumerate(by_group.items()):
            look, keys = Look.of(number, len(by_group)), panel | member
            rows = np.flatnonzero(_matches(frame, keys))
            rows = rows[np.argsort(at[rows], kind="stable")]
            part, points = frame.iloc[rows], discrete or len(rows) == 1
            moved = at[rows] + discrete * marks.dodge(number, len(by_group), step)
            if points:
                handle = marks.point_ranges(axes, moved, part, look, ends, horizontal=horizontal)
            else:
                handle = marks.band(axes, moved, part, look, ends)
            if group is not None:
                entries[name[0]] = handle
            if event is not None:
                _draw_reference(axes, moved, part, look, horizontal)
            if regions is not None and len(rows):
                _draw_regions(axes, regions[_matches(regions, keys)], at[rows], part, look)
            if bins is not None:
                shift = marks.dodge(number, len(by_group), gaps.sum() / 10)
                _draw_bins(axes, bins[_matches(bins, keys)], x, shift, look, ends)
        if zero is not None:
            marks.reference_line(axes, zero, vertical=horizontal)
        if event is not None and (begun := frame[x].isin([event.start]).to_numpy()).any():
            start = at[begun][0]
            if (at < start).any():
                between = (at[at < start].max() + start) / 2
                marks.reference_line(axes, between, vertical=not horizontal, line=":")
        if ticks:
            scales.category_axis(axes, ticks, horizontal=horizontal, slanted=crowded)
        else:
            scales.number_axis(axes, frame[x], at, step if discrete else 0)
        if horizontal and not log:
            scales.few_ticks(axes)
        if horizontal and len(by_group) > 1:
            marks.stripes(axes, len(ticks))
        canvas.title(axes, title)

    if observed is not None and not ticks:
        values = _numbers(observed.values)
        for axes, panel in zip(canvas.axes, by_panel.values(), strict=True):
            own = _matches(observed.keys, {k: v for k, v in panel.items() if k in observed.keys})
            entries |= marks.distribution(axes, values, observed.weights * own, observed.stacks)
        for axes in canvas.axes[: 1 if canvas.ours and share else None]:
            make_room(axes, below=marks.STRIP)
    along = _name(x) or None
    canvas.label_edges(x=ylabel if horizontal else along, y=along if horizontal else ylabel)
    return canvas.finish(note, entries, title=_name(group) or None)


def _name(key: Hashable) -> str:
    """Keys of our own making, such as a list of coefficients, need no name on the plot."""
    return "" if key is None or isinstance(key, Unnamed) else label_text(key)


def _draw_reference(ax: Axes, at: Array, frame: pd.DataFrame, look: Look, horizontal: bool) -> None:
    """A hollow point, since the reference period is fixed and not estimated."""
    own = frame["reference"].to_numpy(bool)
    points = (at[own], marks.column(frame, "estimate")[own])[:: -1 if horizontal else 1]
    style = {"color": look.colour, "markerfacecolor": ax.get_facecolor(), "markersize": 7}
    ax.plot(*points, linestyle="none", marker=look.marker, zorder=5, **style)


def _numbers(values: pd.Series) -> Array:
    if pd.api.types.is_datetime64_any_dtype(values):
        return np.asarray(mdates.date2num(values))
    return values.to_numpy(dtype=float, na_value=np.nan)


def _positions(values: pd.Series, listed: bool) -> tuple[Array, list[str]]:
    """Place each row along the axis. For categories, also return the label of each place."""
    kind = pd.api.types.infer_dtype(values.astype(object))
    numeric = kind in ("integer", "floating", "mixed-integer-float")
    if not listed and (numeric or pd.api.types.is_datetime64_any_dtype(values)):
        return _numbers(values), []
    codes, labels = pd.Index(distinct_labels(values, SHORT)).factorize()
    return codes.astype(float), list(labels)


def _split(
    frame: pd.DataFrame, keys: Sequence[Hashable], named: bool = True
) -> dict[tuple[str, ...], dict[Hashable, Any]]:
    """Map the title of each combination of keys, the first changing slowest, to its values."""
    texts = {key: distinct_labels(frame[key], SHORT) for key in keys}
    values = {key: frame[key].tolist() for key in keys}
    leads = {key: f"{_name(key)} = " if named and _name(key) else "" for key in keys}
    places = [pd.Index(texts[key]).factorize()[0] for key in reversed(keys)]
    return {
        tuple(leads[key] + texts[key][i] for key in keys): {k: values[k][i] for k in keys}
        for i in (np.lexsort(places) if keys else [0])
    }


def _matches(frame: pd.DataFrame, keys: dict[Hashable, Any]) -> Array:
    match = np.ones(len(frame), dtype=bool)
    for key, value in keys.items() if len(frame) else ():
        match &= frame[key].isin([value]).to_numpy()
    return match


def _draw_regions(
    ax: Axes, regions: pd.DataFrame, at: Array, curve: pd.DataFrame, look: Look
) -> None:
    """Thicken the curve within each region, and mark the boundaries that the plot reaches."""
    heavy = 2.4 * plt.rcParams["lines.linewidth"]
    for _, region in regions.iterrows():
        start, end = max(region["start"], at[0]), min(region["end"], at[-1])
        if start > end:
            continue
        along = np.r_[start, at[(at > start) & (at < end)], end]
        height = np.interp(along, at, marks.column(curve, "estimate"))
        marks.curve(ax, along, height, look.colour, look.line, lw=heavy, solid_capstyle="butt")
        for boundary in {start, end} - {at[0], at[-1]}:
            # It spans the interval there, one end of which touches zero.
            limits = [np.interp(boundary, at, marks.column(curve, n)) for n in ("lower", "upper")]
            marks.curve(ax, [boundary] * 2, limits, look.colour, ":", linewidth=1.2)


def _draw_bins(
    ax: Axes, bins: pd.DataFrame, x: Hashable, shift: float, look: Look, ends: tuple[float, float]
) -> None:
    if bins.empty:
        return
    at = _numbers(bins[x]) + shift
    marks.point_ranges(ax, at, bins, look, ends, markerfacecolor=ax.get_facecolor())
    tops = np.minimum(bins["upper"].fillna(bins["estimate"]), ends[1])
    for place, top, label in zip(at, tops, bins["label"], strict=True):
        if label and np.isfinite(top):
            ax.annotate(
                plain(label, 16),
                (place, top),
                xytext=(0, 4),
                textcoords="offset points",
                ha="center",
                fontsize="small",
            )
            ax.update_datalim([(place, top + 0.04 * (ends[1] - ends[0]))])
