"""The entry points: check, adapt, run and wrap."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, overload

import numpy as np

from bootstats.adapters.data import is_data
from bootstats.adapters.entry import read_fit, several_fits
from bootstats.adapters.matching import match
from bootstats.adapters.replicates import as_factors
from bootstats.adapters.statsmodels.attaching import attach_method
from bootstats.adapters.subclusters import with_groups
from bootstats.core import (
    Array,
    Engine,
    check_count,
    check_flag,
    correcting,
    one_bar,
    one_blas_thread,
    read_seed,
    with_bar,
)
from bootstats.inference import nulls
from bootstats.models.base import Model
from bootstats.models.instruments import Instrumented
from bootstats.models.working import SingleIndex
from bootstats.quantities import Labels, Linear, Quantity, Source
from bootstats.quantities.functions import portable
from bootstats.quantities.statistic.of_data import run_on_data
from bootstats.quantities.statistic.statistic import Statistic
from bootstats.resampling import DEFAULT_REFITS, DEFAULT_RESAMPLES, Run, one_by_one
from bootstats.resampling.schemes import SCHEMES, Scheme, SchemeName, Wild, choose
from bootstats.resampling.schemes.replicates import Replicates
from bootstats.resampling.together import along_clusters, choose_for_all, start_all
from bootstats.resampling.wild_instruments import NO_ROWS
from bootstats.resampling.wild_scores import NO_OUTCOMES
from bootstats.results.coefficients import BootstrapResults
from bootstats.results.estimates import Estimates
from bootstats.results.findings import Findings

MOST_RESAMPLES = 10_000_000
SLIPS = dict.fromkeys(("seed", "random_state"), "rng") | dict.fromkeys(
    ("R", "B", "reps", "nrep", "n_boot", "sims"), "n_resamples"
)


def _read_progress(*_: Any, progress: bool | None = None, **__: Any) -> bool | None:
    if progress is not None:
        check_flag("progress", progress)
    return progress


@overload
def bootstrap(
    fit: Any,
    method: SchemeName | Scheme | None = ...,
    n_resamples: int | None = ...,
    *,
    cluster: Any = ...,
    strata: Any = ...,
    statistic: None = ...,
    rng: Any = ...,
    n_jobs: int | None = ...,
    progress: bool | None = ...,
) -> BootstrapResults: ...


@overload
def bootstrap(
    fit: Any,
    method: SchemeName | Scheme | None = ...,
    n_resamples: int | None = ...,
    *,
    cluster: Any = ...,
    strata: Any = ...,
    statistic: Callable[[Any], Any],
    rng: Any = ...,
    n_jobs: int | None = ...,
    progress: bool | None = ...,
) -> Estimates: ...


@correcting(SLIPS)
@with_bar(_read_progress)
def bootstrap(
    fit: Any,
    method: SchemeName | Scheme | None = None,
    n_resamples: int | None = None,
    *,
    cluster: Any = None,
    strata: Any = None,
    statistic: Callable[[Any], Any] | None = None,
    rng: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Any:
    """Bootstrap a fit, or a function of data. The fits of statsmodels have this as a method.

    Parameters
    ----------
    fit : fitted results, a list or dict of them, or a DataFrame, Series or array
        Results of statsmodels, linearmodels or pyfixest. A fit's rows, weights, offset, link,
        absorbed effects, clusters and covariance are inherited. Data need a `statistic`, and take
        the methods "case" and "block". Several fits get the same resamples.
    method : str, Residual, Wild, Block or Replicates, optional
        "case", "residual", "parametric", "wild", "block", "bayesian" or "trials". By default "wild"
        for a clustered linear model, two-way clusters or instruments, "block" for a HAC fit,
        "trials" for a small table of counts, and otherwise "case".
    n_resamples : int, optional
        By default 9,999, or 999 for QuantReg and where each replicate is a refit. At most
        10,000,000.
    cluster : str, array or Series, or a list of two, optional
        Resample clusters instead of rows. A string names a column of the data.
    strata : str, array or Series, or a list of two, optional
        Resample within these groups.
    statistic : function, optional
        Bootstrap this function of each refitted result, instead of the coefficients. With data,
        it gets each resample, and returns a number, or a list, dict or Series of them.
    rng : int or Generator, optional
        Anything that `np.random.default_rng` takes. The summary shows the seed either way.
        NumPy's global random state is untouched.
    n_jobs : int, optional
        Workers, which never change the draws. By default all cores, or one inside a parallel loop.
    progress : bool, optional
        By default, a call that passes two seconds shows one bar, in a terminal or a notebook. True
        shows it as soon as there are draws to count, in a log too. Calls on the results follow it.

    Returns
    -------
    BootstrapResults
        Or a tuple or dict of them, for several fits. With `statistic`, its `Estimates`.

    Examples
    --------
    >>> boot = fit.bootstrap("case", 9999, rng=1)
    >>> r2 = bootstats.bootstrap(fit, n_resamples=99, statistic=lambda r: r.rsquared, rng=1)
    >>> median = bootstats.bootstrap(fit.model.endog, statistic=np.median, rng=1)
    """
    if isinstance(method, int | np.integer):
        raise ValueError(f"The method comes first; got {method!r}. Use n_resamples={method}.")
    if n_resamples is not None:
        n_resamples = check_count("n_resamples", n_resamples, 2, MOST_RESAMPLES)
    if n_jobs is not None and not (n_jobs := check_count("n_jobs", n_jobs, -4096, 4096)):
        raise ValueError("n_jobs cannot be 0. Use 1 for a single worker, or -1 for all cores.")
    seed, engine = read_seed(rng), Engine(n_jobs, progress)
    if (fits := several_fits(fit)) is not None:
        if statistic is not None:
            raise ValueError(
                "statistic= takes one fit, or the data. Combine several fits' results by "
                "arithmetic, or by concat() and apply()."
            )
        return _several(fits, method, n_resamples, cluster, strata, seed, engine)
    if is_data(fit):
        how = (method, n_resamples, cluster, strata, seed, engine)
        values, origin, names = run_on_data(fit, statistic, *how)
        labels = Labels.named(names)
        return Estimates(_announced(values, origin, labels, "statistic", nulls.UNKNOWN))
    function = None if statistic is None else portable(statistic, "statistic")

    with one_blas_thread():  # or its idle threads would spin while ours work
        fitted = read_fit(fit, cluster, strata)
    model = fitted.model
    if isinstance(method, Replicates):
        if n_resamples is not None:
            raise ValueError("Replicates has its own number of replicates. Leave out n_resamples.")
        method = as_factors(method, fitted)
    if isinstance(method, Wild):
        method = with_groups(method, fitted)
    scheme = choose(method, model) if function is None else _for_statistic(method, model)
    if function is not None:
        fitted.in_full().estimator.require_results()
    slow = function is not None or one_by_one(scheme, model)
    total = n_resamples or (DEFAULT_REFITS if slow else DEFAULT_RESAMPLES)
    run = Run.start(scheme, model, total, seed, engine)
    source = Source(((fitted, run),))
    if function is None:
        return _coefficients(source)
    run.variance.require_draws("statistic=", "Cluster one way, or use apply() on the coefficients.")
    quantity = Statistic(run, fitted.in_full(), function)
    quantity.check_against(fit)
    labels = Labels.named(quantity.labels)
    return Estimates(_announced(quantity, source, labels, "statistic", nulls.UNKNOWN))


def _several(
    fits: Any, method: Any, total: int | None, cluster: Any, strata: Any, seed: int, engine: Engine
) -> Any:
    named = dict(fits if isinstance(fits, Mapping) else enumerate(fits))
    with one_blas_thread():
        described = [read_fit(fit, cluster, strata) for fit in named.values()]
    match(described, cluster, strata)
    models = [each.model for each in described]
    if isinstance(method, Wild):
        method = along_clusters([with_groups(method, each) for each in described], models)
    scheme = choose_for_all(method, models)
    slow = any(one_by_one(scheme, model) for model in models)
    total = total or (DEFAULT_REFITS if slow else DEFAULT_RESAMPLES)
    runs = start_all(scheme, models, total, seed, engine)
    results = [_coefficients(Source((pair,))) for pair in zip(described, runs, strict=True)]
    return dict(zip(named, results, strict=True)) if isinstance(fits, Mapping) else tuple(results)


def _for_statistic(method: SchemeName | Scheme | None, model: Model) -> Scheme:
    if method is None and (len(model.units.clusters) == 1 or isinstance(model, Instrumented)):
        method = "case"  # a statistic may depend on the rows, which the wild method holds fixed
    if (scheme := choose(method, model)).changes not in ("counts", "outcomes"):
        raise ValueError(
            f"statistic= refits resampled data, which method={scheme.name!r} does not make. Use "
            "method='case', or apply() for a function of the coefficients."
        )
    if scheme.changes == "outcomes" and isinstance(model, SingleIndex):
        raise ValueError(f"statistic= {NO_OUTCOMES}")
    if scheme.changes == "outcomes" and isinstance(model, Instrumented):
        raise ValueError(f"statistic= refits resampled rows. {NO_ROWS}")
    return scheme


def pool(results: Iterable[BootstrapResults]) -> BootstrapResults:
    """Combine the runs on several imputed data sets.

    Every quantity is computed on each data set with that set's own draws, and pooled last.

    Parameters
    ----------
    results : iterable of BootstrapResults
        Of one model, method and number of draws.

    Returns
    -------
    BootstrapResults
        Whose errors and default intervals follow Rubin's rules.

    Examples
    --------
    >>> fits_on_imputed_data = [fit, fit]
    >>> pooled = bootstats.pool([f.bootstrap() for f in fits_on_imputed_data])
    """
    results = [results] if isinstance(results, Estimates) else list(results)  # type: ignore[list-item]
    if wrong := [type(each).__name__ for each in results if not isinstance(each, BootstrapResults)]:
        raise TypeError(
            f"pool takes what bootstrap() returns; got {wrong[0]}. Pool first, then simulate."
        )
    source = Source.pooled([each._findings.source for each in results])
    with one_bar(source.run.engine.progress):
        return _coefficients(source)


def _coefficients(source: Source) -> BootstrapResults:
    names = source.fit.names
    quantity = source.quantity(lambda _, run: Linear.of(run, np.eye(len(names))))
    untested = source.fit.model.variances()
    null = np.where(untested, np.nan, 0.0) if untested.any() else 0.0
    return BootstrapResults(_announced(quantity, source, Labels.named(names), "coefficient", null))


def _announced(
    quantity: Quantity, source: Source, labels: Labels, label: str, null: Array | float
) -> Findings:
    """Judge the replicates now, so that any warning points at the call that drew them."""
    findings = Findings(quantity, source, labels, label, no_effect=null, announced=True)
    findings.announce(findings.inference)
    return findings


def attach() -> None:
    """Give fitted results `.bootstrap`."""
    attach_method(bootstrap, SCHEMES)
