"""What a wild run is to do, whatever the model: its groupings, its weights and its residuals."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from bootstats.core import Groups, Units
from bootstats.resampling.multipliers import EQUALLY_LIKELY, Multipliers, Weights

Along = Literal["most", "fewest", "intersection", "rows"]


@dataclass(frozen=True, eq=False)
class WildPlan:
    ways: list[Groups]  # those of the t statistic, then any subclusters. The finest is last
    drawn: int  # which of them gets the weights
    adjust: bool  # whether they multiply leave-one-out residuals
    multipliers: Multipliers
    factor: float  # these two are the variance rule's
    df: float

    @property
    def two_way(self) -> bool:
        return len(self.multipliers.units.clusters) == 2

    @property
    def subclusters(self) -> bool:
        """Whether the weights go to finer units than any of the t statistic's."""
        return self.drawn >= (3 if self.two_way else 1)

    @property
    def description(self) -> str:
        kind, groups = self.multipliers.kind.title(), self.ways[self.drawn]
        text = f"wild, {kind}, {'leave-one-out' if self.adjust else 'classic'}"
        if self.subclusters:
            noun = "rows" if groups.codes is None else "subclusters"
            return f"{text}, along {groups.count:,} {noun}"
        return text + f", along {groups.count:,} clusters" * self.two_way

    @property
    def notes(self) -> tuple[str, ...]:
        if self.subclusters:
            return ("Errors and intervals allow for the clusters; the draws do not.",)
        note = "Errors and intervals allow for both ways of clustering; the draws do not."
        return (note,) * self.two_way


def groupings(units: Units, along: Along | Groups | None) -> tuple[list[Groups], int]:
    """A plan's `ways` and `drawn`."""
    ways = sorted(units.clusters, key=lambda groups: -groups.count) or [units.groups]
    if len(ways) == 2:
        ways.append(ways[0].crossed(ways[1]))
    if along == "rows":
        along = Groups(units.rows)
    if not isinstance(along, Groups):
        return ways, get_args(Along).index(along or "intersection") if len(ways) > 1 else 0
    for drawn, way in enumerate(ways):
        if along.count == way.count and along.within(way):
            return ways, drawn
    if not units.clusters:
        raise ValueError(
            "along= divides clusters, and this fit has none. To draw one weight for each of "
            "these groups, give them as cluster=."
        )
    if not any(along.within(way) for way in units.clusters):
        spanning = min(_spanning(along, way) for way in units.clusters)
        raise ValueError(
            f"along must be finer than the clusters; got {along.name or 'values'!r}, where "
            f"{spanning:,} of {along.count:,} groups span several clusters. If they are numbered "
            "within clusters, give each combination its own label. For coarser groups, use "
            "cluster=."
        )
    finest = [] if along.within(ways[-1]) else [along.crossed(ways[-1])]
    return [*ways, along, *finest], len(ways)


def _spanning(groups: Groups, way: Groups) -> int:
    return int((np.bincount(groups.crossed(way).pick(groups.row_codes)) > 1).sum())


def multipliers_for(units: Units, count: int, kind: Weights, total: int, seed: int) -> Multipliers:
    """Weights for `count` groups: every pattern once, if there are no more than `total`."""
    count = count if units.whole is None else units.whole.groups.count
    patterns = len(EQUALLY_LIKELY[kind]) ** min(count, 40) if kind in EQUALLY_LIKELY else np.inf
    return Multipliers(units, int(min(total, patterns)), seed, count, kind, patterns <= total)
