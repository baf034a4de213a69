"""Functions of the normal distribution from tables, for passes through many rows.

SciPy's take one number at a time, and would be most of the cost of a probit replicate.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import special

from bootstats.core import Array

REACH = 35  # standard deviations, beyond which a function keeps its last value
KNOTS = 512  # in a standard deviation. Errors are below 1e-10, and 1e-7 of the value out to 8


def density(x: Array) -> Array:
    exponent = np.square(x)
    exponent *= -0.5
    exponent -= 0.9189385332046728  # log(2 pi) / 2
    return np.exp(exponent, out=exponent)


def below(x: Array) -> Array:
    """The distribution function."""
    return _look_up(_below, x)


def mills(x: Array) -> Array:
    """The inverse Mills ratio: the density over the distribution function."""
    return _look_up(_mills, x)


def _below(x: Array) -> list[Array]:
    return [special.ndtr(x), density(x), -x * density(x)]


def _mills(x: Array) -> list[Array]:
    ratio = density(x) / special.ndtr(x)
    slope = -ratio * (ratio + x)
    return [ratio, slope, -slope * (2 * ratio + x) - ratio]


@cache
def _table(derivatives: Callable[[Array], list[Array]], dtype: np.dtype) -> Array:
    """Three terms of the Taylor series at each knot."""
    knots = np.arange(-REACH * KNOTS, REACH * KNOTS + 1) / KNOTS
    table = np.array(derivatives(knots)) / [[1], [KNOTS], [2 * KNOTS**2]]
    table[np.abs(table) < 1e8 * np.finfo(dtype).tiny] = 0  # subnormal numbers are slow
    return table.astype(dtype)


def _look_up(derivatives: Callable[[Array], list[Array]], x: Array) -> Array:
    value, slope, bend = _table(derivatives, x.dtype)
    offset = x.clip(-REACH, REACH)
    offset *= KNOTS
    part = np.rint(offset)
    offset -= part
    part += REACH * KNOTS
    knot = part.astype(np.intp)
    total = bend.take(knot, mode="clip")  # NaN has no knot, but its offset carries it through
    for table in (slope, value):
        total *= offset
        total += table.take(knot, mode="clip", out=part)
    return total
