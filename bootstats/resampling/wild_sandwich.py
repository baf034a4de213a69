"""The wild bootstrap's variance rule: CR1, one-way or two-way, in the sample and each replicate."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bootstats.core import Array, Groups, blocks, product
from bootstats.models.linalg.condensed import ClusteredRows
from bootstats.resampling.multipliers import WildErrors
from bootstats.resampling.variance import FROM_DRAWS, STUDENTIZED, IntervalName, Studentizing

SCORES_AT_ONCE = 2**18


def replicate_scores(
    rows: ClusteredRows, way: Groups, columns: Array, residuals: Array
) -> tuple[Callable[[Array, Array], Array], int]:
    """Each group's products of m columns with a replicate's own residuals: b x m x groups.

    It is a function of the multipliers and the steps, which goes through so many cells of each.
    """
    # A cell is a part of one group that has a single multiplier.
    cells = way if way is rows.groups else way.crossed(rows.groups)
    sums, source = cells.sum(columns, residuals).T, cells.pick(rows.groups.row_codes)
    target = Groups(way.count, None if cells is way else cells.pick(way.row_codes))
    fitted, absorbed = rows.fitted_sums(way, columns), rows.absorbed_sums(way, columns, residuals)

    def scores(multipliers: Array, steps: Array) -> Array:
        own = multipliers[:, None] if cells is way else multipliers[:, None, source]
        scores = target.collect(own * sums)
        scores -= fitted(steps)
        if absorbed is not None:
            scores -= absorbed(multipliers)
        return scores

    return scores, cells.count


@dataclass(frozen=True, eq=False, kw_only=True)
class WildSandwich(Studentizing):
    sampler: WildErrors
    intervals: tuple[IntervalName, ...] = ("inverted", "adjusted", *STUDENTIZED, *FROM_DRAWS)

    @cached_property
    def terms(self) -> list[tuple[Groups, float]]:
        """The groupings whose sandwiches are added, each times its factor."""
        model = self.sampler.model
        signs = (1, 1, -1) if len(model.units.clusters) == 2 else (1,)
        ways = zip(self.sampler.rows.ways, signs, strict=False)  # any subclusters come after
        rows = (model.units.rows - 1) / model.df
        return [(way, sign * rows * way.count / (way.count - 1)) for way, sign in ways]

    def sample_covariance(self, directions: Array) -> Array:
        rows = self.sampler.rows
        sums = [(way.sum(rows.q @ directions.T, rows.residuals), c) for way, c in self.terms]
        return np.sum([factor * scores.T @ scores for scores, factor in sums], axis=0)

    def covariances(self, batch: range, params: Array, directions: Array) -> Array:
        return self.refit(self.sampler.rows.errors, directions, batch)[1]

    def refit(self, residuals: Array, directions: Array, batch: range) -> tuple[Array, Array]:
        """Each replicate's move along m directions, and its covariance, from any residuals."""
        rows, multipliers = self.sampler.rows, self.sampler.resampler.draw(batch)
        columns, size = rows.q @ directions.T, len(directions)
        steps = product(multipliers, rows.groups.sum(rows.q, residuals))
        covariances = np.zeros((len(steps), size, size))
        for way, factor in self.terms:
            scores, width = replicate_scores(rows, way, columns, residuals)
            for part in blocks(len(steps), size * width, SCORES_AT_ONCE):
                each = scores(multipliers[part], steps[part])
                covariances[part] += factor * each @ each.mT
        return steps @ directions.T, covariances


@dataclass(frozen=True, eq=False, kw_only=True)
class TwoWaySandwich(WildSandwich):
    """No weights honour two ways at once, so only the formula knows the whole spread."""

    intervals: tuple[IntervalName, ...] = ("inverted", *STUDENTIZED, "normal")

    def require_draws(self, purpose: str, remedy: str) -> None:
        raise ValueError(
            f"{purpose} needs draws that allow for both ways of clustering, and two-way wild "
            f"draws do not. {remedy}"
        )
