"""The jackknife of a least-squares problem, and what to expect of it (Bell and McCaffrey 2002).

Turn a unit's rows to the eigenvectors of its block of the hat matrix. Then each has one leverage h,
and a quantity with the weight u on it moves by the sum of g * residual when the unit is left out,
where g = u / (1 - h). Under equal, independent errors those moves have the covariance

    B = diag(|g|^2) - M M',    where a unit's row of M is the sum of g * q over its rows.

So their sum of squares has the mean tr(B), and Satterthwaite's df is tr(B)^2 / tr(B^2).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bootstats.core import Array, Groups, blocks, by_size
from bootstats.models.linalg.leverage import inflation

MOST_EXACT = 200  # units; with more, M M' would cost far more than it changes the df
MOST_STEPS = 2**20
WEIGHTS_AT_ONCE = 2**17  # to stay in cache


@dataclass(frozen=True, eq=False)
class Jackknife:
    q: Array  # orthonormal columns, in which each unit's rows are orthogonal too
    residuals: Array
    units: Groups
    copies: Array | None  # how often each row occurs. `q` and `residuals` are one copy's
    strata: Groups | None  # of the units

    @classmethod
    def of(
        cls, q: Array, residuals: Array, units: Groups, copies: Any = None, strata: Any = None
    ) -> "Jackknife":
        if units.codes is None:
            if copies is not None:
                q, residuals = q / np.sqrt(copies)[:, None], residuals / np.sqrt(copies)
            return cls(q, residuals, units, copies, strata)
        rows, codes = [], []
        for members, which in by_size(units.codes):
            part = np.concatenate([q[which], residuals[which, None]], axis=-1)
            own = part[..., :-1]
            if which.shape[1] <= q.shape[1]:
                turned = np.linalg.eigh(own @ own.mT)[1].mT @ part
            else:  # r rows stand for all of a large cluster
                hat, vectors = np.linalg.eigh((sums := own.mT @ part)[..., :-1])
                root = np.sqrt(np.where(hat > 1e-15, hat, np.inf))
                turned = vectors.mT @ sums / root[..., None]
            rows.append(turned.reshape(-1, part.shape[-1]))
            codes.append(members.repeat(turned.shape[1]))
        stacked, units = np.concatenate(rows), Groups(units.count, np.concatenate(codes))
        return cls(stacked[:, :-1].copy(), stacked[:, -1], units, None, strata)

    @cached_property
    def hat(self) -> Array:
        return np.einsum("ij,ij->i", self.q, self.q)

    @cached_property
    def _factor(self) -> Array:
        """1 / (1 - h), or zero for a direction that one unit alone informs."""
        return inflation(self.hat)

    @cached_property
    def steps(self) -> Array:
        """How far leaving out each unit moves the fit: units x r."""
        return self.units.sum(self.q, self._left_out)

    def moves(self, slopes: Array) -> Array:
        """The same for m x r slopes: m x units. Many single rows do without `steps`."""
        if self.units.codes is None and self.q.size > MOST_STEPS:
            return slopes @ self.q.T * self._left_out
        return slopes @ self.steps.T

    @cached_property
    def _left_out(self) -> Array:
        return -self.residuals * self._factor

    @cached_property
    def counts(self) -> Array:
        return np.ones(self.units.count) if self.copies is None else self.copies

    @cached_property
    def _sizes(self) -> Array:
        assert self.strata is not None
        return np.bincount(self.strata.row_codes, self.counts)

    def centred(self, values: Array) -> Array:
        """The ... x units values less their stratum's mean, scaled to keep their variance."""
        if self.strata is None:
            return values
        means = self.strata.collect(values * self.counts) / self._sizes
        scale = np.sqrt(self._sizes / (self._sizes - 1))
        return (values - self.strata.spread(means)) * self.strata.spread(scale)

    def variances(self, slopes: Array) -> Array:
        """B's diagonal for m x r slopes: m x units."""
        return self.units.collect(np.square(slopes @ self.q.T) * self._factor)

    def expectations(self, slopes: Array) -> tuple[Array, Array]:
        """For m x r slopes: the sum of squared moves over the true variance, and its df."""
        slopes = slopes / np.linalg.norm(slopes, axis=1, keepdims=True)
        parts = blocks(len(slopes), self.q.size if self._exact else len(self.q), WEIGHTS_AT_ONCE)
        variance, mean, square = np.hstack([self._traces(slopes[part]) for part in parts])
        return mean / variance, np.maximum(mean**2 / square, 1)

    @property
    def _exact(self) -> bool:
        return self.units.count <= MOST_EXACT and self.copies is None

    @cached_property
    def _weights(self) -> Array:
        """From a row's u^2 to its part in the variance, in B's diagonal and in |M|^2."""
        return np.array([self._factor > 0, self._factor, self._factor**2 * self.hat])

    @property
    def rank(self) -> int:
        return self.q.shape[1]

    def _parts(self, slopes: Array) -> tuple[Array, Array, Array, Array | None]:
        """The variance that the units can show, B's diagonal, M's squared lengths and perhaps M."""
        u, (shown, *weights) = slopes @ self.q.T, self._weights
        m = self._overlaps(u * self._factor) if self._exact else None
        squares = np.square(u, out=u)
        diagonal, length = (self.units.collect(squares * each) for each in weights)
        return (
            squares @ (shown if self.copies is None else shown * self.copies),
            diagonal,
            length,
            m,
        )

    def _overlaps(self, g: Array) -> Array:
        """M for m x rows weights: m x r x units."""
        if len(g) == 1:  # as for a large design, whose rows are not worth copying to be scaled
            return self.units.sum(self.q, g[0]).T[None]
        return self.units.collect(g[:, None] * self.q.T)

    def _sums(self, slopes: Array) -> Array | None:
        """For many single rows, two products give all the sums of those parts and their squares."""
        if self.units.codes is not None or self.strata is not None or self._exact:
            return None
        u, weights = slopes @ self.q.T, self._weights
        sums = (weights if self.copies is None else weights * self.copies) @ np.square(u, out=u).T
        return np.vstack([sums, (weights[1:] ** 2 * self.counts) @ np.square(u, out=u).T])

    def _traces(self, slopes: Array) -> Array:
        """The variance that the units can show, tr(B) and tr(B^2), for slopes of unit length."""
        counts, m = self.counts, None
        if (sums := self._sums(slopes)) is None:
            variance, diagonal, length, m = self._parts(slopes)
            parts = diagonal, length, diagonal**2, length**2
            sums = np.array([variance, *(part @ counts for part in parts)])
        variance, mean, total, own, lengths = sums
        if m is None:
            # B's diagonal is also M along the quantity's own direction. Take the rest of M'M as
            # spread evenly over the other directions.
            gram = own**2 + (total - own) ** 2 / max(self.rank - 1, 1)
        else:
            m = self.centred(m)
            gram = np.square(m @ m.mT if m.shape[1] < m.shape[2] else m.mT @ m).sum(axis=(1, 2))
        if self.strata is None:
            return np.array([variance, mean, own + np.maximum(gram - lengths, 0)])
        # Centring mixes each stratum's n values of d = |g|^2.
        d, n, collect = diagonal + length, self._sizes, self.strata.collect
        length = length if m is None else np.square(m).sum(axis=1)
        mixed = (n * (n - 2) * collect(d * d * counts) + collect(d * counts) ** 2) / (n - 1) ** 2
        crossed = collect(d * length * counts) @ (n / (n - 1))
        square = mixed.sum(axis=1) - 2 * crossed + np.maximum(gram, length**2 @ counts)
        mean = (d - length) @ counts
        return np.array([variance, mean, np.maximum(square, mean**2 / (n - 1).sum())])
