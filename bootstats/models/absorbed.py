"""Models whose fixed effects are absorbed: they have slopes, and no coefficient for any level."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from bootstats.core import Array, Groups, Units
from bootstats.models.base import Scored, Solutions, lost_directions
from bootstats.models.linalg.absorbed_rows import AbsorbedJackknife, AbsorbedLeverage, AbsorbedRows
from bootstats.models.linalg.condensed import ClusteredRows
from bootstats.models.linalg.effects import Effects, demeaned
from bootstats.models.linalg.jackknife import Jackknife
from bootstats.models.linalg.solvers import Solver
from bootstats.models.linalg.within import Within
from bootstats.models.linear import LeastSquares


class Absorbing(Scored):
    """A model of demeaned columns. Its last parameter, zero in every fit, shifts all the effects.

    No replicate records the effects, so what moves with that parameter has no interval.
    """

    effects: Effects
    influence: Any = None

    def absorb(self, effects: Effects, exog: Array, within: Array, linear: Array) -> None:
        """Finish a model that was set up on `within`, whose linear predictor is `linear`."""
        self.effects, self.exog, self.within = effects, exog, within
        # Row i's effects are levels[i] - (exog - within)[i] @ slopes, whatever the slopes.
        self.levels = linear - within @ self.params
        # A library may report a constant beside the effects: their mean. It needs no basis.
        constant = [j for j in np.flatnonzero(~within.any(axis=0)) if np.ptp(exog[:, j]) == 0]
        self.constant = np.array([j for j in constant if exog[0, j]][:1], int)
        self.params = np.append(self.params, 0.0)
        self.axes, null = (np.pad(each, [(0, 1), (0, 0)]) for each in (self.axes, self.null))
        null[self.constant] = 0
        self.null = null[:, null.any(axis=0)]
        self.unseen = np.eye(len(self.params))[:, [*self.constant, -1]]
        self.predictor = replace(self.predictor, width=len(self.params))
        self._leverages: dict[Groups, AbsorbedLeverage] = {}

    def notes(self) -> tuple[str, ...]:
        if self.effects.factored:
            return ()
        return (
            "With so many levels, leverage and the wild test allow in full only for the largest "
            "factor. The estimates and the draws absorb them all.",
        )

    def shift(self, params: Array, change: Array) -> Array:
        moved = params + change
        for j in self.constant:  # the fit still passes through the means
            slopes = np.where(np.arange(len(self._means)) == j, 0, self._means)
            moved[..., j] -= change[..., :-1] @ slopes / self._means[j]
        return moved

    @property
    def average_effects(self) -> Array:
        """The mean of `exog - within`, then that of `levels`."""
        return np.append(self._means, np.average(self.levels, weights=self._weights))

    def through_effects(self, slopes: Array) -> Array:
        """Each unit's influence, by way of the effects, on what has these slopes in the rows'."""
        projected = self.effects.project((slopes / self.effects.root)[:, None])
        return self.units.groups.sum(projected, self.residuals)[:, 0]

    @property
    def _weights(self) -> Array:
        return self.effects.root**2

    @cached_property
    def _means(self) -> Array:
        return np.average(self.exog, 0, self._weights)

    def _leverage(self, groups: Groups) -> AbsorbedLeverage:
        if groups not in self._leverages:
            own = AbsorbedLeverage(self.effects, self.basis.q, self.residuals, groups)
            self._leverages[groups] = own
        return self._leverages[groups]

    @cached_property
    def leverages(self) -> list[AbsorbedLeverage]:  # type: ignore[override]
        ways = sorted(self.units.clusters, key=lambda groups: -groups.count)
        return [self._leverage(groups) for groups in ways or [self.units.groups]]

    def lone_directions(self) -> Sequence[Array]:
        return [leverage.lone for leverage in self.leverages if len(leverage.lone)]

    def _jackknife(self, groups: Groups, strata: Groups | None) -> Jackknife:
        own = self.leverages[0]
        return AbsorbedJackknife(self.basis.q, self.residuals, groups, None, strata, own)

    def clustered_rows(self, ways: list[Groups], drawn: int, adjust: bool) -> ClusteredRows:
        plain = super().clustered_rows(ways, drawn, adjust)
        if all(factor.within(way) for factor in self.effects.factors for way in ways):
            return plain  # no weights move such effects, and no cluster's sums see them
        own = self._leverage(ways[drawn])
        return AbsorbedRows(plain.q, plain.residuals, ways, drawn, adjust, own)


class AbsorbedLeastSquares(Absorbing, LeastSquares):
    gap_cause = "the library stopped demeaning too soon (tighten its tolerance)"

    def __init__(
        self,
        params: Array,
        units: Units,
        exog: Array,
        endog: Array,
        factors: Sequence[Groups],
        root: Array | None = None,
    ) -> None:
        """`exog` and `endog` are as the user gave them, and `root` has the roots of the weights."""
        effects = Effects(factors, root)
        both = demeaned(effects, np.column_stack([exog, endog]))
        units = replace(units, absorbed=effects.rank)
        LeastSquares.__init__(self, params[: exog.shape[1]], units, both[:, :-1], both[:, -1], root)
        self.endog = endog
        self.absorb(effects, exog, both[:, :-1], endog - self.residuals / effects.root)

    def solution(self) -> Array:
        return np.append(self._solution, 0.0)

    @cached_property
    def _within(self) -> Within:
        columns = np.column_stack([self.basis.q, self.residuals / self.step])
        return Within(self.effects, columns, self.units.groups)

    @property
    def one_by_one(self) -> bool:  # type: ignore[override]
        return not (self._within.additive or self._within.dense)

    def fit_weights(self, weights: Array) -> Solutions:
        products = self._within.products(weights).T
        solver = Solver(products[:-1, :-1])
        params = self.move(solver.solve(products[-1, :-1]).T * self.step)
        for j in self.constant:
            sums = weights @ self._totals
            params[:, j] += (sums[:, -1] - np.vecdot(sums[:, :-1], params[:, :-1])) / sums[:, j]
        return Solutions(params, lost_directions(solver, self.rank))

    @cached_property
    def _totals(self) -> Array:
        return self.units.groups.sum(np.column_stack([self.exog, self.endog]), self._weights)
