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


def background(findings: Findings, *, intercept: bool, dummies: bool) -> Array:
    """What each row is left out as, or "" for a row to show. Something always stays."""
    reasons = np.full(len(findings.labels), "", object)
    if findings.labels.keys.shape[1]:
        return reasons
    origins = pd.DataFrame(findings.labels.origins, dtype=object)
    for source in findings.source.members or [findings.source]:
        for rows in origins.groupby("group", dropna=False, sort=False).indices.values():
            if not dummies and list(origins["label"][rows]) == source.fit.names:
                own = replace(findings, source=source, labels=Labels.named(origins["name"][rows]))
                for name, positions in nuisance(own).items():
                    reasons[rows[positions]] = f"fixed effects of {name}"
        if not intercept:
            reasons[origins["label"].isin(_intercepts(source.fit))] = "the intercept"
    return reasons if (reasons == "").any() else np.full_like(reasons, "")


def _intercepts(fit: Description) -> list[Hashable]:
    """By statsmodels' names, and as the coefficients of a constant column in any equation."""
    found: list[Hashable] = [name for name in fit.names if name in INTERCEPTS]
    if isinstance(fit, FullDescription):
        exog, counted = fit.design.exog, 1.0 + np.arange(len(fit.names))
        constant = np.flatnonzero((exog == exog[0]).all(axis=0) & (exog[0] != 0))
        numbers = fit.model.predictor.coefficients(counted[None])[:, 0, constant]
        found += [fit.names[i] for i in np.flatnonzero(np.isin(counted, numbers))]
    return found
