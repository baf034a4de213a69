"""Duan's (1983) smearing estimate: the mean of an outcome that was fitted in logs."""

from collections.abc import Callable

import numpy as np

from bootstats.adapters.description import FullDescription
from bootstats.core import Array, Purpose, blocks
from bootstats.models.base import LinearInErrors
from bootstats.resampling import Points, Run


class Smearing:
    """For an exponential, averaging over the residuals is a shift of the linear predictor."""

    def __init__(
        self, fitted: FullDescription, run: Run, transform: Callable[[Array], Array] | None
    ) -> None:
        model = run.model
        if not isinstance(model, LinearInErrors) or model.root is not None or model.effects:
            raise ValueError(
                f"smear=True needs errors with one distribution, from OLS with no absorbed "
                f"effects; got a {fitted.kind} fit. Model the mean itself, for instance by a GLM "
                "with a log link."
            )
        self.rate = _rate(transform)
        self.model, self.exog = model, fitted.design.exog
        self.centre = self.exog.mean(axis=0)
        residuals = model.residuals - model.residuals.mean()
        factors = np.exp(self.rate * model.residuals)
        self.estimate = np.log(factors.mean()) / self.rate
        # Where rows stay fixed, the shift varies to first order: partly with the mean error,
        # which a replicate's coefficients show, and partly on its own.
        influence = (factors / factors.mean() - 1) / self.rate - residuals
        sums = model.units.groups.sum(np.column_stack([influence, residuals])) / len(influence)
        self.slope = np.linalg.lstsq(sums[:, 1:], sums[:, 0])[0][0]
        spread = np.linalg.norm(sums[:, 0] - self.slope * sums[:, 1])
        self.noise = spread * run.stream(Purpose.SMEARING).standard_normal(run.total)

    def shift(self, chunk: Points, weights: Array | None) -> Array:
        model = self.model
        change = chunk.params - model.params
        if weights is None:
            noise = 0 if chunk.replicates is None else self.noise[chunk.replicates]
            return self.estimate + self.slope * (change @ self.centre) + noise
        total, count = np.zeros((2, len(chunk)))
        for rows in blocks(len(self.exog), len(chunk)):
            drawn = model.units.groups.spread(weights, rows)
            residuals = model.residuals[rows] - change @ self.exog[rows].T
            total += (np.exp(self.rate * residuals) * drawn).sum(axis=1)
            count += drawn.sum(axis=1)
        return np.log(total / count) / self.rate


def _rate(transform: Callable[[Array], Array] | None) -> float:
    """The r of a transform `a + b * exp(r * x)`."""
    if transform is not None:
        with np.errstate(all="ignore"):
            rises = np.diff(transform(np.arange(-2.0, 4.0)))
            rates = np.log(rises[1:] / rises[:-1])
        if np.allclose(rates, rates[0]) and abs(rates[0]) > 1e-6:
            return float(rates[2])
    raise ValueError(
        "smear=True needs a transform that undoes a logarithm, such as transform=np.exp, np.exp2, "
        f"np.expm1 or lambda y: 10**y; got {transform!r}."
    )
