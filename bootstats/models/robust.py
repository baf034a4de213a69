"""Robust regressions for a batch of resamples, by reweighted least squares.

Every resample takes the steps that statsmodels' RLM would: from its own least squares, to where
the fit's convergence rule stops. Both ends matter. A redescending norm has several optima, and the
rule's tolerance is absolute, so that it stops early for an outcome in large units.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from bootstats.core import Array, Groups, blocks
from bootstats.models.linalg.gram import Gram
from bootstats.models.norms import Drawn, Huber, Norm
from bootstats.models.refit import Batched, Refit

MOST_ITERATIONS = 1000
TOLERANCE = 1e-8  # statsmodels' own, for a change in the criterion
SETTLED = 1e-6  # standard errors from the limit, past which no rule needs to be asked
COLLAPSED = 1e-4  # of the fit's scale. On the way to zero, rounding decides where a fit ends


class RobustRegression(Batched, Refit):
    def __init__(
        self,
        *,
        norm: Norm,
        scale: float,
        scale_of: Callable[[Drawn, Array, Array, Array], Array],
        update_scale: bool,
        conv: str,
        **model: Any,
    ) -> None:
        """`scale` is the fit's. `scale_of` is one of the functions in `models.norms`."""
        super().__init__(**model)
        self.norm, self.scale, self.scale_of = norm, scale, scale_of
        self.update_scale, self.conv = update_scale, conv

    @cached_property
    def _by_row(self) -> Gram:
        return Gram(self.basis.q, self.basis, Groups(self.units.rows), residuals=self.errors)

    @cached_property
    def _gram(self) -> Gram:
        return self._by_row if self.units.groups.codes is None else super()._gram

    @cached_property
    def _table(self) -> Array:
        """Residuals are [steps, 1] @ table."""
        return np.vstack([-self.basis.q.T, self.errors])

    @cached_property
    def _stops_early(self) -> bool:
        """Whether the rule may stop a fit before it has settled.

        Weights have no units. A step of one standard error changes Huber's deviance by about
        1 / sqrt(n) of itself, so a large one cannot hold still either.
        """
        if self.conv != "dev" or not isinstance(self.norm, Huber):
            return self.conv != "weights"
        errors, rows = self.errors[None], self.units.rows
        variance = self.norm.weights(errors, np.array(self.scale)) @ self.errors**2 / rows
        return bool(self.norm.rho(errors, variance).sum() < np.sqrt(rows))

    def _criterion(self, steps: Array, residuals: Array, counts: Array, variances: Array) -> Array:
        """What the rule watches, b x any. statsmodels divides by the variance, not by its root."""
        if self.conv == "coefs":
            return self.move(steps)
        if self.conv == "sresid":
            return residuals / variances[:, None] * (counts > 0)
        return np.vecdot(self.norm.rho(residuals, variances[:, None]), counts)[:, None]

    @np.errstate(all="ignore")
    def _fit_together(self, counts: Array) -> tuple[Array, Array]:
        size, rows = counts.shape
        drawn = Drawn(counts.astype(np.min_scalar_type(int(counts.max())), copy=False))
        points = np.zeros((size, self.rank + 1))
        points[:, -1], steps = 1, points[:, :-1]
        scales, lengths = np.full(size, self.scale), np.zeros(size)
        undecided = drawn.totals == 0
        watched = {"coefs": len(self.params), "sresid": rows}.get(self.conv, 1)
        criteria = np.full((size, watched), np.inf)
        active, weights = np.arange(size), counts.astype(float, order="C")

        for iteration in range(MOST_ITERATIONS):
            solver, sides = self._by_row.equations(weights[: len(active)])
            found = solver.solve(sides).T
            if not iteration:
                nullity = solver.nullity
                df = drawn.totals - self.rank + nullity
            if self._stops_early:
                explained = np.vecdot(found, sides.T)
                variances = weights[: len(active)] @ self.errors**2 - explained
                variances /= drawn.totals[active] - len(self.params) if iteration else df

            # Steps that shrink by a ratio have length * ratio / (1 - ratio) left to go.
            length = np.linalg.norm(found - steps[active], axis=1) / scales[active]
            ratio = np.fmin(length / lengths[active], 0.999).clip(0.1)
            going = (length * ratio > SETTLED * (1 - ratio)) | (not iteration)
            steps[active], lengths[active] = found, length if iteration else 0

            # Where the weights lose a direction, statsmodels' pseudo-inverse chooses the way on.
            undecided[active] |= solver.nullity != nullity[active]
            undecided[active] |= ~(scales[active] > COLLAPSED * self.scale)
            if len(solver.weak) and self.spiky:
                undecided[active[solver.weak]] = True

            left = np.flatnonzero(going & ~undecided[active])
            kept: list[int] = []
            for part in blocks(len(left), rows):
                which = active[left[part]]
                residuals, times = points[which] @ self._table, drawn.counts[which]
                if self._stops_early:
                    now = self._criterion(steps[which], residuals, times, variances[left[part]])
                    on = (np.abs(now - criteria[which]) > TOLERANCE).any(axis=1) | (not iteration)
                    criteria[which] = now
                    which, residuals, times = which[on], residuals[on], times[on]
                if self.update_scale or not iteration:
                    scales[which] = self.scale_of(drawn, which, residuals, df[which])
                own = self.norm.weights(residuals, scales[which, None])
                np.multiply(own, times, out=weights[len(kept) : len(kept) + len(which)])
                kept.extend(which.tolist())
            if not kept:
                break
            active = np.array(kept)
        else:  # the median and the weights can chase each other for ever
            steps[active] = np.nan
        return self.move(steps), undecided
