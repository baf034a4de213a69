"""The weighted least-squares problem that a generalised linear model is near a fit."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import linalg

from bootstats.core import Array, Groups, Units
from bootstats.models.absorbed_poisson import AbsorbedPoisson
from bootstats.models.base import Model
from bootstats.models.glm import GeneralisedLinear
from bootstats.models.linalg.condensed import ClusteredRows

SingleIndex = GeneralisedLinear | AbsorbedPoisson
STAGES = 12  # attempts, on the way from the estimate to a null


class Working(Model):
    """That problem at the estimate, in the model's own coordinates.

    Where rows are the units, one with a frequency stands in it that many times, since each of its
    observations has an error of its own. `observations` gives the row that each came from.
    """

    def __init__(self, model: SingleIndex) -> None:
        units = model.units
        self.model, self.observations = model, Groups(units.rows)
        if units.copies is not None:
            codes = np.arange(units.rows).repeat(units.copies.astype(int))
            self.observations = Groups(units.rows, codes)
            units = replace(units, rows=len(codes), frequencies=None)
        super().__init__(model.params, units, model.axes, model.null, model.step)
        # A sandwich is scaled by (rows - 1) / df, which must count the observations.
        left = max(units.nobs - self.rank - units.absorbed, 1)
        self.df = left * (units.rows - 1) / (units.nobs - 1)

    def shift(self, params: Array, change: Array) -> Array:
        return self.model.shift(params, change)

    def _shared(self, values: Array, power: float = 1) -> Array:
        """Divide rows x any values, or with the power 1/2 their squares, among the observations."""
        if (copies := self.model.units.copies) is None:
            return values
        return self.observations.spread(values.T / copies**power).T

    def clustered_rows(self, ways: list[Groups], drawn: int, adjust: bool) -> ClusteredRows:
        if self.observations.codes is None:
            return self.model.clustered_rows(ways, drawn, adjust)
        q, residuals = (self._shared(x, 0.5) for x in (self.model.basis.q, self.model.residuals))
        return ClusteredRows(q, residuals, ways, drawn, adjust)

    @cached_property
    def _parts(self) -> tuple[Callable[..., SingleIndex], Array, Array, Array]:
        """How to build the model anew, and its coordinates' columns, linear predictor and prior."""
        model = self.model
        data: dict[str, Any] = {"units": Units(model.units.rows), "endog": model.endog}
        if isinstance(model, GeneralisedLinear):
            build = partial(GeneralisedLinear, family=model.family, prior=model.prior, **data)
            return build, model.columns, model.fitted, model.prior
        linear = model.levels + model.within @ model.params[:-1] + model.offset
        prior = model.effects.root**2 / np.exp(linear)
        absorbed = partial(AbsorbedPoisson, factors=model.effects.factors, prior=prior, **data)
        return absorbed, model.within @ model.axes[:-1], linear, prior

    @cached_property
    def shares(self) -> Array:
        """Each observation's share of the fit's weights."""
        prior = self._parts[-1]
        return self._shared(prior / prior.sum())

    def restricted_influence(self, slopes: Array, distance: Array) -> Array:
        """Each observation's influence on m estimates, at the best fit that has them at a null.

        The estimates have m x r `slopes`, and lie `distance` from the null. NaN without such a fit.
        """
        step, axes, left, stride = np.zeros(self.rank), np.eye(self.rank), 1.0, 1.0
        for _ in range(STAGES):
            # Go as least squares would. If that leaves the family's range, go in shorter stages.
            move = axes @ np.linalg.pinv(slopes @ axes) @ distance
            if (fit := self._best(step - stride * move, linalg.null_space(slopes))) is None:
                stride /= 2
                continue
            step, axes, left = fit.params[: self.rank], fit.axes[: self.rank], left - stride
            if not left:
                return self._shared(fit.basis.q @ (slopes @ axes).T * fit.residuals[:, None])
            stride = min(2 * stride, left)
        return np.full((self.units.rows, len(slopes)), np.nan)

    def _best(self, step: Array, free: Array) -> SingleIndex | None:
        """The best fit that lies along the `free` directions from a step, if one can be found."""
        build, columns, linear, _ = self._parts
        try:
            with np.errstate(all="ignore"):
                if size := free.shape[1]:
                    rest = build(
                        np.zeros(size), exog=columns @ free, offset=linear + columns @ step
                    )
                    step = step + free @ rest.solution()[:size]
                fit = build(step, exog=columns, offset=linear)
        except ValueError:  # some means lie outside the family's range
            return None
        return fit if fit.rank == self.rank else None
