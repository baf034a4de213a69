"""The wild bootstrap: residuals times one random weight for each row or cluster."""

from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np

from bootstats.core import check_flag, check_option, warn
from bootstats.models.base import LinearInErrors, Model, Scored
from bootstats.models.instruments import Instrumented
from bootstats.models.of_rows import OfRows
from bootstats.models.working import SingleIndex, Working
from bootstats.resampling.multipliers import Weights, WildErrors
from bootstats.resampling.schemes.base import Parts, Scheme
from bootstats.resampling.subclusters import SubclusterSandwich
from bootstats.resampling.wild_instruments import Tails, start_stages
from bootstats.resampling.wild_plan import WildPlan, groupings, multipliers_for
from bootstats.resampling.wild_sandwich import TwoWaySandwich, WildSandwich
from bootstats.resampling.wild_scores import from_scores

FEWEST_FOR_RADEMACHER = 12  # clusters; fewer have too few patterns of signs
FEWEST_TO_LEAVE_OUT = 4  # clusters; with three, 95% intervals covered 88% of the time
NEEDS_ONE_INDEX = (
    "needs least squares, or a likelihood with one linear predictor and no other parameter "
    "(Logit, Probit, Poisson or GLM)"
)


def usual_weights(clusters: int) -> Weights:
    return "webb" if clusters < FEWEST_FOR_RADEMACHER else "rademacher"


@dataclass(frozen=True)
class Wild(Scheme):
    """The wild bootstrap, by row or by cluster, for linear, IV and generalised linear models.

    Parameters
    ----------
    weights : {"rademacher", "webb", "mammen", "normal"}, optional
        By default Rademacher, or Webb below 12 clusters. Where there are no more patterns of
        Rademacher or Webb weights than `n_resamples`, each is used once.
    adjust : bool, optional
        Use each unit's residuals from a fit without it (MacKinnon, Nielsen and Webb 2023).
        False is the classic form of boottest, which for a likelihood is a score test. By default
        True, but False with three clusters or fewer, where those residuals reject too often.
        With instruments the residuals are always classic, and False also gives boottest's form of
        `anderson_rubin`.
    along : str, array or Series, optional
        What gets the weights, while the t statistic keeps the fit's clusters. By default those
        clusters or, with two ways, their "intersection", as in boottest. Name one of the two
        variables, or the one with the "most" or the "fewest" clusters. "rows", or a column that
        divides the clusters, gives the subcluster bootstrap (MacKinnon and Webb 2018), which can
        test a single treated cluster. For a column called one of these four words, give its values.
    tails : {"symmetric", "equal"}
        Whether a two-sided test compares absolute t statistics, or doubles the smaller one-sided
        p-value. Equal tails are for fits with instruments, whose t is skewed.

    Examples
    --------
    >>> boot = fit.bootstrap(Wild(weights="rademacher", adjust=False), rng=1)
    >>> by_row = fit.bootstrap(Wild(along="rows"), rng=1)
    """

    weights: Weights | None = None
    adjust: bool | None = None
    along: Any = None
    tails: Tails = "symmetric"

    name = "wild"
    changes = "outcomes"
    honours = ("independent", "heteroskedastic", "clustered", "two-way", "correlated")
    needs = Scored

    def __post_init__(self) -> None:
        if self.weights is not None:
            check_option("weights", self.weights, get_args(Weights))
        if self.adjust is not None:
            check_flag("adjust", self.adjust)
        check_option("tails", self.tails, get_args(Tails))

    def plan(self, model: Model, total: int, seed: int) -> WildPlan:
        """The choices that do not depend on the kind of model."""
        units = model.units
        ways, drawn = groupings(units, self.along)
        count = ways[drawn].count
        adjust = count >= FEWEST_TO_LEAVE_OUT if self.adjust is None else self.adjust
        if adjust and count < FEWEST_TO_LEAVE_OUT:
            warn(
                f"With only {count} {units.noun}s, tests from leave-one-out residuals can reject "
                "too often. The default here is Wild(adjust=False)."
            )
        weights = multipliers_for(units, count, self.weights or usual_weights(count), total, seed)
        size, df = units.size(model.rank)
        return WildPlan(ways, drawn, adjust, weights, 1 if adjust else np.sqrt(size / df), df)

    def objection(self, model: Model) -> str | None:
        if not isinstance(model, LinearInErrors | SingleIndex | Instrumented | OfRows):
            return NEEDS_ONE_INDEX
        return super().objection(model)

    def start(
        self, model: LinearInErrors | SingleIndex | Instrumented, total: int, seed: int
    ) -> Parts:
        if isinstance(model, Instrumented):
            if self.adjust:
                raise ValueError(
                    "With instruments, the wild method has no leave-one-out form; got "
                    "adjust=True. Leave out adjust=."
                )
            plan = replace(self, adjust=False).plan(model, total, seed)
            _refuse_subclusters(plan)
            return start_stages(model, plan, self.tails)
        if self.tails == "equal":
            raise ValueError(
                "tails='equal' needs a fit with instruments. Leave it out, or double the smaller "
                "of the two one-sided p-values."
            )
        working = Working(model) if isinstance(model, SingleIndex) else model
        plan = self.plan(working, total, seed)
        parts = _least_squares(working, plan)
        if not isinstance(model, LinearInErrors):
            _refuse_subclusters(plan)
        return from_scores(*parts) if isinstance(working, Working) else parts


def _refuse_subclusters(plan: WildPlan) -> None:
    if plan.subclusters:
        raise ValueError(
            "Weights for rows or subclusters need a least-squares fit without instruments. "
            "Leave out along=, or name one of the fit's cluster variables."
        )


def _least_squares(model: LinearInErrors | Working, plan: WildPlan) -> Parts:
    sample = model.clustered_rows(plan.ways, plan.drawn, plan.adjust)
    sampler = WildErrors(model, plan.multipliers, plan.description, plan.notes, sample=sample)
    rule: dict[str, Any] = {"sampler": sampler, "factor": plan.factor, "df": plan.df}
    if plan.subclusters:
        return sampler, SubclusterSandwich(**rule)
    if plan.two_way:
        return sampler, TwoWaySandwich(**rule)
    return sampler, WildSandwich(leave_out=sampler.leave_out, **rule)
