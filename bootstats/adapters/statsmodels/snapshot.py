"""Take a snapshot of a statsmodels model's formula and data."""

import copy
import functools
import inspect
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.genmod.generalized_estimating_equations import GEE

from bootstats.adapters.design.design import Design
from bootstats.adapters.design.formulas import Formula, forgotten_names, read_recipe
from bootstats.adapters.design.rows import Rows
from bootstats.adapters.design.verify import frame_matches
from bootstats.adapters.statsmodels.drawn import mentioned
from bootstats.core import Array, distinct, is_internal

_COPY_ON_WRITE = int(pd.__version__.split(".")[0]) >= 3


def read_design(
    model: Any,
    exog: Array,
    keep: Array | None,
    own: Sequence[Hashable] = (),
    plain: Sequence[Hashable] = (),
) -> Design:
    """Snapshot what is needed to rebuild the design. Nothing is rebuilt or verified yet.

    `exog` is a private copy of the rows in `keep`, which the design shares. `own` names the
    model's columns, where its parameters do not, and `plain` variables may follow those.
    """
    data = model.data
    width = exog.shape[1] - len(plain)  # some models append other parameters
    names = [*list(own or model.exog_names or [])[:width], *plain]
    columns = [str(name) for name in names]
    n_model = len(model.endog)
    labels = _labels(data)
    dropped = _dropped(model, labels)
    spec = _spec(model)
    if spec is None or not hasattr(data, "frame"):
        index = labels if labels is None or keep is None else labels[keep]
        frame = pd.DataFrame(exog, index=index, columns=distinct(names), copy=False)
        return Design(columns, exog, Rows(frame, n_model, dropped, keep, labels))

    source = _snapshot(data.frame, n_model + len(dropped))
    available = _column_names(source)
    scope = _caller_scope(forgotten_names(spec, available))
    formula = Formula(
        functools.partial(read_recipe, spec, columns[:width], available, scope, plain), available
    )
    matches = functools.partial(frame_matches, formula, columns, exog, _outcome(data, keep))
    labels = labels if isinstance(data.frame, pd.DataFrame) else None
    return Design(columns, exog, Rows(source, n_model, dropped, keep, labels, matches), formula)


def _dropped(model: Any, labels: pd.Index | None) -> Array:
    """The positions of the rows that had missing values."""
    frame = getattr(model.data, "frame", None)
    if not isinstance(model, GEE) or not isinstance(frame, pd.DataFrame):
        return np.array(getattr(model.data, "missing_row_idx", ()), dtype=int)
    # GEE keeps no record of them.
    if frame.index.is_unique:
        return np.flatnonzero(~frame.index.isin(labels))
    return np.flatnonzero(frame[mentioned(frame, str(model.formula))].isna().any(axis=1))


def _spec(model: Any) -> Any:
    for owner in (model, model.data):
        for name in ("model_spec", "design_info"):
            if (spec := getattr(owner, name, None)) is not None:
                return spec
    return None


def _labels(data: Any) -> pd.Index | None:
    for table in (data.orig_exog, data.orig_endog):
        if isinstance(table, pd.DataFrame | pd.Series):
            return table.index
    return None


def _outcome(data: Any, keep: Array | None) -> dict[str, Array]:
    """Keep the outcome, which shows whether rows have moved even when the design cannot."""
    table = data.orig_endog
    if not isinstance(table, pd.DataFrame) or table.shape[1] != 1:
        return {}
    values = table.to_numpy()[:, 0]
    return {table.columns[0]: values.copy() if keep is None else values[keep]}


def _snapshot(frame: Any, n: int) -> Any:
    """Copy the data, since statsmodels holds the user's live object."""
    if isinstance(frame, pd.DataFrame):
        return frame.copy(deep=not _COPY_ON_WRITE)
    if frame is None or isinstance(frame, Mapping):
        # Patsy takes any mapping, whose entries need not all be columns.
        columns = {
            name: getattr(values, "array", values)
            for name, values in (frame or {}).items()
            if pd.api.types.is_list_like(values) and np.shape(values) == (n,)
        }
        return pd.DataFrame(columns, index=pd.RangeIndex(n), copy=True)
    return copy.copy(frame)


def _column_names(source: Any) -> Any:
    if isinstance(source, np.ndarray):
        return source.dtype.names or ()
    return getattr(source, "column_names", ()) if not hasattr(source, "dtypes") else source.columns


def _caller_scope(wanted: set[str]) -> dict[str, Any]:
    """Look names up in the user's frames of the call stack, nearest first."""
    scope: dict[str, Any] = {}
    frame = inspect.currentframe()
    while frame and wanted:
        if not is_internal(frame):
            for names in (frame.f_locals, frame.f_globals):
                scope |= {name: names[name] for name in wanted if name in names}
                wanted = wanted - scope.keys()
        frame = frame.f_back
    return scope
