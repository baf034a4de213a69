"""The joint test of several quantities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bootstats.core import label_text
from bootstats.core.text import LONG_TITLE, elided
from bootstats.inference.floors import at_floor, joint_at_floor
from bootstats.quantities import Labels, combine
from bootstats.results.findings import Findings
from bootstats.results.tables.digits import JOURNAL_DECIMALS, PVALUE
from bootstats.results.tables.style import read_columns, read_digits
from bootstats.results.tables.summaries import facts, floor_notes
from bootstats.results.tables.summary import Summary


def restrictions(findings: Findings, equal: bool) -> Findings:
    """That each quantity is at its null or, if `equal`, that all are the same."""
    first, *rest = names = findings.labels.names
    if findings.quantity.random:
        raise ValueError("Predicted and sampled values are no parameters to test. Use their means.")
    if not equal:
        findings.require_nulls("Wald tests")
        texts = [f"{n} = {label_text(v)}" for n, v in zip(names, findings.nulls, strict=True)]
        return replace(findings, labels=Labels.named(texts))
    if not rest:
        raise ValueError("equal=True needs at least two quantities; got one.")
    gaps = np.c_[-np.ones(len(rest)), np.eye(len(rest))]
    labels = Labels.named([f"{name} = {first}" for name in rest])
    return findings.derive(
        lambda q: combine([q], gaps), findings.label, labels=labels, no_effect=0.0
    )


@dataclass(frozen=True, repr=False)
class WaldTest:
    """Restrictions tested together.

    Attributes
    ----------
    statistic : float
        The Wald statistic on the chi-squared scale. `fvalue` is this over `df_num`.
    pvalue : float
        If the draws can give none smaller, the summary shows it as a bound.
    df_num : int
        The number of restrictions.

    Examples
    --------
    >>> boot.wald_test("poverty = 0, poverty:urban = 0").df_num
    2
    """

    statistic: float
    pvalue: float
    df_num: int
    _facts: dict[str, str]
    _notes: tuple[str, ...]
    _floored: bool

    @classmethod
    def of(cls, findings: Findings) -> "WaldTest":
        inference, null = findings.inference, findings.nulls
        if (np.isnan(inference.errors) & ~inference.borrowing).any():
            raise ValueError(
                "Some of these restrictions have no standard error, so they cannot be tested "
                "together. Their summary shows which, and why."
            )
        statistic, pvalue = inference.joint_test(inference.estimate - null)
        floored = joint_at_floor(inference, pvalue)
        if len(null) == 1:  # so that one restriction has one p-value, whichever test asks
            method = inference.method(None)
            own = inference.table(method, "two-sided", null=null)[:, 2]
            pvalue, floored = float(own[0]), bool(at_floor(inference, method, "two-sided", own)[0])
        written = ", ".join(elided(text, LONG_TITLE) for text in findings.labels.index)
        notes = (f"Null: {written}", *floor_notes(findings, np.array([pvalue * floored])))
        return cls(statistic, pvalue, len(findings.labels), facts(findings), notes, floored)

    @property
    def fvalue(self) -> float:
        """The statistic over the number of restrictions."""
        return self.statistic / self.df_num

    def summary(
        self, *, digits: int | None = None, columns: Sequence[str] | None = None
    ) -> Summary:
        """A table to print, with `as_text`, `as_html`, `as_latex` and `as_csv`.

        Parameters
        ----------
        digits : int, optional
            The decimals of each number. The p-value gets at least three.
        columns : list of str, optional
            Any of "chi2", "F" and "pvalue", in the order to show. By default, all.

        Returns
        -------
        Summary
        """
        heads, digits = {"chi2": "chi2", "F": "F", "pvalue": PVALUE}, read_digits(digits)
        chosen = read_columns(columns, heads) or heads
        row = {"chi2": self.statistic, "F": self.fvalue, PVALUE: self.pvalue}
        table = pd.DataFrame(row, index=[f"{self.df_num} restriction{'s' * (self.df_num > 1)}"])
        parts = "Bootstrap Wald Test", self._facts, table[[heads[n] for n in chosen]], self._notes
        summary = Summary(*parts, digits=digits, floored=[self._floored])
        printed = replace(summary, digits=JOURNAL_DECIMALS if digits is None else digits)
        return replace(summary, journal=printed)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
