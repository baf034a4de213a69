"""Average causal mediation effects (Imai, Keele and Tingley 2010), with no simulated noise.

Y(t, s) is the outcome under treatment t, with the mediator as it would be under treatment s.
`Paths` holds its four averages over the rows, of which every effect is a contrast.
"""

from collections.abc import Hashable, Iterator, Sequence
from copy import copy
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from bootstats.adapters.description import FullDescription
from bootstats.adapters.design.products import downstream
from bootstats.core import CACHE_CELLS, Array, Groups, blocks
from bootstats.models.absorbed import Absorbing
from bootstats.models.prediction import HazardRatio
from bootstats.models.stack import Stack
from bootstats.quantities.base import NUDGE, Quantity
from bootstats.quantities.simulation.averages import perturbed
from bootstats.quantities.simulation.outcome import DesignRows, Outcome
from bootstats.quantities.simulation.population import Population
from bootstats.quantities.simulation.request import Request
from bootstats.quantities.simulation.scenarios import read_grid
from bootstats.quantities.source import Source
from bootstats.resampling import Points, Run

# From Y(0, 0), Y(0, 1), Y(1, 0) and Y(1, 1). Each effect is the mean of its two versions.
EFFECTS = {
    "indirect": [-0.5, 0.5, -0.5, 0.5],
    "direct": [-0.5, -0.5, 0.5, 0.5],
    "total": [-1.0, 0.0, 0.0, 1.0],
}
Form = Literal["binary", "mean", "shifted", "scaled"]
Pair = tuple[FullDescription, Run]


class Arms:
    """One fit's design, on its own rows, under each combination of some variables' values."""

    def __init__(self, pair: Pair, paths: "Paths", grid: dict[Hashable, Sequence[Any]]) -> None:
        (fitted, run), joint = pair, paths.run
        fitted.require_settable(*grid)
        self.predictor, population = fitted.model.predictor, Population.of(fitted, Request())
        if self.predictor.categories is not None:
            raise ValueError(
                f"Mediation needs models of one expected value; got {fitted.kind}, which has "
                "categories. Recode its outcome as binary, or as a number."
            )
        if self.predictor.equations is not None or isinstance(self.predictor, HazardRatio):
            raise ValueError(
                f"Mediation needs an expected value with one linear predictor; got {fitted.kind}. "
                "Use a linear or generalised linear model."
            )
        self.weights, rows = population.weights, np.arange(len(population.data))
        self.columns = joint.model.as_a(Stack).columns[joint.fits.index(run.fits[0])]
        scenarios = read_grid(grid, Source((pair,)), run.total, weighted=False)
        self.model, following = fitted.model, downstream(fitted.products, list(grid))
        outcome = Outcome(fitted, run, following=following, sees_effects=paths.uses_rows)
        self.observed = outcome.rows(population.data)
        self.designs = [
            outcome.rows(scenarios.onto(population.data, rows, np.full(len(rows), i)))
            for i in range(len(scenarios))
        ]

    def shifted(self, change: float) -> "Arms":
        """With this added to every row's linear predictor."""
        moved = copy(self)
        moved.observed, *moved.designs = (d.shifted(change) for d in (self.observed, *self.designs))
        return moved

    def linear(self, design: DesignRows, params: Array) -> Array:
        linear = self.predictor.coefficients(params[:, self.columns])[0] @ design.exog.T
        return self.predictor.with_offset(linear, design.offset, params[:, self.columns])

    def mean(self, linear: Array, params: Array) -> Array:
        return self.predictor.mean(linear[None], params[:, self.columns])[0]


class Paths(Quantity):
    def __init__(
        self, run: Run, pairs: Sequence[Pair], names: Sequence[Hashable], values: Sequence[Any]
    ) -> None:
        """`pairs` are the mediator's fit and the outcome's, and `names` are treatment, mediator."""
        super().__init__(run, 4)
        self.uses_rows = run.resamples_rows or run.sampler.perturbs_rows
        (treatment, mediator), (first, _), (second, _) = names, *pairs
        self.seen = _mediator(first, second, mediator)
        self.ends = ends = np.array([self.seen.min(), self.seen.max()])
        binary = first.model.predictor.is_binomial and np.isin(self.seen, (0, 1)).all()
        points = list(ends if binary else [*ends, ends @ [0.618, 0.382]])
        if not binary and mediator in second.design.levels:
            raise ValueError(_not_linear(mediator))
        self.before = Arms(pairs[0], self, {treatment: values})
        self.after = Arms(pairs[1], self, {mediator: points, treatment: values})
        self.form = "binary" if binary else self._form(first, mediator)
        units = second.model.units
        codes = units.groups.row_codes
        self.unit = codes if units.places is None else units.places[codes]  # of each row

    def _form(self, first: FullDescription, mediator: Hashable) -> Form:
        """How a row's mediator is carried to the other treatment."""
        low, high, between = (
            np.array([each.terms() for each in self.after.designs[i : i + 2]]) for i in (0, 2, 4)
        )
        slack = 1e-9 * np.maximum(np.abs(low), np.abs(high))
        if not (np.abs(0.618 * low + 0.382 * high - between) <= slack).all():
            raise ValueError(_not_linear(mediator))
        if self.after.predictor.identity_link:
            return "mean"
        family = getattr(getattr(first.model.predictor, "family", None), "name", "Gaussian")
        if family == "Gaussian" and first.model.predictor.identity_link:
            return "shifted"
        if family == "Gamma":
            return "scaled"
        raise ValueError(
            "With a non-linear outcome model, the mediator's must be linear, gamma or binary; got "
            f"{first.kind}. Fit the mediator or the outcome by least squares."
        )

    def _of_rows(self, params: Array, rows: slice, *arms: Arms) -> Iterator[Array]:
        """Each of the four expected outcomes, for b sets of parameters: b x rows."""
        (before, after), (low, high) = arms or (self.before, self.after), self.ends

        def expected(design: DesignRows) -> Array:
            return before.mean(before.linear(design[rows], params), params)

        mediators = [expected(design) for design in before.designs]
        if self.form in ("shifted", "scaled"):  # each row keeps its own error
            remove, restore = (
                (np.subtract, np.add) if self.form == "shifted" else (np.divide, np.multiply)
            )
            errors = remove(self.seen[rows], expected(before.observed))
            mediators = [restore(each, errors) for each in mediators]
        shares = [(each - low) / (high - low) for each in mediators]
        for t in (0, 1):
            start, end = (after.linear(after.designs[t + i][rows], params) for i in (0, 2))
            if self.form == "binary":
                start, end = after.mean(start, params), after.mean(end, params)
            end -= start
            for share in shares:
                value = share * end
                value += start
                yield value if self.form == "binary" else after.mean(value, params)

    def _averages(self, chunk: Points) -> Array:
        drawn, sums = self.run.unit_weights(chunk), np.zeros((5, len(chunk)))
        for rows in blocks(len(self.unit), len(chunk), CACHE_CELLS // 2):
            weights = self.after.weights[None, rows]
            weights = weights if drawn is None else weights * drawn[:, self.unit[rows]]
            sums[:4] += [np.vecdot(each, weights) for each in self._of_rows(chunk.params, rows)]
            sums[4] += weights.sum(axis=1)
        return sums[:4] / sums[4]

    def evaluate(self, points: Points) -> Array:
        if points.left_out is not None:
            return self.estimate[:, None] + NUDGE * self._without[:, points.left_out]
        values = self.run.map(self._averages, points)
        if self.run.sampler.perturbs_rows and points.replicates is not None:
            values += self.run.map(partial(perturbed, self.run, -self._without.T), points)
        elif points.replicates is not None and self._through_effects.any():
            values += self.run.map(partial(perturbed, self.run, self._through_effects.T), points)
        return values

    @cached_property
    def _without(self) -> Array:
        """How the averages change as each unit leaves them, the fits held: 4 x units."""
        units, weights = self.run.model.units, self.after.weights
        values = np.vstack(list(self._of_rows(self.run.model.params[None], slice(None))))
        leaving = Groups(units.groups.count, self.unit)
        own = weights if units.copies is None else weights / units.copies
        sums = leaving.collect((self.estimate[:, None] - values) * own)
        return sums / (weights.sum() - leaving.collect(own)) - self._through_effects

    @cached_property
    def _through_effects(self) -> Array:
        """How far each unit moves the averages through absorbed effects, to first order."""
        both, params = (self.before, self.after), self.run.model.params[None]
        moves, weights = np.zeros((4, self.run.model.units.groups.count)), self.after.weights
        for arms in both if self.uses_rows else ():
            if isinstance(model := arms.model, Absorbing):
                step = NUDGE * model.step / model.effects.root.mean()
                ways = ([a.shifted(s) if a is arms else a for a in both] for s in (step, -step))
                above, below = (np.vstack([*self._of_rows(params, slice(None), *w)]) for w in ways)
                slopes = (above - below) / (2 * step) * weights / weights.sum()
                moves += model.units.in_whole(np.array([*map(model.through_effects, slopes)]))
        return moves


def _mediator(first: FullDescription, second: FullDescription, name: Hashable) -> Array:
    second.design.variable(name)
    column, outcome = second.design.data[name], np.asarray(first.estimator.endog)
    if len(column) != len(outcome):
        raise ValueError(
            f"Both models must use the same rows; got {len(outcome):,} and {len(column):,}. Drop "
            "the rows that either lacks, and fit both again."
        )
    seen = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(float)
    if outcome.ndim > 1 or not np.allclose(seen, outcome, 1e-6, 0):
        raise ValueError(
            f"The first model's outcome must be the mediator {name!r} itself, as a number, on the "
            f"same rows; got {first.outcome}. Put the mediator's model first, and make any "
            "transformation a column of the data."
        )
    return seen


def _not_linear(mediator: Hashable) -> str:
    return (
        f"A mediator that is not binary must enter the outcome model linearly, alone or in "
        f"products; {mediator!r} does not. Make the transformed mediator a column of the data, "
        "and model that."
    )
