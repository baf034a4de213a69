"""The wild bootstrap of a generalised linear model, which perturbs scores and makes no outcomes.

A replicate is one Newton step from the fit under the perturbed scores (Kline and Santos 2012). That
is the wild bootstrap of the model's working least-squares problem.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bootstats.core import Array, Groups
from bootstats.models.base import Scored, Solutions
from bootstats.models.linalg.condensed import ClusteredRows
from bootstats.models.working import Working
from bootstats.resampling.multipliers import Multipliers, WildErrors
from bootstats.resampling.sampler import Resample, Sampler
from bootstats.resampling.variance import VarianceRule
from bootstats.resampling.wild_sandwich import WildSandwich

NO_OUTCOMES = (
    "needs resampled data, but for this model method='wild' perturbs the scores and makes no new "
    "outcomes. Use method='case' with at most one cluster variable, or apply() on the coefficients."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class SummedMultipliers(Multipliers):
    """For each row with a frequency, the sum of its observations' multipliers."""

    observations: Groups

    def draw(self, batch: range) -> Array:
        return self.observations.collect(super().draw(batch).astype(float))


@dataclass(frozen=True, eq=False, kw_only=True)
class WildScores(Sampler[Scored, Multipliers]):
    errors: WildErrors  # of the working problem

    @property
    def perturbs_rows(self) -> bool:
        return self.errors.perturbs_rows

    def batch_size(self) -> int:
        return self.errors.batch_size()

    def replicate(self, batch: range) -> Solutions:
        return self.errors.replicate(batch)

    def resamples(self, batch: range) -> Iterator[Resample]:
        raise ValueError(f"resamples() {NO_OUTCOMES}")


def from_scores(errors: Sampler, rule: VarianceRule) -> tuple[Sampler, VarianceRule]:
    """A model's sampler and variance rule, from those of its working problem."""
    assert isinstance(errors, WildErrors)
    working, resampler = errors.model.as_a(Working), errors.resampler
    model, description = working.model, errors.description.replace("wild", "wild scores", 1)
    if working.observations.codes is not None:
        resampler = SummedMultipliers(
            **vars(replace(resampler, units=model.units)), observations=working.observations
        )
        rule = replace(rule, leave_out=model.leave_out)
    return WildScores(model, resampler, description, errors.notes, errors=errors), rule


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoreTest(WildSandwich):
    """The classic score test of m restrictions, at the best fit that obeys them, as in boottest.

    With u each group's influence there, w its share of the rows and T = sum(u), the statistic is
    T over the root of sum((u - w T)^2), and a draw has v u in place of u. So it is the classic wild
    test that the influences have the mean zero: a regression of u / sqrt(w) on sqrt(w).
    """

    totals: Array
    signs: list[float]  # of the ways' sandwiches, which take no small-sample factors

    @staticmethod
    def applies(rule: WildSandwich) -> bool:
        return isinstance(rule.sampler.model, Working) and not rule.sampler.sample.adjust

    @classmethod
    def of(cls, rule: WildSandwich, slopes: Array, distance: Array) -> "ScoreTest | None":
        """For estimates with m x r slopes, at a distance from a null. None if no fit obeys it."""
        working, sample, size = rule.sampler.model.as_a(Working), rule.sampler.sample, len(slopes)
        influence = working.restricted_influence(slopes, distance)
        if not np.isfinite(influence).all():
            return None
        totals, root = influence.sum(axis=0), np.sqrt(working.shares)[:, None]
        residuals = influence / np.where(root > 0, root, 1) - root * totals
        ways = sample.ways
        if size > 1:  # a row has a line for each restriction
            ways = [Groups(way.count, way.row_codes.repeat(size)) for way in ways]
        q = np.kron(root, np.eye(size))
        sampler = replace(
            rule.sampler, sample=ClusteredRows(q, residuals.ravel(), ways, sample.drawn, False)
        )
        signs = [np.sign(factor) for _, factor in rule.terms]
        return cls(sampler=sampler, factor=1, df=rule.df, totals=totals, signs=signs)

    @cached_property
    def terms(self) -> list[tuple[Groups, float]]:
        return list(zip(self.sampler.rows.ways, self.signs, strict=False))
