"""The classic score bootstrap test, and the nulls that it does not reject."""

from dataclasses import dataclass, replace

import numpy as np

from bootstats.core import Array, warn
from bootstats.inference import influence
from bootstats.inference.intervals import Side
from bootstats.inference.inverted import Inverted, at_null, replayed_terms
from bootstats.quantities import Quantity
from bootstats.resampling import Run
from bootstats.resampling.null_imposed import NullImposed
from bootstats.resampling.wild_sandwich import WildSandwich
from bootstats.resampling.wild_scores import ScoreTest

UNDEFINED = (
    "The classic score test is undefined at this null: no fit obeys it, or its variance is not "
    "positive there."
)
REMEDY = "Use Wild(adjust=True)."


@dataclass(frozen=True, eq=False)
class InvertedScore(Inverted):
    """Each null takes a fit of its own and a replay, so `samples` only numbers the draws."""

    run: Run
    rule: WildSandwich
    slopes: Array

    @classmethod
    def of(cls, quantity: Quantity, rows: Array, rule: WildSandwich) -> "InvertedScore":
        run, errors = quantity.run, influence.sample_errors(quantity)[rows]
        numbers = np.broadcast_to(np.arange(run.total), (len(rows), run.total))
        basics = (quantity.estimate[rows], numbers, errors, run.resampler.enumerated)
        return cls(*basics, np.zeros(len(rows)), run, rule, quantity.slopes[rows])

    def _test(self, row: int, t: float) -> tuple[NullImposed | None, float]:
        """The test of the null t standard errors below the estimate, and its statistic."""
        score = ScoreTest.of(self.rule, self.slopes[[row]], t * self.error[[row]])
        if score is None:
            return None, np.nan
        test = NullImposed.of(score, np.ones(1))
        return test, score.totals[0] / test.error

    def statistics(self, null: Array) -> Array:
        distances = (self.estimate - null) / self.error
        return np.array([self._test(row, t)[1] for row, t in enumerate(distances)])

    def pvalues(self, null: Array, side: Side) -> Array:
        pvalues = super().pvalues(null, side)
        if len(rows := np.flatnonzero(pvalues == 1)):
            some = replace(
                self, estimate=self.estimate[rows], error=self.error[rows], slopes=self.slopes[rows]
            )
            if np.isnan(some.statistics(null[rows])).any():
                warn(f"{UNDEFINED} So it rejects nothing, and the p-value is 1. {REMEDY}")
        return pvalues

    def _statistics(self, row: int, t: float, sign: int) -> tuple[Array, float]:
        test, statistic = self._test(row, t)
        if test is None or np.isnan(statistic):  # which counts against rejecting
            return np.full(self.samples.shape[1], np.inf), 0.0
        terms = replayed_terms(self.run, self.rule, [test])[0]
        return at_null(terms[:, self.samples[row]], statistic, sign)
