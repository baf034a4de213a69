"""Tell which rows several fits share, where their indexes cannot: pyfixest keeps none."""

from collections.abc import Hashable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from bootstats.adapters.design.rows import REFERENCE, Rows, as_series
from bootstats.adapters.statsmodels.drawn import row_labels
from bootstats.core import Array

UNMATCHED = (
    "The fits' rows cannot be matched: their indexes are gone or differ in kind, and {}. Fit all "
    "the models on the same frame, unchanged and in one order. To leave rows out of one, set its "
    "outcome to NaN there."
)


def common_labels(fits: Sequence[Rows]) -> list[pd.Index] | None:
    """A label for each fit's rows, or None if their own will do.

    Rows go by position in one frame, or else by what they hold, if the fits have whole frames.
    """
    kinds = {rows.labels is not None and rows.labels.nlevels for rows in fits}
    if not any(rows.renumbered or (rows.partial and len(kinds) > 1) for rows in fits):
        return None
    tables, totals = list(map(_table, fits)), {rows.n_model + len(rows.dropped) for rows in fits}
    whole = not any(rows.partial or rows.matches is None for rows in fits if not rows.renumbered)
    if len(totals) == 1:
        places: list[Any] = [rows.positions(min(totals)) for rows in fits]
        pairs = combinations(zip(tables, places, strict=True), 2)
        agree = [_agreement(*one, *other) for one, other in pairs]
        if all(each is None or (each and all(each)) for each in agree):
            return [pd.Index(each) for each in places]
        if any(each and not all(each) and np.mean(each) > 0.5 for each in agree):
            whole &= any(_apart(*pair) for pair in combinations(tables, 2))  # or one was edited
    if not whole:
        raise ValueError(UNMATCHED.format("their columns do not agree row by row"))
    return _by_content(tables)


def _table(rows: Rows) -> dict[Hashable, pd.Series]:
    """The index levels and the columns that can be compared, on the estimation rows."""
    index, frame = row_labels(rows), rows.frame
    levels = {n: as_series(index.get_level_values(i)) for i, n in enumerate(index.names) if n}
    columns = {name: rows.column(name) for name in frame.columns.drop_duplicates(keep=False)}
    known = {n: c for n, c in columns.items() if not (rows.partial and c.isin([REFERENCE]).any())}
    return {name: _comparable(column) for name, column in (levels | known).items()}


def _comparable(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = pd.Series(np.asarray(column))
    return column.astype(float) if column.dtype.kind in "iufb" else column.astype(str)


def _agreement(one: dict, here: Array, other: dict, there: Array) -> list[bool] | None:
    """Whether each shared column is equal at the same positions. None if they share no position."""
    _, first, second = np.intersect1d(here, there, return_indices=True)
    if not len(first):  # so the fits are of one frame, or at any rate share no row
        return None
    return [
        as_series(one[name].iloc[first]).equals(as_series(other[name].iloc[second]))
        for name in one.keys() & other.keys()
    ]


def _apart(one: dict, other: dict) -> bool:
    """Whether some column splits the data into these two samples."""
    pairs = ((one[name], other[name]) for name in one.keys() & other.keys())
    return any(a.nunique() == b.nunique() == 1 and a.iloc[0] != b.iloc[0] for a, b in pairs)


def _by_content(tables: Sequence[dict[Hashable, pd.Series]]) -> list[pd.Index]:
    shared = [name for name in tables[0] if all(name in table for table in tables)]
    if not shared:
        raise ValueError(UNMATCHED.format("they share no column"))
    labels = []
    for table in tables:
        content = pd.util.hash_pandas_object(pd.DataFrame(table)[shared], index=False)
        labels.append(pd.MultiIndex.from_arrays([content, content.groupby(content).cumcount()]))
    # Had a column been edited between two fits, their rows would all look different.
    for (one, here), (other, there) in combinations(zip(tables, labels, strict=True), 2):
        common = here.isin(there).sum()
        for name in shared if not _apart(one, other) else ():
            a, b = one[name], other[name]
            if a.is_unique and b.is_unique and a.isin(b).sum() > common + min(len(a), len(b)) / 10:
                raise ValueError(UNMATCHED.format(f"rows with the same {name!r} hold other data"))
    return labels
