"""Tests of linear restrictions on the coefficients, in statsmodels' notation."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import patsy

from bootstats.core import Array, listing
from bootstats.inference.wild import TwoWayInference, WildInference
from bootstats.quantities import Labels, combine
from bootstats.results.estimates import Estimates
from bootstats.results.findings import Confidence, Findings
from bootstats.results.tables.style import Style
from bootstats.results.tables.summaries import summarise
from bootstats.results.tables.summary import Summary


def restrict(coefficients: Findings, constraints: Any) -> Findings:
    """The left-hand sides of some restrictions, with their right-hand sides as the null."""
    index = coefficients.labels.index
    names = [":".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in index]
    if {"0", "1"} & set(names) and _has_text(constraints):
        raise ValueError(
            f"In {constraints!r:.200}, numbers cannot be told from the coefficients' names, "
            f"{listing(names)}. Give a matrix, or name the columns and refit."
        )
    try:
        parsed = patsy.DesignInfo(names).linear_constraint(constraints)
    except (patsy.PatsyError, ValueError, IndexError) as error:
        raise ValueError(
            f"Cannot read the restriction {constraints!r:.200}: {str(error).splitlines()[0]}. "
            f"Write it as 'a = 0, b - c = 1' in the names {listing(names)}, or give a matrix."
        ) from None
    null = parsed.constants[:, 0]
    if not (np.isfinite(parsed.coefs).all() and np.isfinite(null).all()):
        raise ValueError(f"A restriction must hold finite numbers; got {constraints!r:.200}.")
    texts = [_written(row, names, value) for row, value in zip(parsed.coefs, null, strict=True)]
    quantity = coefficients.quantity.derive(lambda each: combine([each], parsed.coefs))
    title, notes = "Tests of Restrictions", coefficients.notes
    return Findings(quantity, coefficients.source, Labels.named(texts), title, notes, null)


def _has_text(constraints: Any) -> bool:
    parts = constraints if isinstance(constraints, list) else [constraints]
    return any(isinstance(part, str) for part in parts)


def _written(row: Array, names: list[str], value: float) -> str:
    terms = []
    for j in np.flatnonzero(row):
        times = "" if abs(row[j]) == 1 else f"{abs(row[j]):g} * "
        terms.append(f"{'-' if row[j] < 0 else '+'} {times}{names[j]}")
    return " ".join(terms).removeprefix("+ ") + f" = {value + 0:g}"


class TTest(Estimates):
    """Linear restrictions tested one by one: `Estimates` whose `pvalues` test each one's null.

    Examples
    --------
    >>> test = boot.t_test("poverty = 0")
    >>> bool(0 < test.pvalue <= 1)
    True
    """

    @property
    def _studentizes(self) -> bool:
        return self._findings.inference.method(None) in ("inverted", "adjusted")

    @property
    def sd(self) -> pd.Series:
        """What `tvalues` divide by: `bse`, or the robust errors that the test uses."""
        if not isinstance(inference := self._findings.inference, WildInference):
            return self._series(inference.jackknifed[0]).fillna(self.bse)
        return self._series(inference.test_errors(self._findings.nulls)).where(self.bse > 0)

    @property
    def tvalues(self) -> pd.Series:
        """Each estimate's distance from its null, over `sd`."""
        return (self.params - self._findings.nulls) / self.sd

    @property
    def tvalue(self) -> Any:
        """`tvalues` as statsmodels gives them: a number for one restriction, else an array."""
        return self.tvalues.to_numpy().squeeze()[()]

    statistic = tvalue

    @property
    def pvalue(self) -> Any:
        """`pvalues` as statsmodels gives them: a number for one restriction, else an array."""
        return self.pvalues.to_numpy().squeeze()[()]

    def _summarise(self, asked: Confidence, style: Style) -> Summary:
        note = "The std err is the sample's robust one, which t uses; bse is that of the draws."
        if isinstance(inference := self._findings.inference, TwoWayInference):
            note = "The std err is the sample's robust one, which t uses."
        if isinstance(inference, WildInference) and inference.by_scores:
            note = "t is the score statistic, and the std err is the one that it implies."
        notes = (note,) * self._studentizes
        # Every restriction was asked for, so none is hidden.
        style = replace(style, dummies=True)
        return summarise(self._findings, asked, style, errors=self.sd.to_numpy(), more_notes=notes)
