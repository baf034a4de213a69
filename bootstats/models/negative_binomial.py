"""Negative binomial counts whose dispersion, alpha, is estimated and is the last parameter."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from bootstats.core import Array, Units
from bootstats.models.indices import Hessians, MultiIndex, Terms
from bootstats.models.linalg.basis import Basis
from bootstats.models.prediction import GammaPoisson

SUMMED = 10  # terms of a sum over a count, after which Euler and Maclaurin give ten digits
MOST_SUMS = 2**18  # for distinct counts and replicates, that are kept through a pass


class NegativeBinomial(MultiIndex):
    """The variance is `mean + alpha * mean**power`.

    A resample with no overdispersion has its maximum at alpha = 0, which is the Poisson fit.
    Newton's method finds it because the second index goes on below zero, as a slack variable.
    """

    has_range = True

    def __init__(
        self,
        params: Array,
        units: Units,
        exog: Array,
        endog: Array,
        power: int,
        offset: Array | float = 0.0,
        separated: bool = False,
    ) -> None:
        self.exog, self.endog, self.power = exog, endog, power
        self.safe_in_single = bool(endog.max() <= 1e3)
        self.predictor: GammaPoisson = GammaPoisson(exog.shape[1], power)
        basis, ones = Basis.of(exog), np.ones(len(exog))
        columns = [(slice(basis.rank), basis.q), (slice(basis.rank, None), ones[:, None])]
        fitted = np.array([exog @ params[:-1] + offset, params[-1] * ones])
        super().__init__(params, units, basis, 1, columns, fitted, separated)

    def at_start(self) -> "NegativeBinomial":
        params = np.append(0 * self.params[:-1], 1)
        offset = np.log(self.endog.mean() or 1)
        return NegativeBinomial(params, self.units, self.exog, self.endog, self.power, offset)

    def reference_hessians(self) -> Hessians:
        # The observed curvature in alpha can vanish at the boundary. This rough one cannot.
        mean, alpha = np.exp(self.fitted[:1]), self.params[-1]
        excess = mean * self.predictor.dispersion(mean)
        return {
            (0, 0): mean / (1 + alpha * excess),
            (1, 1): (excess / (1 + alpha * excess)) ** 2 / 2,
        }

    @cached_property
    def _distinct(self) -> tuple[Array, Array]:
        return np.unique(self.endog, return_inverse=True)

    def terms_at(self, raw: Array) -> Terms:
        # With power 2, the sums depend on the row only through its count.
        counts = self._distinct[0]
        if self.power != 2 or len(counts) * len(raw) > MOST_SUMS:
            return self.terms
        alpha = np.maximum(self.params[-1] + raw[:, -1:], 0)
        return partial(self.terms, sums=_sums(counts, alpha, True).astype(raw.dtype))

    def terms(
        self, indices: Array, rows: slice, curvature: bool, sums: Array | None = None
    ) -> tuple[Sequence[Array], Hessians]:
        # With s the spread and m the mean, a count y has the log-likelihood
        #   sum_{j < y} log(1 + s j) + y log(m) - (y + 1 / s) log(1 + s m).
        # These are its derivatives in log(m) and s, then by the chain rule in log(m) and alpha.
        count, mean = self.endog[rows].astype(indices.dtype), np.exp(indices[0])
        alpha = indices[1, :, :1]
        factor, slack = self.predictor.dispersion(mean), np.minimum(alpha, 0)
        spread = (alpha - slack) * factor
        if sums is not None:
            sums = sums[: 1 + curvature].take(self._distinct[1][rows], axis=-1, mode="clip")
        elif self.power == 2:
            distinct, which = np.unique(count, return_inverse=True)
            sums = _sums(distinct, spread, curvature).take(which, axis=-1)
        else:
            sums = _sums(count, spread, curvature)
        damped, rest, rest_slope = _log_remainder(spread * mean, curvature)
        by_mean = count - mean
        by_mean *= damped
        rest *= mean
        rest += by_mean
        rest *= mean
        by_spread = np.subtract(sums[0], rest, out=rest)
        hessians = {}
        if curvature:
            shrunk = mean * damped
            means, cross = (1 + spread * by_mean) * shrunk, by_mean * shrunk
            spreads = sums[1] - mean * (cross - mean * mean * rest_slope)
            if self.power == 1:
                means += spread * (spread * spreads - 2 * cross - by_spread)
                cross = factor * (cross + by_spread - spread * spreads)
                spreads *= factor**2
            hessians = {(0, 0): means, (0, 1): cross, (1, 1): spreads}
        if self.power == 1:  # the spread falls as the log mean rises
            by_mean -= spread * by_spread
            by_spread *= factor
        if (poisson := alpha[:, 0] <= 0).any():
            stiffness = (mean * factor)[poisson] ** 2 / 2
            by_spread[poisson] -= slack[poisson] * stiffness
            if curvature:
                cross[poisson], spreads[poisson] = 0, stiffness
        return [by_mean, by_spread], hessians

    def move(self, steps: Array, params: Array | None = None) -> Array:
        moved = (self.params if params is None else params) + steps @ self.axes.T
        moved[..., -1] = np.maximum(moved[..., -1], 0)
        return moved

    def shift(self, params: Array, change: Array) -> Array:
        """To first order this adds the change, but on the log scale alpha stays positive."""
        shifted, alpha = params + change, np.maximum(params[..., -1], 1e-300)
        shifted[..., -1] = params[..., -1] * np.exp(np.minimum(change[..., -1] / alpha, 300))
        return shifted

    @cached_property
    def _solution(self) -> Array:
        return self.solution()

    def gap(self) -> float:
        # At the boundary, the score is not zero.
        return float(np.linalg.norm(self.steps_to(self._solution)))

    def notes(self) -> tuple[str, ...]:
        if self.params[-1] > 2 * np.linalg.norm(self.axes[-1]):
            return ()
        return (
            "alpha is at or near its boundary of zero, where the model is Poisson. Its interval, "
            "and predicted values from parametric draws, are rough.",
        )

    def why_no_draws(self) -> str | None:
        if self._solution[-1] > 0:
            return None
        return "alpha is at its boundary of zero, where the model is Poisson and alpha has no log"


def _log_remainder(t: Array, curvature: bool) -> tuple[Array, Array, Array]:
    """1 / (1 + t), (t - log(1 + t)) / t^2 and, for the curvature, the derivative of that.

    They keep their digits down to t = 0.
    """
    small, safe = t < 0.01, t.clip(0.01, np.inf)
    damped, value = 1 / (1 + t), np.log1p(safe)
    np.subtract(safe, value, out=value)
    value /= safe
    value /= safe
    slope = (damped - 2 * value) / safe if curvature else safe
    if small.any():
        t = t[small]
        value[small] = 1 / 2 - t * (1 / 3 - t * (1 / 4 - t * (1 / 5 - t * (1 / 6 - t / 7))))
        slope[small] = -1 / 3 + t * (1 / 2 - t * (3 / 5 - t * 2 / 3))
    return damped, value, slope


def _sums(count: Array, spread: Array, curvature: bool) -> Array:
    """The sums over j < count of j / (1 + spread * j) and, for the curvature, of its square.

    Digamma functions give them too, but lose every digit as the spread goes to zero.
    """

    def primitive(x: Array, spread: Array) -> Array:
        u, rest, rest_slope = _log_remainder(spread * x, curvature)
        small = (spread * u) ** 2
        first = x * (x * rest - u / 2) + u**2 * (1 / 12 - small * (1 / 120 - small / 252))
        if not curvature:
            return first[None]
        return np.array([first, -x * (x**2 * rest_slope + u**2 * (x / 2 - u / 6))])

    def one_by_one(values: Array, spread: Array) -> Array:
        sums = np.zeros((1 + curvature, len(spread), values.shape[1]), spread.dtype)
        for j in values:
            term = j / (1 + spread * j)
            sums[0] += term
            if curvature:
                sums[1] += np.square(term, out=term)
        return sums

    early = np.arange(SUMMED, dtype=count.dtype)[:, None]
    long = (count > SUMMED) | (count % 1 != 0)
    sums = one_by_one((early * (long | (early < count)))[1:], spread)
    if long.any():
        # Shifting the argument up is the digamma function's recurrence, so fractions are right too.
        count, spread = count[long], spread if spread.shape[1] == 1 else spread[:, long]
        start = np.full(1, SUMMED, count.dtype)
        tail = primitive(count + start, spread) - primitive(start, spread)
        sums[..., long] += tail - one_by_one(count + early, spread)
    return sums
