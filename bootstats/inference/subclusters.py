"""Inference under the subcluster bootstrap, which only t statistics carry over to the clusters.

If one cluster alone is treated, the sandwich misses that cluster's noise, and sees the others'.
It does so in each replicate too. So the t statistic can be tested where the clusters are alike,
though its denominator is no standard error (MacKinnon and Webb 2018).
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from bootstats.core import Array, Groups, Purpose
from bootstats.inference.judging import LONE_SHARE, Judged, judge, rests_on
from bootstats.inference.wild import TwoWayInference
from bootstats.models.base import Regression, covariance_root
from bootstats.models.linalg.leverage import FULL
from bootstats.resampling.subclusters import SubclusterSandwich


class SubclusterInference(TwoWayInference):
    rule: SubclusterSandwich

    @cached_property
    def judged(self) -> Judged:
        judged, slopes = judge(self.quantity), self.quantity.slopes
        with np.errstate(all="ignore"):
            lone = rests_on(self.quantity, self.rule.untestable) | self._unmatched()
        for directions in self._lone_directions:  # with nothing else, the sandwich is zero
            lone |= np.square(slopes @ directions.T).sum(axis=1) > FULL * np.vecdot(slopes, slopes)
        return replace(judged, lone=judged.lone | (lone & ~np.isnan(judged.estimate)))

    def _unmatched(self) -> Array:
        """The rows that take one cluster's level without setting it against the others'.

        The sandwich then sees nothing of how clusters' levels vary.
        """
        model, slopes = self.run.model.as_a(Regression), self.quantity.slopes
        slopes = slopes / np.linalg.norm(slopes, axis=1, keepdims=True)
        ways = sorted(model.units.clusters, key=lambda groups: -groups.count)
        leverages: list[Any] = model.leverages if self._lone_directions else []
        unmatched = np.zeros(len(slopes), bool)
        for way, own in zip(ways, leverages, strict=False):
            alone = Groups(way.count, own.owners).sum(np.square(own.lone @ slopes.T)).T > LONE_SHARE
            sums, lengths = self.rule.levels(way)
            weights = slopes @ sums.T  # of each cluster's level in each quantity
            level = np.abs(weights) * (alone & (np.square(weights / lengths) > LONE_SHARE))
            unmatched |= np.abs((weights * ~alone).sum(axis=1)) < level.max(axis=1) / 2
        return unmatched

    @cached_property
    def _lone_directions(self) -> list[Array]:
        return list(self.run.model.lone_directions())

    @cached_property
    def borrowing(self) -> Array:
        """The rows that rest on one cluster, and have a test but no standard error."""
        with np.errstate(all="ignore"):
            return rests_on(self.quantity, self._lone_directions) & (self._sandwich > 0)

    @cached_property
    def _sandwich(self) -> Array:
        return np.where(self.judged.lone | np.isnan(self.estimate), np.nan, super()._errors())

    def _errors(self) -> Array:
        return np.where(self.borrowing, np.nan, self._sandwich)

    def negative_variance(self) -> Array:
        return super().negative_variance() & ~self.borrowing

    @cached_property
    def _varying(self) -> Array:
        return np.flatnonzero(self._sandwich > 0)

    @cached_property
    def joint_draws(self) -> Array:
        """Normal draws with the sandwich's correlations. Where it has none, they are independent,
        which can only widen a two-sided band."""
        rng, rank = self.run.stream(Purpose.REDRAWS), self.run.model.rank
        root = covariance_root(self.rule.sample_covariance(np.eye(rank)))
        normal = rng.standard_normal((rank + self.borrowing.sum(), self.run.total))
        draws = np.nan_to_num(self.quantity.slopes) @ root @ normal[:rank]
        draws[self.borrowing] = normal[rank:]
        return draws
