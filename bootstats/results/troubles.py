"""What went wrong in the replicates, in words."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from bootstats.adapters.description import Description, FullDescription
from bootstats.core import Array, Groups, flat_labels, label_text, listing
from bootstats.inference import Inference
from bootstats.models.base import Regression
from bootstats.models.linear import LeastSquares
from bootstats.models.of_rows import OfRows
from bootstats.quantities import Linear
from bootstats.resampling.subclusters import SubclusterSandwich

ALIKE = (
    "That assumes that the clusters are alike in size and in how their errors are correlated: it "
    "can reject too often if the treated one is larger than the rest, and too seldom if smaller."
)
FEW_TREATED = 3  # clusters, up to which true nulls were rejected anywhere from 0 to 12% of the time
GLANCE = 200  # rows, which are enough to tell that a column is not mostly zero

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
    start += _which_clusters(inference, lone, index, fitted)
    if fitted.fixed_effects and not set(index[lone]) & set(fitted.names):
        start += " For a scenario, average over the fixed effects with others='observed'."
    rule = inference.run.variance
    by_row = isinstance(rule, SubclusterSandwich) and rule.sampler.sample.groups.codes is None
    if isinstance(fitted.model, LeastSquares) and not by_row:
        return (
            f"{start} For a treatment, Wild(along='rows') gives a test and an interval. {ALIKE} Or "
            "rank its estimate among placebos, refitting with each other cluster as treated."
        )
    return (
        f"{start} For a treatment, rank its estimate among placebos, refitting with each other "
        "cluster as the treated one. Or, if the rows of a cluster are independent, refit without "
        "cov_type and use method='parametric' without cluster=."
    )


def _which_clusters(inference: Inference, lone: Array, index: pd.Index, fit: Description) -> str:
    rows = zip(np.flatnonzero(lone)[:3], flat_labels(index[lone]), strict=False)
    found = (_lone_cluster(inference, row, name, fit) for row, name in rows)
    causes = dict.fromkeys(filter(None, found))
    return f" Here {'; '.join(causes)}." * bool(causes)


def cautions(inference: Inference, index: pd.Index, fitted: Description) -> list[str]:
    """What a summary says of tests that rest on one treated cluster, or on two or three."""
    if (borrowing := inference.borrowing).any():
        return [
            f"There is no standard error for {listing(flat_labels(index[borrowing]), 3)}, and the "
            "test takes one cluster's noise from the others'."
            f"{_which_clusters(inference, borrowing, index, fitted)} {ALIKE}"
        ]
    if not (few := _few_treated(inference, fitted)):
        return []
    names, way = flat_labels(index[list(few)]), fitted.model.units.groups
    found = [
        f"{name} is zero in all but {len(treated)} clusters{_labelled(way, treated)}"
        for name, treated in zip(names[:3], few.values(), strict=False)
    ]
    more = f", and {len(few) - 3:,} more are alike" * (len(few) > 3)
    return [
        f"Here {'; '.join(found)}{more}. With so few treated, the wild cluster test is unreliable: "
        "it hardly ever rejects if they are small, and too often if they are large or noisy. "
        "Compare Wild(along='rows'), and see cluster_influence()."
    ]


def _few_treated(inference: Inference, fitted: Description) -> dict[int, Array]:
    """The rows that are coefficients of a column that few clusters have, and those clusters."""
    model, quantity, run = fitted.model, inference.quantity, inference.run
    if not (isinstance(model, Regression) and isinstance(quantity, Linear)):
        return {}
    if run.scheme.name != "wild" or not run.variance.by_unit or not model.units.clusters:
        return {}
    way, terms, few = model.units.groups, quantity.terms[:, :-1] != 0, {}
    has_zeros = np.flatnonzero(~model.exog[:: len(model.exog) // GLANCE + 1].all(axis=0))
    single = (terms.sum(axis=1) == 1) & ~inference.judged.lone
    for row, column in np.argwhere(terms[:, has_zeros] & single[:, None]).tolist():
        treated = np.flatnonzero(np.bincount(way.row_codes[model.exog[:, has_zeros[column]] != 0]))
        if 1 < len(treated) <= FEW_TREATED and 2 * len(treated) < way.count:
            few[row] = treated
    return few


def _labelled(way: Groups, clusters: Iterable[int]) -> str:
    if way.labels is None:
        return ""
    labels = [way.labels[cluster] for cluster in clusters]
    key = "" if isinstance(labels[0], str) or not way.name else f"{way.name} = "
    return f" ({key}{', '.join(map(label_text, labels))})"


def _lone_cluster(inference: Inference, row: int, name: str, fitted: Description) -> str | None:
    """How a quantity depends on the one cluster that holds most of its weight, if one does."""
    model, quantity = fitted.model, inference.quantity
    if not isinstance(model, Regression) or model.basis.q.shape != (model.units.rows, model.rank):
        return None
    weights = np.square(model.basis.q @ quantity.slopes[row])  # of each row's outcome in it
    for way in model.units.clusters:
        shares = np.bincount(way.row_codes, weights) / weights.sum()
        if not shares[(top := int(shares.argmax()))] > 0.5:
            continue
        which = _labelled(way, [top])
        used = np.flatnonzero(quantity.terms[row] if isinstance(quantity, Linear) else [])
        one_index = len(model.params) - bool(model.effects) == model.exog.shape[1]
        if len(used) == 1 and one_index and used[0] < model.exog.shape[1]:
            others = model.exog[way.row_codes != top, used[0]]
            if np.ptp(others) == 0 < np.ptp(model.exog[:, used[0]]):
                return f"{fitted.names[used[0]]} varies in only one cluster{which}"
        return f"{name} depends on only one cluster{which}"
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
