"""The user's data, lined up with the rows that the fit used."""

import reprlib
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bootstats.core import Array, listing, unknown

REFERENCE = "(reference)"  # a level that has no column, where its own label is lost
CHANGED = (
    "The data no longer match the fit: they were sorted or edited in place after fitting. "
    "Fit the model again, and change only a copy of the data."
)


def as_frame(obj: Any) -> pd.DataFrame:
    """Convert a pandas or polars frame, or a dict of columns, to pandas with plain dtypes."""
    frame = _to_pandas(obj).copy(deep=False)
    for i, dtype in enumerate(frame.dtypes):
        if _is_nullable(dtype):
            frame.isetitem(i, as_series(frame.iloc[:, i]).set_axis(frame.index))
    return frame


def as_series(values: Any) -> pd.Series:
    """Convert one column to a Series with a plain dtype and a fresh index."""
    if isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        series = pd.Series(values).reset_index(drop=True)
    else:
        entries = np.asarray(values) if hasattr(values, "__array__") else list(values)
        series = pd.Series(entries, name=getattr(values, "name", None) or None, copy=True)
    if not _is_nullable(series.dtype):
        return series
    kind, complete = series.dtype.kind, not series.hasnans
    if kind in "mM" and series.dtype.type.__name__ != "date":
        zone = series.dt.tz if kind == "M" else None
        return series.astype(pd.DatetimeTZDtype(tz=zone) if zone else series.dtype.numpy_dtype)
    if kind in "iufb" and complete:
        return series.astype(series.dtype.numpy_dtype)
    dtype = float if kind in "iuf" else object
    return pd.Series(series.to_numpy(dtype=object, na_value=np.nan), dtype=dtype, name=series.name)


def _is_nullable(dtype: Any) -> bool:
    return getattr(dtype, "na_value", None) is pd.NA


def _to_pandas(obj: Any) -> pd.DataFrame:
    if isinstance(obj, pd.DataFrame):
        return obj
    if isinstance(obj, Mapping):
        return pd.DataFrame(dict(obj), index=[0] if all(map(np.isscalar, obj.values())) else None)
    if not hasattr(obj, "to_pandas"):
        return pd.DataFrame(obj)
    try:
        return obj.to_pandas()
    except ImportError:  # polars without pyarrow
        return pd.DataFrame(obj.to_dict(as_series=False))


@dataclass(eq=False, repr=False)
class Rows:
    """The user's data on the estimation rows.

    Rows are lost in two steps: statsmodels drops those with missing values, and then those with
    zero weight are left out. A column from any of the three stages is told by its length.
    """

    source: Any  # a snapshot of the data, at any of the stages: a frame or a dict of columns
    n_model: int  # how many rows statsmodels kept
    dropped: Array  # the positions of those that it dropped
    keep: Array | None = None  # the positions, among the model's rows, of those that count
    labels: pd.Index | None = None  # the index of the model's rows, if the data had one
    matches: Callable[["Rows"], bool] | None = None  # whether the snapshot agrees with the fit
    renumbered: bool = False  # whether the library threw the data's index away
    partial: bool = False  # whether it kept only the model's columns

    def __len__(self) -> int:
        return self.n_model if self.keep is None else len(self.keep)

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The snapshot, as pandas: unchecked, and perhaps with rows that the fit left out."""
        return _to_pandas(self.source)

    def positions(self, length: int) -> Array | None:
        """Locate the estimation rows in a column of this length, if any stage has it."""
        if length == len(self):
            return np.arange(length)
        if length == self.n_model:
            return self.keep
        if length != self.n_model + len(self.dropped):
            return None
        complete = np.delete(np.arange(length), self.dropped)
        return complete if self.keep is None else complete[self.keep]

    def column(self, name: Hashable) -> pd.Series:
        """Take a column of the snapshot on the estimation rows, without checking its values."""
        at = self.positions(len(self.frame))
        if at is None or name not in self.frame:
            raise ValueError(CHANGED)
        column = self.frame[name]
        return as_series(column if len(at) == len(column) else column.iloc[at])

    def only(self, names: list[Hashable]) -> "Rows":
        """The same rows without their labels, and without the other columns."""
        frame = self.frame.loc[:, self.frame.columns.isin(names)].reset_index(drop=True)
        frame.attrs = {}
        return Rows(frame, self.n_model, self.dropped, self.keep)

    def align(self, value: Any, argument: str) -> pd.Series:
        """Turn the user's `argument`, a column name or values, into one value an estimation row.

        A pandas Series must agree with the index of the data. Other values go by position.
        """
        values = self.located(value, argument)
        if isinstance(value, pd.Series) and self.labels is not None:
            values = value.iloc[self._match_index(value, argument)]
        aligned = self._trim(values, argument)
        if isinstance(value, pd.Series) and self.renumbered and self._shuffled(value, aligned):
            raise ValueError(
                f"{argument} must be in the order of the fitted data, whose index the fit did not "
                f"keep; got their column {value.name!r} in another order. Pass its name instead."
            )
        return aligned

    def _shuffled(self, series: pd.Series, aligned: pd.Series) -> bool:
        """Whether a Series has all the values of the column that it is named for, in other rows."""
        if series.name not in self.frame:
            return False
        own = self.frame[series.name].value_counts()
        has_all = (series.value_counts().reindex(own.index, fill_value=0) >= own).all()
        return has_all and aligned.tolist() != self.column(series.name).tolist()

    def located(self, value: Any, argument: str) -> Any:
        """The column that the user's `argument` names or is, with all its rows."""
        if not pd.api.types.is_list_like(value) and not hasattr(value, "__array__"):
            return self._lookup(value, argument)
        if np.isscalar(value):  # a NumPy string or integer
            return self._lookup(np.asarray(value).item(), argument)
        if isinstance(value, Mapping | set) or _dimensions(value) != 1:
            raise ValueError(
                f"{argument} must be a column name or one value for each row; "
                f"got a {type(value).__name__} that is not a single column."
            )
        return value

    def evaluate(self, expression: str, argument: str) -> pd.Series:
        """Evaluate an expression such as ``"treat == 1"`` on the user's columns, and align it."""
        frame = as_frame(self.checked_frame(argument))
        try:
            result = frame.eval(expression, engine="python", local_dict={}, global_dict={})
        except Exception as error:
            raise ValueError(
                f"{argument} must be an expression in the columns {listing(frame.columns)}; "
                f"got {expression!r}: {str(error).rstrip('.')}. Write other values into the "
                "text, and put backticks around a name with spaces."
            ) from error
        if np.ndim(result) != 1:
            raise ValueError(
                f"{argument} must give one value for each row; got {expression!r}. "
                "Compare a column with a value, as in 'treat == 1'."
            )
        return self._trim(result, argument)

    @cached_property
    def _index(self) -> pd.Index | None:
        """The labels of the estimation rows."""
        return self.labels if self.labels is None or self.keep is None else self.labels[self.keep]

    @cached_property
    def _unchanged(self) -> bool:
        at = self.positions(len(self.frame))
        if at is None or (self._index is not None and not self.frame.index[at].equals(self._index)):
            return False
        return self.matches is None or self.matches(self)

    def checked_frame(self, argument: str) -> pd.DataFrame:
        if not self._unchanged:
            raise ValueError(f"{argument} cannot be read from the data. {CHANGED}")
        return self.frame

    def _lookup(self, name: Hashable, argument: str) -> pd.Series:
        frame = self.checked_frame(argument)
        index_names = [level for level in frame.index.names if level is not None]
        if name in frame:
            if frame[name].ndim > 1:
                raise ValueError(
                    f"{argument} must name one column; got {name!r}, which names several. "
                    "Pass the values instead."
                )
            return frame[name]
        if name in index_names:
            return pd.Series(frame.index.get_level_values(name))
        message = unknown(argument, name, [*frame.columns, *index_names])
        raise ValueError(f"{message} For a column outside the fit's data, pass its values.")

    def _match_index(self, series: pd.Series, argument: str) -> Array:
        """Locate the estimation rows in a Series, provided that its order is the data's."""
        at = self.positions(len(series))
        if at is not None and series.index[at].equals(self._index):
            return at
        if series.index.is_unique and series.index.nlevels == getattr(self._index, "nlevels", 1):
            at = series.index.get_indexer(self._index)
            if at[0] >= 0 and (np.diff(at) > 0).all() and not self._renumbered(series, at):
                return at
        raise ValueError(
            f"{argument} must have the index of the fitted data, in the same order; got a Series "
            f"of {len(series):,} values whose index disagrees, for {len(self):,} rows. "
            "Pass a column name, or put it in the data's order with .loc[data.index]."
        )

    def _renumbered(self, series: pd.Series, at: Array) -> bool:
        """Spot labels that agree only because a subset of the data had its index reset."""
        frame = self.frame
        if series.name not in frame or not frame.index.equals(pd.RangeIndex(len(frame))):
            return False
        return as_series(series.iloc[at]).tolist() != self.column(series.name).tolist()

    def _trim(self, values: Any, argument: str) -> pd.Series:
        series = values if isinstance(values, pd.Series) else as_series(values)
        at = self.positions(len(series))
        if at is None:
            total = self.n_model + len(self.dropped)
            before = f" (or {total:,}, before rows were dropped)" if total > len(self) else ""
            raise ValueError(
                f"{argument} must have one value for each of the {len(self):,} rows{before}; "
                f"got {len(series):,}: {reprlib.repr(series.iloc[:7].tolist())}."
            )
        series = as_series(series.iloc[at])
        missing = np.flatnonzero(series.isna())
        if len(missing):
            first = at[missing[:1]] if self._index is None else self._index[missing[:1]]
            raise ValueError(
                f"{argument} must have no missing values on the rows that the fit used; got "
                f"{len(missing):,}, first at row {listing(first)}. Fill them in, or drop those "
                "rows and fit again."
            )
        return series


def _dimensions(values: Any) -> int:
    if hasattr(values, "shape"):
        return len(values.shape)
    return 2 if isinstance(values, list) and values and isinstance(values[0], list) else 1
