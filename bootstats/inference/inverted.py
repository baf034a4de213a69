"""The wild bootstrap-t test with the null imposed, and the nulls that it does not reject."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Self

import numpy as np
from scipy import optimize

from bootstats.core import Array, product
from bootstats.inference.intervals import Interval, Side
from bootstats.quantities import Quantity
from bootstats.resampling import Run
from bootstats.resampling.multipliers import WORTH_A_THREAD
from bootstats.resampling.null_imposed import NullImposed
from bootstats.resampling.wild_sandwich import WildSandwich

TIE = 1e-9  # statistics this close are equal, so that rounding never decides a test
FARTHEST = 1e5  # standard errors; a test that rejects nothing this far out has no limit
TERMS_AT_ONCE = 2**22  # entries of the tests' tables, or of their products with a batch
WORTH_CONVERTING = 2**20  # multipliers that are made floats once, for all the tests
SIGNS = {"two-sided": 0, "greater": 1, "less": -1}


def threshold(statistic: float) -> float:
    """The least value that ties with a statistic."""
    return statistic - TIE * max(abs(statistic), 1)


def share_beyond(statistics: Array, statistic: float, enumerated: bool, sign: int = 0) -> float:
    """The p-value. Ties and undefined statistics count against rejecting."""
    beyond = np.count_nonzero(~(statistics < threshold(statistic)))
    return _pvalue(int(beyond), len(statistics), enumerated, sign)


def _pvalue(beyond: int, count: int, enumerated: bool, sign: int) -> float:
    if enumerated:  # the sample itself is one pattern, and its mirror image another
        return max(beyond, 1 if sign else 2) / max(count, 2)
    return (beyond + 1) / (count + 1)


def replayed_terms(run: Run, rule: WildSandwich, tests: list[NullImposed]) -> Array:
    """The five terms of each test in each draw: tests x 5 x draws."""
    resampler, ends = rule.sampler.resampler, np.cumsum([test.table.shape[1] for test in tests])
    table = tests[0].table if len(tests) == 1 else np.hstack([test.table for test in tests])

    def terms(batch: range) -> Array:
        multipliers = resampler.draw(batch)
        if multipliers.size <= WORTH_CONVERTING:
            multipliers = multipliers.astype(float)
        squares = multipliers[:1] ** 2 if resampler.kind == "rademacher" else multipliers**2
        products = np.split(product(multipliers, table).T, ends[:-1])
        each = zip(tests, products, strict=True)
        return np.array([test.terms(own, multipliers, squares) for test, own in each])

    def in_turn(task: range) -> Array:
        batches = (each for each in run.batches if each.start in task)
        return np.concatenate([terms(batch) for batch in batches], -1)

    small = len(tests) * run.total * resampler.width <= WORTH_A_THREAD
    return np.concatenate(run.engine.map(in_turn, [range(run.total)] if small else run.batches), -1)


def at_null(terms: Array, t: float, sign: int) -> tuple[Array, float]:
    """The draws' statistics and the sample's, larger the more extreme. Sign 0 is two-sided."""
    change, variance = np.array([[1, t, 0, 0, 0], [0, 0, 1, 2 * t, t * t]]) @ terms
    if not variance.min() >= 0:  # a two-way variance can be negative, and such draws drop out
        kept = variance >= -1e-12 * variance.max()
        change, variance = change[kept], np.abs(variance[kept])
    change /= np.sqrt(variance, out=variance)
    return (sign * change, sign * t) if sign else (np.abs(change, out=change), abs(t))


@dataclass(frozen=True, eq=False)
class Inverted(Interval):
    """The test at every null, from five terms a draw.

    At a null whose t statistic is t, a draw's statistic is `(a + b t) / sqrt(c + 2 d t + e t^2)`.
    `samples` holds a to e, M x 5 x draws, so a new null needs no new draws.
    """

    imposes_null = True

    error: Array
    enumerated: bool
    null: Array

    @classmethod
    def of(cls, quantity: Quantity, rows: Array, rule: WildSandwich) -> "Inverted":
        """Replay a wild run for some rows of a linear quantity."""
        run, resampler = quantity.run, rule.sampler.resampler
        samples, errors = np.empty((len(rows), 5, run.total)), np.empty(len(rows))
        tests: list[NullImposed] = []
        for end, direction in enumerate(quantity.slopes[rows], 1):
            tests.append(NullImposed.of(rule, direction))
            columns = sum(test.table.shape[1] for test in (*tests, tests[-1]))  # with one more
            if end == len(rows) or columns * max(resampler.width, resampler.block) > TERMS_AT_ONCE:
                errors[end - len(tests) : end] = [test.error for test in tests]
                samples[end - len(tests) : end] = replayed_terms(run, rule, tests)
                tests = []
        return cls(
            quantity.estimate[rows], samples, errors, resampler.enumerated, np.zeros(len(rows))
        )

    def testing(self, null: Array) -> Self:
        return replace(self, null=null)

    def pvalues(self, null: Array, side: Side) -> Array:
        sign, pvalues = SIGNS[side], np.full(len(null), np.nan)
        for row in np.flatnonzero((self.error > 0) & ~np.isnan(null)).tolist():
            t = (self.estimate[row] - null[row]) / self.error[row]
            pvalues[row] = share_beyond(*self._statistics(row, t, sign), self.enumerated, sign)
        return pvalues

    def limits(self, alpha: float, side: Side) -> Array:
        sign, limits = SIGNS[side], np.full((len(self.estimate), 2), np.nan)
        for row in np.flatnonzero(self.error > 0).tolist():
            margin = cache(partial(self._margin, row, sign=sign, alpha=alpha))
            for column, way in enumerate((1, -1)):
                reach = np.inf if sign == -way else self._reach(row, way, margin)
                limits[row, column] = self.estimate[row] - way * reach * self.error[row]
        return limits

    def draws_needed(self, alpha: float, side: Side) -> float:
        return 0 if self.enumerated else 1 / alpha

    def _statistics(self, row: int, t: float, sign: int) -> tuple[Array, float]:
        return at_null(self.samples[row], t, sign)

    def _margin(self, row: int, t: float, sign: int, alpha: float) -> float:
        """The critical value less the statistic: negative exactly where the test rejects."""
        statistics, statistic = self._statistics(row, t, sign)
        count = len(statistics)
        if _pvalue(0, count, self.enumerated, sign) >= alpha:
            return 1e12
        needed = alpha * count if self.enumerated else alpha * (count + 1) - 1
        rank = count - max(int(np.ceil(needed - 1e-9)), 1)
        statistics.partition(rank)
        return float(np.fmin(statistics[rank], 1e12)) - threshold(statistic)

    def _reach(self, row: int, way: int, margin_at: Callable[[float], float]) -> float:
        """How many standard errors from the estimate the test starts to reject."""

        def margin(reach: float) -> float:
            return margin_at(way * reach)

        start = margin(0.0)

        def unchanged(reach: float) -> bool:
            return (margin(reach) >= 0) == (start >= 0)

        near, far = 0.0, 1.1 * float(np.copysign(np.clip(abs(start), 0.1, 10), start))
        # With few clusters the p-value need not fall steadily, so there may be several crossings.
        # Take one that leaves the null being tested on the side that its p-value says.
        tested = float(way * (self.estimate[row] - self.null[row]) / self.error[row])
        if tested / far > 0 and unchanged(tested):
            near, far = tested, max(far, 1.1 * tested, key=abs)
        while unchanged(far):
            near, far = far, 1.5 * far
            if abs(far) > FARTHEST:
                return far * np.inf
        if 0 < tested / far < 1 and not unchanged(tested):
            near, far = near * (near / tested < 1), tested
        return optimize.brentq(margin, near, far, xtol=1e-9)
