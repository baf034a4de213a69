"""Public functions of several results that share their resamples."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from bootstats.core import one_bar
from bootstats.results import algebra
from bootstats.results.coefficients import BootstrapResults
from bootstats.results.estimates import Estimates
from bootstats.results.mediation import mediated


def concat(estimates: Iterable[Estimates] | Mapping[Hashable, Estimates]) -> Estimates:
    """Put quantities into one table, for joint tests, bands and Romano-Wolf p-values.

    Parameters
    ----------
    estimates : list or dict of Estimates
        From one run, or from fits that were bootstrapped together. A dict's keys label them.

    Examples
    --------
    >>> both = bootstats.concat({"poverty": boot["poverty"], "urban": boot["urban"]})
    >>> adjusted = both.romano_wolf()
    """
    given: Any = [estimates] if isinstance(estimates, Estimates) else estimates
    named = dict(given if isinstance(given, Mapping) else enumerate(given))
    wrong = [type(each).__name__ for each in named.values() if not isinstance(each, Estimates)]
    if wrong or not named:
        raise TypeError(
            f"concat takes a list or dict of Estimates, such as boot['x']; got "
            f"{wrong[0] if wrong else 'none'}."
        )
    findings = {name: each._findings for name, each in named.items()}
    return Estimates(algebra.concatenated(findings, keyed=isinstance(given, Mapping)))


def mediation(
    mediator_results: BootstrapResults,
    outcome_results: BootstrapResults,
    treatment: Hashable,
    mediator: Hashable,
    values: Sequence[Any] | None = None,
) -> Estimates:
    """The indirect, direct and total effects of a treatment, and the share that is mediated.

    Parameters
    ----------
    mediator_results, outcome_results : BootstrapResults
        From ``bootstrap([mediator_fit, outcome_fit])``, on the same rows.
    treatment, mediator : str
        Variables, as the formulas name them.
    values : pair, optional
        The control and the treated value. A treatment with two levels needs none.

    Examples
    --------
    >>> states = sm.datasets.statecrime.load_pandas().data
    >>> fits = [smf.ols(f, states).fit() for f in ("single ~ poverty", "murder ~ poverty + single")]
    >>> m, y = bootstats.bootstrap(fits, rng=1)
    >>> effects = bootstats.mediation(m, y, "poverty", "single", values=(10, 15))
    """
    results = (mediator_results, outcome_results)
    if wrong := [type(each).__name__ for each in results if not isinstance(each, BootstrapResults)]:
        raise TypeError(
            f"mediation takes what bootstrap([mediator_fit, outcome_fit]) returns; got {wrong[0]}."
        )
    sources = [each._findings.source for each in results]
    with one_bar(mediator_results._progress):
        return Estimates(mediated(sources, treatment, mediator, values))
