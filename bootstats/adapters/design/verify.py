"""Checks that a recipe and the user's data still give the fitted design."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from bootstats.adapters.design.formulas import Formula
from bootstats.adapters.design.recipe import Columns, Factor, Recipe, level_codes
from bootstats.adapters.design.rows import Rows, as_series
from bootstats.core import Array

# Relative to a column's size.
ROUNDING = 1e-10  # of double precision, after a spline's or a polynomial's many operations
WIDENED_ROUNDING = 1e-6  # nullable floats with gaps may have been single precision at the fit


def differing(built: Array, fitted: Array, tolerance: float = ROUNDING) -> Array:
    """Flag the columns that differ by more than rounding, relative to their own size."""
    size = np.abs(fitted).max(axis=0, initial=0)
    return ~(np.abs(built - fitted).max(axis=0, initial=0) <= tolerance * size)


def _spread(n: int, most: int) -> Array:
    return np.linspace(0, n - 1, min(n, most)).astype(int)


def frame_matches(
    formula: Formula, columns: list[str], exog: Array, outcome: dict[str, Array], rows: Rows
) -> bool:
    """Tell whether the data are as they were at the fit, as far as the fit can show."""
    try:
        terms = formula.recipe.terms
    except ValueError:
        terms = []
    # Formulaic calls the column of 2:x plain "x".
    scaled = {factor.code for term in terms if term.scale != 1 for factor, _ in term.parts}
    named = [pair for pair in zip(columns, exog.T, strict=True) if pair[0] not in scaled]
    for name, fitted in [*outcome.items(), *named]:
        if name in rows.frame:
            column = rows.column(name)
            if column.dtype.kind in "iufb" and not np.array_equal(column, fitted):
                return False
    try:
        recipe = formula.recipe
        return recipe.guessed or reproduces(recipe, rows, exog)
    except Exception:  # a formula that cannot be evaluated says nothing about the data
        return True


def reproduces(recipe: Recipe, rows: Rows, exog: Array, at: Array | None = None) -> bool:
    """Evaluate as the fit did, and compare some rows."""
    if rows.positions(len(rows.frame)) is None:
        return False
    at = _spread(len(exog), 1000) if at is None else at
    encoded = {factor: as_fitted(factor, rows)[at] for factor in recipe.factors}
    return not differing(recipe.build(encoded, len(at)), exog[at], WIDENED_ROUNDING).any()


def as_fitted(factor: Factor, rows: Rows) -> Array:
    """Encode the estimation rows as the fit did: from whole columns, in their own dtypes."""
    frame = rows.frame
    values = factor.evaluate(
        {name: as_series(frame[name]).set_axis(frame.index) for name in factor.variables}
    )
    values = values.take(rows.positions(len(frame)), axis=0)
    return values if factor.levels is None else level_codes(values, factor.levels)


def check_rowwise(factor: Factor, data: Columns) -> None:
    """Refuse a factor whose value on one row depends on the other rows.

    Rows are evaluated alone and in company. Alone, a row is its own mean, median and maximum,
    so the rows at the extremes of each variable and of the factor cannot all come out the same.
    """
    if not data:
        if factor.refusal:
            raise ValueError(factor.refusal)
        raise ValueError(
            f"The term {factor.code} takes its values from outside the data, so it cannot be "
            "computed for new rows. Make it a column of the data, name that in the formula, "
            "and fit again."
        )

    def evaluate(at: Iterable[int]) -> Array:
        rows = {name: column.take(at).reset_index(drop=True) for name, column in data.items()}
        values = factor.evaluate(rows)
        return values if factor.levels is None else level_codes(values, factor.levels)[:, None]

    extremes = [row for column in data.values() for row in _extremes(column)]
    sample = np.union1d(_spread(len(next(iter(data.values()))), 5000), extremes)
    try:
        together = evaluate(sample)
    except NameError as error:
        raise ValueError(
            f"The term {factor.code} cannot be computed: {error}. Call bootstrap() where "
            "that name is defined."
        ) from error
    except Exception as error:
        raise ValueError(
            f"The term {factor.code} cannot be computed again ({error}). It must work on any "
            "rows, with numbers as floats and no vector from outside the data, and the data "
            f"must be as they were at the fit. {_REMEDY}"
        ) from error
    try:
        probes = {*np.searchsorted(sample, extremes), *together.argmin(0), *together.argmax(0)}
        size = np.abs(np.nan_to_num(together, posinf=0, neginf=0)).max(axis=0)
        rowwise = len(together) == len(sample) and all(
            alone.shape == (2, len(size))
            and np.isclose(alone, together[i], rtol=0, atol=ROUNDING * size, equal_nan=True).all()
            for i in probes
            for alone in [evaluate(sample[[i, i]])]
        )
    except Exception:
        rowwise = False
    if not rowwise:
        raise ValueError(
            f"The term {factor.code} depends on a whole column (a mean, rank or lag, or a vector "
            f"from outside the data), so it would be wrong for new rows. {_REMEDY}"
        )


_REMEDY = (
    "Use center(x) or standardize(x), which remember the fitted data, or store the term as a "
    "column of the data, and fit again."
)


def _extremes(column: pd.Series) -> list[int]:
    """Find the rows with the lowest, the highest and the first missing value."""
    if column.dtype.kind not in "iuf":
        column = pd.Series(pd.factorize(column, sort=True)[0])
    present = [] if column.isna().all() else [column.argmin(), column.argmax()]
    return [*present, column.isna().argmax()]
