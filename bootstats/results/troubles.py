"""What went wrong in the replicates, in words."""

import numpy as np
import pandas as pd

from bootstats.adapters.description import Description, FullDescription
from bootstats.core import Array, flat_labels, label_text, listing
from bootstats.inference import Inference
from bootstats.models.base import Regression
from bootstats.models.of_rows import OfRows
from bootstats.quantities import Linear

# Each cause of bad replicates: what happened, and the remedy.
CAUSES = {
    "lost": (
        "a factor level or other rare pattern was not drawn, so it is not identified and those "
        "replicates are left out",
        "Merge rare levels, resample within them (strata=), or use method={other}.",
    ),
    "diverging": (
        "the resample was separated, so it has no finite value; those replicates stay out of "
        "the standard error, and in the tails of percentile intervals",
        "Merge sparse levels, or use method={other}.",
    ),
    "failed": (
        "the fit did not converge or lost an outcome category, so those replicates are left out",
        "Simplify the model, resample within outcomes (strata=), or use method='parametric'.",
    ),
    "undefined": (
        "it is not defined (an empty subgroup, or a value outside a function's domain), so those "
        "replicates are left out",
        "Use larger subgroups, or a function and link that are defined for every draw.",
    ),
}


def troubles(
    inference: Inference, index: pd.Index, fitted: Description, traceback: bool = True
) -> tuple[str, ...]:
    """One sentence or two for each cause, with its remedy."""
    if isinstance(fitted.model, OfRows):
        return _of_function(inference, index, traceback)
    judged = inference.judged

    def named(which: Array) -> str:
        return listing(flat_labels(index[which]), 3)

    troubles = []
    if (which := judged.counts["collinear"] > 0).any():
        cause, remedy = "The design is collinear", "Drop a redundant term"
        if empty := isinstance(fitted, FullDescription) and fitted.design.empty_levels():
            cause = f"No row that the fit used has {', '.join(empty[:3])}"
            remedy = "Drop incomplete rows, and then unused categories, before fitting"
        troubles.append(
            f"{cause}, so the data do not identify {named(which)}, left as NaN. {remedy} to get "
            "these too."
        )
    if (separated := judged.counts["separated"] > 0).any():
        troubles.append(
            "The fit is separated: some rows are predicted perfectly, as when a level's outcome "
            f"never varies. So there is no standard error or interval for {named(separated)}, and "
            "NaN stands for an infinite estimate. Other quantities are unaffected. Merge such "
            "levels to get these too."
        )
    other = "'parametric'" if fitted.model.one_by_one else "'bayesian'"
    for cause, (what, remedy) in CAUSES.items():
        if (count := judged.counts.get(cause, np.zeros(1))).any():
            remedy = remedy.format(other=other)
            troubles.append(f"{_how_often(count, index, judged.draws)} {what}. {remedy}")
    if (absorbed := judged.counts["absorbed"] > 0).any():
        troubles.append(
            f"There is no standard error or interval for {named(absorbed)}, which depends on the "
            "level of the absorbed effects. Take a first difference, or average over the rows "
            "with others='observed', under method='case' or one-way 'wild'."
        )
    if (lone := judged.lone & ~separated & ~absorbed).any():
        troubles.append(_of_lone(inference, lone, index, fitted))
    if (negative := inference.negative_variance()).any():
        troubles.append(
            f"The two-way variance is negative for {negative.sum():,} of {len(index):,} "
            "quantities, so their errors, limits and p-values are NaN. That happens when one way "
            "has few clusters or little dependence: cluster on one variable."
        )
    return tuple(troubles)


def _of_lone(inference: Inference, lone: Array, index: pd.Index, fitted: Description) -> str:
    """Name what rests on a single unit and, where that can be told, the unit."""
    units, names = fitted.model.units, flat_labels(index[lone])
    start = (
        f"There is no standard error or interval for {listing(names, 3)}: "
        f"{'each' if len(names) > 1 else 'it'} rests on a single {units.noun}, and resampling "
        "cannot show that noise."
    )
    if not units.clusters:
        return (
            f"{start} Merge rare levels or, if all rows are equally noisy, use method='parametric' "
            "on a fit without cov_type."
        )
    found = [_lone_cluster(inference, row, fitted) for row in np.flatnonzero(lone)[:3]]
    if causes := [f"{name} {cause}" for name, cause in zip(names, found, strict=False) if cause]:
        start += f" Here {'; '.join(causes)}."
    if fitted.fixed_effects and not set(index[lone]) & set(fitted.names):
        start += " For a scenario, average over the fixed effects with others='observed'."
    return (
        f"{start} For a treatment, rank its estimate among placebos, refitting with each other "
        "cluster as the treated one. Or, if the rows of a cluster are independent, refit without "
        "cov_type and use method='parametric' without cluster=."
    )


def _lone_cluster(inference: Inference, row: int, fitted: Description) -> str | None:
    """How a quantity depends on the one cluster that holds most of its weight, if one does."""
    model, quantity = fitted.model, inference.quantity
    if not isinstance(model, Regression) or model.basis.q.shape != (model.units.rows, model.rank):
        return None
    weights = np.square(model.basis.q @ quantity.slopes[row])  # of each row's outcome in it
    for way in model.units.clusters:
        shares = np.bincount(way.row_codes, weights) / weights.sum()
        if not shares[(top := int(shares.argmax()))] > 0.5:
            continue
        which = ""
        if way.labels is not None:
            label = way.labels[top]
            key = "" if isinstance(label, str) or not way.name else f"{way.name} = "
            which = f" ({key}{label_text(label)})"
        used = np.flatnonzero(quantity.terms[row] if isinstance(quantity, Linear) else [])
        if len(used) == 1 and len(model.params) == model.exog.shape[1] > used[0]:
            others = model.exog[way.row_codes != top, used[0]]
            if np.ptp(others) == 0 < np.ptp(model.exog[:, used[0]]):
                return f"varies in only one cluster{which}"
        return f"depends on only one cluster{which}"
    return None


def _how_often(count: Array, index: pd.Index, draws: Array) -> str:
    most = "" if np.ptp(count[count > 0]) == 0 else "up to "
    names = listing(flat_labels(index[count > 0]), 3)
    return f"For {names}, in {most}{count.max():,} of {draws.shape[1]:,} replicates"


def _of_function(inference: Inference, index: pd.Index, traceback: bool) -> tuple[str, ...]:
    """The same for a function of the data, of which we know only what it returned."""
    draws, solutions, troubles = inference.draws, inference.run.solutions, []
    if (solutions.params == inference.run.model.params).all():
        troubles.append(
            "The statistic is the same in every resample, so its interval has no width. Either it "
            "does not read the data that it is given, or they have too few distinct values."
        )
    if (count := np.maximum(np.isnan(draws).sum(axis=1) - solutions.raised, 0)).any():
        troubles.append(
            f"{_how_often(count, index, draws)} the result is NaN or lacks that label, so those "
            "replicates are left out. If a rare group was not drawn, merge it or resample within "
            "groups (strata=)."
        )
    if (count := np.isinf(draws).sum(axis=1)).any():
        troubles.append(
            f"{_how_often(count, index, draws)} the result is infinite; those replicates stay out "
            "of the standard error, and in the tails of percentile intervals."
        )
    if solutions.raised:
        troubles.append(
            f"The statistic raised an error in {solutions.raised:,} of {draws.shape[1]:,} "
            "replicates, which are left out. If they are many, the rest mislead: have it handle "
            "such resamples, or resample within groups (strata=)."
            + f" The first time:\n{solutions.traceback}"
            * traceback
        )
    return tuple(troubles)
