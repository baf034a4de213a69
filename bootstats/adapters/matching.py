"""Match the rows or clusters of several fits, so that one resample serves them all."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from bootstats.adapters.dependence import unit_labels, within_whole
from bootstats.adapters.description import Description, FullDescription
from bootstats.adapters.design.rows import REFERENCE, Rows
from bootstats.adapters.identity import common_labels
from bootstats.adapters.statsmodels.drawn import row_labels
from bootstats.core import Array, Units

COMPARED = 20  # columns, to tell whether equal labels mean the same rows


def match(descriptions: Sequence[Description], cluster: Any, strata: Any) -> None:
    """Give each fit's units their places in a common whole, unless all have the same units."""
    fits = [_refittable(each) for each in descriptions]
    units, rows = [fit.model.units for fit in fits], [fit.design.rows for fit in fits]
    if (labels := common_labels(rows)) is None:
        labels = [row_labels(each) for each in rows]
        _check_lengths(rows, labels)
    if len({len(each.clusters) for each in units}) > 1:
        raise ValueError(
            "The fits' clusters differ: some are clustered and some are not. Give cluster=, "
            "which applies to all of them."
        )
    if len(units[0].clusters) > 1:
        raise ValueError("Several fits can be clustered one way only; got two. Choose one.")
    same_rows = all(each.equals(labels[0]) for each in labels)
    places = [np.arange(len(labels[0]))] * len(fits) if same_rows else _places(labels)
    for i in range(1, len(fits)):
        _check_same_rows(fits[0], fits[i], places[0], places[i])
    if any(each.copies is not None for each in units) and not (
        same_rows and all(np.array_equal(each.copies, units[0].copies) for each in units)  # type: ignore[arg-type]
    ):
        raise ValueError(
            "Fits with frequency weights must have the same rows and frequencies. Drop the "
            "incomplete rows from all of them, or expand the rows."
        )
    if units[0].clusters:
        _check_same_clusters(units, places)
    if same_rows and not any(each.whole for each in units):
        return
    own, beyond = _keys(fits, places, cluster, strata)
    in_order = sorted(own, key=len, reverse=True) if units[0].clusters else [_by_place(own)]
    for fit, each in zip(fits, within_whole(units, own, [*beyond, *in_order]), strict=True):
        fit.model.units = each


def _refittable(fit: Description) -> FullDescription:
    if not isinstance(fit, FullDescription):
        raise ValueError(
            f"Several fits share resamples of their rows, but bootstats cannot refit a {fit.kind}. "
            "Bootstrap it alone, with method='parametric'."
        )
    return fit


def _check_lengths(rows: Sequence[Rows], labels: Sequence[pd.Index]) -> None:
    if all(each.equals(labels[0]) for each in labels):
        return
    unlabelled = {each.n_model + len(each.dropped) for each in rows if each.labels is None}
    if unlabelled and {each.n_model + len(each.dropped) for each in rows} != {min(unlabelled)}:
        raise ValueError(
            "The fits' rows cannot be matched: they come from arrays of different lengths. Fit "
            "each on pandas data that keep the index of the whole sample."
        )


def _places(labels: Sequence[pd.Index]) -> list[Array]:
    """Each fit's rows among all the fits'. Those keep the order of a fit that has them all."""
    if not all(each.is_unique and each.nlevels == labels[0].nlevels for each in labels):
        raise ValueError(
            "The fits use different rows, which cannot be matched, as their index repeats or "
            "differs in kind. Call reset_index() on the whole sample, before taking subsets."
        )
    largest = max(labels, key=len)
    everyone = largest.append(list(labels)).unique()
    if len(everyone) > len(largest) and all(each.is_monotonic_increasing for each in labels):
        everyone = everyone.sort_values()
    return [everyone.get_indexer(each) for each in labels]


def _check_same_rows(one: FullDescription, other: FullDescription, *places: Array) -> None:
    """Subsets whose index was reset have the same labels for different people."""
    _, here, there = np.intersect1d(places[0], places[1], return_indices=True)
    first, second = one.design.rows, other.design.rows
    if (
        first.labels is None
        or second.labels is None
        or first.labels.nlevels != second.labels.nlevels
    ):
        return  # arrays go by position, and their columns' names say nothing
    columns = (each.frame.columns.drop_duplicates(keep=False) for each in (first, second))
    agree = [
        np.array_equal(*pair)
        for name in next(columns).intersection(next(columns))[:COMPARED]
        if (pair := _shared(first.column(name).iloc[here], second.column(name).iloc[there]))
    ]
    if 2 * sum(agree) < len(agree):
        raise ValueError(
            "The fits' rows cannot be matched: rows with the same index hold different data. Take "
            "subgroups from one frame without reset_index(). For imputed data sets, use pool()."
        )


def _shared(one: pd.Series, other: pd.Series) -> tuple[pd.Series, pd.Series] | None:
    known = one.notna().to_numpy() & other.notna().to_numpy()
    known &= ~(one.isin([REFERENCE]).to_numpy() | other.isin([REFERENCE]).to_numpy())
    return (one[known], other[known]) if known.any() else None


def _check_same_clusters(units: Sequence[Units], places: Sequence[Array]) -> None:
    for i, j in combinations(range(len(units)), 2):
        _, here, there = np.intersect1d(places[i], places[j], return_indices=True)
        one, other = units[i].groups.row_codes[here], units[j].groups.row_codes[there]
        if not np.array_equal(pd.factorize(one)[0], pd.factorize(other)[0]):
            raise ValueError(
                "The fits' clusters differ: rows that share a cluster in one do not in another. "
                "Refit them with the same clusters, or give cluster= ones that hold them all."
            )


def _keys(
    fits: Sequence[FullDescription], places: Sequence[Array], cluster: Any, strata: Any
) -> tuple[list[pd.DataFrame], list[pd.DataFrame]]:
    """The labels of each fit's rows' strata and units, and any of the design beyond those rows."""
    found = [unit_labels(fit.design.rows, cluster, strata) for fit in fits]
    own, beyond = [each[0] for each in found], [each[1] for each in found if each[1] is not None]
    if cluster is not None:
        return own, beyond
    unit = np.arange(max(each.max() for each in places) + 1)
    if fits[0].model.units.clusters:  # statsmodels' codes may be numbered apart for each fit
        widest = int(np.argmax(list(map(len, places))))
        if len(places[widest]) < len(unit):
            (name, *others) = {fit.model.units.groups.name for fit in fits}
            if not others and all(_is_column(fit, name) for fit in fits):
                return _keys(fits, places, name, strata)[0], []
            raise ValueError(
                "No fit has all the rows, so their clusters cannot be matched. Name the cluster "
                "variable with cluster=."
            )
        unit[places[widest]] = fits[widest].model.units.groups.row_codes
    return [keys.assign(unit=unit[at]) for keys, at in zip(own, places, strict=True)], []


def _is_column(fit: FullDescription, name: str) -> bool:
    """Whether a fit's clusters come from its data by name. Those of statsmodels never do."""
    rows = fit.design.rows
    return (rows.renumbered or rows.partial) and name in [*rows.frame, *rows.frame.index.names]


def _by_place(own: Sequence[pd.DataFrame]) -> pd.DataFrame:
    rows = pd.concat(own).drop_duplicates().sort_values("unit")
    if rows["unit"].duplicated().any():
        raise ValueError("The fits' strata differ for the same rows. Give one variable for all.")
    return rows
