"""The rows of the data that a plot's histograms show."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bootstats.adapters.design import dates
from bootstats.core import Array, label_text
from bootstats.quantities import Labels, Sample
from bootstats.quantities.simulation.shorthands import seen_levels

MOST_SCORES = 20  # a variable with more values has too few rows at any one of them


class Observed(NamedTuple):
    values: pd.Series  # of the variable along x
    weights: Array
    keys: pd.DataFrame  # each row's panel, by the variables that the data have
    stacks: pd.Series  # categorical: each row's shade, by its name in the legend
    nearest: tuple[Hashable, ...] = ()  # the keys in which a row goes to the nearest panel


def observed(
    source: Sample,
    labels: Labels,
    x: Hashable,
    panels: list[Hashable],
    treatment: Hashable = None,
) -> Observed | None:
    """None where the data do not have x, or are not the same rows for every quantity."""
    variable = labels.alias(x).variable
    if variable not in source.fit.design.data:
        return None
    if any(each.run.model.units.whole for each in source.members):
        return None
    values, sizes = source.column(variable), source.sizes()
    keys, nearest = pd.DataFrame(index=values.index), []
    for name in (name for name in panels if name in labels.keys):
        alias = labels.alias(name)
        shown = {alias.levels.get(value, value): value for value in labels.keys[name].unique()}
        if (column := _column(source, alias.variable)) is None:
            continue
        levels, seen = pd.Series(list(shown)), column.unique()
        exact = levels.isin(seen).all()
        if column.dtype.kind in "fM" and levels.dtype.kind in "iufM":
            if not exact or len(seen) > MOST_SCORES:
                ends = dates.measure(pd.concat([levels.astype(column.dtype), column]))
                gaps = np.abs(ends[len(levels) :, None] - ends[: len(levels)])
                column = pd.Series(levels.to_numpy()[gaps.argmin(axis=1)], values.index)
                nearest.append(name)
        elif not levels.isin(seen).any():  # contrasts, such as "b vs a", describe no row
            continue
        keys[name] = column.astype(object).map(shown)
    stacks = pd.Series("", values.index, "category")
    if treatment is not None and (arms := seen_levels(source, treatment)):
        names = {arm: f"Rows: {treatment} = {label_text(arm)}" for arm in arms}
        named = source.column(treatment).astype(object).map(names)
        stacks = named.astype(pd.CategoricalDtype(list(names.values())))
    weights = np.ones(len(values)) if sizes is None else sizes
    return Observed(values, weights, keys, stacks, tuple(nearest))


def _column(source: Sample, name: Any) -> pd.Series | None:
    """A variable of the model, or another column that `by=` may have named."""
    if name in source.fit.design.data:
        return source.column(name)
    if name == source.fit.outcome or name not in source.fit.design.rows.frame:
        return None
    return pd.concat([fit.design.rows.column(name) for fit, _ in source], ignore_index=True)
