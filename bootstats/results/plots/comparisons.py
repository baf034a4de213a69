"""What estimates are drawn against: the fit's own intervals, and an event's reference."""

import numpy as np
import pandas as pd

from bootstats.inference import Normal
from bootstats.quantities import Linear
from bootstats.resampling import Points
from bootstats.results.findings import Confidence, Findings


def beside_the_fit(findings: Findings, ours: pd.DataFrame, asked: Confidence) -> list[pd.DataFrame]:
    sources = [ours.assign(source="Bootstrap")]
    if (analytic := analytic_normal(findings)) is not None:
        estimate, errors, df = analytic[["mean", "sd", "df"]].to_numpy(float).T
        interval = Normal(estimate, findings.inference.draws, errors, error_df=df)
        alpha = findings.pointwise_alpha(asked, findings.side)
        lower, upper = interval.limits(alpha, findings.side).T
        sources.append(ours.assign(lower=lower, upper=upper, source=findings.source.fit.kind))
    return sources


def analytic_normal(findings: Findings) -> pd.DataFrame | None:
    """The normal distribution that the fit implies, for linear quantities of a single fit."""
    quantity, reported = findings.quantity, findings.source.fit.model.reported
    if reported is None or not isinstance(quantity, Linear):
        return None
    matrix = quantity.terms[:, :-1]
    with np.errstate(invalid="ignore"):
        spread = np.sqrt(((matrix @ reported.covariance) * matrix).sum(axis=1))
    return pd.DataFrame({"mean": findings.inference.estimate, "sd": spread, "df": reported.df})


def reference_value(parts: list[Findings]) -> float | None:
    """An event study's value in its reference period: zero, or what functions have made of it."""
    origins = (Points(np.zeros((1, len(part.quantity.run.model.params)))) for part in parts)
    values = np.vstack([part.quantity.at(at) for part, at in zip(parts, origins, strict=True)])
    return float(values[0, 0]) if np.isfinite(values).all() and not np.ptp(values) else None
