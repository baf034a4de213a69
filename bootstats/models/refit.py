"""Estimators that take whole counts of rows: each replicate is a fit of its own."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import optimize

from bootstats.core import Array, Units, blocks
from bootstats.models.base import Regression, Solutions, lost_directions
from bootstats.models.linalg.basis import Basis
from bootstats.models.linalg.gram import Gram
from bootstats.models.prediction import Additive
from bootstats.models.simplex import Simplex, typical_error

REFITS_PER_BATCH = 10
COUNTS_AT_ONCE = 2**22  # replicates x rows


class OneByOne(Regression):
    """A linear predictor whose subclass fits one replicate at a time, in `fit_counts`."""

    one_by_one = True

    def __init__(
        self,
        params: Array,
        units: Units,
        exog: Array,
        endog: Array,
        influence: Callable[[Array], Array],
    ) -> None:
        """`influence` is the estimator's influence function: what it makes of a residual."""
        self.exog = exog
        self.errors = endog - exog @ params
        self.predictor = Additive(exog.shape[1], self.errors.view)
        influences = influence(self.errors)
        super().__init__(params, units, Basis.of(exog), influences, float(influences.std()) or 1.0)

    def gap(self) -> float:
        change = np.linalg.lstsq(self.axes, self.solution() - self.params)[0]
        return float(np.linalg.norm(change) / self.step)

    @cached_property
    def _gram(self) -> Gram:
        return Gram(self.basis.q, self.basis, self.units.groups)

    @abstractmethod
    def fit_counts(self, counts: Array) -> Array:
        """One replicate's coefficients, from how often it holds each row."""

    def _fit_batch(self, counts: Array) -> Array:
        return np.array([self.fit_counts(each.astype(np.intp)) for each in counts])

    def fit_weights(self, weights: Array) -> Solutions:
        parts = blocks(len(weights), self.units.rows, COUNTS_AT_ONCE)
        params = np.vstack([self._fit_batch(self.units.groups.spread(weights[p])) for p in parts])
        return Solutions(params, lost_directions(self._gram.factor(weights), self.rank))

    def largest_batch(self) -> int:
        return REFITS_PER_BATCH


class Refit(OneByOne):
    """Estimated by `estimate`, a function of the design and the rows to use."""

    def __init__(self, *, estimate: Callable[[Array, Array], Array], **model: Any) -> None:
        self.estimate = estimate
        super().__init__(**model)

    def fit_counts(self, counts: Array) -> Array:
        if not counts.any():  # a subgroup's clusters may all be left out
            return np.full(len(self.params), np.nan)
        return self.estimate(self.exog, np.repeat(np.arange(len(counts)), counts))


class Batched(OneByOne):
    """Fits a batch at once, and one at a time only the replicates that this leaves undecided."""

    holds_gil = False

    @abstractmethod
    def _fit_together(self, counts: Array) -> tuple[Array, Array]:
        """Coefficients from b x n counts, and which of the replicates are undecided."""

    def _fit_batch(self, counts: Array) -> Array:
        params, undecided = self._fit_together(counts)
        for each in np.flatnonzero(undecided):
            params[each] = self.fit_counts(counts[each].astype(np.intp))
        return params

    def largest_batch(self) -> int:
        return min(Regression.largest_batch(self), max(COUNTS_AT_ONCE // self.units.rows, 1))


class QuantileRegression(Batched):
    """Solved exactly. statsmodels' reweighting stops short on badly scaled or tied data."""

    def __init__(
        self, params: Array, units: Units, exog: Array, endog: Array, q: float, sparsity: float
    ) -> None:
        self.q = q
        super().__init__(params, units, exog, endog, partial(_influence, q, sparsity))

    @cached_property
    def _simplex(self) -> Simplex:
        return Simplex(self.basis.q, self.errors, self.q)

    def _fit_together(self, counts: Array) -> tuple[Array, Array]:
        steps = self._simplex.solve(counts)
        return self._params(steps), np.isnan(steps[:, 0])

    def _solve(self, counts: Array) -> tuple[Array, Array]:
        """The steps to an optimal vertex, and the drawn rows' duals: inside (0, 1) on the plane."""
        drawn = np.flatnonzero(counts)
        columns, counts = self.basis.q[drawn].T * np.sqrt(len(counts)), counts[drawn]
        unit = typical_error(self.errors)  # the tolerances are absolute
        # The dual problem has one constraint for each coefficient, which is its multiplier.
        found = optimize.linprog(
            -self.errors[drawn] / unit,
            A_eq=columns,
            b_eq=(1 - self.q) * columns @ counts,
            bounds=np.column_stack([0 * counts, counts]),
            options={"presolve": False},
        )
        if not found.success:
            return np.full(self.rank, np.nan), np.zeros(len(drawn))
        return -found.eqlin.marginals * unit * np.sqrt(self.units.rows), found.x / counts

    def fit_counts(self, counts: Array) -> Array:
        return self._params(self._solve(counts)[0])

    def _params(self, steps: Array) -> Array:
        params = self.move(steps)
        # A discrete outcome often gives a slope of exactly zero, and rounding must not sign it.
        rounding = 1e-10 * self.step * np.linalg.norm(self.axes, axis=1)
        return np.where(np.abs(params) < rounding, 0, params)

    def _loss(self, residuals: Array) -> float:
        return float(residuals @ (self.q - (residuals < 0)))

    def solution(self) -> Array:
        """The exact optimum. Where ties make it a whole region, a point in it near the fit."""
        q, (vertex, duals) = self.basis.q, self._solve(np.ones(self.units.rows))
        size = np.abs(self.errors).mean()
        on_plane = (np.abs(duals - 0.5) < 0.5 - 1e-9) | (np.abs(self.errors) < 1e-4 * size)
        near = np.linalg.lstsq(q[on_plane], self.errors[on_plane], 1e-10)[0]
        least, nearby = (self._loss(self.errors - q @ steps) for steps in (vertex, near))
        return self._params(near if nearby <= least * (1 + 1e-13) else vertex)

    def gap(self) -> float:
        return 0.0  # the reader has put the exact optimum in place of the fit's


def _influence(q: float, sparsity: float, residuals: Array) -> Array:
    return (q - (residuals < 0)) * sparsity
