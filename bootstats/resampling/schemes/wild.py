"""The wild bootstrap: residuals times one random weight for each row or cluster."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from bootstats.core import check_flag, check_option, warn
from bootstats.models.base import LinearInErrors
from bootstats.resampling.multipliers import EQUALLY_LIKELY, Multipliers, Weights, WildErrors
from bootstats.resampling.schemes.base import Parts, Scheme
from bootstats.resampling.wild_sandwich import TwoWaySandwich, WildSandwich

Along = Literal["most", "fewest", "intersection"]

FEWEST_FOR_RADEMACHER = 12  # clusters; fewer have too few patterns of signs
FEWEST_TO_LEAVE_OUT = 4  # clusters; with three, 95% intervals covered 88% of the time


def usual_weights(clusters: int) -> Weights:
    return "webb" if clusters < FEWEST_FOR_RADEMACHER else "rademacher"


@dataclass(frozen=True)
class Wild(Scheme):
    """The wild bootstrap, by row or by cluster, for least squares.

    Parameters
    ----------
    weights : {"rademacher", "webb", "mammen", "normal"}, optional
        By default Rademacher, or Webb below 12 clusters. Where there are no more patterns of
        Rademacher or Webb weights than `n_resamples`, each is used once.
    adjust : bool, optional
        Use each unit's residuals from a fit without it (MacKinnon, Nielsen and Webb 2023).
        False is the classic form of boottest. By default True, but False with three clusters or
        fewer, where those residuals reject too often.
    along : {"intersection", "most", "fewest"}
        With two-way clusters, what gets the weights: their intersections, as in boottest, or the
        variable with the most or the fewest clusters.

    Examples
    --------
    >>> boot = fit.bootstrap(Wild(weights="rademacher", adjust=False), rng=1)
    """

    weights: Weights | None = None
    adjust: bool | None = None
    along: Along = "intersection"

    name = "wild"
    changes = "outcomes"
    honours = ("independent", "heteroskedastic", "clustered", "two-way", "correlated")
    needs = LinearInErrors

    def __post_init__(self) -> None:
        if self.weights is not None:
            check_option("weights", self.weights, get_args(Weights))
        if self.adjust is not None:
            check_flag("adjust", self.adjust)
        check_option("along", self.along, get_args(Along))

    def start(self, model: LinearInErrors, total: int, seed: int) -> Parts:
        units, ways, drawn = model.units, [model.units.groups], 0
        if two_way := len(units.clusters) == 2:
            most, fewest = sorted(units.clusters, key=lambda groups: -groups.count)
            ways, drawn = [most, fewest, most.crossed(fewest)], get_args(Along).index(self.along)
        count = ways[drawn].count
        adjust = count >= FEWEST_TO_LEAVE_OUT if self.adjust is None else self.adjust
        if adjust and count < FEWEST_TO_LEAVE_OUT:
            warn(
                f"With only {count} {units.noun}s, tests from leave-one-out residuals can reject "
                "too often. The default here is Wild(adjust=False)."
            )
        kind = self.weights or usual_weights(count)
        count = count if units.whole is None else units.whole.groups.count
        patterns = len(EQUALLY_LIKELY[kind]) ** min(count, 40) if kind in EQUALLY_LIKELY else np.inf
        multipliers = Multipliers(
            units, int(min(total, patterns)), seed, count, kind, patterns <= total
        )

        description = f"wild, {kind.title()}, {'leave-one-out' if adjust else 'classic'}"
        description += f", along {count:,} clusters" * two_way
        notes = ("Errors and intervals allow for both ways of clustering; the draws do not.",)
        sample = model.clustered_rows(ways, drawn, adjust)
        sampler = WildErrors(model, multipliers, description, notes * two_way, sample=sample)
        size, df = units.size(model.rank)
        rule: dict[str, Any] = {"factor": 1 if adjust else np.sqrt(size / df), "df": df}
        if two_way:
            return sampler, TwoWaySandwich(sampler=sampler, **rule)
        return sampler, WildSandwich(sampler=sampler, leave_out=sampler.leave_out, **rule)
