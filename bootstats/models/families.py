"""The derivatives and random outcomes of generalised linear models."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from bootstats.core import Array
from bootstats.models import normal

LINK_BOUNDS = {"identity": [(-1, 0.0), (1, 1.0)], "log": [(1, 0.0)], "logc": [(1, 0.0)]}


class Family:
    """Any statsmodels family and link, by Fisher scoring."""

    safe_in_single = False  # whether `terms` keeps its digits in single precision

    def __init__(self, family: Any) -> None:
        self.family = family
        self.name = type(family).__name__
        self.link = type(family.link).__name__.lower()
        ranges = {"Gaussian": (-np.inf, np.inf), "Binomial": (0, 1)}
        self.lowest, self.highest = ranges.get(self.name, (0, np.inf))
        with np.errstate(all="ignore"):  # a mean reaches its bound only as the predictor runs off
            ends = family.link.inverse(np.array([-3.0, 0.0, 3.0]))
        reaches_zero = self.lowest == 0 and self.name not in ("Gamma", "InverseGaussian")
        self.can_separate = bool(reaches_zero and ((ends > 0) & (ends < self.highest)).all())
        # Where a finite predictor takes the mean to an end of its range: -1 below or 1 above, and
        # that predictor. A maximum can lie there.
        limits = LINK_BOUNDS.get(self.link, []) if reaches_zero else []
        self.bounds = [(sign, bound) for sign, bound in limits if sign < 0 or self.highest == 1]

    def mean(self, linear: Array) -> Array:
        """Expected values, NaN where the link leaves the family's range. May overwrite `linear`."""
        mean = self.family.link.inverse(linear)
        return np.where((mean >= self.lowest) & (mean <= self.highest), mean, np.nan)

    def terms(self, linear: Array, endog: Array, curvature: bool) -> tuple[Array, Any]:
        """The log-likelihood's slope in the linear predictor and, if asked, minus its curvature."""
        slope = self.family.link.inverse_deriv(linear)
        mean = self.mean(linear)
        ratio = slope / self.family.variance(mean)
        return (endog - mean) * ratio, slope * ratio

    def observed_curvature(self, linear: Array, endog: Array) -> Array:
        """Minus the log-likelihood's second derivative, which `terms` gives only on average."""
        link, variance = self.family.link, self.family.variance
        mean, slope = link.inverse(linear), link.inverse_deriv(linear)
        spread = variance(mean)
        # (m'^2 + (y - m) (m'^2 V' / V - m'')) / V
        hessian = slope**2 * variance.deriv(mean) / spread - link.inverse_deriv2(linear)
        return (slope**2 + (endog - mean) * hessian) / spread

    def outcomes(
        self, mean: Array, scale: float, extras: Mapping[str, Array], rng: np.random.Generator
    ) -> Array:
        """Draw from the family, whose variance is `scale` times that of its variance function."""
        spread = scale / extras.get("var_weights", np.ones(1))
        if self.name == "Binomial":
            trials = np.rint(extras.get("trials", 1)).astype(int)
            return rng.binomial(trials, mean) / trials
        if self.name == "Gaussian":
            return rng.normal(mean, np.sqrt(spread))
        if self.name == "Gamma":
            return rng.gamma(1 / spread, mean * spread)
        if self.name == "InverseGaussian":
            return rng.wald(mean, 1 / spread)
        if self.name == "Tweedie":  # a Poisson number of gamma amounts
            power = self.family.var_power
            count = rng.poisson(mean ** (2 - power) / (spread * (2 - power)))
            shape = count * (2 - power) / (power - 1)
            return rng.gamma(shape, spread * (power - 1) * mean ** (power - 1))
        if self.name == "NegativeBinomial":
            mean = rng.gamma(1 / self.family.alpha, mean * self.family.alpha)
        return rng.poisson(mean / spread) * spread

    def why_no_outcomes(self, counts: Array, scale: float) -> str | None:
        """Why the fit describes no distribution, given its outcomes as counts."""
        if self.name in ("Binomial", "Poisson", "NegativeBinomial"):
            if scale != 1:
                return f"a {self.name} distribution cannot have the fit's scale, {scale:.3g}"
            if not np.allclose(counts, np.rint(counts)):
                return f"the outcome is fractional, which a {self.name} distribution is not"
        elif self.name == "Tweedie" and not 1 < self.family.var_power < 2:
            return "Tweedie outcomes need a var_power between 1 and 2"
        elif self.name not in ("Gaussian", "Gamma", "InverseGaussian", "Tweedie"):
            return f"the family {self.name} is not one of statsmodels' own"
        return None


class Logit(Family):
    safe_in_single = True

    def mean(self, linear: Array) -> Array:
        # Several times quicker than scipy's expit, which is not vectorised.
        np.exp(np.negative(linear, out=linear), out=linear)
        linear += 1
        return np.divide(1, linear, out=linear)

    def terms(self, linear: Array, endog: Array, curvature: bool) -> tuple[Array, Any]:
        mean = self.mean(linear)
        variance = None
        if curvature:
            variance = 1 - mean
            variance *= mean
        return np.subtract(endog, mean, out=mean), variance


class Probit(Family):
    safe_in_single = True

    def mean(self, linear: Array) -> Array:
        return special.ndtr(linear, out=linear)

    def terms(self, linear: Array, endog: Array, curvature: bool) -> tuple[Array, Any]:
        # The observed information, which is positive here, halves the passes of Fisher scoring.
        def of_outcome(sign: Array | int) -> tuple[Array, Any]:
            toward = linear * sign
            ratio, information = normal.mills(toward), None
            if curvature:
                information = toward.clip(-normal.REACH, normal.REACH, out=toward)
                information += ratio
                information *= ratio
            return np.multiply(ratio, sign, out=ratio), information

        if ((endog == 0) | (endog == 1)).all():
            return of_outcome(2 * endog - 1)
        (up, one), (down, zero) = of_outcome(1), of_outcome(-1)
        information = endog * one + (1 - endog) * zero if curvature else None
        return endog * up + (1 - endog) * down, information


class Poisson(Family):
    safe_in_single = True

    def mean(self, linear: Array) -> Array:
        return np.exp(linear, out=linear)

    def terms(self, linear: Array, endog: Array, curvature: bool) -> tuple[Array, Any]:
        mean = self.mean(linear)
        return endog - mean, mean


QUICK = {("Binomial", "logit"): Logit, ("Binomial", "probit"): Probit, ("Poisson", "log"): Poisson}


def family_of(family: Any) -> Family:
    general = Family(family)
    return QUICK.get((general.name, general.link), Family)(family)
