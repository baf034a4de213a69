"""A fitted formula in a form that belongs to no formula engine.

A recipe evaluates factors and multiplies them into terms. Doing so here is quicker than asking
an engine, and can neither drop a row nor turn an unknown level into the reference level.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bootstats.core import Array, listing

Columns = Mapping[Hashable, pd.Series]


def level_codes(values: Any, levels: Sequence[Any]) -> Array:
    """Give each value's position among the levels, or -1."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        coded = getattr(values, "array", values)
        codes, seen = coded.codes, coded.categories
    else:
        codes, seen = pd.factorize(values)
    position = {level: i for i, level in enumerate(levels)}
    # A missing value has code -1, and so picks the last entry.
    return np.array([*(position.get(value, -1) for value in seen.tolist()), -1])[codes]


@dataclass(frozen=True, eq=False)
class Factor:
    """One expression of a formula, such as ``x``, ``C(g)`` or ``np.log(x)``."""

    code: str
    variables: tuple[Hashable, ...]
    levels: list[Any] | None = None  # None for a numeric factor
    expression: Callable[[Columns], Any] | None = None  # None for a variable as it stands
    words: frozenset[Hashable] = frozenset()  # every name and string in it and in its functions
    volatile: bool = False  # whether it uses the user's own objects, which may change
    refusal: str = ""  # why it can never be computed, if that is known beforehand

    def evaluate(self, data: Columns) -> Any:
        """Compute the raw values: a Series of labels, or a float array of shape (n, width)."""
        with np.errstate(all="ignore"):
            values = self.expression(data) if self.expression else data[self.variables[0]]
        if self.levels is not None:
            if isinstance(values, pd.Series):
                return values
            return pd.Series(np.ravel(values) if np.ndim(values) > 1 else values)
        numbers = np.asarray(values, dtype=float)
        return numbers if numbers.ndim == 2 else numbers.reshape(-1, 1)

    def encode(self, data: Columns) -> Array:
        """Compute finite numbers or level codes, or say which value stands in the way."""
        try:
            values = self.evaluate(data)
        except Exception as error:
            hint = " bs() covers only the range of the fitted data." if "bs(" in self.code else ""
            raise ValueError(
                f"The term {self.code} cannot be computed at {_row(self._culprit(data), 0)}: "
                f"{str(error).rstrip('.')}.{hint} Choose a value like those in the data."
            ) from error
        if self.levels is None:
            encoded, valid, rule = values, np.isfinite(values), "a finite number"
        else:
            encoded = level_codes(values, self.levels)
            valid, rule = encoded >= 0, ""
        if not valid.all():
            first = tuple(np.argwhere(~valid)[0])
            raise ValueError(
                f"The term {self.code} must be {rule or 'one of ' + listing(self.levels or [])}; "
                f"got {listing([np.asarray(values)[first]])} at {_row(data, first[0])}. "
                "Choose a value at which the term is defined."
            )
        return encoded

    def _culprit(self, data: Columns) -> Columns:
        """Narrow down, by halves, to a row on which the expression raises."""
        while (half := max(map(len, data.values()), default=0) // 2) > 0:
            head = {name: column.iloc[:half] for name, column in data.items()}
            try:
                self.evaluate(head)
            except Exception:
                data = head
            else:
                data = {name: column.iloc[half:] for name, column in data.items()}
        return data


def _row(data: Columns, at: int) -> str:
    return ", ".join(f"{name} = {listing([column.iloc[at]])}" for name, column in data.items())


@dataclass(frozen=True, eq=False)
class Term:
    """A product of factors. Each comes with its contrast matrix, or with the columns to use."""

    parts: list[tuple[Factor, Array | slice]]
    scale: float = 1.0

    def build(self, encoded: Mapping[Factor, Array], n: int) -> Array:
        block = None
        for factor, coding in self.parts:
            values = encoded[factor]
            part = values[:, coding] if isinstance(coding, slice) else coding.take(values, axis=0)
            if block is not None:  # in both engines the first factor varies fastest
                width = part.shape[1] * block.shape[1]
                part = (part[:, :, None] * block[:, None, :]).reshape(n, width)
            block = part
        if block is None:
            return np.full((n, 1), self.scale)
        return block if self.scale == 1 else block * self.scale


@dataclass(frozen=True, eq=False)
class Recipe:
    """The factors and terms of a design, and which of their columns the model kept."""

    factors: list[Factor]
    terms: list[Term]
    kept: list[int] | None = None
    guessed: bool = False  # whether names were looked up anew, and may have changed meaning
    spans: Sequence[tuple[list[Factor], int]] = ()  # the formula's terms, and their widths

    @property
    def variables(self) -> list[Hashable]:
        return list(dict.fromkeys(name for factor in self.factors for name in factor.variables))

    def levels(self, name: Hashable) -> list[Any] | None:
        """The levels of a variable that enters as a categorical factor of its own."""
        own = (f for f in self.factors if f.expression is None and f.variables == (name,))
        return next((factor.levels for factor in own if factor.levels), None)

    def build(self, encoded: Mapping[Factor, Array], n: int) -> Array:
        """Multiply encoded factors into an (n, k) matrix."""
        with np.errstate(all="ignore"):
            matrix = np.hstack([np.empty((n, 0)), *(t.build(encoded, n) for t in self.terms)])
        return matrix if self.kept is None else matrix.take(self.kept, axis=1)
