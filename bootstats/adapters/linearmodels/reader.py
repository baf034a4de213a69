"""Read a linearmodels fit. Its model keeps the design, but not the data that a formula read."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bootstats.adapters.design.design import Design
from bootstats.adapters.design.rows import Rows
from bootstats.adapters.linearmodels.formula import recover
from bootstats.adapters.panels import Estimated, Sample, units_of
from bootstats.adapters.statsmodels.attributes import floats
from bootstats.core import Array, Groups, Units, listing
from bootstats.models.base import Reported
from bootstats.models.instruments import KClass

PANELS = ("PanelOLS", "PooledOLS")
OTHERS = ("AbsorbingLS", "IV2SLS", "IVLIML")


def read_linearmodels(fit: Any) -> Estimated:
    if not isinstance(getattr(fit, "params", None), pd.Series) or not hasattr(fit, "model"):
        hint = " Call .fit() first." if hasattr(fit, "fit") else ""
        raise TypeError(
            f"fit must be the results of one regression, with a Series of params; got "
            f"{type(fit).__name__}.{hint}"
        )
    kind, names = type(fit.model).__name__, list(fit.params.index)
    if kind in PANELS:
        sample: Sample | str = _panel(fit, names)
    elif kind in OTHERS:
        sample = _cross_section(fit, names)
    else:
        sample = f"Of linearmodels, {listing(PANELS + OTHERS)} can be refitted; got {kind}."
    cov_type, dependent = str(fit._cov_type).lower(), getattr(fit.model, "dependent", None)
    outcomes = getattr(dependent, "vars", None) or getattr(dependent, "cols", ["y"])
    return Estimated(
        kind=kind,
        outcome=str(outcomes[0]),
        names=names,
        params=floats(fit.params),
        reported=Reported(
            floats(fit.cov),
            "unadjusted" if cov_type.startswith("homo") else cov_type,
            float(fit.df_resid) if fit._debiased else np.inf,
        ),
        nobs=int(fit.nobs),
        r_squared={name: getattr(fit, name, None) for name in ("rsquared", "rsquared_adj")},
        sample=sample,
    )


def _panel(fit: Any, names: list[Hashable]) -> Sample:
    model, index = fit.model, fit.model.dependent.index
    used = np.array(model.not_null)
    if model._singleton_index is not None:
        used[used] = ~model._singleton_index
    entity, time = (Groups.of(index.get_level_values(i), str(index.names[i])) for i in (0, 1))
    factors, given = [], [model.dependent._original, model.exog._original]
    if type(model).__name__ == "PanelOLS":
        factors = [entity] * bool(model.entity_effects) + [time] * bool(model.time_effects)
        if model.other_effects:
            codes = model._other_effect_cats.dataframe
            factors += [Groups.of(column, str(name)) for name, column in codes.items()]
            given.append(model._other_effects_input)
    exog, covariance = floats(model.exog.dataframe[names]), fit._deferred_cov.__self__
    known = [entity, time, *factors]
    return Sample(
        design=_design(model, names, exog, used, index, given),
        endog=floats(model.dependent.values2d).ravel(),
        units=_units(covariance, len(exog), known, in_order=False),
        factors=factors,
        weights=_weights(model.weights.values2d),
    )


def _cross_section(fit: Any, names: list[Hashable]) -> Sample | str:
    model, factors, instruments = fit.model, [], None
    columns, given = _columns(model.exog), [model.dependent.original, model.exog.original]
    k_class = KClass()
    if type(model).__name__ == "AbsorbingLS":
        if model._interaction_list or model._absorb_inter.cont.shape[1]:
            return (
                "It absorbs slopes, and only categories can be absorbed in a refit. Give absorb= "
                "columns of dtype 'category', and move the rest to the regressors."
            )
        factors = [Groups.of(column, str(name)) for name, column in model._absorb_inter.cat.items()]
        given.append(model._absorb)
    elif model.endog.shape[1]:
        instruments = columns | _columns(model.instruments)
        columns = columns | _columns(model.endog)
        given += [model.endog.original, model.instruments.original]
        k_class = KClass(model._kappa, model._fuller)
    exog = np.column_stack([columns[name] for name in names] or [np.empty((fit.nobs, 0))])
    labelled = any(isinstance(each, pd.Series | pd.DataFrame) for each in given[:2])
    index = model.dependent.pandas.index if labelled else None
    return Sample(
        design=_design(model, names, exog, ~np.asarray(model._drop_locs), index, given),
        endog=floats(model.dependent.ndarray).ravel(),
        units=_units(fit._cov_estimator, len(exog), factors, in_order=True),
        factors=factors,
        weights=_weights(model.weights.ndarray),
        instruments=instruments,
        k_class=k_class,
    )


def _columns(data: Any) -> dict[Hashable, Array]:
    return dict(zip(data.cols, floats(data.ndarray).T, strict=True))


def _weights(weights: Array) -> Array | None:
    """They come scaled to a mean of one, which changes no estimate."""
    return floats(weights).ravel() if np.ptp(weights) else None


def _design(
    model: Any,
    names: list[Hashable],
    exog: Array,
    used: Array,
    index: pd.Index | None,
    given: Sequence[Any],
) -> Design:
    """`given` has the model's arguments as they came, whose columns can be named too."""
    others: dict[Hashable, Any] = {}
    for table in given:
        if isinstance(table, pd.Series | pd.DataFrame) and len(table) == len(used):
            table = pd.DataFrame(table)[used]
            if index is not None and table.index.equals(index):  # not sorted since the fit
                others |= {name: column.array.copy() for name, column in table.items()}
    levels: Mapping[Hashable, pd.Index] = {}
    if index is not None:
        levels = {n: index.get_level_values(i) for i, n in enumerate(index.names) if n is not None}
    variables, formula = recover(names, exog, bool(getattr(model, "formula", None)), levels)
    frame = pd.DataFrame(others | variables, index=index, copy=False)
    rows = Rows(frame, len(exog), np.flatnonzero(~used), labels=index, partial=True)
    return Design(list(map(str, names)), exog, rows, formula)


def _units(covariance: Any, rows: int, known: Sequence[Groups], in_order: bool) -> Units:
    """`known` groups lend their names to clusters. Rows `in_order` are one series for a kernel."""
    kind = type(covariance).__name__
    if kind == "ClusteredCovariance":
        ways = [Groups.of(way) for way in np.reshape(covariance._clusters, (rows, -1)).T]
        # Equal partitions have equal codes. Given no clusters, linearmodels makes one of each row.
        named = [next((g for g in known if (g.row_codes == w.codes).all()), w) for w in ways]
        return units_of(rows, "heteroskedastic", [way for way in named if way.count < rows])
    if kind == "KernelCovariance" and in_order:
        return units_of(rows, "serial", lags=covariance.config["bandwidth"])
    if kind == "HomoskedasticCovariance":
        return Units(rows)
    return Units(rows, "heteroskedastic" if kind == "HeteroskedasticCovariance" else "other")
