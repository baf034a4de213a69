"""The estimation rows that stand in for whatever a scenario leaves unset."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bootstats.adapters.description import FullDescription, extra_column
from bootstats.adapters.design import dates
from bootstats.core import Array, distinct
from bootstats.quantities.simulation.absorbed import effect_columns
from bootstats.quantities.simulation.request import Request


@dataclass(frozen=True, eq=False)
class Population:
    data: pd.DataFrame  # the variables and extras of every estimation row
    weights: Array
    groups: list[Array]  # the rows of each subgroup
    keys: pd.DataFrame  # and its labels

    @classmethod
    def of(cls, fitted: FullDescription, request: Request) -> "Population":
        by, where, weights = request.by, request.where, request.own_weights
        rows, units = fitted.design.rows, fitted.model.units
        extras = {extra_column(name): values for name, values in fitted.extras.items()}
        extras |= effect_columns(fitted.model)
        data = fitted.design.data.assign(**extras) if extras else fitted.design.data
        share = fitted.weights if request.weighted else None
        share = np.ones(units.rows) if share is None else share
        if weights is not None:
            share = _read_weights(rows.align(weights, "weights"))
            share = share if units.frequencies is None else share * units.frequencies
        if where is not None:
            share = share * _read_mask(rows, where)
        chosen = np.flatnonzero(share)
        if not len(chosen):
            raise ValueError("where= and weights= leave no rows to average over. Loosen them.")
        if by is None:
            return cls(data, share, [chosen], pd.DataFrame(np.empty((1, 0))))

        several = isinstance(by, list | tuple) and 0 < len(by) < min(units.rows, 10)
        columns = [rows.align(each, "by") for each in (by if several else [by])]
        names = distinct(["group" if column.name is None else column.name for column in columns])
        labels = pd.concat(columns, axis=1, ignore_index=True).iloc[chosen]
        codes = labels.groupby(list(labels), observed=True).ngroup().to_numpy()
        order = np.argsort(codes, kind="stable")
        groups = np.split(chosen[order], np.cumsum(np.bincount(codes))[:-1])
        firsts = [group[0] for group in groups]
        keys = {name: np.asarray(c.iloc[firsts]) for name, c in zip(names, columns, strict=True)}
        return cls(data, share, groups, pd.DataFrame(keys))

    @property
    def rows(self) -> Array:
        return np.concatenate(self.groups)

    def typical(self, alike: Collection["Population"]) -> pd.DataFrame:
        """One row a subgroup: means of numbers and dates, and modes of the rest.

        Modes are over all the populations that must be `alike`, so that each holds the same level.
        """
        held: dict[Hashable, Any] = {}
        for name, column in self.data.items():
            if column.dtype.kind in "fmM":
                values = dates.measure(column)
                known = (group[~np.isnan(values[group])] for group in self.groups)
                means = [np.average(values[g], weights=self.weights[g]) for g in known]
                held[name] = dates.restore(means, column)
            else:
                modes = [_mode(alike, name, group) for group in range(len(self.groups))]
                held[name] = pd.array(modes, dtype=column.dtype)
        return pd.DataFrame(held, index=pd.RangeIndex(len(self.groups)))


def _mode(populations: Collection[Population], name: Hashable, group: int) -> Any:
    values = pd.concat([each.data[name].take(each.groups[group]) for each in populations])
    weights = np.concatenate([each.weights[each.groups[group]] for each in populations])
    codes, levels = pd.factorize(values, sort=True)
    return levels[np.bincount(codes, weights).argmax()]


def _read_weights(weights: pd.Series) -> Array:
    values = pd.to_numeric(weights, errors="coerce").to_numpy(float)
    if not (np.isfinite(values) & (values >= 0)).all():
        raise ValueError("weights must be finite numbers, none of them negative.")
    return values


def _read_mask(rows: Any, where: Any) -> Array:
    mask = rows.evaluate(where, "where") if isinstance(where, str) else rows.align(where, "where")
    if not mask.isin([0, 1]).all():
        raise ValueError(
            "where must be true or false for each row, as in where='treat == 1'; got values such "
            f"as {mask[~mask.isin([0, 1])].iloc[0]}."
        )
    return mask.to_numpy(bool)
