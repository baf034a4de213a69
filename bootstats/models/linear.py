"""Least squares: OLS, WLS and GLS."""

from functools import cached_property

import numpy as np

from bootstats.core import CACHE_CELLS, Array, Groups, Units, blocks
from bootstats.models.base import LinearInErrors, Solutions, generic_vectors, lost_directions
from bootstats.models.linalg.basis import Basis
from bootstats.models.linalg.condensed import hat_sums
from bootstats.models.linalg.gram import LARGEST_TABLE, WIDEST_TABLE, Gram
from bootstats.models.linalg.hc3 import hc3
from bootstats.models.linalg.leverage import inflation
from bootstats.models.linalg.recoded import Recoded
from bootstats.models.linalg.solvers import Solver
from bootstats.models.prediction import Additive
from bootstats.models.spikes import refit_spiky

ROUNDING = 1e-14
LOST = 1e-6  # more of a step than a resample misses by rounding
# From this width, single-precision equations and one correction beat double precision.
NARROWEST_ROUGH = 18


class LeastSquares(LinearInErrors):
    gap_cause = (
        "the design is so ill-conditioned that statsmodels' default solver failed (centre and "
        "scale large variables such as years, or use .fit(method='qr'))"
    )

    def __init__(
        self, params: Array, units: Units, exog: Array, endog: Array, root: Array | None = None
    ) -> None:
        """`root` whitens the rows: the roots of their weights, or an n x n matrix."""
        self.exog, self.endog, self.root = exog, endog, root
        self.predictor = Additive(exog.shape[1], self._errors)
        if root is not None and root.ndim == 2:
            basis = Basis.of(root @ exog)
        else:
            basis = Basis.of(exog, root)
        # Starting from the fit's residuals keeps the digits that a large outcome would cost.
        residuals = self._whiten(endog - exog @ params)
        gap = basis.q.T @ residuals
        residuals -= basis.q @ gap
        length = float(np.linalg.norm(self._whiten(endog)))
        self.df = units.rows - basis.rank - units.absorbed
        self.sigma = float(np.linalg.norm(residuals) / np.sqrt(max(self.df, 1)))
        self._solution = params + basis.axes @ gap
        self._gap = float(np.linalg.norm(gap) / (self.sigma + 1e4 * ROUNDING * length + 1e-300))
        if np.linalg.norm(residuals) <= ROUNDING * length / 10:  # a perfect fit
            residuals[:], self.sigma = 0, 0.0
            noise = ROUNDING * length * np.linalg.norm(basis.axes, axis=1)
            params = np.where(np.abs(params) < noise, 0, params)
        super().__init__(params, units, basis, residuals, self.sigma or length or 1.0)

    def solution(self) -> Array:
        return self._solution

    def gap(self) -> float:
        return self._gap

    def _whiten(self, values: Array) -> Array:
        if self.root is None:
            return values
        return self.root @ values if self.root.ndim == 2 else self.root * values

    def endog_with(self, errors: Array) -> Array:
        change = errors - self.residuals
        if self.root is not None and self.root.ndim == 2:
            return self.endog + np.linalg.solve(self.root, change.T).T
        return self.endog + (change if self.root is None else change / self.root)

    @cached_property
    def _gram(self) -> Gram:
        rough = not self.units.clusters and self.rank >= NARROWEST_ROUGH
        return Gram(self.basis.q, self.basis, self.units.groups, rough, self.residuals)

    @cached_property
    def _scores(self) -> Array:
        return self.units.groups.sum(self.basis.q, self.residuals)

    def _solve(self, weights: Array, exact: bool = False) -> tuple[Array, Solver]:
        solver, sides = self._gram.equations(weights, exact)
        steps, q = solver.solve(sides).T, self.basis.q
        if self._gram.rough and not exact:
            left = np.zeros(steps.shape)
            for rows in blocks(len(q), len(steps), CACHE_CELLS // 2):
                residuals = steps @ q[rows].T
                np.subtract(self.residuals[rows], residuals, out=residuals)
                residuals *= weights[:, rows]
                left += residuals @ q[rows]
            steps += solver.solve(left.T).T
        return steps, solver

    @cached_property
    def _recoded(self) -> Recoded | None:
        if not len(self.basis.dummies) or self.spiky:  # a full sigma leaves no dummies
            return None
        q = self.basis.q
        outcomes = np.column_stack([self.residuals / self.step, q @ self._probe])
        return Recoded.of(self.exog, self.root, q, outcomes, self.units.groups)

    @property
    def _probe(self) -> Array:
        """A step that any resample fits exactly, but for the directions that it has lost."""
        return generic_vectors(self.rank, 1)[0]

    def fit_weights(self, weights: Array) -> Solutions:
        if self._recoded is not None:
            steps, found = self._recoded.steps(weights)
            lost = self._probe - found
            lost *= np.linalg.norm(lost, axis=1, keepdims=True) > LOST
            return Solutions(self.move(steps * self.step), lost if lost.any() else None)
        steps, solver = self._solve(weights)
        fits = Solutions(self.move(steps), lost_directions(solver, self.rank))
        return refit_spiky(self, fits, weights, solver.weak)

    def alone(self, rows: Array, weights: Array) -> tuple["LeastSquares", Array]:
        root = np.ones(len(self.endog)) if self.root is None else self.root
        data = (self.exog[rows], self.endog[rows], root[rows] * np.sqrt(weights))
        return LeastSquares(self.params, Units(len(rows)), *data), root

    def row_sandwiches(self, weights: Array) -> Array | None:
        if self.rank > WIDEST_TABLE:
            return None
        steps, solver = self._solve(weights, exact=True)
        return hc3(self.basis.q, self.residuals, weights, steps, solver.along(np.eye(self.rank)))

    def influence(self, params: Array, weights: Array, directions: Array) -> Array:
        steps, solver = self._solve(weights, exact=True)
        groups, q = self.units.groups, self.basis.q
        if groups.codes is not None and groups.count * self.rank**2 <= LARGEST_TABLE:
            fitted = (steps @ self._cluster_grams).reshape(len(steps), self.rank, -1)
            return solver.along(directions) @ (self._scores.T - fitted)
        residuals = self.residuals - steps @ q.T
        if groups.codes is None:
            residuals *= inflation(self._gram.leverages(solver))
        return influence_of_rows(solver.along(directions), q, residuals, groups)

    @cached_property
    def _cluster_grams(self) -> Array:
        return hat_sums(self.basis.q, self.units.groups, self.basis.q)

    def _errors(self) -> Array:
        return self.adjusted_residuals


def influence_of_rows(influences: Array, columns: Array, residuals: Array, groups: Groups) -> Array:
    """Sum `influences @ column * residual` over each group's rows, for b x m x r influences."""
    count, width, rank = influences.shape
    rows = (influences.reshape(-1, rank) @ columns.T).reshape(count, width, -1)
    rows *= residuals[:, None]
    return groups.collect(rows)
