"""The one pipeline behind `simulate` and `marginal_effect`."""

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bootstats.adapters.description import FullDescription, extra_column
from bootstats.adapters.design.products import Product, downstream, rebuild
from bootstats.adapters.design.rows import as_frame
from bootstats.core.text import capitalised
from bootstats.quantities.base import Quantity
from bootstats.quantities.functions import snapshot
from bootstats.quantities.labels import Labels
from bootstats.quantities.simulation import wording
from bootstats.quantities.simulation.averages import at_rows, averaged
from bootstats.quantities.simulation.outcome import DesignRows, Outcome
from bootstats.quantities.simulation.population import Population
from bootstats.quantities.simulation.request import Request
from bootstats.quantities.simulation.scenarios import Scenarios, read_grid, read_matrix, read_rows
from bootstats.quantities.simulation.slopes import no_slope, step_terms
from bootstats.quantities.simulation.smearing import Smearing
from bootstats.quantities.source import Sample
from bootstats.resampling import Run, check_size

Simulation = tuple[Quantity, Labels, list[str]]  # with notes on how it was made
Outcomes = Callable[[FullDescription, Run], Outcome]


def simulate(request: Request, source: Sample) -> Simulation:
    fitted = source.fit
    request.check(fitted, source.run)
    given = _tidy(request.scenarios, fitted)
    transform = None if request.transform is None else snapshot(request.transform, "transform")

    def outcome(fitted: FullDescription, run: Run) -> Outcome:
        smearing = Smearing(fitted, run, request.transform) if request.smear else None
        return Outcome(fitted, run, request.which, transform, smearing, request.slope_in)

    outputs = Outcome(fitted, source.run, request.which).labels
    draws = source.total * (1 if outputs is None else len(outputs))
    if isinstance(given, Mapping):
        scenarios = read_grid(given, source, draws, request.weighted)
        title = capitalised(wording.label(request, fitted), request.is_formula)
        alone = title if request.slope_in is None else request.slope_in
        labels = Labels.grid(scenarios.keys, str(alone))
        quantity, labels, notes = _of_variables(request, scenarios, labels, source, outcome)
    else:
        check_size(len(given), draws, "Ask for fewer rows at a time, or lower n_resamples.")
        if isinstance(given, pd.DataFrame) and not _is_design(given, fitted):
            scenarios = read_rows(given, fitted)
            labels = Labels(given.index, scenarios.keys.reset_index(drop=True))
            quantity, labels, notes = _of_variables(request, scenarios, labels, source, outcome)
        else:
            quantity, labels, notes = _of_matrix(request, given, source, outcome)
    if outputs is not None:
        labels = _within(labels, pd.DataFrame({fitted.outcome: list(outputs)}), request)
    return quantity, labels, notes + wording.scale_notes(request)


def _within(labels: Labels, inner: pd.DataFrame, request: Request) -> Labels:
    """Label each scenario's several quantities: its subgroups, or its outcome categories."""
    outer = labels.keys
    if not request.is_grid and (not outer.shape[1] or outer.duplicated().any()):
        outer = outer.assign(row=np.arange(len(outer)))
    inner = inner.rename(columns={n: f"{n} (observed)" for n in inner if n in outer})
    slow, fast = _pairs(len(outer), len(inner))
    parts = [outer.iloc[slow].reset_index(drop=True), inner.iloc[fast].reset_index(drop=True)]
    return Labels.grid(pd.concat(parts, axis=1), "")


def _tidy(scenarios: Any, fitted: FullDescription) -> Any:
    """A mapping, a pandas frame or a matrix."""
    if scenarios is None or isinstance(scenarios, Mapping):
        return scenarios or {}
    if isinstance(scenarios, pd.Series):
        return pd.DataFrame([scenarios.to_dict()])
    if hasattr(scenarios, "columns"):
        return scenarios if isinstance(scenarios, pd.DataFrame) else as_frame(scenarios)
    return read_matrix(scenarios, fitted)


def _is_design(frame: pd.DataFrame, fitted: FullDescription) -> bool:
    """Whether a frame's columns are the design's own, and not the formula's variables."""
    return (
        sorted(map(str, frame)) == sorted(fitted.design.columns)
        and not frame.columns.has_duplicates
        and not all(name in frame for name in fitted.design.data)
    )


def _require_extras(request: Request, fitted: FullDescription, known: Collection[Hashable]) -> None:
    for name in request.needed_extras(fitted):
        if extra_column(name) not in known:
            raise ValueError(
                f"The fit has {name}, so each scenario row needs its own. Pass {name}= with one "
                "number or one for each row."
            )


def _of_matrix(request: Request, given: Any, source: Sample, outcome: Outcomes) -> Simulation:
    fitted = source.fit
    options = (request.by, request.where, request.slope_in, request.own_weights)
    if request.others != "typical" or any(option is not None for option in options):
        raise ValueError(
            "A design matrix sets every column, so it takes no others=, by=, where= or weights=, "
            "and has no slopes. Give raw variables, in a dict or a DataFrame."
        )
    index = pd.RangeIndex(len(given))
    if isinstance(given, pd.DataFrame):
        index, given = given.index, read_matrix(given[fitted.design.columns], fitted)
    scenarios = Scenarios(pd.DataFrame(index=index)).with_extras(request.extras, fitted)
    _require_extras(request, fitted, scenarios.values)
    extras = {name: scenarios.values[extra_column(name)] for name in request.extras}

    def make(fitted: FullDescription, run: Run) -> Quantity:
        at = outcome(fitted, run)
        return at_rows(at, at.with_effects(DesignRows(given, extras), scenarios.keys))

    return source.quantity(make), Labels.named(index), wording.matrix_notes(given, fitted)


def _of_variables(
    request: Request, scenarios: Scenarios, labels: Labels, source: Sample, outcome: Outcomes
) -> Simulation:
    fitted, slope_in = source.fit, request.slope_in
    cause = request.contrast_in if slope_in is None else slope_in
    if cause is None or not Outcome(fitted, source.run, request.which, request.transform).is_linear:
        fitted.require_settable(*scenarios.values, *scenarios.shifts)
    fitted.require_settable(cause)  # what is absorbed of its moderators cancels in a linear effect
    scenarios, products = scenarios.with_extras(request.extras, fitted), source.products(fitted)
    following = _following(request, scenarios, products)
    steps = [] if slope_in is None else step_terms(fitted, slope_in, following)
    if steps and slope_in not in scenarios.values:  # an overall slope would leave the jumps out
        raise no_slope(slope_in, "jumps", steps)
    known = {*scenarios.values, *(p.name for p in products if p.name not in scenarios.shifts)}
    if not request.is_grid and request.others == "typical":
        _require_extras(request, fitted, known)
    populations = {each: Population.of(each, request) for each, _ in source}
    population = populations[fitted]
    if not all(each.keys.equals(population.keys) for each in populations.values()):
        raise ValueError("by= gives other subgroups in some imputations. Use coarser ones.")
    groups = len(population.groups)
    check_size(len(scenarios) * groups, source.total, "Ask for fewer scenarios or subgroups.")
    needed = [*fitted.design.data, *map(extra_column, request.needed_extras(fitted))]
    unset = [name for name in needed if name not in known]
    # With every variable set, all rows are alike and one stands for them, but for their noise.
    alike = not (unset or request.averages_noise or fitted.model.effects)
    typical = request.others == "typical" or alike
    held = []

    def make(fitted: FullDescription, run: Run) -> Quantity:
        built = source.products(fitted)
        at = replace(outcome(fitted, run), following=_following(request, scenarios, built))
        if not typical:
            return averaged(at, scenarios, populations[fitted], request.others)
        # Where a scenario sets a built column, its parts' means need not give it a value.
        free = [product for product in built if product.name not in scenarios.values]
        held.append(rebuild(populations[fitted].typical(populations.values()), free))
        scenario, group = _pairs(len(scenarios), groups)
        return at_rows(at, at.rows(scenarios.onto(held[-1], group, scenario)))

    quantity = source.quantity(make)
    if typical:
        base, notes = held[0], wording.typical_notes(held, unset)
        following = [p for p in products if p in following or p.name not in scenarios.values]
    else:
        base = population.data[list(scenarios.shifts)].iloc[population.rows]
        notes = wording.average_notes(request, population, source.run)
    if unset or not typical:
        notes += wording.weight_notes(request, fitted)
    notes += wording.product_notes(request, scenarios, products, following)
    notes += [*scenarios.notes, *wording.slope_notes(request, fitted, steps)]
    notes += wording.option_notes(request) + wording.range_notes(scenarios, source, base)
    if request.by is not None:
        labels = _within(labels, population.keys, request)
    return quantity, labels, notes


def _following(request: Request, scenarios: Scenarios, products: list[Product]) -> list[Product]:
    """The built columns that are not set themselves, and whose parts are."""
    slope = [] if request.slope_in is None else [request.slope_in]
    moved = [*scenarios.values, *scenarios.shifts, *slope]
    # Rows copied from the data hold the built columns too, which must not flatten a slope.
    copied = [p for p in downstream(products, slope) if p.agrees(scenarios.values)]
    return downstream([p for p in products if p.name not in moved or p in copied], moved)


def _pairs(slow: int, fast: int) -> tuple[Any, Any]:
    """Every pair of positions, the first changing slowest."""
    return np.divmod(np.arange(slow * fast), fast)
