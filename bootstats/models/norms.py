"""The norms and scales of robust regression, as statsmodels defines them, for b x n residuals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from bootstats.core import Array, blocks

NORMAL_MAD = special.ndtri(0.75)


@dataclass(frozen=True)
class Norm:
    """Any norm, through the methods of statsmodels' `own`. Scales are b x 1."""

    own: Any

    def weights(self, residuals: Array, scales: Array) -> Array:
        return self.own.weights((residuals / scales).ravel()).reshape(residuals.shape)

    def rho(self, residuals: Array, scales: Array) -> Array:
        return self.own.rho((residuals / scales).ravel()).reshape(residuals.shape)


class Huber(Norm):
    """The two usual norms are written out, which takes a fraction of the time."""

    def weights(self, residuals: Array, scales: Array) -> Array:
        sizes, corner = np.abs(residuals), self.own.t * scales
        return np.divide(corner, np.maximum(sizes, corner, out=sizes), out=sizes)

    def rho(self, residuals: Array, scales: Array) -> Array:
        z = residuals / scales
        psi = z.clip(-self.own.t, self.own.t)
        return psi * (z - psi / 2)


class Biweight(Norm):
    def _room(self, residuals: Array, scales: Array) -> Array:
        return (1 - (residuals / (self.own.c * scales)) ** 2).clip(0, 1)

    def weights(self, residuals: Array, scales: Array) -> Array:
        return self._room(residuals, scales) ** 2

    def rho(self, residuals: Array, scales: Array) -> Array:
        room = self._room(residuals, scales)
        return (1 - room * room * room) * (self.own.c**2 / 6)


class Drawn:
    """The rows of b resamples, for medians.

    Each resample lists its rows with repeats, between as many copies of -inf and inf as put its
    middle in the same place as the others'. One partition then finds every median.
    """

    def __init__(self, counts: Array) -> None:
        self.counts, self.totals = counts, counts.sum(axis=1, dtype=np.intp)
        self.middle, width = max(self.totals.max() // 2, 1), counts.shape[1] + 2
        self.rows = np.empty((len(counts), 2 * self.middle + 1), np.min_scalar_type(width))
        below = self.middle - self.totals // 2
        above = self.rows.shape[1] - self.totals - below
        for part in blocks(len(counts), width):
            # Place j holds the number of rows that end by j: np.repeat takes three times as long.
            ends = np.column_stack([counts[part], below[part], above[part]]).cumsum()
            cells = np.bincount(ends)[:-1].cumsum().reshape(-1, self.rows.shape[1])
            self.rows[part] = cells - width * np.arange(len(cells))[:, None]

    def median(self, which: Array, values: Array, of: np.ufunc = np.positive) -> Array:
        """For some resamples, the median of a function `of` their values for the n rows."""
        padded = np.empty((len(values), values.shape[1] + 2))
        of(values, out=padded[:, :-2])
        padded[:, -2:] = -np.inf, np.inf
        starts = np.arange(0, padded.size, padded.shape[1])
        drawn = padded.take(self.rows[which] + starts[:, None], mode="wrap")
        drawn.partition(self.middle, axis=1)
        upper, lower = drawn[:, self.middle], drawn[:, : self.middle].max(axis=1)
        return np.where(self.totals[which] % 2, upper, (lower + upper) / 2)


def mad(drawn: Drawn, which: Array, residuals: Array, df: Array) -> Array:
    """The median absolute residual: RLM centres it at zero."""
    return drawn.median(which, residuals, np.abs) / NORMAL_MAD


def given_scale(scale: float, drawn: Drawn, which: Array, residuals: Array, df: Array) -> Array:
    return np.full(len(which), scale)


def huber_scale(own: Any, drawn: Drawn, which: Array, residuals: Array, df: Array) -> Array:
    """Huber's proposal 2, from the MAD about the median: s^2 = sum min(r^2, d^2 s^2) / (df h).

    h is E min(z^2, d^2) for a normal z. `own` has d, and says when to stop.
    """
    d, counts, squares = own.d, drawn.counts[which].astype(float), residuals**2
    h = special.chdtr(3, d**2) + d**2 * special.chdtrc(1, d**2)
    scales = mad(drawn, which, residuals - drawn.median(which, residuals)[:, None], df)
    moving = np.ones(len(which), bool)
    for _ in range(own.maxiter - 1):
        sums = np.vecdot(counts, np.minimum(squares, (d * scales[:, None]) ** 2))
        before, scales = scales, np.where(moving, np.sqrt(sums / (df * h)), scales)
        if not (moving := np.abs(scales - before) > own.tol).any():
            break
    return scales
