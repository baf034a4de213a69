"""Case resampling: rows, or whole clusters, with replacement."""

from bootstats.models.base import Regression, Scored
from bootstats.models.of_rows import OfRows
from bootstats.resampling.counts import Counts
from bootstats.resampling.reweighting import Reweighting, Sandwich, small_sample, what_is_drawn
from bootstats.resampling.schemes.base import Parts, Scheme
from bootstats.resampling.variance import STUDENTIZED, VarianceRule


class Case(Scheme):
    name = "case"
    changes = "counts"
    needs = Regression
    honours = ("independent", "heteroskedastic", "clustered")
    takes_strata = True
    takes_functions = True

    def start(self, model: Regression | OfRows, total: int, seed: int) -> Parts:
        counts = Counts(model.units, total, seed)
        sampler = Reweighting(model, counts, self.name, what_is_drawn(model))
        rule = small_sample(model)
        if model.units.design is not model.units:  # the other intervals see the fit's units alone
            return sampler, VarianceRule(**rule)
        rule["intervals"] += ("bca",)
        if not isinstance(model, Scored) or model.influence is None:
            return sampler, VarianceRule(**rule)
        rule["intervals"] += STUDENTIZED
        return sampler, Sandwich(model=model, resampler=counts, **rule)
