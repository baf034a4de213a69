"""A summary in the manner of statsmodels, as text, HTML, LaTeX or CSV."""

import csv
import io
import numbers
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bootstats.core.text import label_text, level_labels, levels_of, shortened
from bootstats.results.tables import markup, plain
from bootstats.results.tables.digits import format_columns
from bootstats.results.tables.layout import END_ROWS, Column, Layout

MOST_ROWS = 60  # a longer table is cut when it is merely echoed


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """A titled table of results, with facts about the run and notes.

    It prints as text, and a notebook shows it as HTML. `Estimates.summary` makes one.

    Attributes
    ----------
    title : str
    facts : dict of str
        What was done, such as "Method", "Draws" and "Clusters".
    table : DataFrame
        The numbers, at full precision.
    notes : tuple of str

    Examples
    --------
    >>> table = pd.DataFrame({"coef": [0.087]}, index=["polity"])
    >>> print(Summary("Results", {"Draws": "9,999"}, table).as_csv(), end="")
    "","coef"
    "polity",0.087
    """

    title: str
    facts: dict[str, str]
    table: pd.DataFrame
    notes: tuple[str, ...] = ()
    _: KW_ONLY
    digits: int | None = None
    floored: Sequence[bool] = ()  # the rows whose p-values are bounds
    whole: pd.DataFrame | None = None  # with the errors and limits, which set the default digits
    expressions: bool = False  # the labels were made by arithmetic, and may be cut short
    heads: Mapping[str, str] = field(default_factory=dict)  # in place of the columns' names
    journal: "Summary | None" = None  # what LaTeX shows, if not just this

    def as_text(self) -> str:
        """Return the whole summary as aligned plain text, at most 100 columns wide."""
        return plain.as_text(self._layout())

    def as_html(self) -> str:
        """Return the whole summary as an HTML fragment."""
        return markup.as_html(self._layout())

    def as_latex(self) -> str:
        r"""Return the table as a journal prints it, with the facts and notes below.

        Unless `summary` was given `columns` and `digits`, it has no bias and no df, and three
        decimals where those suit. The document needs ``\usepackage{booktabs}``, and for a script
        such as Korean an engine and a font that have it.
        """
        return markup.as_latex((self.journal or self)._layout())

    def as_csv(self) -> str:
        """Return the table alone, as numbers at full precision, ready for `pandas.read_csv`."""
        labels = [level.tolist() for level in levels_of(self.table.index)]
        values = self.table.to_numpy(dtype=float).T.tolist()
        heads = map(_head, [*self.table.index.names, *self.table.columns])
        out = io.StringIO()
        writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        writer.writerows(
            map(_csv_cell, row) for row in [heads, *zip(*labels, *values, strict=True)]
        )
        return out.getvalue()

    __str__ = as_text

    def __repr__(self) -> str:
        return plain.as_text(self._layout(cut=True))

    def _repr_html_(self) -> str:
        return markup.as_html(self._layout(cut=True))

    def _layout(self, cut: bool = False) -> Layout:
        index, rows, gap = self.table.index, np.arange(len(self.table)), ""
        if cut and len(rows) > MOST_ROWS:
            gap = f"... {len(rows) - 2 * END_ROWS:,} more rows: as_text() shows them all ..."
            rows = np.r_[rows[:END_ROWS], rows[-END_ROWS:]]
        labels = [
            Column(
                _head(name),
                shortened([texts[i] for i in rows], self.expressions),
                level.dtype.kind in "iuf",
            )
            for name, level, texts in zip(
                index.names, levels_of(index), level_labels(index), strict=True
            )
        ]
        whole = self.table if self.whole is None else self.whole
        floored = [self.floored[i] for i in rows.tolist()] if len(self.floored) else ()
        written = format_columns(whole.iloc[rows], self.digits, floored)
        values = [Column(_head(self.heads.get(name, name)), written[name]) for name in self.table]
        return Layout(self.title, self.facts, labels, values, self.notes, gap)


def _head(name: Any) -> str:
    return "" if name is None else label_text(name)


def _csv_cell(value: Any) -> Any:
    if value is None or value is pd.NA or value != value:
        return None
    if isinstance(value, numbers.Real):
        return value
    text = label_text(value, digits=17)
    # A leading quote keeps a spreadsheet from running text as a formula.
    risky = text.lstrip().startswith(("=", "+", "-", "@"))
    return "'" + text if risky and not re.fullmatch(r"-\d+(\.\d+)?", text) else text
