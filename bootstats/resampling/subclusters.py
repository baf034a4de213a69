"""The subcluster bootstrap's variance rule: weights for finer units than the t statistic's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bootstats.core import Array, Groups
from bootstats.models.base import LinearInErrors
from bootstats.models.linalg.leverage import FULL
from bootstats.resampling.wild_sandwich import TwoWaySandwich


@dataclass(frozen=True, eq=False, kw_only=True)
class SubclusterSandwich(TwoWaySandwich):
    """As with two ways, only the formula knows the clusters' spread."""

    by_unit: bool = False  # the other clusters stand in for one that is alone

    def require_draws(self, purpose: str, remedy: str) -> None:
        raise ValueError(
            f"{purpose} needs draws that allow for the clusters, and draws along rows or "
            "subclusters do not. Leave out along=."
        )

    def levels(self, way: Groups) -> tuple[Array, Array]:
        """The step from adding 1 to each cluster's outcomes, and the length of that change."""
        model = self.sampler.model.as_a(LinearInErrors)
        root = np.ones(model.units.rows) if model.root is None else model.root
        return way.sum(model.basis.q, root), np.sqrt(np.bincount(way.row_codes, root**2))

    @cached_property
    def untestable(self) -> list[Array]:
        """Directions whose noise no other cluster shows: one subcluster's, and fixed effects."""
        model, found = self.sampler.model.as_a(LinearInErrors), [self.sampler.rows.leverage.lone]
        for way in model.units.clusters:
            if way.count <= model.rank:
                sums, lengths = self.levels(way)
                dummies = sums / lengths[:, None]
                if (np.vecdot(dummies, dummies) > FULL).all():
                    found.append(dummies)
        return [directions for directions in found if len(directions)]
