"""Build our model of a fit, and make sure that it is the user's own."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bootstats.core import Array, listing
from bootstats.models.base import Countable, LinearInErrors, Regression, Reported
from bootstats.models.newton import Likelihood
from bootstats.models.separation import at_limit, identified_covariance


def checked_model(
    build: Callable[..., Any], params: Array, offset: Any, names: Sequence[Any], reported: Reported
) -> Regression:
    """`build` makes the model at any `params`."""
    model, covariance = build(params=params), reported.covariance
    if model.effects:  # whose level is one more parameter
        covariance, names = np.pad(covariance, (0, 1)), [*names, "the effects"]
    refuse_exhausted(model)
    if model.diverging().any():
        model = _separated(model.as_a(Likelihood), build, offset, names)
        covariance = identified_covariance(model, None if reported.is_classical else covariance)
    check_reproduced(model)
    if isinstance(model, LinearInErrors) and reported.kind == "nonrobust":
        # Ours keeps an ill-conditioned fit's digits, and does not count rows with zero weight.
        root, df = model.sigma * model.axes, model.df if reported.df < np.inf else np.inf
        reported, covariance = replace(reported, root=root, df=df), root @ root.T
    bad = [name for name, each in zip(names, np.diag(covariance), strict=True) if not each >= 0]
    flaw = f"it has no valid variance for {listing(bad)}"
    sound = not bad and np.isfinite(covariance).all()
    model.reported = replace(reported, covariance=covariance, flaw=None if sound else flaw)
    return model


def check_reproduced(model: Regression) -> None:
    if not (gap := model.gap()) <= model.largest_gap:
        how = "it never settles" if np.isnan(gap) else f"they are {gap:.2g} standard errors apart"
        raise ValueError(
            f"Refitting the full sample does not reproduce fit.params: {how}. "
            f"Either the data were changed after the fit, or {model.gap_cause}."
        )


def refuse_exhausted(model: Regression) -> None:
    units, (count, df) = model.units, model.units.size(model.rank)
    # A saturated fit has no residuals, but one of counts still knows its own variance.
    needed = 0 if isinstance(model, Countable) and not units.clusters else 1
    if min(df, units.nobs - model.rank) < needed or not model.rank:
        raise ValueError(
            f"Nothing is left to resample: {model.rank:,} coefficients rest on "
            f"{units.nobs:,} rows in {count:,} {units.noun}s. Use a smaller model."
        )


def _separated(model: Likelihood, build: Any, offset: Any, names: Sequence[Any]) -> Likelihood:
    """The model in its limit, if any coefficient has a finite estimate there."""
    if not model.predictor.coefficients(model.diverging()[None]).all():
        limit = at_limit(model, build, offset)
        if 0 < limit.rank < model.rank:
            return limit
    raise separation_error(model.diverging(), names)


def separation_error(diverging: Array, names: Sequence[Any]) -> ValueError:
    culprits = [name for name, bad in zip(names, diverging, strict=True) if bad]
    return ValueError(
        f"The fit is separated: some rows are predicted perfectly, so {listing(culprits)} "
        "has no finite estimate, even if statsmodels reports convergence. Merge or drop the "
        "levels whose outcome never varies, or drop the term, and refit."
    )
