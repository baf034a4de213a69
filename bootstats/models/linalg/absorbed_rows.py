"""Leverage, the jackknife and sandwiches of slopes, as if the fixed effects were dummies."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bootstats.core import Array, Groups, one_blas_thread
from bootstats.models.linalg.condensed import ClusteredRows
from bootstats.models.linalg.effects import Effects, crossing
from bootstats.models.linalg.jackknife import Jackknife
from bootstats.models.linalg.leverage import FULL, cluster_factor, inflation

NO_SLOPE = 1e-7  # a lone direction with less than this among the slopes is an effect's own


class AbsorbedLeverage:
    """(I - H_g)^-1 for each group g, applied once to the slopes' basis `q` and to `residuals`.

    H_g = F F' + V V', where V = [Z q]. With A = (I - F F')^(-1/2), which acts on each level alone,
    the inverse is A (I - A V V'A)^-1 A. The middle is that of an ordinary design, A V.
    """

    def __init__(self, effects: Effects, q: Array, residuals: Array, groups: Groups) -> None:
        self.effects, self.groups = effects, groups
        self.columns = np.empty((len(q), q.shape[1] + 1))  # by rows, to be gathered
        self.columns[:, :-1], self.columns[:, -1] = q, residuals / (np.linalg.norm(residuals) or 1)
        with one_blas_thread():  # the products are too small to share
            find = self._of_rows if groups.codes is None else self._of_clusters
            self.inflated, lone, owners = find()
        sloped = np.linalg.norm(lone, axis=1) > NO_SLOPE
        self.lone, self.owners = lone[sloped], owners[sloped]

    def inflate(self, values: Array) -> Array:
        """For n x m combinations of `q` and `residuals`."""
        return self.inflated @ (self.columns.T @ values)

    def _of_rows(self) -> tuple[Array, Array, Array]:
        q = self.columns[:, :-1]
        hat = self.effects.hat + np.vecdot(q, q)
        return self.columns * inflation(hat)[:, None], q[hat > FULL], np.flatnonzero(hat > FULL)

    def _of_clusters(self) -> tuple[Array, Array, Array]:
        effects, inflated, lone, owners = self.effects, np.empty(self.columns.shape), [], []
        nested, width = effects.nested(self.groups), effects.axes.shape[1]
        for members, rows, joined in effects.pieces(self.groups, self.columns):
            stretch = (lambda values: values) if nested else self._stretch(rows.ravel())
            joined = stretch(joined)
            design, values = joined[..., :-1], joined[..., width:]
            if rows.shape[1] < design.shape[2]:
                hat, vectors = np.linalg.eigh(design @ design.mT)
                vectors *= np.sqrt(np.abs(hat))[:, None]
                sums = vectors.mT @ values
                change = vectors @ (cluster_factor(hat) * sums)
            else:
                hat, vectors = np.linalg.eigh((products := design.mT @ joined)[..., :-1])
                sums = vectors.mT @ products[..., width:]
                change = design @ (vectors @ (cluster_factor(hat) * sums))
            inflated[rows] = stretch(values + change)
            lone.append(sums[hat > FULL, :-1])
            owners.append(members[np.nonzero(hat > FULL)[0]])
        return inflated, np.concatenate(lone), np.concatenate(owners)

    def _stretch(self, rows: Array) -> Callable[[Array], Array]:
        """A, for these rows. A level that lies within one cluster drops out."""
        first, value = self.effects.first, self.effects.values[rows, 0]
        cells = Groups.of(self.groups.row_codes[rows] * first.count + first.row_codes[rows])
        share = np.bincount(cells.row_codes, value**2)
        factor = (np.sqrt(inflation(share)) - 1) / share
        sums = cells.indicator(value)

        def stretch(values: Array) -> Array:
            flat = values.reshape(len(rows), -1)
            return (flat + sums.T @ (factor[:, None] * (sums @ flat))).reshape(values.shape)

        return stretch


@dataclass(frozen=True, eq=False)
class AbsorbedJackknife(Jackknife):
    """Its rows are the sample's own, since the effects' columns are too many to turn."""

    leverage: AbsorbedLeverage

    @cached_property
    def _left_out(self) -> Array:
        return -self.leverage.inflate(self.residuals[:, None])[:, 0]

    @property
    def rank(self) -> int:
        return self.q.shape[1] + self.leverage.effects.rank

    def variances(self, slopes: Array) -> Array:
        return self.units.collect((slopes @ self.q.T) * self._inflated(slopes))

    def expectations(self, slopes: Array) -> tuple[Array, Array]:
        # Effects that the leverage leaves out shrink the residuals all the same.
        excess, df = super().expectations(slopes)
        left = len(self.q) - self.rank
        return excess * left / (left + self.leverage.effects.unfactored), df

    def _inflated(self, slopes: Array) -> Array:
        return slopes @ self.leverage.inflated[:, :-1].T

    def _sums(self, slopes: Array) -> None:
        return None

    def _parts(self, slopes: Array) -> tuple[Array, Array, Array, Array | None]:
        g, diagonal = self._inflated(slopes), self.variances(slopes)
        variance = 1 - np.square(slopes @ self.leverage.lone.T).sum(axis=1)
        m = np.array([self._root_of_overlaps(each) for each in g]) if self._exact else None
        return variance, diagonal, self.units.collect(g * g) - diagonal, m

    def _root_of_overlaps(self, g: Array) -> Array:
        """M has a column for each level, and any other root of M M' serves as well."""
        own, sums = self.leverage.effects.coordinates(self.units, g), self.units.sum(self.q, g)
        identity = np.eye(self.units.count)
        overlaps = crossing(own, own)(identity) + sums @ sums.T
        return np.linalg.cholesky(overlaps + (1e-13 * np.trace(overlaps) + 1e-300) * identity).T


@dataclass(frozen=True, eq=False)
class AbsorbedRows(ClusteredRows):
    """For effects that span clusters, which each replicate must absorb anew."""

    absorbed: AbsorbedLeverage

    @property
    def leverage(self) -> AbsorbedLeverage:  # type: ignore[override]
        return self.absorbed

    def condensed(self) -> "AbsorbedRows":
        return replace(self, q=np.ascontiguousarray(self.q))

    def leave_out(self) -> Jackknife:
        return AbsorbedJackknife(self.q, self.residuals, self.groups, None, None, self.absorbed)

    def absorbed_sums(
        self, groups: Groups, columns: Array, residuals: Array
    ) -> Callable[[Array], Array]:
        effects = self.absorbed.effects
        source = effects.coordinates(self.groups, residuals)
        each = [crossing(source, effects.coordinates(groups, column)) for column in columns.T]
        return lambda multipliers: np.stack([sums(multipliers) for sums in each], axis=1)
