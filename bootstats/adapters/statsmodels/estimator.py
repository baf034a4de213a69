"""Fit the user's model again, with statsmodels, on a resample."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from statsmodels.discrete.discrete_model import Logit, MNLogit, NegativeBinomial, Poisson, Probit
from statsmodels.genmod.generalized_linear_model import GLM
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.regression.linear_model import GLS, OLS, WLS
from statsmodels.regression.quantile_regression import QuantReg
from statsmodels.tools.sm_exceptions import PerfectSeparationError

from bootstats.adapters.statsmodels.attributes import cov_type
from bootstats.core import Array, Units, listing, muted

SMALLEST_ALPHA = 1e-8
R_SQUARED = ("rsquared", "rsquared_adj", "prsquared")
WITH_R_SQUARED = (
    OLS,
    WLS,
    GLS,
    QuantReg,
    Logit,
    Probit,
    Poisson,
    NegativeBinomial,
    MNLogit,
    OrderedModel,
)


@dataclass(frozen=True, eq=False)
class Estimator:
    """A model class, its arrays and its options. It never touches the user's own model."""

    kind: type
    endog: Any
    per_row: Mapping[str, Array] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    fit_options: Mapping[str, Any] = field(default_factory=dict)
    covariance: Mapping[str, Any] = field(default_factory=dict)  # cov_type and cov_kwds
    labels: tuple[pd.Index, Any] | None = None  # of the columns and the outcome
    categories: int = 0  # of the outcome, which a resample must all hold
    stops_short: bool = False  # of the optimum, so that our own solution replaces its params
    use_t: bool | None = None
    has_frame: bool = False  # the fit came from a formula and its data
    df: tuple[float, float, float] | None = None  # the fit's df_resid, df_model and observations
    # Where the user set degrees of freedom: (a, b) makes them a * statsmodels' own + b.
    df_rules: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    def fit(
        self,
        exog: Array,
        rows: Array,
        endog: Array | None = None,
        weights: Array | None = None,
        start: Array | None = None,
        singular: bool = False,
        index: pd.Index | None = None,
    ) -> Any:
        """Results as the user would get them, or None where statsmodels gives up.

        An iterative fit begins at `start`. A `singular` one has parameters that are not identified.
        `index` labels the drawn rows.
        """
        if self.categories and len(pd.unique(self.endog[rows])) < self.categories:
            return None
        more = dict(self.covariance)  # options beyond `fit_options`
        if "groups" in more.get("cov_kwds", {}):
            groups = relabelled(more["cov_kwds"]["groups"], rows)
            more["cov_kwds"] = {**more["cov_kwds"], "groups": groups}
        per_row = {name: values[rows] for name, values in self.per_row.items()}
        if weights is not None:
            per_row["freq_weights"] = np.rint(per_row["freq_weights"] * weights)
        outcome, design = self.endog[rows] if endog is None else endog, exog[rows]
        if self.labels:
            columns, name = self.labels
            design = pd.DataFrame(design, index, columns.copy())
            if outcome.ndim == 2:
                outcome = pd.DataFrame(outcome, index, name)
            else:
                outcome = pd.Series(outcome, index, name=name)
        if start is not None and "start_params" in self.fit_options:
            start = start.copy()
            if self.options.get("loglike_method", "").startswith("nb"):  # it takes alpha's log
                start[-1] = max(start[-1], SMALLEST_ALPHA)
            more["start_params"] = start
        result = self._fit(outcome, design, per_row, more, singular)
        if result is None and "start_params" in more:
            # From a separated solution, statsmodels walks on until its Hessian is singular.
            result = self._fit(outcome, design, per_row, more | {"maxiter": 1}, singular)
        if result is None:
            return None
        inner = getattr(result, "_results", result)
        if self.use_t is not None:  # not every fit() takes it
            inner.use_t = self.use_t
        if self.labels:
            for name in ("predict", "get_prediction"):
                setattr(inner, name, partial(_by_name, getattr(inner, name, None), self.labels[0]))
        return result

    def r_squared(self, exog: Array) -> dict[str, float]:
        """Those of "rsquared", "rsquared_adj" and "prsquared" that the fit has, by a refit."""
        if self.kind not in WITH_R_SQUARED:
            return {}
        result = self.fit(exog, np.arange(len(exog)))
        with muted():
            found = {name: getattr(result, name, np.nan) for name in R_SQUARED}
        if self.df and np.isfinite(found["rsquared_adj"]):  # the user may have set df_resid
            found["rsquared_adj"] = 1 - (1 - found["rsquared_adj"]) * result.df_resid / self.df[0]
        return {name: float(value) for name, value in found.items() if np.isfinite(value)}

    def require_results(self) -> None:
        """Refuse `statistic=`, if refits would not be the results that the user knows."""

    def with_users_df(self, refit: Any, units: Units, same_rank: bool) -> Self:
        """Carry over degrees of freedom that the user set, which the full sample's refit lacks.

        Most count absorbed parameters, and are a constant shift. A count of clusters stays fixed.
        """
        assert self.df is not None
        resid, model, nobs = self.df
        model_shift = model - refit.df_model
        resid_shift = resid - refit.df_resid - (nobs - _observations(refit.model))
        if not same_rank:
            model_shift, resid_shift = 0, resid_shift + model_shift
        rules = {}
        if abs(model_shift) > 1e-6:
            rules["df_model"] = (1.0, model_shift)
        if abs(resid_shift) > 1e-6:
            fixed = units.clusters and resid <= units.groups.count
            rules["df_resid"] = (0.0, resid) if fixed else (1.0, resid_shift)
        return replace(self, df_rules=rules) if rules else self

    def params(self, exog: Array, rows: Array) -> Array:
        """The coefficients alone. NaN if the fit fails or does not converge."""
        result = self.fit(exog, rows)
        return np.full(exog.shape[1], np.nan) if result is None else result.params

    def _fit(self, endog: Any, exog: Any, per_row: Mapping, more: Mapping, singular: bool) -> Any:
        with muted(), np.errstate(all="ignore"):
            try:
                # A family object keeps state from the last model that used it.
                model = self.kind(endog, exog, **per_row, **copy.deepcopy(self.options))
                if singular and "disp" in self.fit_options:  # these invert their Hessian
                    model.hessian = partial(_invertible, model.hessian)
                df = {k: a * getattr(model, k) + b for k, (a, b) in self.df_rules.items()}
                _set(model, df)
                result = model.fit(**copy.deepcopy({**self.fit_options, **more}))
                _set(getattr(result, "_results", result), df)  # QuantReg's fit resets the model's
            except (np.linalg.LinAlgError, PerfectSeparationError):
                return None
        iterations = getattr(result, "fit_history", {}).get("iteration", 0)
        return None if iterations >= self.fit_options.get("maxiter", np.inf) else result


def _set(target: Any, attributes: Mapping[str, Any]) -> None:
    for name, value in attributes.items():
        setattr(target, name, value)


def _observations(model: Any) -> float:
    return float(getattr(model, "wnobs", len(model.endog)))


def _by_name(predict: Any, columns: pd.Index, exog: Any = None, **options: Any) -> Any:
    """A refit has no formula, so statsmodels would read raw variables as its columns, in order."""
    if isinstance(exog, pd.DataFrame | Mapping):
        if not all(column in exog for column in columns):
            raise ValueError(
                f"A refit has no formula, so it predicts from design columns ({listing(columns)}). "
                "For predictions from raw variables, use simulate() instead of statistic=."
            )
        exog = pd.DataFrame(exog)[columns]
    return predict(exog, **options)


def _invertible(hessian: Callable[..., Array], *args: Any, **options: Any) -> Array:
    """Give flat directions some curvature, which changes nothing that is identified."""
    matrix = hessian(*args, **options)
    scale = np.sqrt(np.abs(np.diag(matrix)))
    scale[scale == 0] = 1
    values, vectors = np.linalg.eigh(matrix / np.outer(scale, scale))
    flat = vectors[:, np.abs(values) < 1e-13] * scale[:, None]
    return matrix - flat @ flat.T


def with_params(result: Any, change: Array) -> Any:
    """Move a result that we fitted ourselves along a direction that the data do not pin down.

    The variance in that direction is as arbitrary as the coefficients, so it changes too.
    """
    inner = getattr(result, "_results", result)
    inner.params = inner.params + change.reshape(inner.params.shape, order="F")
    for name in ("normalized_cov_params", "cov_params_default"):
        if (covariance := getattr(inner, name, None)) is not None:
            scale = getattr(inner, "scale", 1) if name.startswith("normalized") else 1
            setattr(inner, name, covariance + np.outer(change, change) / (scale or 1))
    cache = getattr(inner, "_cache", {})
    if "bcov_scaled" in cache:  # RLM's
        cache["bcov_scaled"] = cache["bcov_scaled"] + np.outer(change, change)
    for name in ("bse", "tvalues", "pvalues"):
        cache.pop(name, None)
    return result


def relabelled(groups: Array, rows: Array) -> Array:
    """Cluster labels for a resample, in which each copy of a cluster is a cluster of its own."""
    copy_number = pd.Series(rows).groupby(rows).cumcount().to_numpy()
    return (groups[rows].T + copy_number * (groups.max() + 1)).T


def like_the_fit(estimator: Estimator, result: Any, model: Any, clusters: tuple) -> Estimator:
    """The estimator, set to give results with the fit's labels, inference and covariance."""
    covariance = {}
    if cov_type(result) != "nonrobust":
        records = ("description", "use_t", "adjust_df")  # which are not options
        keywords = {k: v for k, v in result.cov_kwds.items() if k not in records}
        if "weights_func" in keywords:  # it is stored under another name than it is given
            keywords["kernel"] = keywords.pop("weights_func")
        if clusters:
            keywords["df_correction"] = result.cov_kwds["adjust_df"]
            keywords["groups"] = np.squeeze([way.codes for way in clusters]).T
        covariance = {"cov_type": cov_type(result), "cov_kwds": keywords}
    options = estimator.fit_options
    if isinstance(model, GLM) and _observed_information(result, model):
        options = {**options, "method": "newton", "disp": 0}
    labels = None
    # A labelled outcome alone gives labelled results, but categories are then kept as codes.
    labelled = model.data.row_labels is not None and not estimator.categories
    if labelled or hasattr(model.data.orig_exog, "columns"):
        labels = (pd.Index(list(model.exog_names)[: model.exog.shape[1]]), model.endog_names)
    return replace(
        estimator,
        fit_options=options,
        covariance=covariance,
        labels=labels,
        use_t=result.use_t,
        has_frame=hasattr(model.data, "frame"),
        df=(result.df_resid, result.df_model, _observations(model)),
    )


def _observed_information(result: Any, model: Any) -> bool:
    """Whether a GLM's covariance is other than IRLS gives, as Newton's is for most links.

    The results record cov_type="eim" as "nonrobust", so go by the matrix.
    """
    inverse = result.normalized_cov_params
    if getattr(result, "method", "IRLS") == "IRLS" or inverse is None:
        return False
    # V = inv(X'WX) just when V X'WX V = V
    weights = model.hessian_factor(result.params, scale=1.0, observed=False)
    return not np.allclose(weights @ (model.exog @ inverse) ** 2, np.diag(inverse), 1e-7, 0)
