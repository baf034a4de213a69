"""How quantities are labelled, and how labels select, pair and line up."""

import numbers
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_scalar

from bootstats.core import Array, listing, unknown
from bootstats.core.text import SHORT, distinct, distinct_labels, flat_labels, label_text
from bootstats.quantities.origins import Alias, Event, Origin

VERSUS = " vs "


@dataclass(frozen=True, eq=False)
class Labels:
    """An index for the results, and the scenario values (`keys`) behind each of its rows."""

    index: pd.Index
    keys: pd.DataFrame
    is_grid: bool = False  # the index is made of the keys
    written: Array | None = None  # what arithmetic has made of each row, such as "1 - x"
    is_written: bool = False  # the index is made of those
    traced: tuple[Origin, ...] | None = None  # after joining or renaming
    aliases: Mapping[Hashable, Alias] = field(default_factory=dict)
    event: Event | None = None  # the first key then holds the periods

    @classmethod
    def named(cls, names: Sequence[Hashable] | pd.Index) -> "Labels":
        return cls(pd.Index(names), pd.DataFrame(np.empty((len(names), 0))))

    @classmethod
    def grid(cls, keys: pd.DataFrame, alone: str) -> "Labels":
        """Label by the keys or, where there are none, by the name `alone`."""
        if not keys.shape[1]:
            return cls.named([alone] * len(keys))
        keys = keys.reset_index(drop=True)
        index = pd.MultiIndex.from_frame(keys) if keys.shape[1] > 1 else pd.Index(keys.iloc[:, 0])
        return cls(index, keys, True)

    @classmethod
    def joined(cls, parts: Mapping[Hashable, "Labels"], keyed: bool) -> "Labels":
        """Labels in a row. Grids of the same variables stay one, with a group if `keyed`."""
        first, *_ = parts.values()
        if all(each.is_grid and list(each.keys) == list(first.keys) for each in parts.values()):
            keys = pd.concat([each.keys for each in parts.values()], ignore_index=True)
            if keyed:
                names = [name for name, each in parts.items() for _ in range(len(each))]
                keys[distinct([*keys, "group"])[-1]] = names
            if not keys.duplicated().any():
                event = Event.shared([each.event for each in parts.values()])
                return replace(first.regridded(keys), event=event)
        rows = [
            (key, name, origin)
            for key, each in parts.items()
            for name, origin in zip(each.names, each.origins, strict=True)
        ]
        if keyed and len(rows) > len(parts):
            labels: list[Any] = [f"{key}: {name}" for key, name, _ in rows]
            traced = [
                Origin(origin.label, origin.name if origin.group is None else name, key)
                for key, name, origin in rows
            ]
        else:
            labels = list(parts) if keyed else distinct([name for _, name, _ in rows])
            traced = [Origin(None, label) for label in labels]
        return replace(cls.named(labels), traced=tuple(traced))

    def regridded(self, keys: pd.DataFrame, alone: str = "") -> "Labels":
        """Another grid of the same variables."""
        return replace(Labels.grid(keys, alone), aliases=self.aliases)

    def __len__(self) -> int:
        return len(self.index)

    @property
    def names(self) -> list[str]:
        """The labels as text, no two alike: a frame of scenarios may repeat its index."""
        return list(map(str, distinct([*flat_labels(self.index)])))

    @property
    def origins(self) -> tuple[Origin, ...]:
        if self.traced is not None:
            return self.traced
        return tuple(map(Origin, self.index, self.names))

    def alias(self, name: Hashable) -> Alias:
        return self.aliases.get(name, Alias(name, {}))

    @property
    def varying(self) -> list[Hashable]:
        return [name for name, values in self.keys.items() if values.nunique() > 1]

    @property
    def shown(self) -> pd.Index:
        """The index for tables: with the scenario values, if it does not hold them already."""
        if self.is_grid or not self.keys.shape[1]:
            return self.index
        rows = pd.Series(flat_labels(self.index), name="")
        return pd.MultiIndex.from_frame(pd.concat([rows, self.keys], axis=1))

    @property
    def terms(self) -> list[str]:
        """How each row is written inside a larger expression."""
        return flat_labels(self.index) if self.written is None else list(self.written)

    def computed(self, terms: list[str]) -> "Labels":
        """The labels of a function of each row. Names and scenarios stay, to select by."""
        index = pd.Index(terms) if self.is_written else self.index
        return replace(self, index=index, written=np.array(terms, object))

    def take(self, rows: Array) -> "Labels":
        keys = self.keys.iloc[rows].reset_index(drop=True)
        written = None if self.written is None else self.written[rows]
        traced = self.traced and tuple(self.traced[row] for row in rows)
        return replace(self, index=self.index[rows], keys=keys, written=written, traced=traced)

    def find(self, key: Any) -> Array:
        """Positions by label, as `Series.loc` finds them, or by a dict of scenario values."""
        if isinstance(key, dict):
            chosen = np.ones(len(self), bool)
            for name, values in key.items():
                column = self.column(name)
                values = values if pd.api.types.is_list_like(values) else [values]
                chosen &= np.any([_matches(column, value) for value in values], axis=0)
            rows = np.flatnonzero(chosen)
        else:
            try:
                rows = self._locate(key)
            except (KeyError, TypeError, IndexError):
                wrong = [k for k in key if k not in self.index] if isinstance(key, list) else [key]
                raise KeyError(unknown("The label", (wrong or [key])[0], self.index)) from None
        if not len(rows):
            raise KeyError(f"No quantity matches {key!r:.80}.")
        return rows

    def _locate(self, key: Any) -> Array:
        if self.index.nlevels > 1 and isinstance(key, tuple) and all(map(is_scalar, key)):
            # Grids are in the user's order, and `loc` warns that an unsorted index is slow.
            return np.sort(self.index.get_locs(key))
        return np.atleast_1d(pd.Series(np.arange(len(self)), self.index).loc[key])

    def column(self, name: Hashable) -> pd.Series:
        if not self.keys.shape[1]:
            raise ValueError(
                "These quantities have no scenario variables. Simulate from a dict or a DataFrame "
                "of raw variables, or subtract selections: result[a] - result[b]."
            )
        if name not in self.keys:
            raise ValueError(unknown("The variable", name, self.keys))
        return self.keys[name]

    def contrast(
        self, name: Hashable, start: Any = None, end: Any = None, *, against_first: bool = False
    ) -> "Contrast":
        """Pair the scenarios that differ only in one variable."""
        column = self.column(name)
        start, ends = _endpoints(column, start, end, against_first)
        others = self.keys.drop(columns=name)
        cell = np.zeros(len(self), int)
        if others.shape[1]:
            cell = others.groupby(list(others), sort=False).ngroup().to_numpy()
        low, high = np.flatnonzero(column == start), np.flatnonzero(column.isin(ends))
        partners = pd.Series(low, cell[low])
        complete = len(high) == len(low) * len(ends) and np.isin(cell[high], cell[low]).all()
        if partners.index.has_duplicates or not complete:
            raise ValueError(
                f"Each scenario needs exactly one partner that differs only in {name!r}. "
                "A dict of values makes such a grid."
            )

        keys = others.iloc[high]
        if len(ends) > 1:
            keys = self.keys.iloc[high].copy()
            keys[name] = [versus(value, start) for value in keys[name]]
        labels = self.regridded(keys, f"{name}: {versus(ends[0], start)}")
        return Contrast(name, start, ends, high, partners[cell[high]].to_numpy(), labels)

    def aligned(
        self, other: "Labels", write: Callable[[str, str], str]
    ) -> tuple[Array, Array, "Labels"]:
        """The rows of each side that go together in arithmetic, and the labels of the result."""
        left, right, labels = self._paired(other)
        terms = list(map(write, self.take(left).terms, other.take(right).terms))
        if self.event != other.event or not self.index.equals(other.index):
            labels = replace(labels, event=None)  # the reference period is no longer fixed
        return left, right, labels.computed(terms)

    def _paired(self, other: "Labels") -> tuple[Array, Array, "Labels"]:
        size = max(len(self), len(other))
        left, right = (np.arange(size) % len(labels) for labels in (self, other))
        if len(self) != len(other):
            if min(len(self), len(other)) > 1:
                raise ValueError(
                    f"Arithmetic needs as many quantities on each side, or one on either; got "
                    f"{len(self):,} and {len(other):,}."
                )
            return left, right, self if len(self) > 1 else other
        if self.index.equals(other.index) and self.keys.equals(other.keys):
            return left, right, self
        if size > 1 and (found := self._partners(other)) is not None:
            theirs = other.take(found).keys
            shared = [n for n in self.keys if n in theirs and list(self.keys[n]) == list(theirs[n])]
            keys = self.keys[shared]
            return left, found, self.regridded(keys) if self.is_grid else replace(self, keys=keys)
        return left, right, replace(Labels.named(range(size)), is_written=True)

    def _partners(self, other: "Labels") -> Array | None:
        """Where `other` has each of our rows: by scenario for grids, else by label."""
        mine, theirs = self.index, other.index
        if self.is_grid or other.is_grid:
            if not self.varying or set(self.varying) != set(other.varying):
                return None
            mine, theirs = (pd.MultiIndex.from_frame(s.keys[self.varying]) for s in (self, other))
        if mine.equals(theirs):
            return np.arange(len(self))
        if not theirs.is_unique or not mine.isin(theirs).all():
            return None
        return theirs.get_indexer(mine)


@dataclass(frozen=True, eq=False)
class Contrast:
    """Differences between the rows `high` and the rows `low`, as a variable leaves `start`."""

    name: Hashable
    start: Any
    ends: list[Any]
    high: Array
    low: Array
    labels: Labels

    @property
    def compared(self) -> str:
        end = "each level" if len(self.ends) > 1 else label_text(self.ends[0], SHORT)
        return f"{end} vs {label_text(self.start, SHORT)}"

    @property
    def step(self) -> str:
        """The change, in words for a title."""
        if len(self.ends) > 1 or not isinstance(self.start, numbers.Real):
            return f"{self.name}: {self.compared}"
        start, end = distinct_labels(pd.Index([self.start, *self.ends]), SHORT)
        return f"{self.name} from {start} to {end}"


def versus(end: Any, start: Any) -> str:
    return f"{label_text(end)}{VERSUS}{label_text(start)}"


def _endpoints(
    column: pd.Series, start: Any, end: Any, against_first: bool
) -> tuple[Any, list[Any]]:
    """The value to subtract, and those to subtract it from."""
    values = list(column.unique())
    if len(values) < 2:
        raise ValueError(
            f"A difference needs two values of {column.name!r}; the scenarios have one, "
            f"{label_text(values[0])}. Quantile levels that tie are merged: choose levels further "
            "apart, or list the values."
        )
    ordered = column.dtype.kind in "biuf" and start is None and not against_first
    if start is None:
        start = min(values) if ordered else values[0]
    start = column[_matches(column, start)].iloc[0]
    if end is None:
        rest = [value for value in values if value != start]
        return start, [max(rest)] if ordered else rest
    end = column[_matches(column, end)].iloc[0]
    if start == end:
        raise ValueError(f"start and end must differ; both are {label_text(start)}.")
    return start, [end]


def _matches(column: pd.Series, value: Any) -> Array:
    """The rows with this value. A number may be given as a table shows it."""
    found = (column == value).to_numpy()
    if not found.any() and column.dtype.kind == "f" and isinstance(value, int | float):
        nearest = column.iloc[np.abs(column - value).argmin()]
        found = (column == nearest).to_numpy() & np.isclose(nearest, value, 1e-5, 0)
    if not found.any():
        raise KeyError(f"{column.name!r} takes {listing(column.unique())} here; got {value!r}.")
    return found
