"""The coefficients that a plot leaves out: nuisance fixed effects, and intercepts."""

from collections.abc import Hashable

import numpy as np

from bootstats.adapters.description import Description, FullDescription
from bootstats.results.findings import Findings

INTERCEPTS = ("Intercept", "const", "inflate_Intercept", "inflate_const")  # statsmodels' names


def foreground(findings: Findings, *, intercept: bool, dummies: bool) -> tuple[Findings, list[str]]:
    """The quantities to show, and the names of what is left out. Something always stays."""
    if findings.labels.keys.shape[1] or len(findings.labels) == 1:
        return findings, []
    hidden: dict[Hashable, str] = {}
    for source in findings.source.members or [findings.source]:
        if not intercept:
            hidden |= dict.fromkeys(_intercepts(source.fit), "the intercept")
    reasons = [hidden.get(origin.label) for origin in findings.labels.origins]
    if all(reasons) or not any(reasons):
        return findings, []
    rows = np.flatnonzero([reason is None for reason in reasons])
    return findings.take(rows), [reason for reason in dict.fromkeys(reasons) if reason]


def _intercepts(fit: Description) -> list[Hashable]:
    constant = set(INTERCEPTS)
    if isinstance(fit, FullDescription):
        exog, columns = fit.design.exog, np.array(fit.design.columns, object)
        constant.update(columns[(exog == exog[0]).all(axis=0) & (exog[0] != 0)])
    return [n for n in fit.names if (n[-1] if isinstance(n, tuple) else n) in constant]
