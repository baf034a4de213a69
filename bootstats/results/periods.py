"""Find an event study's periods among a fit's coefficients, however the model was written.

Each way of writing one gives the same thing: for every period, the weights on the design's
columns that make its effect. The reference period's weights are then subtracted from the rest.
"""

import re
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bootstats.core import Array, label_text, listing, unknown
from bootstats.quantities import Source
from bootstats.quantities.simulation.shorthands import seen_levels
from bootstats.results.effects import contrast_levels

LEAD_OR_LAG = re.compile(r"(?:.*_)?(?:(lead|pre)|lag|post)_?(\d+)\D*", re.IGNORECASE)
NAMED_REFERENCE = re.compile(r"""[Tt]reatment\((?:\w+ ?= ?)?["']?(.+?)["']?\)""")
BY_HAND = "Or give each coefficient's period, as in event_study({'lead2': -2, 'lag0': 0})."


class Periods(NamedTuple):
    name: Hashable  # of the axis
    weights: dict[Any, Array]  # on the coefficients, for each period
    reference: Any  # the model's own, or None if it does not tell
    treatment: Hashable = None


def find_periods(source: Source, time: Any, treatment: Hashable, reference: Any) -> Periods:
    names = source.fit.names
    if time is None and min((found := _leads_and_lags(names)).values(), default=0) < 0:
        # A gap may be a dummy with another kind of name, so only the usual one is trusted.
        known = {*found.values(), -1 if reference is None else reference}
        span = range(min(found.values()), max(found.values()))
        if missing := [period for period in span if period not in known]:
            raise ValueError(
                f"The leads and lags {listing(found)} leave out {listing(missing)}. If that is "
                f"the reference period, give reference=. {BY_HAND}"
            )
        time = found
    if isinstance(time, Mapping):
        return _of_coefficients(names, time, reference)
    return _of_variable(source.in_full(), time, treatment)


def _leads_and_lags(names: list[Hashable]) -> dict[Hashable, int]:
    matches = {name: LEAD_OR_LAG.fullmatch(str(name)) for name in names}
    return {name: int(m[2]) * (-1 if m[1] else 1) for name, m in matches.items() if m}


def _of_coefficients(names: list[Hashable], periods: Mapping[Any, Any], reference: Any) -> Periods:
    """Dummies made by hand. The reference is the period that has none."""
    for name in periods:
        if name not in names:
            raise ValueError(unknown("Each key of time", name, names))
    if not periods or len(set(periods.values())) < len(periods):
        raise ValueError(
            f"Each coefficient needs a period of its own; got {dict(periods)!r:.200}. {BY_HAND}"
        )
    weights = {p: np.eye(1, len(names), names.index(name))[0] for name, p in periods.items()}
    own = None
    if pd.Index(weights).dtype.kind == "i":
        gaps = [p for p in range(min(*weights, 0) - 1, max(weights)) if p not in weights]
        inside = [p for p in gaps if p > min(weights)]
        own = inside[0] if len(inside) == 1 else -1 if -1 in gaps and min(weights) <= 0 else None
    own = own if reference is None or reference in weights else reference
    if own is not None:
        weights[own] = np.zeros(len(names))
    return Periods("Periods since the event", weights, own)


def _of_variable(source: Any, time: Hashable, treatment: Hashable) -> Periods:
    """A factor of the formula, alone or times a treatment."""
    design = source.fit.design
    if time is None:
        relative = [name for name, levels in design.levels.items() if _numbers(levels).min() < 0]
        if len(relative) != 1:
            raise ValueError(
                f"time must name the variable that holds the periods, one of "
                f"{listing(design.data)}; got None. {BY_HAND}"
            )
        (time,) = relative
    design.variable(time)
    if time not in design.levels and not design.steps(time):
        raise ValueError(
            f"time must enter the formula as a factor, as in C({time}); {time!r} has a slope. "
            + BY_HAND
        )
    levels = seen_levels(source, time) or sorted(source.column(time).unique())

    def rows(values: Mapping[Hashable, Any], build: Any = design.matrix) -> Array:
        """The design in each period, with some variables at these values."""
        frame = design.data.iloc[[0] * len(levels)].reset_index(drop=True)
        frame[time] = design.check(time, levels).array
        for name, value in values.items():
            frame[name] = pd.array([value] * len(levels), design.data[name].dtype)
        return build(frame)

    def change(name: Hashable, low: Any, high: Any, held: Mapping[Hashable, Any]) -> Array:
        return rows({**held, name: high}) - rows({**held, name: low})

    ends = {
        name: tuple(column.dropna().sort_values().iloc[[0, -1]])
        for name, column in design.data.items()
        if name != time
    }
    moving = [name for name, (low, high) in ends.items() if _varies(change(name, low, high, {}))]
    possible = [name for name in moving if len(design.levels.get(name, ())) <= 2]
    if treatment is None and len(possible) == 1:
        (treatment,) = possible
    if (moving or treatment is not None) and treatment not in possible:
        raise ValueError(
            f"treatment must be the variable whose effect the formula lets vary with {time!r}, "
            f"a number or two levels: {listing(possible) or 'there is none'}; got {treatment!r}. "
            + BY_HAND
        )
    if treatment is None:
        matrix, written = rows({}), rows({}, design.as_written)
    else:
        arms = contrast_levels(source, treatment)
        low, high = arms or ends[treatment]
        matrix = change(treatment, low, high, {})
        written = np.subtract(*(rows({treatment: end}, design.as_written) for end in (high, low)))
        for name in ends.keys() - {treatment}:
            first, last = (change(treatment, low, high, {name: end}) for end in ends[name])
            if _varies(last - first):
                raise ValueError(
                    f"The effect of {treatment!r} in each period also depends on {name!r}, so the "
                    f"model holds several event studies. Fit them one at a time. {BY_HAND}"
                )
        if not arms:
            half = change(treatment, low, (low + high) / 2, {})
            if not _varies(2 * half - matrix):  # a dose, whose effect is for one unit
                matrix = matrix / (high - low)
            elif _varies(half) and _varies(half - matrix):  # nor a threshold, as I(dose > 0) is
                raise ValueError(
                    f"The effect of {treatment!r} is not the same for every unit of it. Store the "
                    f"transformed variable as a column, and fit again. {BY_HAND}"
                )
    # The reference is the formula's, and not a period whose column a library dropped as collinear.
    matrix, omitted = _varying(matrix), np.count_nonzero(_varying(written), axis=1) == 0
    if not omitted.any():  # a term with no main effect has every level's column, whatever it asks
        asked = set(NAMED_REFERENCE.findall(" ".join(design.codes(time))))
        omitted = np.array([bool({str(level), label_text(level)} & asked) for level in levels])
    # Levels that share their columns, as the ends of a clipped variable do, are one period.
    _, same = np.unique(matrix, axis=0, return_inverse=True)
    order = np.lexsort([_numbers(levels).abs().fillna(np.inf), ~omitted])
    kept = np.sort(order[np.unique(same.ravel()[order], return_index=True)[1]])
    own = [levels[i] for i in kept if omitted[i]]
    weights = {levels[i]: matrix[i] for i in kept}
    return Periods(time, weights, own[0] if len(own) == 1 else None, treatment)


def _varying(matrix: Array) -> Array:
    """With zeros for the columns that are the same in every period."""
    return matrix * (np.ptp(matrix, axis=0) > 1e-9 * np.abs(matrix).max(axis=0))


def _numbers(levels: list[Any]) -> pd.Series:
    return pd.to_numeric(pd.Series(levels, dtype=object), errors="coerce").astype(float)


def _varies(rows: Array) -> bool:
    return not np.allclose(rows, rows[0], rtol=1e-9, atol=1e-9)
