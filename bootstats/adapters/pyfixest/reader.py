"""Read a pyfixest fit. It has no public arrays, and its private ones are demeaned and weighted."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.genmod import families

from bootstats.adapters.design.design import Design
from bootstats.adapters.design.rows import Rows
from bootstats.adapters.panels import Estimated, Sample, units_of
from bootstats.adapters.pyfixest.formula import raw_design, read_formula
from bootstats.adapters.statsmodels.attributes import floats
from bootstats.core import Array, Groups, Units
from bootstats.models.base import Reported

# By class and method: did2s and the like return a Feols that is not least squares on its rows.
KINDS = {
    ("Feols", "feols"): "feols",
    ("Feols", "twfe"): "feols",
    ("Feiv", "feols"): "feols (2SLS)",
    ("Fepois", "fepois"): "fepois",
    ("Felogit", "feglm-logit"): "feglm (logit)",
    ("Feprobit", "feglm-probit"): "feglm (probit)",
}
FAMILIES = {
    "fepois": families.Poisson,
    "feglm-logit": families.Binomial,
    "feglm-probit": lambda: families.Binomial(families.links.Probit()),
}
NORMAL = ("fepois", "feglm")  # the methods whose p-values are not from the t distribution
MOST_COPIES = 10_000_000


def read_pyfixest(fit: Any) -> Estimated:
    name = type(fit).__name__
    if not hasattr(fit, "coef") or hasattr(fit, "all_fitted_models"):
        raise TypeError(
            f"fit must be one fitted model of pyfixest; got {name}. Pass a multiple estimation by "
            "itself, or put the fits of its to_list() among the others."
        )
    kind, params = KINDS.get((name, fit._method)), floats(fit._beta_hat)
    sample: Sample | str
    if kind is None or not params.size:
        sample = (
            "Of pyfixest, plain feols, fepois, logit and probit can be refitted; got "
            f"{fit._method} ({name})."
        )
    elif kind.startswith("feglm") and fit._has_fixef:
        sample = "A logit or probit cannot be refitted with absorbed effects. Write them as C()."
    elif fit._lean or not fit._store_data:
        sample = "The fit's data are gone: to resample, fit without lean=True or store_data=False."
    else:
        sample = _sample(fit)
    df = np.inf if fit._method.startswith(NORMAL) or not params.size else float(fit._df_t)
    return Estimated(
        kind=kind or fit._method,
        outcome=str(fit._depvar),
        names=[str(each) for each in fit._coefnames],
        params=params,
        reported=Reported(floats(fit._vcov), fit._vcov_type_detail, df),
        nobs=int(fit._N),
        r_squared={
            "rsquared": fit._r2,
            "rsquared_adj": fit._adj_r2,
            "prsquared": fit._pseudo_r2 if kind == "fepois" else None,
        },
        sample=sample,
    )


def _sample(fit: Any) -> Sample | str:
    # The frame has only the rows in use. Its index is their position in the data that were given.
    frame, names = fit._data.copy(deep=False), [str(each) for each in fit._coefnames]
    unused = np.ones(len(frame) + len(fit._na_index) + fit.n_separation_na, bool)
    unused[frame.index] = False
    rows = Rows(frame, len(frame), np.flatnonzero(unused), renumbered=True)
    weights = None if fit._weights_df is None else floats(fit._weights_df).ravel()
    if weights is not None and fit._weights_type == "fweights":
        if (weights % 1).any():
            raise ValueError(
                f"fweights count repeated rows, so they must be whole numbers; got "
                f"{weights[(weights % 1).argmax()]:g}. Use weights_type='aweights'."
            )
        if weights.sum() > MOST_COPIES:
            return (
                f"Its fweights stand for over {MOST_COPIES:,} rows. To resample clusters, fit "
                "with weights_type='aweights', which gives the same coefficients."
            )
        rows.keep, weights = np.arange(len(frame)).repeat(weights.astype(int)), None
    keep = slice(None) if rows.keep is None else rows.keep

    formula, root = read_formula(fit, names, frame.columns), np.sqrt(floats(fit._weights))
    exog = raw_design(formula, frame, fit._X, root, fit._has_fixef)[keep]
    instruments: dict[Hashable, Array] | None = None
    if fit._is_iv:  # that they are demeaned changes no slope, in any resample
        given = dict(zip(map(str, fit._coefnames_z), (fit._Z / root)[keep].T, strict=True))
        instruments = {n: exog[:, names.index(n)] if n in names else z for n, z in given.items()}
    outcome = fit._Y_untransformed  # which keeps any separated rows
    return Sample(
        design=Design(names, exog, rows, formula),
        endog=floats(outcome.loc[frame.index] if fit.n_separation_na else outcome).ravel()[keep],
        units=_units(fit, rows),
        factors=_factors(fit, keep) if fit._has_fixef else (),
        weights=weights,
        offset=None if fit._offset_df is None else floats(fit._offset_df).ravel()[keep],
        family=FAMILIES[fit._method]() if fit._method in FAMILIES else None,
        instruments=instruments,
    )


def _factors(fit: Any, keep: Array | slice) -> list[Groups]:
    """In the formula's order, since pyfixest's own differs from one process to the next."""
    written = {e.strip().replace("^", "_"): e.strip() for e in fit._fixef.split("+")}
    factors = []
    for column, codes in zip(fit._k_fe.index, np.asarray(fit._fe).T, strict=True):
        inner = column.removeprefix("__fixed_effect__(").removesuffix(")")
        factors.append(replace(Groups.of(codes[keep], written.get(inner, inner)), labels=None))
    order = {name: i for i, name in enumerate(written.values())}
    return sorted(factors, key=lambda each: (order.get(each.name, len(order)), each.name))


def _units(fit: Any, rows: Rows) -> Units:
    if fit._is_clustered:
        columns = (fit._cluster_df[name] for name in fit._clustervar)
        ways = [Groups.of(c if rows.keep is None else c.iloc[rows.keep], c.name) for c in columns]
        return units_of(len(rows), "clustered", ways)
    if fit._vcov_type_detail == "NW" and fit._panel_id is None:
        # Blocks follow the rows' order. pyfixest sorts them by time, so they may be in any.
        if rows.keep is None and pd.Index(fit._data[fit._time_id]).is_monotonic_increasing:
            return units_of(len(rows), "serial", lags=fit._lag)
    elif fit._vcov_type in ("iid", "hetero"):
        return Units(len(rows), "independent" if fit._vcov_type == "iid" else "heteroskedastic")
    return Units(len(rows), "other")
