"""The nulls that a bootstrap test does not reject, when they need not form an interval.

A null is given by t, its distance from the estimate in standard errors. The test is tried on a
grid, and each change of verdict is then found exactly.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import optimize

from bootstats.core import Array
from bootstats.inference.inverted import share_beyond, threshold

# A test that does not reject at the last of these has no limit on that side.
REACHES = np.r_[0.6, np.geomspace(1.2, 30, 16), 50, 100, 300, 1e3, 1e4]
GRID = np.r_[-REACHES[::-1], 0, REACHES]
# The first draws decide a point of the grid if, where 15 of them would be beyond the statistic at
# the very limit, these many are. Each count has a chance of about 1 in 5,000 there.
EXPECTED, SURELY_FEWER, SURELY_MORE = 15, 3, 32

Draws = slice | Array


class Test(ABC):
    total: int  # its draws
    enumerated: bool

    @abstractmethod
    def statistics(self, t: float, draws: Draws) -> tuple[Array, float]:
        """Some draws' statistics, NaN where there is none, and the sample's."""

    def landmarks(self) -> Array:
        """Nulls that a grid should not miss."""
        return np.zeros(0)


@dataclass(frozen=True, eq=False)
class Inversion:
    test: Test
    signs: tuple[int, ...]  # the tails that share alpha: 1 and -1, or 0 for the absolute value
    draws: Array | None = None  # if not each of them once

    def _tails(self, t: float, first: int | None = None) -> list[tuple[Array, float]]:
        draws = slice(first) if self.draws is None else self.draws[:first]
        values, statistic = self.test.statistics(t, draws)
        values = values[~np.isnan(values)]  # as when a two-way variance is negative
        return [
            (sign * values, sign * statistic) if sign else (np.abs(values), abs(statistic))
            for sign in self.signs
        ]

    def pvalue(self, t: float) -> float:
        tails = zip(self._tails(t), self.signs, strict=True)
        shares = [share_beyond(*tail, self.test.enumerated, sign) for tail, sign in tails]
        return min(len(shares) * min(shares), 1)

    def _margin(self, t: float, level: float) -> float:
        """The critical value less the statistic: negative exactly where the test rejects."""
        margins = [1e12]
        for (values, statistic), sign in zip(self._tails(t), self.signs, strict=True):
            count, enumerated = len(values), self.test.enumerated
            if np.isnan(statistic) or share_beyond(values, 1e300, enumerated, sign) >= level:
                continue
            needed = level * count if enumerated else level * (count + 1) - 1
            rank = count - max(int(np.ceil(needed - 1e-9)), 1)
            margins.append(np.partition(values, rank)[rank] - threshold(statistic))
        return float(max(min(margins), -1e12))

    def _likely_verdict(self, t: float, level: float) -> bool | None:
        first = int(EXPECTED / level)
        if self.test.enumerated or 3 * first > self.test.total:
            return None
        tails = self._tails(t, first)
        beyond = min(np.count_nonzero(~(values < threshold(own))) for values, own in tails)
        return None if SURELY_FEWER < beyond < SURELY_MORE else bool(beyond >= SURELY_MORE)

    def pieces(self, alpha: float, tested: float) -> Array:
        """The ends of each piece, rising. The `tested` null is in one if its p-value says so."""
        level = alpha / len(self.signs)
        margin = cache(lambda t: self._margin(t, level))
        grid = np.unique(np.r_[GRID, self.test.landmarks(), tested])
        grid = grid[np.isfinite(grid)]
        likely = [None if t == tested else self._likely_verdict(t, level) for t in grid]
        kept, known = np.array(likely, bool), np.zeros(len(grid), bool)
        doubted = np.array([verdict is None for verdict in likely])
        while True:  # all the draws decide on both sides of every change
            kept[doubted], known = [margin(t) >= 0 for t in grid[doubted]], known | doubted
            changes = np.diff(kept)
            if not (doubted := (np.r_[changes, False] | np.r_[False, changes]) & ~known).any():
                break
        brackets = zip(grid[:-1][changes], grid[1:][changes], strict=True)
        ends = [optimize.brentq(margin, *bracket, xtol=1e-9) for bracket in brackets]
        return np.reshape([-np.inf] * int(kept[0]) + ends + [np.inf] * int(kept[-1]), (-1, 2))


def in_units(pieces: Array, estimate: float, error: float) -> Array:
    """From pieces in t to the nulls themselves."""
    return estimate - error * pieces[::-1, ::-1]


def hull(pieces: Array) -> Array:
    """The least interval that holds them all. NaN for none."""
    return np.array([pieces[0, 0], pieces[-1, 1]]) if len(pieces) else np.full(2, np.nan)


def merged(pieces: Array) -> Array:
    """The same set in pieces that do not overlap."""
    pieces = pieces[pieces[:, 0].argsort()]
    reach = np.maximum.accumulate(pieces[:, 1])
    gaps = pieces[1:, 0] > reach[:-1]
    return np.c_[pieces[np.r_[True, gaps], 0], reach[np.r_[gaps, True]]]
