"""From raw variables to rows of the design matrix, as the fit made them."""

import contextlib
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bootstats.adapters.design import casts
from bootstats.adapters.design.formulas import Formula
from bootstats.adapters.design.held import Held
from bootstats.adapters.design.recipe import Columns, Factor, Recipe, Term
from bootstats.adapters.design.rows import CHANGED, Rows
from bootstats.adapters.design.steps import has_steps
from bootstats.adapters.design.terms import Block, Category, dummy_blocks
from bootstats.adapters.design.verify import ROUNDING, check_rowwise, differing, reproduces
from bootstats.core import Array, Groups, listing, unknown

_CHUNK = 1_000_000  # cells of the design that are rebuilt at a time
SINGLE_ROUNDING = 1e-4  # relative, where the fit computed its terms in single precision


@dataclass(eq=False, repr=False)
class Design:
    """The fitted design, and the way to build more rows of it.

    Nothing is rebuilt or verified until `data`, `levels`, `check` or `matrix` is first used.
    Without a formula, the frame of `rows` holds the columns of `exog`.
    """

    columns: list[str]
    exog: Array
    rows: Rows
    _formula: Formula | None = None
    refusal: str | None = None  # why no column can be built from variables
    _steps: dict[Hashable, list[str]] = field(default_factory=dict)

    def __reduce__(self) -> tuple[Any, ...]:
        # Leaving the caches behind means that a restored formula is verified again.
        return Design, (self.columns, self.exog, self.rows, self._formula, self.refusal)

    def bare(self) -> "Design":
        """The same design, with no more of the user's data than the model used."""
        try:
            used = list(self.rows.frame) if self._formula is None else self._recipe.variables
        except ValueError:  # the formula cannot be read, and says so again on use
            used = []
        return Design(self.columns, self.exog, self.rows.only(used), self._formula, self.refusal)

    @cached_property
    def data(self) -> pd.DataFrame:
        """The raw right-hand-side variables on the estimation rows: floats, dates or Categorical.

        A term that cannot be computed for new rows, such as a lag, stands in for its variables.
        """
        columns: dict[Hashable, Any] = {}
        for factor in self._recipe.factors:
            held = self._held.get(factor)
            columns |= held.columns if held else {n: self._raw[n] for n in factor.variables}
        data = pd.DataFrame(columns, index=pd.RangeIndex(len(self.exog)), copy=False)
        if self._formula is not None:
            self._verify(data)
        self._verified = {f: self._encode(f, data) for f in self._computed if f.volatile}
        return data

    @cached_property
    def levels(self) -> dict[Hashable, list[Any]]:
        """The categorical variables and their levels, in the fit's order."""
        return {
            name: dtype.categories.tolist()
            for name, dtype in self.data.dtypes.items()
            if isinstance(dtype, pd.CategoricalDtype)
        }

    def empty_levels(self) -> list[str]:
        """The levels that no estimation row has, as when all of theirs lack the outcome."""
        try:
            seen = {name: set(self.data[name].unique()) for name in self.levels}
        except ValueError:  # the variables cannot be recovered, which simulate() explains
            return []
        levels = self.levels.items()
        return [f"{n} = {listing([v])}" for n, values in levels for v in values if v not in seen[n]]

    def blocks(self) -> list[Block]:
        """The columns, term by term. Where the formula cannot be read, each stands alone."""
        try:
            blocks = [] if self._formula is None else self._factor_blocks()
        except ValueError:  # simulate() explains
            blocks = []

        def rest() -> list[int]:
            taken = {j for block in blocks for j in block.columns.tolist()}
            return [j for j in range(len(self.columns)) if j not in taken]

        names = list(map(str, self.columns))
        blocks += dummy_blocks(self.exog, names, rest())
        return blocks + [Block(np.array([j]), (), (names[j],)) for j in rest()]

    def _factor_blocks(self) -> list[Block]:
        recipe, blocks = self._recipe, []
        names = {f: ", ".join(map(str, f.variables)) or f.code for f in recipe.factors}
        categories = {
            f: Category(names[f], f.levels, Groups.of(f.encode(self._inputs(f, self._raw))))
            for f in recipe.factors
            if f.levels is not None
        }
        term = np.repeat(np.arange(len(recipe.spans)), [width for _, width in recipe.spans])
        term = term if recipe.kept is None else term[[j for j in recipe.kept if j < len(term)]]
        for i, (factors, _) in enumerate(recipe.spans):
            if (own := tuple(categories[f] for f in factors if f in categories)) and i in term:
                numeric = tuple(names[f] for f in factors if f not in categories)
                blocks.append(Block(np.flatnonzero(term == i), own, numeric))
        return blocks

    def variable(self, name: Hashable) -> pd.Series:
        """A column of `data`, provided that a scenario can set it."""
        for factor, held in self._held.items():
            named = name in factor.words and name in self.data
            if named or name in held.columns or name in factor.variables:
                raise ValueError(held.reason)
        if name not in self.data:
            raise ValueError(self._unknown_variable(name))
        return self.data[name]

    def check(self, name: Hashable, values: Any) -> pd.Series:
        """Validate a sequence of values for one variable, and cast them like `data`."""
        like = self.variable(name)
        return casts.checked(values, like, name in self.levels and self._dtypes[name] == np.float32)

    def matrix(self, frame: pd.DataFrame) -> Array:
        """Build the (len(frame), k) design from a frame of variables cast like `data`."""
        absent = [name for name in self.data.columns.tolist() if name not in frame]
        for held in self._held.values():
            if held.columns.keys() & absent:
                raise ValueError(held.reason)
        if absent:
            raise ValueError(
                f"Every variable of the fit needs a value; {listing(absent)} has none."
            )
        if len(frame) == 0:
            return np.empty((0, len(self.columns)))
        self._verify_again()
        matrix = self._build(frame)
        if not np.isfinite(matrix).all():
            row, column = np.argwhere(~np.isfinite(matrix))[0]
            raise ValueError(
                f"The term {self.columns[column]} must be a finite number; got "
                f"{matrix[row, column]}. Choose values like those in the data."
            )
        return matrix

    def as_written(self, frame: pd.DataFrame) -> Array:
        """The same, with any of the formula's columns that the fit dropped."""
        encoded = {factor: self._encode(factor, frame) for factor in self._recipe.factors}
        return replace(self._recipe, kept=None).build(encoded, len(frame))

    def pruned(self) -> set[Hashable]:
        """The variables of terms that lost a column, as a collinear one does in pyfixest.

        It does not count if columns of the same variables make up for it, as x does in x + x:g.
        """
        recipe, found = self._recipe, set[Hashable]()
        if recipe.kept is None:
            return found
        owners = [
            frozenset(name for factor in factors for name in factor.variables)
            for factors, width in recipe.spans
            for _ in range(width)
        ]
        lost = set(range(len(owners))) - set(recipe.kept)
        written = self.as_written(self.data) if lost else self.exog
        for own in {owners[j] for j in lost}:
            columns = written[:, [j for j in lost if owners[j] == own]]
            kept = written[:, [j for j in recipe.kept if owners[j] and owners[j] <= own]]
            kept = np.column_stack([np.ones(len(kept)), kept / np.linalg.norm(kept, axis=0)])
            left = columns - kept @ np.linalg.lstsq(kept, columns)[0]
            alone = len(own) == 1 and kept.shape[1] == 1  # as a variable that is constant
            if alone or (np.square(left).sum(0) > 1e-12 * np.square(columns).sum(0)).any():
                found |= own
        return found

    def codes(self, name: Hashable) -> list[str]:
        """The formula's expressions in a variable, as they were written."""
        return [factor.code for factor in self._recipe.factors if name in factor.variables]

    def steps(self, name: Hashable) -> list[str]:
        """The terms that jump somewhere in the observed range of a variable."""

        def jumps(factor: Factor) -> bool:
            return factor.levels is not None or has_steps(
                lambda frame: factor.evaluate(self._inputs(factor, frame)),
                self.data[list(factor.variables)],
                name,
            )

        if name not in self._steps:
            self._steps[name] = [f.code for f in self._computed if name in f.variables and jumps(f)]
        return self._steps[name]

    @cached_property
    def _raw(self) -> pd.DataFrame:
        recipe = self._recipe
        cast = {n: casts.cast(self.rows.column(n), recipe.levels(n)) for n in recipe.variables}
        return pd.DataFrame(cast, index=pd.RangeIndex(len(self.exog)), copy=False)

    @cached_property
    def _held(self) -> dict[Factor, Held]:
        held = {}
        for factor in (f for f in self._recipe.factors if f.expression or f.refusal):
            inputs = self._inputs(factor, self._raw)
            try:
                check_rowwise(factor, inputs)
            except ValueError as error:
                fitted = dict(zip(self.columns, self.exog.T, strict=True))
                held[factor] = Held.of(factor, str(error), self._recipe, self.rows, fitted)
        return held

    @property
    def _computed(self) -> list[Factor]:
        return [f for f in self._recipe.factors if f.expression and f not in self._held]

    @cached_property
    def _recipe(self) -> Recipe:
        if self.refusal:
            raise ValueError(self.refusal)
        if self._formula is not None:
            return self._formula.recipe
        factors, terms = [], []
        for name, column in zip(self.rows.frame.columns, self.exog.T, strict=True):
            if (column == column[0]).all():
                terms.append(Term([], column[0]))
            else:
                factors.append(Factor(str(name), (name,)))
                terms.append(Term([(factors[-1], slice(None))]))
        return Recipe(factors, terms)

    @cached_property
    def _dtypes(self) -> dict[Hashable, Any]:
        """The dtypes that the formula saw."""
        return {name: self.rows.column(name).dtype for name in self._recipe.variables}

    def _inputs(self, factor: Factor, frame: pd.DataFrame) -> Columns:
        if factor.expression is None:
            return {name: frame[name] for name in factor.variables}
        labels = factor.levels is not None
        return {n: casts.uncast(frame[n], self._dtypes[n], labels) for n in factor.variables}

    def _encode(self, factor: Factor, frame: pd.DataFrame) -> Array:
        held = self._held.get(factor)
        return held.encode(frame) if held else factor.encode(self._inputs(factor, frame))

    def _build(self, frame: pd.DataFrame) -> Array:
        encoded = {factor: self._encode(factor, frame) for factor in self._recipe.factors}
        return self._recipe.build(encoded, len(frame))

    def _verify_again(self) -> None:
        """The user's own functions may read values that have changed since the last use."""
        for factor, before in self._verified.items():
            with contextlib.suppress(ValueError):
                if not differing(self._encode(factor, self.data), before).any():
                    continue
            raise ValueError(
                f"The term {factor.code} no longer gives its fitted values: a function or constant "
                "that the formula names has changed. Set it back, or fit again."
            )

    def _verify(self, data: pd.DataFrame) -> None:
        """Require the variables to give back the fitted design, on every row."""
        single = any(dtype in (np.float32, np.float16) for dtype in self._dtypes.values())
        step = max(_CHUNK // max(len(self.columns), 1), 100)
        for start in range(0, len(data), step):
            fitted = self.exog[start : start + step]
            try:
                built = self._build(data.iloc[start : start + step])
            except ValueError as error:
                raise ValueError(CHANGED) from error
            wrong = differing(built, fitted, SINGLE_ROUNDING if single else ROUNDING)
            if wrong.any():
                column = int(wrong.argmax())
                row = np.abs(built - fitted)[:, column].argmax()
                raise ValueError(self._mismatch(column, start + int(row)))

    def _mismatch(self, column: int, row: int) -> str:
        """Say why a cell of the design could not be rebuilt."""
        start = f"The column {self.columns[column]} cannot be rebuilt."
        narrow = [
            f"{name} ({dtype})"
            for name, dtype in self._dtypes.items()
            if dtype.kind in "iuf" and dtype != np.float64
        ]
        with contextlib.suppress(Exception):
            if narrow and reproduces(self._recipe, self.rows, self.exog, np.array([row])):
                return (
                    f"{start} The fit's own arithmetic seems to have overflowed or been rounded "
                    f"in {' or '.join(narrow)}. Convert with .astype(float) and fit again."
                )
        return (
            f"{start} {CHANGED} If the data are untouched, a function or constant that the "
            "formula names has changed."
        )

    def _unknown_variable(self, name: Hashable) -> str:
        variables = self.data.columns.tolist()
        if not variables:
            return f"The fit has no variables to set; got {name!r}."
        message = unknown("The variable", name, variables)
        if name in self.columns or name in [factor.code for factor in self._recipe.factors]:
            return f"{message} That is a design column: set the raw variables, and it follows."
        if name in self.rows.frame:
            return f"{message} That column is not on the right-hand side of the formula."
        return message
