"""A scheme is what the user chooses. It says where it is valid, and starts its own parts."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal

from bootstats.core import Dependence
from bootstats.models.base import Countable, LinearInErrors, Model, Regression, Scored
from bootstats.models.of_rows import OfRows
from bootstats.resampling.sampler import Sampler
from bootstats.resampling.variance import VarianceRule

Parts = tuple[Sampler, VarianceRule]

CAPABILITIES: dict[type[Model], str] = {
    Regression: "a model that bootstats can refit",
    Scored: "a model that takes fractional weights",
    LinearInErrors: "a least-squares fit (OLS, WLS or GLS)",
    Countable: "whole binomial or Poisson counts, with a scale of 1 and no other weights",
}
DEPENDENCE = {
    "heteroskedastic": "the unequal variances that the fit's robust covariance allows for",
    "clustered": "the clusters",
    "two-way": "the two-way clusters",
    "serial": "the serial dependence that the fit's HAC covariance allows for",
    "correlated": "the correlations in the fit's sigma",
    "other": "the dependence that the fit's covariance allows for",
}


class Scheme(ABC):
    name: ClassVar[str]
    changes: ClassVar[Literal["counts", "weights", "outcomes", "trials", "coefficients"]]
    needs: ClassVar[type[Model]]
    honours: ClassVar[tuple[Dependence, ...]]
    takes_strata: ClassVar[bool] = False
    takes_functions: ClassVar[bool] = False  # of the data, in place of a model
    by_unit: ClassVar[bool] = True  # whether it needs units to spare, which are independent

    @property
    def draws(self) -> str:
        """What its replicates are called, under a plot."""
        return f"{self.name} bootstrap draws"

    def objection(self, model: Model) -> str | None:
        """Why it cannot resample this model, if it cannot."""
        units = model.units
        if isinstance(model, OfRows):
            if not self.takes_functions:
                return "needs a fitted model, and cannot resample data for a function"
        elif not isinstance(model, self.needs):
            return f"needs {CAPABILITIES[self.needs]}"
        if units.dependence not in self.honours:
            return f"would ignore {DEPENDENCE[units.dependence]}"
        if units.strata and not self.takes_strata:
            return "would ignore strata="
        if self.by_unit and units.absorbed and not units.clusters and not model.effects:
            return "would ignore the fit's df_resid (for demeaned data, give cluster= the groups)"
        if self.by_unit and units.nobs <= model.rank:
            return f"has nothing to resample, with as many coefficients as rows ({units.nobs:,})"
        return None

    @abstractmethod
    def start(self, model: Any, total: int, seed: int) -> Parts:
        """The sampler and the variance rule, for a model that has the capability in `needs`."""
