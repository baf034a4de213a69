"""Each cluster's influence against its partial leverage, with names where there is room."""

from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from bootstats.core import Array, label_text
from bootstats.results.plots import marks
from bootstats.results.plots.canvas import AxesLike, Canvas, add_cjk_font, plain
from bootstats.results.plots.scales import few_ticks

if TYPE_CHECKING:
    from bootstats.results.cluster_influence import Block

SIDES = ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (1, -1), (-1, 1), (-1, -1))
DISTANCES = (8, 18, 30)  # points from a mark to its name. Past the first, a line joins them
CROWD = 200  # clusters, above which their marks are small and faint


def plot_clusters(blocks: Sequence["Block"], ax: AxesLike) -> Any:
    canvas = Canvas(len(blocks), ax)
    points = [_draw(canvas, *pair) for pair in zip(canvas.axes, blocks, strict=True)]
    note = ["Line: the estimate. Dashed: the mean cluster. Area: size. Diamonds stand out"]
    if any(block.table["estimate_without"].isna().any() for block in blocks):
        note.append("\N{MULTIPLICATION SIGN}: no estimate without this cluster")
    axes = canvas.finish(". ".join(note), {})
    canvas.figure.get_figure(root=True).draw_without_rendering()  # names need the final layout
    for each in zip(canvas.axes, blocks, points, strict=True):
        _name(*each)
    return axes


def _draw(canvas: Canvas, ax: Axes, block: "Block") -> Array:
    sizes, _, shares, values = block.table.to_numpy(float).T
    known, missing = not np.isnan(shares).all(), np.isnan(values)
    x, y = shares if known else sizes, np.where(missing, block.estimate, values)
    areas = np.clip(sizes / sizes.mean(), 0.2, 4) * (36 if len(x) <= CROWD else 10)
    out = np.isin(np.arange(len(x)), block.standing_out)
    usual, striking = (marks.Look.of(i).colour for i in (0, 4))
    for which, marker, colour, alpha in (
        (~out & ~missing, "o", usual, 0.75 if len(x) <= CROWD else 0.3),
        (out & ~missing, "D", striking, 1),
        (missing, "X", striking, 1),
    ):
        area = areas[which] if marker == "o" else np.maximum(areas[which], 20)
        style: dict[str, Any] = {"marker": marker, "color": colour, "alpha": alpha, "linewidth": 0}
        ax.scatter(x[which], y[which], area, zorder=2, **style)
    marks.reference_line(ax, block.estimate)
    marks.reference_line(ax, x.mean(), vertical=True, line="--")
    ax.update_datalim([(0, block.estimate)])
    ax.margins(0.1)
    ax.ticklabel_format(axis="y", useOffset=False)
    few_ticks(ax)
    canvas.label(ax, x="Partial leverage" if known else "Size", y="Estimate without the cluster")
    canvas.label(ax, title=f"{block.title}, by {block.table.index.name}")
    return np.c_[x, y]


def _name(ax: Axes, block: "Block", points: Array) -> None:
    """Put each name on the nearest free side of its mark. One with no room is left out."""
    pixels = ax.transData.transform(points)
    radius = 3 * ax.figure.dpi / 72
    dots = [Bbox([each - radius, each + radius]) for each in pixels[block.named]]
    taken, out = [text.get_window_extent() for text in ax.texts], block.standing_out
    backing = {"facecolor": ax.get_facecolor(), "linewidth": 0, "pad": 0}  # over the lines only
    for i, dot in zip(block.named, dots, strict=True):
        if i not in out and dot.padded(radius).count_overlaps(dots) > 1:
            continue  # in a clump, the name could be any mark's
        name = plain(label_text(block.table.index[i]), 22)
        for distance, (across, up) in product(DISTANCES if i in out else DISTANCES[:1], SIDES):
            line = {"arrowstyle": "-", "linewidth": 0.5, "color": marks.ink(), "shrinkA": 0}
            text = ax.annotate(
                name,
                points[i],
                (distance * across, distance * up),
                textcoords="offset points",
                ha=("center", "left", "right")[across],
                va=("center", "bottom", "top")[up],
                fontsize="small",
                arrowprops=line if distance > DISTANCES[0] else None,
                in_layout=False,
                bbox=backing,
                zorder=1.9,
            )
            add_cjk_font(text)
            with_line, box = text.get_window_extent(), Text.get_window_extent(text).padded(2)
            free = not (box.count_overlaps(dots) or with_line.padded(2).count_overlaps(taken))
            if free and ax.bbox.count_contains(box.corners()) == 4:
                taken.append(with_line)
                break
            text.remove()
