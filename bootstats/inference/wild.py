"""Inference under the wild method, whose tests impose the null."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import linalg

from bootstats.core import Array, listing
from bootstats.inference import influence, joint, wald
from bootstats.inference.inference import Inference
from bootstats.inference.intervals import Interval, Normal
from bootstats.inference.inverted import Inverted, share_beyond
from bootstats.inference.score import REMEDY, UNDEFINED, InvertedScore
from bootstats.inference.transformed import Transformed
from bootstats.quantities import Linear, Quantity
from bootstats.resampling import IntervalName
from bootstats.resampling.null_imposed import restricted_residuals
from bootstats.resampling.wild_sandwich import WildSandwich
from bootstats.resampling.wild_scores import ScoreTest

AT_THE_ESTIMATE = 1e-6  # standard errors, within which a score is rounding


class WildInference(Inference):
    def __init__(self, quantity: Quantity, rule: WildSandwich) -> None:
        super().__init__(quantity)
        self.rule, self.by_scores = rule, ScoreTest.applies(rule)

    @cached_property
    def _invertible(self) -> Array:
        """The rows that can have the inverted interval: functions of one linear quantity."""
        linear = isinstance(self.quantity, Linear)
        if linear or self.quantity.refits:
            return np.full(self.quantity.size, linear)
        return self._indexed.holds

    def offered(self) -> tuple[IntervalName, ...]:
        return tuple(m for m in super().offered() if m != "inverted" or self._invertible.any())

    def _kinds(self, method: IntervalName) -> dict[str, Array]:
        if method != "inverted":
            return super()._kinds(method)
        others = self._varying[~self._invertible[self._varying]]
        kinds = super()._kinds(self.rule.intervals[1]) if len(others) else {}
        kinds = {kind: np.intersect1d(rows, others) for kind, rows in kinds.items()}
        return {method: np.setdiff1d(self._varying, others), **kinds}

    def title(self, method: IntervalName, names: Sequence[str]) -> str:
        title, others = super().title(method, names), self._varying
        if method == "inverted" and len(others := others[~self._invertible[others]]):
            return f"{title} ({self.rule.intervals[1]} for {listing(np.array(names)[others], 3)})"
        return title

    def _interval(self, method: str, rows: Array) -> Interval:
        if method != "inverted":
            return super()._interval(method, rows)
        kind = InvertedScore if self.by_scores else Inverted
        if isinstance(self.quantity, Linear):
            return kind.of(self.quantity, rows, self.rule)
        inner = kind.of(self._indexed.index, rows, self.rule)
        curves = self._indexed.curves[rows]
        return Transformed(self.estimate[rows], self.draws[rows], inner, curves, inner.estimate)

    def test_errors(self, null: Array) -> Array:
        """What divides linear quantities' distances from a null to give the test's statistic."""
        errors, rows = influence.sample_errors(self.quantity), self._varying
        if self.by_scores:
            rows = rows[np.abs(self.estimate - null)[rows] > AT_THE_ESTIMATE * errors[rows]]
            statistics = InvertedScore.of(self.quantity, rows, self.rule).statistics(null[rows])
            errors[rows] = (self.estimate - null)[rows] / statistics
        return errors

    def joint_test(self, distance: Array) -> tuple[float, float]:
        if not isinstance(self.quantity, Linear) and self.method(None) == "adjusted":
            return super().joint_test(distance)
        rule, slopes = self.rule, self.quantity.slopes
        if self.by_scores:
            wald.wald_statistic(distance, rule.sample_covariance(slopes))  # refuses redundant ones
            if (score := ScoreTest.of(rule, slopes, distance)) is None:
                raise ValueError(f"{UNDEFINED} {REMEDY}")
            rule, slopes, distance = score, np.eye(len(slopes)), score.totals
        rows = rule.sampler.rows
        statistic = wald.wald_statistic(distance, rule.sample_covariance(slopes))
        directions, triangle = np.linalg.qr(slopes.T)
        base, lines = restricted_residuals(rows, rows.q @ directions)
        residuals = base + lines @ linalg.solve_triangular(triangle, distance, trans="T")

        def statistics(batch: range) -> Array:
            return joint.quadratic(*rule.refit(residuals, directions.T, batch))

        draws = self._counted(np.concatenate(self.run.engine.map(statistics, self.run.batches)))
        return statistic, share_beyond(draws, statistic, self.run.resampler.enumerated)

    def _counted(self, statistics: Array) -> Array:
        return statistics


class TwoWayInference(WildInference):
    """The draws miss some of the spread, so errors come from the two-way sandwich."""

    def _errors(self) -> Array:
        return influence.sample_errors(self.quantity)

    def negative_variance(self) -> Array:
        return np.isnan(self.errors) & ~self.judged.lone & ~np.isnan(self.estimate)

    def _covariance(self) -> Array:
        return self.rule.sample_covariance(self.quantity.slopes)

    def _interval(self, method: str, rows: Array) -> Interval:
        if method == "normal":
            return Normal(self.estimate[rows], self.draws[rows], self.errors[rows])
        return super()._interval(method, rows)

    def _counted(self, statistics: Array) -> Array:
        return statistics[~np.isnan(statistics)]  # an indefinite covariance drops its draw
