"""The reader of RLM: its norm, its scale and its convergence rule."""

import copy
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from statsmodels.robust import norms
from statsmodels.robust import scale as scales
from statsmodels.robust.robust_linear_model import RLM

from bootstats.adapters.description import FullDescription
from bootstats.adapters.statsmodels.attributes import floats
from bootstats.adapters.statsmodels.estimator import Estimator
from bootstats.adapters.statsmodels.given import Given
from bootstats.core import Array
from bootstats.models.norms import Biweight, Huber, Norm, given_scale, huber_scale, mad
from bootstats.models.refit import Refit
from bootstats.models.robust import MOST_ITERATIONS, RobustRegression

WRITTEN_OUT = {norms.HuberT: Huber, norms.TukeyBiweight: Biweight}


def read_robust(given: Given) -> FullDescription:
    result, model = given.result, given.model
    if not result.scale > 1e-10 * np.abs(result.resid).mean():
        raise ValueError(
            "The robust fit's scale is zero, because over half of the rows lie exactly on it, as "
            "when most outcomes are 0. It then ignores every other row. Use OLS, QuantReg or a GLM."
        )
    endog, norm, own = floats(model.endog), copy.deepcopy(model.M), result.fit_options
    options = {"cov": own["cov"], "conv": own["conv"], "maxiter": MOST_ITERATIONS}
    options["scale_est"] = copy.deepcopy(own["scale_est"])
    if own["scale_est"] == "fixed":
        options |= {"scale_est": "mad", "start_scale": result.scale, "update_scale": False}
    else:
        options["update_scale"] = _updates_scale(result, options["scale_est"])
    estimator = Estimator(RLM, endog, options={"M": norm}, fit_options=options)
    influence = partial(_m_influence, norm, result.scale)
    solver = _solver(norm, result.scale, options)
    build = partial(solver, endog=endog, estimate=estimator.params, influence=influence)
    return given.describe(build, estimator, kind=f"RLM ({type(norm).__name__})")


def _updates_scale(result: Any, scale_est: Any) -> bool:
    """The results do not record update_scale, but an updated scale is that of their residuals."""
    model, residuals = result.model, np.asarray(result.resid)
    if isinstance(scale_est, str):
        last = scales.mad(residuals, center=0)
    elif isinstance(scale_est, scales.HuberScale):
        last = scale_est(model.df_resid, model.nobs, residuals)
    else:  # functions came with statsmodels 0.15, as did a history of this scale
        return len(set(result.fit_history["scale"])) > 1
    return bool(abs(last - result.scale) <= 1e-9 * result.scale)


def _m_influence(norm: Any, scale: float, residuals: Array) -> Array:
    return scale * norm.psi(residuals / scale) / norm.psi_deriv(residuals / scale).mean()


def _solver(norm: Any, scale: float, options: Mapping[str, Any]) -> Callable[..., Refit]:
    """A user's own norm or scale may look at the whole sample, so statsmodels refits those."""
    scale_of: Callable[..., Array]
    if "start_scale" in options:
        scale_of = partial(given_scale, scale)
    elif isinstance(options["scale_est"], str):
        scale_of = mad
    elif type(options["scale_est"]) is scales.HuberScale:
        scale_of = partial(huber_scale, options["scale_est"])
    else:
        return Refit
    parts = norm, getattr(norm, "base_norm", norm)
    if any(type(part).__module__ != norms.__name__ for part in parts):
        return Refit
    return partial(
        RobustRegression,
        norm=WRITTEN_OUT.get(type(norm), Norm)(norm),
        scale=scale,
        scale_of=scale_of,
        update_scale=options["update_scale"],
        conv=options["conv"],
    )
