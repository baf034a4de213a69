"""Hand a fit to the reader of its library."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

from bootstats.adapters.description import Description
from bootstats.adapters.linearmodels.reader import read_linearmodels
from bootstats.adapters.panels import Estimated, describe
from bootstats.adapters.pyfixest.reader import read_pyfixest
from bootstats.adapters.statsmodels.entry import read_fit as read_statsmodels

# Each reader, and the version whose private attributes it follows.
LIBRARIES: dict[str, tuple[Callable[[Any], Estimated], str]] = {
    "linearmodels": (read_linearmodels, "7.1"),
    "pyfixest": (read_pyfixest, "0.60"),
}


def _library(fit: Any) -> str | None:
    homes = (kind.__module__.partition(".")[0] for kind in type(fit).__mro__)
    return next((home for home in homes if home in LIBRARIES), None)


def several_fits(given: Any) -> Any:
    """The list or dict of fits that something is or holds, or None."""
    if _library(given) == "pyfixest":
        return getattr(given, "all_fitted_models", None)
    if not isinstance(given, list | tuple | Mapping):
        return None
    first = next(iter(given.values() if isinstance(given, Mapping) else given), None)
    is_fit = hasattr(type(first), "fit") or hasattr(first, "cov_params") or _library(first)
    return given if is_fit else None


def read_fit(fit: Any, cluster: Any = None, strata: Any = None) -> Description:
    if (library := _library(fit)) is None:
        return read_statsmodels(fit, cluster, strata)
    read, known = LIBRARIES[library]
    try:
        estimated = read(fit)
    except (AttributeError, LookupError) as error:
        raise ValueError(
            f"bootstats reads fits as {library} {known} stores them, and this one, under version "
            f"{sys.modules[library].__version__}, is stored otherwise ({error!r}). Install "
            f"'{library}=={known}.*' and fit again."
        ) from error
    return describe(estimated, cluster, strata)
