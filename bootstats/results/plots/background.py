"""The coefficients that a plot leaves out: nuisance fixed effects, and intercepts."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from bootstats.adapters.description import Description, FullDescription
from bootstats.core import Array
from bootstats.quantities import Labels
from bootstats.results.findings import Findings
from bootstats.results.nuisance import nuisance

INTERCEPTS = ("Intercept", "const", "inflate_Intercept", "inflate_const")  # statsmodels' names


Reason = tuple[str, str]  # a kind of coefficient and, for fixed effects, their name


def background(findings: Findings, *, intercept: bool, dummies: bool) -> list[Reason | None]:
    """Why each row is left out, or None for a row to show. Something always stays."""
    size = len(findings.labels)
    reasons: dict[int, Reason] = {}
    if findings.labels.keys.shape[1]:
        return [None] * size
    origins = pd.DataFrame(findings.labels.origins, dtype=object)
    for source in findings.source.members or [findings.source]:
        for rows in origins.groupby("group", dropna=False, sort=False).indices.values():
            if list(origins["label"][rows]) != source.fit.names:  # the user's own selection
                continue
            own = replace(findings, source=source, labels=Labels.named(origins["name"][rows]))
            for name, positions in {} if dummies else nuisance(own).items():
                reasons |= dict.fromkeys(rows[positions], ("fixed effects", name))
            if not intercept:
                reasons |= dict.fromkeys(rows[_ancillary(source.fit)], ("ancillary parameters", ""))
        if not intercept:
            rows = np.flatnonzero(origins["label"].isin(_intercepts(source.fit)))
            reasons |= dict.fromkeys(rows, ("intercept", ""))
    return [reasons.get(row) for row in range(size)] if len(reasons) < size else [None] * size


def _ancillary(fit: Description) -> Array:
    """The positions of cut points, dispersions and the like, which are no effects."""
    if isinstance(fit, FullDescription) and not fit.model.predictor.equations:
        return np.arange(fit.model.predictor.width, len(fit.names))
    return np.flatnonzero(fit.model.variances())


def _intercepts(fit: Description) -> list[Hashable]:
    """By statsmodels' names, and as the coefficients of a constant column in any equation."""
    found: list[Hashable] = [name for name in fit.names if name in INTERCEPTS]
    if isinstance(fit, FullDescription):
        exog, counted = fit.design.exog, 1.0 + np.arange(len(fit.names))
        constant = np.flatnonzero((exog == exog[0]).all(axis=0) & (exog[0] != 0))
        numbers = fit.model.predictor.coefficients(counted[None])[:, 0, constant]
        found += [fit.names[i] for i in np.flatnonzero(np.isin(counted, numbers))]
    return found
