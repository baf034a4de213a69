"""What the readers of linearmodels and pyfixest share: from a fit's arrays to its description."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from statsmodels.genmod import families

from bootstats.adapters.checking import checked_model
from bootstats.adapters.dependence import add_user_units
from bootstats.adapters.description import Description, FullDescription
from bootstats.adapters.design.design import Design
from bootstats.adapters.statsmodels.coefficients import usable_covariance
from bootstats.adapters.statsmodels.estimator import Estimator
from bootstats.adapters.statsmodels.readers import glm_model
from bootstats.core import Array, Dependence, Groups, Units
from bootstats.models.absorbed import AbsorbedLeastSquares
from bootstats.models.absorbed_poisson import AbsorbedPoisson
from bootstats.models.base import Model, Regression, Reported, covariance_root
from bootstats.models.families import family_of
from bootstats.models.instruments import Instrumented, KClass
from bootstats.models.linear import LeastSquares


@dataclass(frozen=True, eq=False, kw_only=True)
class Sample:
    """The rows that a fit used, neither demeaned nor weighted. The arrays are private copies."""

    design: Design
    endog: Array
    units: Units
    factors: Sequence[Groups] = ()  # the absorbed effects
    weights: Array | None = None
    offset: Array | None = None
    family: families.Family | None = None  # None for a linear model
    instruments: Mapping[Hashable, Array] | None = None  # included and excluded, by name
    k_class: KClass = field(default_factory=KClass)
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Estimated:
    """What a reader finds."""

    kind: str
    outcome: str
    names: list[Hashable]
    params: Array
    reported: Reported
    nobs: int
    r_squared: Mapping[str, Any]
    sample: Sample | str  # or why the fit cannot be refitted


@dataclass(frozen=True, eq=False)
class OtherEstimator(Estimator):
    """Stands for an estimator that is not statsmodels', and so is never called."""

    measures: Mapping[str, float] = field(default_factory=dict)

    def r_squared(self, exog: Array) -> dict[str, float]:
        return dict(self.measures)

    def require_results(self) -> None:
        raise ValueError(
            "statistic= gets refits by statsmodels, and this fit is another library's. Use apply() "
            "for a function of the coefficients, or refit inside a function of the data: "
            "bootstats.bootstrap(data, statistic=refit, cluster=...)."
        )


def units_of(
    rows: int, dependence: Dependence, clusters: Sequence[Groups] = (), lags: float = 0
) -> Units:
    """With `clusters`, their number says which dependence it is."""
    if clusters:
        dependence = "clustered" if len(clusters) == 1 else "two-way"
    return Units(rows, dependence, tuple(clusters), lags=int(np.ceil(lags)))


def describe(fit: Estimated, cluster: Any, strata: Any) -> Description:
    if not len(fit.params) or not np.isfinite(fit.params).all():
        raise ValueError(
            f"The fit must have at least one coefficient, and all of them finite; got "
            f"{fit.params.tolist()!r:.80}. Give it a regressor that the effects do not absorb."
        )
    if isinstance(sample := fit.sample, str):
        if cluster is not None or strata is not None:
            raise ValueError(
                "cluster= and strata= need a model that bootstats can refit. Leave them out and "
                f"use method='parametric'. {sample}"
            )
        return _coefficients(fit, sample)
    design, offset = sample.design, 0.0 if sample.offset is None else sample.offset
    units = add_user_units(sample.units, design.rows, cluster, strata)
    build = partial(_builder(sample, offset), units=units)
    model = checked_model(
        partial(build, exog=design.exog), fit.params, offset, fit.names, fit.reported
    )
    extras = {"offset": sample.offset, "var_weights": sample.weights}
    measures = {k: float(v) for k, v in fit.r_squared.items() if v is not None and np.isfinite(v)}
    predictor = model.predictor
    return FullDescription(
        model=model,
        names=fit.names,
        kind=fit.kind,
        outcome=fit.outcome,
        notes=sample.notes + model.notes(),
        absorbed={factor.name: factor.count for factor in sample.factors},
        drops_collinear=True,
        build=build,
        design=design,
        estimator=OtherEstimator(object, sample.endog, measures=measures),
        extras={name: values for name, values in extras.items() if values is not None},
        mean_label=f"Pr({fit.outcome} = 1)" if predictor.is_binomial else None,
        no_outcomes=sample.family and family_of(sample.family).why_no_outcomes(sample.endog, 1),
    )


def _builder(sample: Sample, offset: Array | float) -> Callable[..., Regression]:
    endog, factors, weights = sample.endog, tuple(sample.factors), sample.weights
    if sample.family is not None:
        # Tolerances are in standard errors, which tiny weights would inflate.
        prior = np.ones(len(endog)) if weights is None else weights / min(weights.mean(), 1)
        if factors:
            build: Any = partial(AbsorbedPoisson, endog=endog, factors=factors)
        else:
            build = glm_model(family_of(sample.family), endog, prior if weights is None else None)
        return partial(build, offset=offset, prior=prior)
    linear: dict[str, Any] = {"endog": endog, "root": None if weights is None else np.sqrt(weights)}
    if sample.instruments is not None:
        instruments = np.column_stack(list(sample.instruments.values()))
        linear |= {"instruments": instruments, "factors": factors, "estimator": sample.k_class}
        return partial(Instrumented, **linear)
    if factors:
        return partial(AbsorbedLeastSquares, factors=factors, **linear)
    return partial(LeastSquares, **linear)


def _coefficients(fit: Estimated, why_no_refits: str) -> Description:
    reported, unknown, notes = usable_covariance(fit.reported, fit.names)
    if reported.flaw:
        raise ValueError(
            f"This {fit.kind} fit has no valid covariance, so there is nothing to draw from. "
            + why_no_refits
        )
    null, axes = np.eye(len(unknown))[:, unknown], covariance_root(reported.covariance)
    model = Model(fit.params, Units(fit.nobs, "other"), axes, null)
    model.reported, model.why_no_refits = reported, why_no_refits
    return Description(
        model=model, names=fit.names, kind=fit.kind, outcome=fit.outcome, notes=notes
    )
