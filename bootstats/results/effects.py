"""Simulated values and marginal effects, labelled for the user."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bootstats.core import distinct, listing
from bootstats.quantities import Labels, Sample
from bootstats.quantities.labels import versus
from bootstats.quantities.simulation import wording
from bootstats.quantities.simulation.request import Request
from bootstats.quantities.simulation.shorthands import seen_levels
from bootstats.quantities.simulation.simulate import simulate
from bootstats.quantities.simulation.slopes import step_terms
from bootstats.results import algebra
from bootstats.results.findings import Findings


def simulated(request: Request, source: Sample) -> Findings:
    quantity, labels, notes = simulate(request, source)
    label = wording.label(request, source.fit)
    return Findings(quantity, source, labels, label, tuple(notes), is_formula=request.is_formula)


def marginal_effect(variable: Hashable, request: Request, source: Sample) -> Findings:
    request.check(source.fit, source.run)
    outcome = wording.label(request, source.fit, expected="")
    levels = contrast_levels(source, variable)
    if levels is None:
        slopes = simulated(replace(request, slope_in=variable), source)
        label = f"marginal effect of {variable} on {outcome}"
        return replace(slopes, label=label, no_effect=0.0, is_formula=False)
    values = simulated(request.at_levels(variable, levels), source)
    contrast = values.labels.contrast(variable, against_first=True)
    label = f"effect of {variable} on {outcome} ({contrast.compared})"
    return replace(algebra.difference(values, contrast), label=label, differenced=None)


def marginal_effects(variables: list[Any] | None, request: Request, source: Sample) -> Findings:
    """One table, with the variable and the contrast on each row."""
    notes: tuple[str, ...] = ()
    if variables is None:
        variables, notes = _every_variable(request, source)
    if not variables or len(set(variables)) < len(variables):
        raise ValueError(f"Name at least one variable, and each once; got {variables!r:.80}.")
    effects = {name: marginal_effect(name, request, source) for name in variables}
    tables = []
    for name, effect in effects.items():
        keys, levels = effect.labels.keys, contrast_levels(source, name)
        contrasts: Any = "slope"
        if levels and len(levels) > 2:
            contrasts, keys = keys[name].to_numpy(), keys.drop(columns=name)
        elif levels:
            contrasts = versus(levels[1], levels[0])
        first = pd.DataFrame({"variable": str(name), "contrast": contrasts}, keys.index)
        tables.append(pd.concat([first, keys], axis=1))
    keys = pd.concat([table.set_axis(distinct(list(table)), axis=1) for table in tables])
    outcome = wording.label(request, source.fit, expected="")
    joined = algebra.concatenated(effects, keyed=False)
    return replace(
        joined,
        notes=notes + joined.notes,
        labels=Labels.grid(keys, ""),
        label=f"marginal effects on {outcome}",
        no_effect=0.0,
    )


def _every_variable(request: Request, source: Sample) -> tuple[list[Any], tuple[str, ...]]:
    """All but the fixed effects, and a note on any that have neither slope nor contrasts."""
    fitted, products = source.fit, source.products(source.fit)
    given = request.scenarios if isinstance(request.scenarios, Mapping) else {}
    variables, skipped, left_out = [], [], {str(product.name) for product in products}
    for effect in fitted.fixed_effects:  # a factor, or its dummies if they were made by hand
        left_out |= {*effect.factors, *(str(fitted.names[j]) for j in effect.positions)}
    for name in fitted.design.data:
        if str(name) in left_out or name in fitted.confounded:
            continue
        try:
            levels = seen_levels(source, name)
        except ValueError:  # a lag or the like, which no scenario can set
            skipped.append(name)
            continue
        if not levels and step_terms(fitted, name, products):
            skipped.append(name)
        elif not (levels and name in given):  # a factor that at= holds has no contrasts left
            variables.append(name)
    if not variables or not skipped:
        return variables or skipped, ()  # asking for those says why they have no effect
    note = f"There is no slope in {listing(skipped)}, which the formula steps, lags or ranks."
    return variables, (note,)


def contrast_levels(source: Sample, variable: Hashable) -> list[Any] | None:
    """The levels to compare, the reference first. None for a variable that has a slope."""
    if not isinstance(variable, Hashable):
        raise TypeError(f"Name one variable at a time; got {variable!r:.80}.")
    levels, design = seen_levels(source, variable), source.fit.design
    if levels is None or variable not in design.levels:
        return levels
    # The formula's reference is the one level that is zero in all the columns that tell them apart.
    frame = design.data.iloc[[0] * len(levels)].reset_index(drop=True)
    frame[variable] = design.check(variable, levels).array
    rows = design.as_written(frame)
    if len(zero := np.flatnonzero(~rows[:, np.ptp(rows, axis=0) > 0].any(axis=1))) == 1:
        levels.insert(0, levels.pop(zero[0]))
    return levels
