"""The coefficients that tables, figures and warnings leave out: a fit's fixed effects."""

from typing import TYPE_CHECKING

import numpy as np

from bootstats.core import Array

if TYPE_CHECKING:
    from bootstats.results.findings import Findings


def nuisance(findings: "Findings") -> dict[str, Array]:
    """The rows of each fixed effect, by its name. The first one's include the intercept.

    Only a fit's whole list of coefficients has any, renamed or transformed row by row as it may be.
    A selection is what the user asked to see.
    """
    fitted, index = findings.source.fit, findings.labels.index
    if findings.source.members or len(index) != len(fitted.names):
        return {}
    kept = np.array([label == name for label, name in zip(index, fitted.names, strict=True)])
    effects = [each for each in fitted.fixed_effects if kept[each.positions].any()]
    return {e.name: e.positions[kept[e.positions]] for e in effects}


def shown_rows(findings: "Findings") -> Array:
    """Which rows are no nuisance."""
    shown = np.ones(len(findings.labels), bool)
    for rows in nuisance(findings).values():
        shown[rows] = False
    return shown
