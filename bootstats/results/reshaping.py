"""Totals, pairs and new names for a result's quantities."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from bootstats.core import label_text, listing
from bootstats.quantities import Labels, combine
from bootstats.quantities.labels import VERSUS, versus
from bootstats.quantities.origins import Alias, Event, Origin
from bootstats.results import algebra
from bootstats.results.findings import Findings

MOST_PAIRED = 100  # values, which make 4,950 pairs


def total(findings: Findings, name: str, weight: float, options: Mapping[str, None]) -> Findings:
    """`np.mean` and `np.sum` call the methods of those names, with options that are all None."""
    if given := [option for option, value in options.items() if value is not None]:
        raise TypeError(f"{name} takes no options; got {listing(given)}. Select rows first.")
    weights = np.full((1, len(findings.labels)), weight)
    return findings.derive(
        lambda quantity: combine([quantity], weights),
        label=f"{name} of {findings.label}",
        no_effect=None if findings.no_effect is None else weights @ findings.worlds,
        labels=Labels.named([name]),
    )


def pairwise(findings: Findings, variable: Hashable | None) -> Findings:
    labels = findings.labels
    if variable is None:  # the rows themselves are the values
        variable = "pair"
        labels = Labels.grid(pd.DataFrame({variable: labels.names}), "")
    values = labels.column(variable).unique()
    if not 2 <= len(values) <= MOST_PAIRED:
        raise ValueError(f"pairwise compares 2 to {MOST_PAIRED} values; got {len(values):,}.")
    contrasts = [labels.contrast(variable, *pair) for pair in combinations(values, 2)]
    high, low = (np.concatenate([getattr(c, side) for c in contrasts]) for side in ("high", "low"))
    keys = labels.keys.iloc[high].copy()
    keys[variable] = [versus(each.ends[0], each.start) for each in contrasts for _ in each.high]
    pairs = replace(contrasts[0], high=high, low=low, labels=labels.regridded(keys))
    differences = algebra.difference(findings, pairs)
    return replace(differences, label=f"difference in {findings.label}", differenced=None)


def filtered(findings: Findings, **choice: Any) -> Findings:
    names = findings.labels.names
    rows = pd.Series(np.arange(len(names)), names).filter(**choice)
    if rows.empty:
        raise KeyError(f"No quantity matches the filter. The labels are {listing(names)}.")
    return findings.take(rows.to_numpy())


def renamed(findings: Findings, names: Mapping[Any, Any]) -> Findings:
    return replace(findings, labels=relabelled(findings.labels, names))


def relabelled(labels: Labels, names: Mapping[Any, Any], known: Iterable[str] = ()) -> Labels:
    """A dict in place of a variable's new name applies to that variable and its levels alone.

    A name that matches nothing is an error, unless it is `known` from elsewhere.
    """
    if not isinstance(names, Mapping):
        raise TypeError(f"rename takes a dict from old names to new ones; got {names!r:.80}.")
    own = {name: new for name, new in names.items() if isinstance(new, Mapping)}
    shared = {name: new for name, new in names.items() if name not in own}
    seen = {*labels.keys, *known}

    def new(old: Any, names: Mapping[Any, Any] = shared) -> Any:
        seen.add(old)
        if old not in names and isinstance(old, str) and old.count(VERSUS) == 1:
            levels = {label_text(level): level for level in names}
            return versus(*(new(levels.get(side, side), names) for side in old.split(VERSUS)))
        return names.get(old, old)

    keys, aliases = labels.keys.copy(), {}
    for name, values in labels.keys.items():
        words, alias = {**shared, **own.get(name, {})}, labels.alias(name)
        # Numbers along an axis stay numbers, unless the dict names each one.
        if values.dtype.kind not in "fiu" or values.isin(words).all() or name in own:
            keys[name] = [new(value, words) for value in values]
        levels = dict(zip(keys[name], (alias.levels.get(v, v) for v in values), strict=True))
        aliases[new(name, words)] = Alias(alias.variable, levels)
    if len(aliases) < keys.shape[1]:
        raise ValueError("rename would give two variables one name. Keep them apart.")
    keys = keys.set_axis(list(aliases), axis=1) if aliases else keys
    if labels.is_grid:
        event = labels.event
        if event is not None:
            now = dict(zip(labels.keys.iloc[:, 0], keys.iloc[:, 0], strict=True))
            reference, start, *periods = (now.get(p, p) for p in (*event[:2], *event.periods))
            event = Event(reference, start, tuple(periods))
        result = replace(Labels.grid(keys, ""), event=event)
    else:
        index = pd.Series(index=labels.index).rename(new).index
        result = Labels(index, keys)
        traced = [
            Origin(old.label, now.name)
            if old.group is None
            else Origin(old.label, names.get(label, new(old.name)), new(old.group))
            for old, now, label in zip(labels.origins, result.origins, labels.index, strict=True)
        ]
        if any(origin.group is not None for origin in traced):
            written = zip(labels.origins, traced, index, strict=True)
            index = pd.Index(
                [
                    label if now == old or now.name == label else f"{now.group}: {now.name}"
                    for old, now, label in written
                ]
            )
        result = replace(result, index=index, traced=tuple(traced))
    asked = [*names, *(old for levels in own.values() for old in levels)]
    if unknown := [old for old in asked if old not in seen]:
        raise KeyError(f"No label, variable or level is called {listing(unknown)}.")
    if result.index.nunique() < labels.index.nunique():
        raise ValueError("rename would give two quantities one name. Keep them apart.")
    return replace(result, aliases=aliases)
