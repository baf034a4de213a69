"""What gets resampled: rows, or clusters of them, perhaps within strata."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from bootstats.core.checks import Array

Dependence = Literal[
    "independent", "heteroskedastic", "clustered", "two-way", "serial", "correlated", "other"
]


@dataclass(frozen=True, eq=False)
class Groups:
    """A partition of the rows. Without `codes`, each row is its own group."""

    count: int
    codes: Array | None = None
    name: str = ""
    labels: Any = None  # the user's own for each group, for messages

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"labels": None}  # results get shared, and labels may be names or IDs

    @classmethod
    def of(cls, labels: Array | pd.Series, name: str = "") -> "Groups":
        # Numbering by first appearance makes the draws independent of the labels themselves.
        codes, levels = pd.factorize(labels)
        return cls(len(levels), codes, name, levels)

    @cached_property
    def row_codes(self) -> Array:
        return np.arange(self.count) if self.codes is None else self.codes

    def indicator(self, weights: Array | None = None) -> sparse.csc_array:
        """The groups x rows matrix that sums rows, each times its weight."""
        rows = len(self.row_codes)
        values = np.ones(rows) if weights is None else weights
        return sparse.csc_array((values, self.row_codes, np.arange(rows + 1)), (self.count, rows))

    def sum(self, values: Array, weights: Array | None = None) -> Array:
        """Sum a rows x m array within groups."""
        if self.codes is not None and values.size > 2**15:
            return self.indicator(weights) @ values
        values = values if weights is None else values * weights[:, None]
        return values if self.codes is None else self._plain_indicator @ values

    @cached_property
    def _plain_indicator(self) -> sparse.csc_array:
        return self.indicator()  # building one takes longer than a small sum

    def collect(self, values: Array) -> Array:
        """Sum within groups along the last axis, whatever the axes before it."""
        sums = self.sum(values.reshape(-1, values.shape[-1]).T).T
        return sums.reshape(*values.shape[:-1], self.count)

    def spread(self, values: Array, rows: slice | Array = slice(None)) -> Array:
        """Give rows their group's value, along the last axis."""
        return values[..., rows if self.codes is None else self.codes[rows]]

    def pick(self, values: Array) -> Array:
        """Each group's value of something that is constant within groups."""
        picked = np.empty(self.count, values.dtype)
        picked[self.row_codes] = values
        return picked

    def within(self, other: "Groups") -> bool:
        return bool((self.spread(self.pick(other.row_codes)) == other.row_codes).all())

    def crossed(self, other: "Groups") -> "Groups":
        return replace(Groups.of(self.row_codes * other.count + other.row_codes), labels=None)


@dataclass(frozen=True, eq=False)
class Units:
    """How the rows of a fit depend on one another."""

    rows: int
    dependence: Dependence = "independent"
    clusters: tuple[Groups, ...] = ()
    strata: Groups | None = None
    frequencies: Array | None = None
    inherited: bool = True  # the fit's own covariance allows for this dependence
    lags: int = 0  # over which it allows for serial dependence
    absorbed: float = 0  # degrees of freedom that the user took off df_resid, as for demeaned data
    # Where these are only some of the units that are drawn: all of those, and where each one is.
    whole: "Units | None" = None
    places: Array | None = None

    @property
    def drawn(self) -> "Units":
        return self.whole or self

    @property
    def design(self) -> "Units":
        """The units whose variation counts. Within strata, that is absent units' too."""
        return self.drawn if self.strata else self

    def in_whole(self, values: Array) -> Array:
        """From ... x units values to one for each unit that is drawn. Absent units get zero."""
        if self.whole is None:
            return values
        padded = np.zeros((*values.shape[:-1], self.whole.groups.count))
        padded[..., self.places] = values
        return padded

    @cached_property
    def groups(self) -> Groups:
        """The units that are drawn. Of two cluster variables, the one with more clusters."""
        return max(self.clusters, key=lambda groups: groups.count, default=Groups(self.rows))

    @property
    def copies(self) -> Array | None:
        """How many observations each unit stands for, where that is not always one."""
        return None if self.clusters else self.frequencies

    @cached_property
    def stratum(self) -> Array:
        """The stratum of each unit."""
        if self.strata is None:
            return np.zeros(self.groups.count, np.intp)
        return self.groups.pick(self.strata.row_codes)

    @property
    def n_strata(self) -> int:
        return self.strata.count if self.strata else 1

    @cached_property
    def stratum_sizes(self) -> Array:
        return np.bincount(self.stratum, self.copies)

    def everyone(self) -> Array:
        """The weights of the sample itself, as a batch of one: 1 x units."""
        return np.ones((1, self.groups.count))

    def stratum_indicator(self, units: slice) -> sparse.csc_array:
        """The matrix that sums some units within strata, each as often as it has copies."""
        strata = Groups(self.n_strata, self.stratum[units])
        return strata.indicator(None if self.copies is None else self.copies[units])

    @property
    def nobs(self) -> int:
        return self.rows if self.frequencies is None else round(self.frequencies.sum())

    @property
    def noun(self) -> str:
        return "cluster" if self.clusters else "row"

    def size(self, rank: int) -> tuple[int, float]:
        """The number of independent units, and the degrees of freedom that they leave."""
        if self.design is not self:
            count, df = self.design.size(rank)
            return count, max(min(df, self.groups.count - (1 if self.clusters else rank)), 1)
        if self.clusters:
            count = min(groups.count for groups in self.clusters)
            return count, count - self.n_strata
        return self.nobs, self.nobs - max(rank + self.absorbed, self.n_strata)
