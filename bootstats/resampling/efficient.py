"""The wild restricted efficient bootstrap (Davidson and MacKinnon 2010), without any refit.

Under a null, LIML gives the residuals u. The first stage is fitted with u as one more regressor,
which gives its coefficients P, and its errors E = Y - [W Z] P. One weight v multiplies both:

    Y* = [W Z] P + v E,    u* = v u.

Whatever the null, E and u are combinations of a few fixed columns. So one pass through the weights
gives every draw's estimate at every null (Roodman, MacKinnon, Nielsen and Webb 2019).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg

from bootstats.core import Array, Groups, blocks, product
from bootstats.models.instruments import Instrumented, KClass, pseudo_inverse
from bootstats.models.linalg.absorbed_rows import AbsorbedRows
from bootstats.models.linalg.condensed import ClusteredRows

SCORES_AT_ONCE = 2**16  # to stay in cache


@dataclass(frozen=True, eq=False)
class Equations:
    """A fit's two stages as sums within clusters see them. `rows.q` is [W Z]."""

    model: Instrumented
    rows: ClusteredRows
    fitted: Array  # [W Z]'[Y u]
    left: Array  # what the instruments leave of [Y u], on these rows

    @classmethod
    def of(cls, model: Instrumented, ways: list[Groups], drawn: int) -> "Equations":
        q, size = model.instruments, model.instruments.shape[1]
        fitted = q.T @ model.outcomes
        left = model.outcomes - q @ fitted
        lengths = np.linalg.norm(left[:, :-1], axis=0)
        wide = np.hstack([q, left[:, :-1] / lengths])
        rows = model.clustered_rows(ways, drawn, adjust=False)
        rows = replace(rows, q=wide, residuals=left[:, -1]).condensed()
        left = np.column_stack([rows.q[:, size:] * lengths, rows.residuals])
        return cls(model, replace(rows, q=rows.q[:, :size].copy()), fitted, left)

    @property
    def terms(self) -> list[tuple[Groups, float]]:
        """The groupings whose sandwiches are added, and their signs."""
        return list(zip(self.rows.ways, (1, 1, -1), strict=False))

    def covariance(self, directions: Array) -> Array:
        """The sample's own, along m directions."""
        q, model = self.rows.q, self.model
        columns = q[:, : model.rank] @ model.along_scores(directions).T
        residuals = q @ self.fitted[:, -1] + self.left[:, -1]
        sums = [(way.sum(columns, residuals), sign) for way, sign in self.terms]
        return np.sum([sign * scores.T @ scores for scores, sign in sums], axis=0)


class Fits(NamedTuple):
    """b replicates, each along the last axis."""

    steps: Array  # r: from the coefficients that made their data
    influence: Array  # m x j: each direction's weight on the rows, as a combination of `weighing`
    errors: Array  # their residuals are v (columns @ errors) - [W Z] @ fitted
    fitted: Array


class Efficient:
    """The replicates under any values of m linear restrictions, given by their m x r directions."""

    def __init__(self, equations: Equations, directions: Array) -> None:
        self.equations, self.directions = equations, directions
        self.model, self.rows = model, rows = equations.model, equations.rows
        w, size = model.included, rows.q.shape[1]
        # W is orthogonal to Y and u, so only its part in the restrictions moves under a null.
        lengths = np.linalg.norm(directions, axis=1, keepdims=True)
        own = directions[:, :w] / lengths
        self.moved = linalg.orth(own.T) if own.size else np.zeros((w, 0))
        self.fitted = np.hstack([np.eye(size, w) @ self.moved, equations.fitted])
        self.columns = np.hstack([rows.q @ self.fitted, equations.left])
        self.weighing = np.hstack([self.columns[:, : self.moved.shape[1]], rows.q[:, w:]])
        self.left = np.pad(equations.left.T @ equations.left, (self.moved.shape[1], 0))
        reduced = np.hstack([own @ self.moved, directions[:, w:] / lengths])
        self.nearest = np.linalg.pinv(reduced) / lengths.T
        self.free = np.linalg.qr(reduced.T, "complete")[0][:, len(reduced) :]

    def restricted(self, distance: Array) -> Array:
        """LIML's residuals, where the estimates lie so far from their nulls, in [W Y u]."""
        both = np.zeros((len(self.free) + 1, self.free.shape[1] + 1))
        both[:-1, :-1], both[:-1, -1], both[-1, -1] = self.free, self.nearest @ distance, 1
        if not self.free.size:
            return both[:, -1]
        fitted, left = self.fitted @ both, both.T @ self.left @ both
        scale = 1 / np.sqrt(np.vecdot(fitted.T, fitted.T) + left.diagonal())
        pair = (each[None] * np.outer(scale, scale) for each in (fitted.T @ fitted, left))
        moments = KClass(None).moments(*pair, 1)  # type: ignore[call-arg]
        slopes = pseudo_inverse(moments[:, :-1, :-1])[0] @ moments[0, :-1, -1]
        return both @ (np.append(-slopes, 1) * scale / scale[-1])

    @cached_property
    def _table(self) -> Array:
        return np.hstack([self.rows.groups.sum(self.rows.q, each) for each in self.columns.T])

    def sums(self, multipliers: Array) -> Array:
        """The weighted columns' products with [W Z] and, but for 2SLS, with one another."""
        columns, groups, count = self.columns, self.rows.groups, len(multipliers)
        sums = product(multipliers, self._table).T.reshape(columns.shape[1], -1, count)
        if self.model.estimator.is_2sls:
            return sums
        squares, own = multipliers**2, []
        for column in columns.T:
            own.append(product(squares, groups.sum(columns, column)).T)
            if absorbed := self.rows.absorbed_sums(groups, columns, column):
                own[-1] -= np.vecdot(absorbed(multipliers.astype(float)), multipliers[:, None]).T
        return np.concatenate([sums, own], axis=1)

    def fit(self, sums: Array, distance: Array | None = None) -> Fits:
        """With no distance, the data are made from the fit itself."""
        model, (size, split) = self.model, self.fitted.shape
        w, p = model.included, model.rank - model.included
        u = np.eye(split)[-1] if distance is None else self.restricted(distance)
        covariances = self.left @ u
        rho = covariances[-p - 1 : -1] / (covariances @ u + 1e-300)
        first_stage = self.fitted[:, -p - 1 : -1] - np.outer(self.fitted @ u, rho)
        mix = np.zeros((p + 1, len(sums)))  # from the columns to [E u]
        mix[:, :split], mix[:, split:] = np.outer(np.append(rho, 1), u), np.eye(p + 1)
        mix[-1, split:] = u[-p - 1 :]

        mixed = (mix @ sums.reshape(len(sums), -1)).reshape(p + 1, *sums.shape[1:])
        noise, left = mixed[:, :size], 0 * mixed[:, :1]
        if not model.estimator.is_2sls:
            left = mix @ mixed[:, size:] - np.einsum("ikb,jkb->ijb", noise, noise)
        noise[:p] += first_stage.T[:, :, None]
        included, excluded = noise[:, :w], noise[:, w:]  # their products with [Y* u*]
        explained = np.einsum("ikb,jkb->ijb", excluded, excluded)
        moments = model.estimator.moments(explained.T, left.T, model.first_stage_df).T
        bread = pseudo_inverse(moments[:p, :p].T).T
        slopes = np.einsum("ijb,jb->ib", bread, moments[:p, p])
        steps = included[p] - np.einsum("ikb,ib->kb", included[:p], slopes)

        own, endogenous = self.directions[:, :w], self.directions[:, w:]
        net = np.einsum("ijb,jmb->imb", bread, endogenous.T[:, :, None] - own @ included[:p])
        fixed = np.broadcast_to(
            (own @ self.moved)[..., None], (len(own), split - p - 1, len(net.T))
        )
        influence = np.concatenate([fixed, np.einsum("imb,ikb->mkb", net, excluded[:p])], axis=1)
        fitted = np.einsum("ki,ib->kb", first_stage, slopes)
        fitted[:w] += steps
        errors = mix[p, :, None] - np.einsum("ic,ib->cb", mix[:p], slopes)
        return Fits(np.vstack([steps, slopes]), influence, errors, fitted)

    @cached_property
    def _scores(self) -> list[tuple[float, Callable[..., Array]]]:
        return [(sign, self._scores_within(way)) for way, sign in self.equations.terms]

    def _scores_within(self, way: Groups) -> Callable[..., Array]:
        """A function that gives each group's score along one direction: b x groups."""
        rows, weighing = self.rows, self.weighing
        cells = way if way is rows.groups else rows.ways[-1]  # each has a single multiplier
        source = slice(None) if cells is rows.groups else cells.pick(rows.groups.row_codes)
        target = Groups(way.count, None if cells is way else cells.pick(way.row_codes))
        own, fit = _products(cells, weighing, self.columns), _products(way, weighing, rows.q)
        absorbed = self._absorbed(way) if isinstance(rows, AbsorbedRows) else None

        def scores(multipliers: Array, influence: Array, errors: Array, fitted: Array) -> Array:
            each = own(influence, errors)
            each *= multipliers[:, source]
            each = target.collect(each)
            each -= fit(influence, fitted)
            return each if absorbed is None else each - absorbed(multipliers, influence, errors)

        return scores

    def _absorbed(self, way: Groups) -> Callable[..., Array]:
        """What the effects take of those scores, when each replicate absorbs them anew."""
        rows, effects = self.rows, self.model.effects
        assert effects is not None
        if rows.groups.codes is None:
            return lambda v, influence, errors: (
                (self.weighing @ influence * effects.project(self.columns @ errors * v.T)).T
            )
        each = [rows.absorbed_sums(way, self.weighing, column) for column in self.columns.T]

        def taken(multipliers: Array, influence: Array, errors: Array) -> Array:
            sums = np.array([of(multipliers.astype(float)) for of in each if of])
            return np.einsum("cbjg,cjb->bg", sums, errors[:, None] * influence)

        return taken

    def covariances(self, fits: Fits, multipliers: Array) -> Array:
        """Each replicate's own sandwich along the directions: b x m x m."""
        size = len(self.directions)
        total = np.zeros((len(multipliers), size, size))
        for b in blocks(len(total), size * self.rows.ways[-1].count, SCORES_AT_ONCE):
            residuals = fits.errors[:, b], fits.fitted[:, b]
            for sign, scores in self._scores:
                each = [scores(multipliers[b], one[:, b], *residuals) for one in fits.influence]
                for i, j in zip(*np.tril_indices(size), strict=True):
                    total[b, i, j] += sign * np.vecdot(each[i], each[j])
        return total + np.tril(total, -1).mT if size > 1 else total

    @cached_property
    def _gram(self) -> Array:
        own = np.hstack([self.rows.groups.sum(self.columns, each) for each in self.weighing.T])
        return own.T @ own

    def rough_errors(self, fits: Fits) -> Array:
        """Standard errors along one direction, were the residuals the errors, but for their signs.

        They take no pass through the units. With many, the true ones are nearly in proportion.
        """
        own = (fits.influence[0][:, None] * fits.errors).reshape(len(self._gram), -1)
        return np.sqrt(np.abs(np.einsum("ib,ib->b", self._gram @ own, own)))


def _products(groups: Groups, left: Array, right: Array) -> Callable[[Array, Array], Array]:
    """From b combinations of each of two sets of columns, to their products within groups."""
    if groups.codes is None:
        return lambda one, other: (one.T @ left.T) * (other.T @ right.T)
    table = np.hstack([groups.sum(right, column) for column in left.T]).T
    return lambda one, other: (one[:, None] * other).reshape(len(table), -1).T @ table
