"""The distributions of an ordered model's error."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from bootstats.core import Array
from bootstats.models import normal

# A row's slopes in its lower edge and its gap, and minus its second derivatives: edge, both, gap.
EdgeTerms = tuple[list[Array], list[Array]]


class Latent:
    """The distribution of an ordered model's error: any from scipy.stats."""

    def __init__(self, distribution: Any) -> None:
        self.distribution = distribution

    def below(self, x: Array) -> Array:
        return self.distribution.cdf(x)

    def between(self, lower: Array, upper: Array) -> Array:
        """Far to the right, a difference of two probabilities near one would lose its digits."""
        left = self.distribution.cdf(upper) - self.distribution.cdf(lower)
        return np.where(lower > 0, self.distribution.sf(lower) - self.distribution.sf(upper), left)

    def density(self, x: Array) -> Array:
        return self.distribution.pdf(x)

    def density_slope(self, x: Array, density: Array) -> Array:
        return (self.density(x + 1e-4) - self.density(x - 1e-4)) / 2e-4

    def chance(self, lower: Array, upper: Array) -> Array:
        """`between`, to the digits that a likelihood's derivatives need."""
        return self.between(lower, upper)

    def terms(self, lower: Array, gap: Array, bounded: Array, curvature: bool) -> EdgeTerms:
        """The derivatives of the log chance between b x n edges, `lower` and `lower + gap`.

        Where `bounded` (2 x 1 x n) is zero, an edge is infinite instead.
        """
        upper, far = lower + gap, np.where(bounded, 0, np.array(np.inf, lower.dtype))
        chance = self.chance(lower - far[0], upper + far[1])
        chance[chance <= 0] = np.nan
        at_lower, at_upper = self.density(lower), self.density(upper)
        below, above = bounded / chance
        by_gap = at_upper * above
        by_edge = by_gap - at_lower * below
        if not curvature:
            return [by_edge, by_gap], []
        above *= self.density_slope(upper, at_upper)
        below *= self.density_slope(lower, at_lower)
        hessians = [by_edge**2 - above + below, by_edge * by_gap - above, by_gap**2 - above]
        return [by_edge, by_gap], hessians


class Symmetric(Latent):
    def between(self, lower: Array, upper: Array) -> Array:
        return _reflected(self.below, lower, upper)


class Normal(Symmetric):
    def below(self, x: Array) -> Array:
        return special.ndtr(x)

    def density(self, x: Array) -> Array:
        return normal.density(x)

    def chance(self, lower: Array, upper: Array) -> Array:
        return _reflected(normal.below, lower, upper)

    def density_slope(self, x: Array, density: Array) -> Array:
        return -x * density


class Logistic(Symmetric):
    def below(self, x: Array) -> Array:
        return 1 / (1 + np.exp(-x))

    def density(self, x: Array) -> Array:
        return 0.5 / (1 + np.cosh(x))

    def terms(self, lower: Array, gap: Array, bounded: Array, curvature: bool) -> EdgeTerms:
        # The chance is a product: (1 - F(lower)) F(upper) (1 - exp(-gap)).
        under, over, both = np.negative(lower), lower + gap, bounded[0] * bounded[1]
        for tail, counts in zip((under, over), bounded, strict=True):
            np.exp(tail, out=tail)
            tail += 1
            np.divide(counts, tail, out=tail)
        tie = gap + (1 - both)
        if not tie.min() > 0:
            under[tie <= 0] = np.nan
        np.divide(both, np.expm1(tie, out=tie), out=tie)
        hessians = []
        if curvature:
            density = (1 - over) * over
            hessians = [(1 - under) * under + density, density, (1 + tie) * tie + density]
        return [np.subtract(over, under, out=under), np.add(over, tie, out=tie)], hessians


def _reflected(below: Callable[[Array], Array], lower: Array, upper: Array) -> Array:
    """The chance between two points of a symmetric distribution, taken in its left tail."""
    side = 1 - 2 * (lower > 0).astype(lower.dtype)
    return side * (below(side * upper) - below(side * lower))
