"""Poisson regression with absorbed fixed effects, as in gravity models."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from statsmodels.genmod import families

from bootstats.core import Array, Groups, Units
from bootstats.models.absorbed import Absorbing
from bootstats.models.base import Solutions, lost_directions
from bootstats.models.families import family_of
from bootstats.models.linalg.basis import Basis
from bootstats.models.linalg.effects import Effects, demeaned
from bootstats.models.linalg.solvers import Solver
from bootstats.models.linalg.within import MOST_FACTORED_ANEW, Within
from bootstats.models.prediction import Linked

PASSES = 100
SETTLED = 1e-10  # a step's gain, in squared standard errors. The next step is about this long
STILL_MOVING = 1e-3  # standard errors: a longer step that gains nothing is on its way to infinity
LONGEST_RISE = 2.0  # of a log mean in one step, since Newton's method overshoots upward


class AbsorbedPoisson(Absorbing):
    gap_cause = (
        "the fit did not converge, or some rows are separated (check the library's warnings)"
    )

    def __init__(
        self,
        params: Array,
        units: Units,
        exog: Array,
        endog: Array,
        factors: Sequence[Groups],
        offset: Array | float = 0.0,
        prior: Array | float = 1.0,
    ) -> None:
        """No level's outcomes may all be zero. `prior` holds the rows' weights."""
        params, prior = params[: exog.shape[1]], np.broadcast_to(prior, endog.shape)
        self.endog, self.offset = endog, offset
        self.predictor = Linked(exog.shape[1], family_of(families.Poisson()), 1.0, False, False)
        linear = _with_effects(exog @ params + offset, endog, prior, factors)
        mean = np.exp(linear)
        effects = Effects(factors, np.sqrt(prior * mean))
        within = demeaned(effects, exog)
        basis, residuals = Basis.of(within, effects.root), effects.root * (endog / mean - 1)
        units = replace(units, absorbed=effects.rank)
        dispersion = residuals @ residuals / max(len(endog) - effects.rank - basis.rank, 1)
        super().__init__(params, units, basis, residuals, float(np.sqrt(dispersion)) or 1.0)
        self.absorb(effects, exog, within, linear - offset)

    def gap(self) -> float:
        return float(np.linalg.norm(self.basis.q.T @ self.residuals) / self.step)

    @cached_property
    def _within(self) -> Within:
        return Within(self.effects, self.basis.q, Groups(self.units.rows))

    @property
    def one_by_one(self) -> bool:  # type: ignore[override]
        return not self._within.dense

    def fit_weights(self, weights: Array) -> Solutions:
        with np.errstate(all="ignore"):
            return Solutions.join([self._fit(weights[p]) for p in self._within.parts(len(weights))])

    def _fit(self, weights: Array) -> Solutions:
        """Newton's method on slopes and effects together. `change` is that of the log means."""
        drawn, root = self.units.groups.spread(weights).astype(float), self.effects.root
        for factor in self.effects.factors:  # a level with no events is at minus infinity
            drawn *= factor.spread(factor.collect(drawn * self.endog) > 0)
        steps, diverging = np.zeros((2, len(drawn), self.rank))
        change, active, lost = np.zeros(drawn.shape), np.arange(len(drawn)), None
        for passes in range(PASSES):
            ratios = drawn * np.exp(change)
            scores = drawn * (self.residuals + root) - ratios * root
            step, moves, solver = self._newton(ratios, scores)
            if not passes:
                lost, nullity = lost_directions(solver, self.rank), solver.nullity
            gain, moves = np.vecdot(scores, moves), np.where(drawn > 0, moves / root, 0)
            share = LONGEST_RISE / np.maximum(moves.max(axis=1, keepdims=True), LONGEST_RISE)
            steps[active] += share * step
            change += share * moves
            moving = np.linalg.norm(step, axis=1) > STILL_MOVING * self.step
            vanished = solver.nullity > nullity[active]
            ways = step * moving[:, None] + solver.null_part(steps[active].T).T * vanished[:, None]
            diverging[active] = ways
            going = ~(gain < SETTLED * self.step**2) & np.isfinite(gain)
            steps[active[~np.isfinite(gain)]] = np.nan
            active, drawn, change = active[going], drawn[going], change[going]
            if not len(active):
                break
        steps[active] = np.nan
        diverging[np.isnan(steps).any(axis=1)] = 0
        return Solutions(self.move(steps), lost, diverging if diverging.any() else None)

    def _newton(self, weights: Array, scores: Array) -> tuple[Array, Array, Solver]:
        """The slopes' step, b x r, and what it and the effects' step do to the whitened rows."""
        q, dummies = self.basis.q, self.effects.dummies
        solve, sides = self._within.equations(weights)
        solved = solve(np.concatenate([sides, (scores @ dummies)[..., None]], axis=-1))
        explained = sides.mT @ solved
        solver = Solver((self._within.totals(weights) - explained[..., :-1]).T)
        step = solver.solve((scores @ q - explained[..., -1]).T).T
        effects = solved[..., -1] - np.vecdot(solved[..., :-1], step[:, None])
        return step, step @ q.T + effects @ dummies.T, solver


def _with_effects(linear: Array, endog: Array, prior: Array, factors: Sequence[Groups]) -> Array:
    """A linear predictor with the effects that suit it best. The libraries do not keep them."""
    linear = linear - linear.max()
    for passes in range(PASSES):
        for factor in factors:  # one factor's best effects have a closed form
            totals = factor.collect(prior * np.array([endog, np.exp(linear)]))
            linear = linear + factor.spread(np.log(totals[0] / totals[1]))
        if passes < 3:
            continue
        effects = Effects(factors, np.sqrt(prior * np.exp(linear)), MOST_FACTORED_ANEW)
        scores = effects.root * (endog / np.exp(linear) - 1)
        moves = effects.project(scores[:, None])[:, 0]
        gain, moves = scores @ moves, moves / effects.root
        linear += moves * LONGEST_RISE / max(moves.max(), LONGEST_RISE)
        if gain <= SETTLED * (scores @ scores) / len(endog):
            break
    return linear
