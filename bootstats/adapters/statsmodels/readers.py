"""One reader for each statsmodels model class: its arrays, weights and options."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from statsmodels.discrete import count_model
from statsmodels.discrete.discrete_model import (
    GeneralizedPoisson,
    Logit,
    MNLogit,
    NegativeBinomial,
    NegativeBinomialP,
    Poisson,
    Probit,
)
from statsmodels.discrete.truncated_model import HurdleCountModel
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.genmod import families
from statsmodels.genmod.generalized_estimating_equations import GEE
from statsmodels.genmod.generalized_linear_model import GLM
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.othermod.betareg import BetaModel
from statsmodels.regression.linear_model import GLS, OLS, WLS
from statsmodels.regression.mixed_linear_model import MixedLM
from statsmodels.regression.quantile_regression import QuantReg
from statsmodels.robust.robust_linear_model import RLM
from statsmodels.sandbox.regression.gmm import IV2SLS

from bootstats.adapters.description import FullDescription
from bootstats.adapters.statsmodels import discrete, grouped, likelihoods
from bootstats.adapters.statsmodels.attributes import floats, mean_label, read_offsets
from bootstats.adapters.statsmodels.estimator import Estimator
from bootstats.adapters.statsmodels.given import Given
from bootstats.adapters.statsmodels.instrumented import read_two_stage
from bootstats.adapters.statsmodels.robust import read_robust
from bootstats.core import Array, Units, warn
from bootstats.models.families import Family, family_of
from bootstats.models.glm import GeneralisedLinear
from bootstats.models.grouped import GroupedCounts
from bootstats.models.linear import LeastSquares
from bootstats.models.refit import QuantileRegression


def _positive(weights: Array) -> Array | None:
    if not np.isfinite(weights).all() or (weights < 0).any():
        raise ValueError("The fit's weights must be finite and not negative. Fix them, and refit.")
    return None if weights.all() else np.flatnonzero(weights)


def read_least_squares(given: Given) -> FullDescription:
    result, model = given.result, given.model
    # Those who absorb effects by demeaning take them off df_resid by hand.
    absorbed = len(model.endog) - model.rank - result.df_resid
    describe = partial(given.describe, absorbed=absorbed)
    # OLS keeps any weights that it is given, and ignores them: go by the class.
    options = {"hasconst": bool(model.k_constant)}
    sigma = model.sigma if type(model) is GLS else None
    endog = floats(model.endog)
    if sigma is not None and sigma.ndim == 2 and np.count_nonzero(sigma) > len(sigma):
        return describe(
            partial(LeastSquares, endog=endog, root=floats(model.cholsigmainv)),
            Estimator(GLS, endog, options={**options, "sigma": floats(sigma)}),
            no_outcomes="a new row's error depends on the others' under a full sigma",
            correlated=True,
        )
    if sigma is None and type(model) is not WLS:
        return describe(partial(LeastSquares, endog=endog), Estimator(OLS, endog, options=options))
    if sigma is None:
        weights = floats(np.broadcast_to(model.weights, len(model.endog)))
    else:
        weights = 1 / floats(np.diag(sigma) if sigma.ndim == 2 else sigma)
    keep = _positive(weights)
    endog, weights = floats(model.endog, keep), floats(weights, keep)
    return describe(
        partial(LeastSquares, endog=endog, root=np.sqrt(weights)),
        Estimator(WLS, endog, {"weights": weights}, options),
        keep=keep,
        extras={"var_weights": weights} if (weights != 1).any() else {},
    )


def read_glm(given: Given) -> FullDescription:
    result, model = given.result, given.model
    trials = floats(np.broadcast_to(model.n_trials, len(model.endog)))
    frequencies, spread = floats(model.freq_weights), floats(model.var_weights)
    keep = _positive(frequencies * spread * trials)
    if not _whole(frequencies):
        raise ValueError(
            "freq_weights count repeated rows, so they must be whole numbers; got "
            f"{frequencies[np.abs(frequencies - frequencies.round()).argmax()]:g}. Give survey or "
            "other weights to the fit as var_weights."
        )
    frequencies = frequencies.round()
    endog, trials, frequencies, spread = (
        floats(values, keep) for values in (model.endog, trials, frequencies, spread)
    )
    offsets, offset = read_offsets(model, keep)
    family, scale = family_of(copy.deepcopy(model.family)), float(result.scale)
    if not scale > 0:
        raise ValueError(f"The fit's scale must be positive; got {scale}. The fit may be perfect.")
    binomial, size = family.name == "Binomial", spread * trials
    shares = binomial and bool((endog % 1).any())
    if shares and (size == 1).all() and (frequencies != 1).any():
        raise ValueError(
            "This binomial fit has proportions with freq_weights, which would be resampled as "
            "copies of each proportion. If they are numbers of trials, give them as var_weights, "
            "or fit 'successes + failures ~ ...'. Otherwise, repeat the rows."
        )
    prior = frequencies * size
    if scale == 1:  # tolerances are in standard errors, which tiny weights would inflate
        prior = prior / min(prior.mean(), 1)
    paired = np.column_stack([endog, 1 - endog]) * trials[:, None]
    estimator = Estimator(
        GLM,
        endog if isinstance(model.endog_names, str) else paired,
        {**offsets, "freq_weights": frequencies, "var_weights": spread},
        {"family": family.family},
        {"start_params": floats(result.params), "scale": _scale_option(result, model)},
    )
    counted = scale == 1 and (frequencies == 1).all()
    build = glm_model(family, endog, size if counted else None)
    return given.describe(
        partial(build, offset=offset, prior=prior, scale=scale),
        estimator,
        keep=keep,
        kind=f"GLM ({family.name}, {family.link})",
        frequencies=frequencies if (frequencies != 1).any() else None,
        extras=offsets
        | ({"trials" if binomial else "var_weights": size} if (size != 1).any() else {}),
        trials=size if shares and (size != 1).any() else None,
        mean_label=mean_label(model, binomial),
        no_outcomes=family.why_no_outcomes(endog * size, scale),
    )


def _whole(values: Array) -> bool:
    return np.allclose(values, values.round(), 1e-9, 1e-6)


def glm_model(family: Family, endog: Array, size: Array | None) -> Callable[..., GeneralisedLinear]:
    """The model, which is one of counts if `size` turns the outcome into trials or events."""
    if size is not None and _whole(endog * size):
        # Weights on a whole outcome may be a survey's. On a proportion or a rate they are its base.
        rate = bool((endog % 1).any())
        binomial = family.name == "Binomial" and rate and _whole(size)
        if binomial or (family.name == "Poisson" and (rate or (size == 1).all())):
            return partial(GroupedCounts, endog=endog, family=family, trials=size)
    return partial(GeneralisedLinear, endog=endog, family=family)


def _scale_option(result: Any, model: Any) -> Any:
    """How the fit got its scale. The model remembers only its latest fit, so ask the result."""
    for option, total in (("X2", result.pearson_chi2), ("dev", result.deviance)):
        if result.scale != 1 and np.isclose(result.scale, total / model.df_resid):
            return option
    return float(result.scale)


def read_plain_glm(given: Given) -> FullDescription:
    """Logit, Probit and Poisson."""
    result, model = given.result, given.model
    if type(model) is Poisson:
        family = family_of(families.Poisson())
    else:
        link = families.links.Probit() if type(model) is Probit else families.links.Logit()
        family = family_of(families.Binomial(link))
    endog, (offsets, offset) = floats(model.endog), read_offsets(model)
    if type(model) is Probit and not np.isin(endog, (0, 1)).all():
        raise ValueError(
            "Probit needs an outcome of 0 or 1: for fractions, statsmodels maximises the wrong "
            "likelihood. Use a GLM with Binomial(links.Probit())."
        )
    start = {"start_params": floats(result.params), "disp": 0}
    return given.describe(
        partial(glm_model(family, endog, np.ones(len(endog))), offset=offset),
        Estimator(type(model), endog, offsets, fit_options=start),
        extras=offsets,
        mean_label=mean_label(model, binomial=type(model) is not Poisson),
        no_outcomes=family.why_no_outcomes(endog, 1),
    )


def read_quantile(given: Given) -> FullDescription:
    result, model = given.result, given.model
    endog = floats(model.endog)
    estimator = Estimator(QuantReg, endog, fit_options={"q": result.q}, stops_short=True)
    sparsity = result.sparsity if np.isfinite(result.sparsity) else np.std(result.resid)
    build = partial(QuantileRegression, endog=endog, q=result.q, sparsity=sparsity)
    theirs = build(floats(result.params), Units(len(endog)), floats(model.exog))
    _refuse_edited(result, theirs.errors)
    exact = theirs.solution()
    return given.describe(
        build,
        estimator,
        params=exact,
        notes=_shortfall(theirs, exact, model.exog_names),
        kind=f"QuantReg (q = {result.q:g})",
        mean_label=f"{result.q:g} quantile of {model.endog_names}",
        no_outcomes="a single quantile does not describe the outcome's distribution",
    )


def _refuse_edited(result: Any, residuals: Array) -> None:
    """A quantile fit need not be at the optimum, but it does record the size of its residuals."""
    losses = np.maximum(np.abs(residuals), 1e-6) * np.abs(result.q - (residuals >= 0))
    if not np.isclose(np.mean(losses**2), result.history["mse"][-1], 1e-4, 1e-12):
        raise ValueError("The data were changed after the fit. Fit the model again.")


def _shortfall(theirs: QuantileRegression, exact: Array, names: list[str]) -> tuple[str, ...]:
    """Say so, if statsmodels' solver stopped visibly short of the optimum."""
    errors = theirs.step * np.linalg.norm(theirs.axes, axis=1)
    change = np.abs(exact - theirs.params)
    # With ties the standard errors can vanish, so a change must also show in print.
    gaps = change / (errors + 1e-300) * (change > 1e-4 * np.abs(exact) + 1e-5)
    if not gaps.max() > theirs.largest_gap:
        return ()
    worst = gaps.argmax()
    note = (
        "statsmodels' solver stopped short of the optimum, so these estimates are the exact ones, "
        f"and differ from the fit's. The largest gap is for {names[worst]!r}: {exact[worst]:.6g} "
        f"here and {theirs.params[worst]:.6g} there, about {gaps[worst]:.2g} standard errors."
    )
    warn(note)
    return (note,)


# By exact class: a subclass, such as GLSAR or OrdinalGEE, is another estimator.
READERS: dict[type, Callable[[Given], FullDescription]] = {
    OLS: read_least_squares,
    WLS: read_least_squares,
    GLS: read_least_squares,
    GLM: read_glm,
    Logit: read_plain_glm,
    Probit: read_plain_glm,
    Poisson: read_plain_glm,
    NegativeBinomial: discrete.read_negative_binomial,
    MNLogit: discrete.read_multinomial,
    OrderedModel: discrete.read_ordered,
    QuantReg: read_quantile,
    RLM: read_robust,
    IV2SLS: read_two_stage,
}
# A fit of these that cannot be refitted still has coefficients to draw.
OPTIONAL_READERS: dict[type, Callable[[Given], FullDescription]] = {
    MixedLM: grouped.read_mixed,
    GEE: grouped.read_gee,
    PHReg: grouped.read_cox,
    NegativeBinomialP: likelihoods.read_dispersed,
    GeneralizedPoisson: likelihoods.read_dispersed,
    count_model.ZeroInflatedPoisson: likelihoods.read_inflated,
    count_model.ZeroInflatedNegativeBinomialP: likelihoods.read_inflated,
    count_model.ZeroInflatedGeneralizedPoisson: likelihoods.read_inflated,
    HurdleCountModel: likelihoods.read_hurdle,
    BetaModel: likelihoods.read_beta,
}
