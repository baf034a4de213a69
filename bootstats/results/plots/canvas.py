"""What every plot shares: its panels, its legend and note, and labels that stay text."""

import math
import re
import reprlib
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.text import Text

from bootstats.core import Array
from bootstats.core.text import escape_latex, is_wide, label_text, width, wrap
from bootstats.results.plots.roles import MOST_PANELS

NARROW = 5  # inches: a figure for one column of a journal has no room for a legend at its side
SPARE = 1.0  # inches that a single panel gives up to its legend
CJK_FONTS = (
    *("Noto Sans CJK KR", "Noto Sans CJK JP", "Noto Sans KR", "Malgun Gothic"),
    *("Apple SD Gothic Neo", "NanumGothic", "Arial Unicode MS", "Microsoft YaHei"),
)

AxesLike = Axes | Sequence[Axes] | Array | None


def plain(label: Any, cells: int = 60) -> str:
    """Write a label in lines of at most `cells` letters, which matplotlib will not parse."""
    text = label_text(label)
    lines = wrap(text, cells)
    head, bracket, aside = text.rpartition(" (")
    if len(lines) > 1 and bracket and text.endswith(")"):  # a closing aside reads best unbroken
        lines = wrap(head, cells) + wrap(f"({aside}", cells)
    if plt.rcParams["text.usetex"]:
        return "\n".join(map(escape_latex, lines))
    text = "\n".join(lines)
    return text.replace("$", r"\$") if plt.rcParams["text.parse_math"] else text


def inches(ax: Axes) -> tuple[float, float]:
    """Measure a panel's width and height."""
    return ax.bbox.width / ax.figure.dpi, ax.bbox.height / ax.figure.dpi


def letters(length: float, size: Any) -> int:
    """Estimate how many letters of a font size fit in a length in inches."""
    return max(int(length * 72 / (0.58 * FontProperties(size=size).get_size_in_points())), 12)


def make_room(ax: Axes, *, below: float = 0, above: float = 0) -> None:
    """Stretch the y axis so that these shares of its height are free of data."""
    scale = ax.yaxis.get_transform()
    bottom, top = scale.transform(np.array(ax.get_ylim()))
    span = (top - bottom) / (1 - below - above)
    limits = scale.inverted().transform(np.array([bottom - below * span, top + above * span]))
    ax.set_ylim(*limits, auto=None)


class Canvas:
    """The panels of one plot: the user's Axes, or a new figure in the user's style.

    A new figure has `columns` panels in a row (by default a near square), rows of at least
    `row_height` inches, `margin` more inches for labels on the left and, with `share`, the same
    scales throughout, or on the axis that it names.
    """

    def __init__(
        self,
        count: int,
        ax: AxesLike,
        columns: int = 0,
        row_height: float = 0,
        margin: float = 0,
        share: bool | str = False,
    ) -> None:
        if not 1 <= count <= MOST_PANELS:
            remedy = "Select fewer quantities" if count else "Select at least one quantity"
            raise ValueError(
                f"A plot must have 1 to {MOST_PANELS} panels; this one needs {count:,}. {remedy}."
            )
        self.ours = ax is None
        if ax is None:
            self.columns = columns or (count if count < 4 else math.ceil(math.sqrt(count)))
            self.axes = _new_axes(count, self.columns, row_height, margin, share)
        else:
            self.columns = 1
            self.axes = _given_axes(count, ax)
        self.figure: Any = self.axes[0].figure

    def label(self, ax: Axes, *, x: Any = None, y: Any = None, title: Any = None) -> None:
        """Label one panel, wrapping each label to the side it runs along."""
        across, up = inches(ax)
        size = plt.rcParams["axes.labelsize"]
        if x is not None:
            ax.set_xlabel(plain(x, letters(across, size)))
        if y is not None:
            ax.set_ylabel(plain(y, letters(up, size)))
        if title is not None:
            ax.set_title(plain(title, letters(across, size)), fontsize=size)

    def title(self, ax: Axes, parts: Sequence[str]) -> None:
        """Name a panel by its keys, each on a line of its own."""
        size = plt.rcParams["axes.labelsize"]
        lines = (plain(part, letters(inches(ax)[0], size)) for part in parts)
        ax.set_title("\n".join(lines), fontsize=size)

    def label_edges(self, *, x: Any = None, y: Any = None) -> None:
        """Label the axes that all panels have in common, along the grid's bottom and left."""
        for i, ax in enumerate(self.axes):
            bottom = not self.ours or i + self.columns >= len(self.axes)
            self.label(ax, x=x if bottom else None, y=None if i % self.columns else y)
            if bottom and x is not None:
                ax.tick_params(labelbottom=True)

    def finish(
        self, note: str, entries: dict[str, Any], title: Any = None, above: bool = False
    ) -> Any:
        """Add the note and the legend clear of the data, and return the Axes."""
        labels = [plain(label, 28) for label in entries]
        key: dict[str, Any] = {
            "handles": list(entries.values()),
            "labels": labels,
            "title": None if title is None else plain(title, 20),
            "handlelength": 2.4,
        }
        for ax in self.axes:
            add_cjk_font(ax)
        # The margins of a user's figure are not ours, so there both go inside the first panel.
        top = 1.0
        if note and self.ours:
            self._note_below(note)
        elif note:
            top = self._note_inside(note)
        if labels and above:
            place: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1)}
            self.axes[0].legend(**key, **place, ncols=len(labels), frameon=False, columnspacing=1)
        elif labels and self.ours and (len(self.axes) > 1 or self.figure.get_figwidth() > NARROW):
            self._legend_beside(key)
        elif labels:
            top = self._legend_inside(key, top)
        if top < 1:
            # A little extra, for a layout engine that later shrinks the panel.
            make_room(self.axes[0], above=min(1.15 * (1 - top), 0.6))
        return self.axes[0] if len(self.axes) == 1 else np.array(self.axes, dtype=object)

    def _note_below(self, note: str) -> None:
        cells, lines = letters(self.figure.get_figwidth(), "x-small"), [""]
        for sentence in re.split(r"(?<=[.;]) ", note):  # which stay whole where they can
            joined = f"{lines[-1]} {sentence}".strip()
            lines[-1:] = (
                [joined] if width(joined) <= cells or not lines[-1] else [lines[-1], sentence]
            )
        text = "\n".join(plain(line, cells) for line in lines)
        style = {"ha": "right", "fontsize": "x-small", "fontweight": "normal"}
        add_cjk_font(self.figure.supxlabel(text, x=0.99, **style))

    def _note_inside(self, note: str) -> float:
        ax = self.axes[0]
        text = ax.text(
            0.02,
            0.985,
            plain(note, letters(0.95 * inches(ax)[0], "x-small")),
            transform=ax.transAxes,
            fontsize="x-small",
            va="top",
            bbox={"facecolor": ax.get_facecolor(), "linewidth": 0, "pad": 0.5},
        )
        return _bottom(ax, text)

    def _legend_beside(self, key: dict[str, Any]) -> None:
        if len(self.axes) == 1:
            place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
            legend, spare = self.axes[0].legend(**key, **place, frameon=False), SPARE
        else:  # small panels have no width to spare
            legend, spare = self.figure.legend(**key, loc="outside right center", frameon=False), 0
        add_cjk_font(legend)
        across, up = legend.get_window_extent().size / self.figure.dpi
        wide, high = self.figure.get_size_inches()
        self.figure.set_size_inches(wide + max(across - spare, 0), max(high, up + 0.8))

    def _legend_inside(self, key: dict[str, Any], top: float) -> float:
        ax = self.axes[0]
        longest = max(width(line) for label in key["labels"] for line in label.split("\n"))
        legend = ax.legend(
            **key,
            loc="upper left",
            bbox_to_anchor=(0, top),
            ncols=max(letters(0.95 * inches(ax)[0], "small") // (longest + 7), 1),
            fontsize="small",
            title_fontsize="small",
            alignment="left",
            borderaxespad=0.3,
            borderpad=0.2,
            columnspacing=1,
            edgecolor="none",
        )
        return _bottom(ax, legend)


def _new_axes(
    count: int, columns: int, row_height: float, margin: float, share: bool | str
) -> list[Axes]:
    rows = math.ceil(count / columns)
    across, up = plt.rcParams["figure.figsize"]
    if row_height:
        height = max(rows * row_height + 0.6, 0.4 * up)
    else:
        height = up * (0.65 if rows == 1 < columns else max(1, 0.42 * rows))
    size = (across * max(1, 0.4 * columns + 0.2) + margin, height)
    sharex, sharey = share in (True, "x"), share in (True, "y")
    _, grid = plt.subplots(
        rows,
        columns,
        figsize=size,
        sharex=sharex,
        sharey=sharey,
        squeeze=False,
        layout="constrained",
    )
    for spare in grid.flat[count:]:
        spare.remove()
    return list(grid.flat[:count])


def _given_axes(count: int, ax: AxesLike) -> list[Axes]:
    axes = list(np.ravel(np.array(ax, dtype=object)))
    if not all(isinstance(each, Axes) for each in axes):
        raise TypeError(
            f"ax must be a matplotlib Axes or a sequence of them; got {reprlib.repr(ax)}. "
            "Make them with plt.subplots(), or leave ax out."
        )
    if len(axes) != count:
        raise ValueError(
            f"ax must hold one Axes for each panel, here {count}; got {len(axes)}. "
            f"Make them with plt.subplots(1, {count}), or leave ax out."
        )
    return axes


def _bottom(ax: Axes, artist: Artist) -> float:
    """Measure how far down its panel an artist reaches."""
    add_cjk_font(artist)
    return float(artist.get_window_extent().transformed(ax.transAxes.inverted()).y0)


def add_cjk_font(artist: Artist) -> None:
    """Give Korean, Chinese and Japanese text a fallback font, after the user's own."""
    for text in artist.findobj(Text):
        if any(map(is_wide, text.get_text())):
            installed = fontManager.get_font_names()
            fallbacks = [font for font in CJK_FONTS if font in installed]
            text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *fallbacks])))
