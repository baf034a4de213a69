"""The wild method's sampler and variance rule for a fit with instruments."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from bootstats.core import Array, Groups
from bootstats.models.base import FEWEST_IN_BATCH, Solutions
from bootstats.models.instruments import Instrumented
from bootstats.resampling.efficient import Efficient, Equations
from bootstats.resampling.multipliers import Multipliers
from bootstats.resampling.sampler import Resample, Sampler
from bootstats.resampling.wild_plan import WildPlan
from bootstats.resampling.wild_sandwich import TwoWaySandwich, WildSandwich

Tails = Literal["symmetric", "equal"]
NO_ROWS = (
    "With instruments, the wild method redraws the endogenous regressors too, so its "
    "resamples are no rows of the data. Use method='case'."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class WildStages(Sampler[Instrumented, Multipliers]):
    """Its replicates impose no null. Tests make their own, from the same weights."""

    equations: Equations

    @cached_property
    def _unrestricted(self) -> Efficient:
        return Efficient(self.equations, np.zeros((0, self.model.rank)))

    @property
    def perturbs_rows(self) -> bool:
        return self.model.units.dependence != "two-way"

    def batch_size(self) -> int:
        return max(self.resampler.block, FEWEST_IN_BATCH)

    def replicate(self, batch: range) -> Solutions:
        sums = self._unrestricted.sums(self.resampler.draw(batch))
        return Solutions(self.model.move(self._unrestricted.fit(sums).steps.T))

    def resamples(self, batch: range) -> Iterator[Resample]:
        raise ValueError(NO_ROWS)


@dataclass(frozen=True, eq=False, kw_only=True)
class StagesSandwich(WildSandwich):
    """It has no small-sample factor, as in boottest. No test depends on one."""

    sampler: WildStages  # type: ignore[assignment]
    tails: Tails

    @cached_property
    def terms(self) -> list[tuple[Groups, float]]:
        return self.sampler.equations.terms

    def sample_covariance(self, directions: Array) -> Array:
        return self.sampler.equations.covariance(directions)

    def covariances(self, batch: range, params: Array, directions: Array) -> Array:
        efficient = Efficient(self.sampler.equations, directions)
        multipliers = self.sampler.resampler.draw(batch)
        return efficient.covariances(efficient.fit(efficient.sums(multipliers)), multipliers)


@dataclass(frozen=True, eq=False, kw_only=True)
class TwoWayStagesSandwich(TwoWaySandwich, StagesSandwich):
    pass


def start_stages(
    model: Instrumented, plan: WildPlan, tails: Tails
) -> tuple[WildStages, StagesSandwich]:
    method = plan.description.replace("classic", "restricted efficient")
    equations = Equations.of(model, plan.ways, plan.drawn)
    sampler = WildStages(model, plan.multipliers, method, plan.notes, equations=equations)
    rule: dict[str, Any] = {
        "sampler": sampler,
        "factor": plan.factor,
        "df": plan.df,
        "tails": tails,
    }
    if plan.two_way:
        return sampler, TwoWayStagesSandwich(**rule)
    return sampler, StagesSandwich(leave_out=model.leave_out, **rule)
